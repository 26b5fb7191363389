//! What is fixed for a whole command, and so is known while its parts are parsed.

use std::sync::Arc;
use std::time::SystemTime;

use bumpalo::Bump;
use skink_value::{BString, Collation, Doc, Result, Value, ValueBuf, ensure};

use crate::expression::{Expression, Reads, check_variable_name};

/// The collation, the `let` variables and `$$NOW`. Cheap to make and to clone.
#[derive(Clone, Debug)]
pub struct Scope {
    collation: Collation,
    started: SystemTime,
    variables: Option<Arc<Variables>>,
    /// Variables that have no value yet. What is parsed in a scope that has any is only checked, and never run.
    declared: Option<Arc<[BString]>>,
    /// How many pipelines this is within, and how many stages those have.
    nesting: (usize, usize),
}

const MAX_INNER_PIPELINES: usize = 20;
const MAX_NESTED_STAGES: usize = 2000;

type Variables = std::collections::HashMap<BString, Option<ValueBuf>>;

impl Default for Scope {
    fn default() -> Self {
        Self {
            collation: Collation::default(),
            started: SystemTime::now(),
            variables: None,
            declared: None,
            nesting: (0, 0),
        }
    }
}

impl Scope {
    /// Evaluates a command's `let` document, whose values are expressions.
    pub fn new(collation: Collation, variables: Option<&Doc>) -> Result<Self> {
        let mut scope = Self { collation, ..Self::default() };
        let mut arena = None;
        for field in variables.unwrap_or_default() {
            check_variable_name(field.name())?;
            let expression = Expression::parse(field.value(), &scope)?;
            let mut reads = Reads::default();
            expression.add_reads(&mut reads);
            ensure!(reads.is_nothing(), 4890500, "the 'let' variable '{}' cannot read a document", field.name());
            let arena = arena.get_or_insert_with(Bump::new);
            scope.define(field.name(), expression.evaluate(Doc::EMPTY.into(), arena)?);
        }
        Ok(scope)
    }

    /// Adds variables whose values are literal, as an update statement's `c` gives them.
    pub fn with_constants(mut self, constants: &Doc) -> Result<Self> {
        for field in constants {
            check_variable_name(field.name())?;
            self.define(field.name(), Some(field.value()));
        }
        Ok(self)
    }

    pub(crate) fn define(&mut self, name: &[u8], value: Option<Value<'_>>) {
        Arc::make_mut(self.variables.get_or_insert_default()).insert(name.into(), value.map(ValueBuf::new));
    }

    pub(crate) fn declaring(&self, names: impl Iterator<Item = BString>) -> Self {
        let earlier = self.declared.iter().flat_map(|names| names.iter().cloned());
        Self { declared: Some(earlier.chain(names).collect()), ..self.clone() }
    }

    pub(crate) fn declared(&self) -> &[BString] {
        self.declared.as_deref().unwrap_or_default()
    }

    /// The scope of a pipeline's stages. Pipelines within pipelines run on one stack, so they share a limit.
    pub(crate) fn within_pipeline(&self, stages: usize) -> Result<Self> {
        let nesting = (self.nesting.0 + 1, self.nesting.1 + stages);
        ensure!(
            self.nesting.0 <= MAX_INNER_PIPELINES && nesting.1 <= MAX_NESTED_STAGES,
            232,
            "pipelines can nest {MAX_INNER_PIPELINES} deep, with {MAX_NESTED_STAGES} stages on the way"
        );
        Ok(Self { nesting, ..self.clone() })
    }

    pub fn collation(&self) -> &Collation {
        &self.collation
    }

    /// The variable's value, if it is defined. A defined variable may be missing.
    pub(crate) fn variable(&self, name: &[u8]) -> Option<Option<Value<'_>>> {
        Some(self.variables.as_ref()?.get(skink_value::BStr::new(name))?.as_ref().map(ValueBuf::get))
    }

    /// `$$NOW`, in milliseconds since 1970.
    pub fn now(&self) -> i64 {
        self.started.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
    }
}
