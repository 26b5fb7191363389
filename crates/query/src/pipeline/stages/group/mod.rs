//! `$group`, by hashing the keys' order-preserving encoding.
//!
//! When memory runs out the table stops growing, and the accumulators' inputs go to a sorter instead. The sorter keeps
//! each group's inputs in order of arrival, and they are later added to whatever state the table holds for that group.
//! So a spill never changes an answer, and no accumulator needs to know how to save its state.

mod digest;
mod intake;
mod operator;
mod table;

use bumpalo::Bump;
use skink_value::key::{self, Direction};
use skink_value::{
    BString, Code, Collation, Doc, DocBuf, DocWriter, Encode, Error, Result, Value, array, bail, doc, ensure,
};

use self::digest::Scratch;
use super::Stage;
use crate::accumulator::Accumulator;
use crate::expression::{Expression, Reads, check_size};
use crate::{Plan, Row, Scope};

/// Among a row's stored inputs, the names of a value and of the stand-in for a missing one.
pub(super) const PRESENT: &str = "";
pub(super) const MISSING: &str = "-";

pub(in crate::pipeline) struct Group {
    key: Expression,
    outputs: Vec<(BString, Accumulator)>,
    collation: Collation,
    spec: DocBuf,
    /// Whether only stages that a query could do come before it.
    follows_query: bool,
}

pub(super) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let Some(spec) = spec.as_doc() else { bail!(15947, "$group needs an object, but found {}", spec.kind()) };
    let (mut key, mut outputs, mut names) = (None, Vec::new(), foldhash::HashSet::default());
    for field in spec {
        if field.name() == "_id" {
            ensure!(key.is_none(), 15948, "$group can have only one _id");
            key = Some(parse_key(field.value(), scope)?);
        } else {
            ensure!(names.insert(field.name()), 16406, "$group has the field '{}' twice", field.name());
            outputs.push((field.name().to_owned(), Accumulator::parse(field, scope)?));
        }
    }
    let Some(key) = key else { bail!(15955, "$group needs an _id") };
    let follows_query = stages.iter().all(|stage| {
        matches!(stage, Stage::Match(_) | Stage::Sort(_) | Stage::Skip(_) | Stage::Limit(_) | Stage::Group(_))
    });
    stages.push(Stage::Group(Group {
        key,
        outputs,
        collation: scope.collation().clone(),
        spec: spec.to_owned(),
        follows_query,
    }));
    Ok(())
}

fn parse_key(spec: Value<'_>, scope: &Scope) -> Result<Expression> {
    let parts = spec.as_doc().filter(|parts| parts.first().is_some_and(|first| !first.name().starts_with(b"$")));
    for part in parts.unwrap_or_default() {
        let is_flag = part.kind().is_number() || part.value().as_bool().is_some();
        ensure!(
            !is_flag,
            17390,
            "the _id of $group cannot include fields as a projection does: write \"${}\"",
            part.name()
        );
    }
    match parts.and_then(Doc::first).filter(|_| parts.is_some_and(|parts| parts.iter().count() == 1)) {
        // A lone part that is missing counts as null, just as a plain key does.
        Some(only) => {
            let name = only.name();
            Expression::parse(doc! { name: doc! { "$ifNull": array![only.value(), Value::Null] } }.as_value(), scope)
        }
        None => Expression::parse(spec, scope),
    }
}

/// The `_id` among what [`Group::write_inputs`] gave.
fn id_in(inputs: &Doc) -> Value<'_> {
    inputs.get(PRESENT).unwrap_or(Value::Null)
}

impl Group {
    pub fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        self.key.add_reads(&mut reads);
        self.accumulators().for_each(|accumulator| accumulator.add_reads(&mut reads));
        reads
    }

    /// MongoDB runs a `$group` that follows a query in another engine, which has its own code for a `$switch` with no
    /// matching branch, and so for a value outside the boundaries of a `$bucket`.
    fn recode(&self, error: Error) -> Error {
        match error.code() {
            Code(40066) if self.follows_query => Error::new(Code(7158303), error.message()),
            _ => error,
        }
    }

    fn accumulators(&self) -> impl Iterator<Item = &Accumulator> {
        self.outputs.iter().map(|(_, accumulator)| accumulator)
    }

    /// The `_id` of the row's group. Its encoding replaces `key`.
    #[inline]
    fn id_of<'a>(&'a self, row: Row<'a>, arena: &'a Bump, key: &mut Vec<u8>) -> Result<Value<'a>> {
        let id = self.key.evaluate(row, arena)?.unwrap_or(Value::Null);
        key.clear();
        key::encode(id, Direction::Ascending, &self.collation, key);
        Ok(id)
    }

    /// Evaluates a row in order to add it later: its key, and a document of its `_id` and its accumulators' inputs.
    fn write_inputs(&self, row: Row<'_>, Scratch { arena, key, inputs }: &mut Scratch) -> Result<()> {
        arena.reset();
        let id = self.id_of(row, arena, key)?;
        inputs.clear();
        let mut inputs = DocWriter::new(inputs);
        inputs.push(PRESENT, id);
        self.accumulators().try_for_each(|accumulator| {
            let input = accumulator.input(row, arena)?;
            check_size(inputs.push(input.map_or(MISSING, |_| PRESENT), input).size())
        })
    }

    pub fn plan(self, input: Plan, allow_disk_use: bool) -> Plan {
        Box::new(operator::Grouping::new(self, input, allow_disk_use))
    }
}
