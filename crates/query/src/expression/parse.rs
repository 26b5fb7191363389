//! Compiles BSON to the tree, resolving variables and folding constants on the way.

use bumpalo::Bump;
use skink_value::{
    Array, BStr, BString, ByteSlice, Code, Doc, Error, Field, FieldPath, Result, Value, ValueBuf, bail, ensure,
};

use super::call::{Application, is_true};
use super::check_size;
use super::node::{Environment, Node};
use super::table::{Fields, Folding, Operator, Syntax};
use crate::Scope;
use crate::sort::strict_path;

pub(super) struct Parser<'s> {
    scope: &'s Scope,
    /// The local variables in reach, oldest first.
    locals: Vec<BString>,
    /// The size of the folded constants that the tree holds, which a short command could otherwise make huge.
    folded_size: usize,
}

impl<'s> Parser<'s> {
    pub fn new(scope: &'s Scope) -> Self {
        Self { scope, locals: Vec::new(), folded_size: 0 }
    }

    pub fn operand(&mut self, spec: Value<'_>) -> Result<Node> {
        match spec {
            Value::String(text) if text.starts_with(b"$") => self.reference(&text[1..]),
            Value::Array(_) => {
                let elements = self.list(spec)?;
                self.fold_if(elements.iter().all(Node::is_constant), Node::Array(elements))
            }
            Value::Document(document) => match document.first() {
                Some(field) if field.name().starts_with(b"$") => {
                    ensure!(document.iter().count() == 1, 15983, "{} must be alone in its object", field.name());
                    self.operator(field)
                }
                _ => self.document(document),
            },
            _ => Ok(Node::constant(spec)),
        }
    }

    pub fn optional(&mut self, spec: Option<Value<'_>>) -> Result<Node> {
        spec.map_or(Ok(Node::Absent), |spec| self.operand(spec))
    }

    /// The elements of an array, or a lone operand.
    pub fn list(&mut self, spec: Value<'_>) -> Result<Vec<Node>> {
        let Value::Array(elements) = spec else { return Ok(vec![self.operand(spec)?]) };
        let mut nodes = Vec::new();
        for element in elements {
            nodes.push(self.operand(element)?);
        }
        Ok(nodes)
    }

    pub fn positional(
        &mut self,
        name: &str,
        spec: Value<'_>,
        least: usize,
        most: usize,
        code: i32,
    ) -> Result<Vec<Node>> {
        let arguments = self.list(spec)?;
        if (least..=most).contains(&arguments.len()) {
            return Ok(arguments);
        }
        let wanted = match most {
            usize::MAX => format!("at least {least}"),
            _ if least == most => format!("exactly {least}"),
            _ => format!("{least} to {most}"),
        };
        Err(Error::new(Code(code), format!("{name} takes {wanted} arguments, but was given {}", arguments.len())))
    }

    pub fn named(&mut self, name: &str, spec: Value<'_>, fields: &Fields) -> Result<Vec<Node>> {
        fields.read_all(name, spec)?.into_iter().map(|value| self.optional(value)).collect()
    }

    /// Parses `body` with more local variables, to which [`Environment::evaluate_with`] gives values.
    pub fn with_locals(&mut self, names: &[&BStr], body: Option<Value<'_>>) -> Result<Node> {
        let outer = self.locals.len();
        for &name in names {
            if name != "CURRENT" {
                check_variable_name(name)?;
            }
            self.locals.push(name.to_owned());
        }
        let body = self.optional(body);
        self.locals.truncate(outer);
        body
    }

    /// The document that `$field` refers to.
    pub fn current(&self) -> Node {
        self.local(b"CURRENT").unwrap_or(Node::Root)
    }

    fn local(&self, name: &[u8]) -> Option<Node> {
        self.locals.iter().rev().position(|local| local == name).map(Node::Local)
    }

    fn document(&mut self, spec: &Doc) -> Result<Node> {
        let mut fields = Vec::new();
        let mut names = foldhash::HashSet::default();
        for field in spec {
            check_field_name(field.name())?;
            ensure!(names.insert(field.name()), 16406, "the field '{}' is given twice in an object", field.name());
            fields.push((field.name().to_owned(), self.operand(field.value())?));
        }
        self.fold_if(fields.iter().all(|(_, node)| node.is_constant()), Node::Document(fields))
    }

    /// A field path or a variable, without its first `$`.
    fn reference(&mut self, text: &[u8]) -> Result<Node> {
        ensure!(!text.is_empty(), 16872, "'$' alone is not a field path");
        let (base, path) = match text.strip_prefix(b"$") {
            None => (self.current(), text),
            Some(variable) => match variable.split_once_str(".") {
                Some((name, path)) => (self.variable(name.as_bstr())?, path),
                None => return self.variable(variable.as_bstr()),
            },
        };
        ensure!(!path.is_empty(), 40353, "a field path cannot end with '.'");
        let path = parse_path(path)?;
        match (base, path.parts()) {
            (Node::Root, [name]) => Ok(Node::Field(name.clone())),
            (base, _) => self.fold_if(base.is_constant(), Node::Path(Box::new(base), path)),
        }
    }

    fn variable(&mut self, name: &BStr) -> Result<Node> {
        if let Some(local) = self.local(name) {
            return Ok(local);
        } else if self.scope.declared().iter().any(|declared| declared == name) {
            // A local beyond all that are bound: not a constant, and no part of the row.
            return Ok(Node::Local(usize::MAX));
        } else if let Some(value) = self.scope.variable(name) {
            return self.folded(value);
        }
        Ok(match name.as_bytes() {
            b"ROOT" | b"CURRENT" => Node::Root,
            b"REMOVE" => Node::Constant(None),
            b"NOW" => Node::constant(Value::Date(self.scope.now())),
            b"USER_ROLES" => Node::constant(Value::Array(Array::EMPTY)),
            b"CLUSTER_TIME" => bail!(51144, "$$CLUSTER_TIME exists only in a replica set"),
            b"SEARCH_META" => bail!(6347902, "$$SEARCH_META exists only after a $search stage"),
            _ => {
                check_variable_name(name.to_ascii_lowercase().as_bstr())?;
                bail!(17276, "the variable '{name}' is not defined")
            }
        })
    }

    fn operator(&mut self, field: Field<'_>) -> Result<Node> {
        let (name, spec) = (field.keyword(), field.value());
        let operator = match (name, Operator::find(name)) {
            (_, Some(operator)) => operator,
            ("$literal" | "$const", _) => return Ok(Node::constant(spec)),
            ("$function", _) => return Err(Error::unsupported("server-side JavaScript ($function)")),
            _ => bail!(
                InvalidPipelineOperator,
                "there is no expression operator {}{}",
                field.name(),
                skink_value::did_you_mean(field.name(), super::operator_names())
            ),
        };
        let arguments = match &operator.syntax {
            &Syntax::Positional { least, most, code } => self.positional(name, spec, least, most, code),
            Syntax::Named(fields) => self.named(name, spec, fields),
            Syntax::Custom(parse) => parse(self, operator.name, spec),
        };
        self.apply(operator, arguments?)
    }

    fn apply(&mut self, operator: &'static Operator, mut arguments: Vec<Node>) -> Result<Node> {
        let all_constant = arguments.iter().all(Node::is_constant);
        if !all_constant && matches!(operator.folding, Folding::Commutative | Folding::DecidedBy(_)) {
            let mut constants: Vec<_> = arguments.extract_if(.., |node| node.is_constant()).collect();
            if constants.len() > 1 {
                constants = vec![self.apply(operator, constants)?];
            }
            if let Some(truth) = constants.first().and_then(Node::as_constant).map(is_true)
                && operator.folding == Folding::DecidedBy(truth)
            {
                return Ok(Node::constant(Value::Bool(truth)));
            }
            arguments.append(&mut constants);
        }
        let node = Node::Apply(Application::new(operator, arguments));
        self.fold_if(all_constant && operator.folding != Folding::Never, node)
    }

    fn fold_if(&mut self, constant: bool, node: Node) -> Result<Node> {
        if !constant {
            return Ok(node);
        }
        let arena = Bump::new();
        let value = match node.evaluate(&Environment::new(Doc::EMPTY.into(), &arena, self.scope.collation())) {
            // What is only being checked may never run, so it does not fail for its values.
            Err(_) if !self.scope.declared().is_empty() => return Ok(node),
            outcome => outcome?,
        };
        self.folded_size = self.folded_size.saturating_sub(size_of_constant_parts(&node));
        self.folded(value)
    }

    fn folded(&mut self, value: Option<Value<'_>>) -> Result<Node> {
        let value = value.map(ValueBuf::new);
        self.folded_size += value.as_ref().map_or(0, |value| value.payload().len());
        check_size(self.folded_size)?;
        Ok(Node::Constant(value))
    }
}

fn size_of_constant_parts(node: &Node) -> usize {
    match node {
        Node::Constant(Some(value)) => value.payload().len(),
        Node::Path(base, _) => size_of_constant_parts(base),
        Node::Array(elements) => elements.iter().map(size_of_constant_parts).sum(),
        Node::Document(fields) => fields.iter().map(|(_, node)| size_of_constant_parts(node)).sum(),
        Node::Apply(application) => application.arguments.iter().map(size_of_constant_parts).sum(),
        _ => 0,
    }
}

/// Checks a name that a command gives to a variable.
pub(crate) fn check_variable_name(name: &BStr) -> Result<()> {
    let starts_well = name.first().is_some_and(|first| first.is_ascii_lowercase() || !first.is_ascii());
    let goes_on_well = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii());
    ensure!(
        starts_well && goes_on_well,
        FailedToParse,
        "'{name}' cannot name a variable: start with a lowercase letter, and use only letters, digits and '_'"
    );
    Ok(())
}

/// Checks the name of a field in a computed object.
fn check_field_name(name: &BStr) -> Result<()> {
    ensure!(!name.is_empty(), 15998, "a field name in an expression cannot be empty");
    ensure!(!name.contains(&b'.'), 16412, "the field name '{name}' cannot contain '.'; use $setField");
    strict_path(name).map(drop)
}

/// Splits and checks a dotted path. One that comes from a string, unlike a field name, may hold a NUL.
pub(crate) fn parse_path(dotted: &[u8]) -> Result<FieldPath> {
    ensure!(!dotted.contains(&0), 16411, "a field path cannot contain a NUL byte");
    strict_path(dotted)
}
