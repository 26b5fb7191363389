//! `$unionWith`: the input, and then the results of a pipeline on another collection.

use skink_value::{Array, ArrayBuf, Result, Value, bail, doc};

use super::{check_inner, collection_for, plan_on};
use crate::expression::{Fields, OPTIONAL, Reads};
use crate::pipeline::stages::{Opaque, Stage};
use crate::{Context, Description, Operator, Plan, Row, Scope};

const FIELDS: Fields = Fields::new(9, 40415, &[("coll", OPTIONAL), ("pipeline", OPTIONAL)]);

struct UnionWith {
    collection: String,
    stages: ArrayBuf,
    scope: Scope,
}

pub(in crate::pipeline) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let fields = if spec.as_string().is_some() { [Some(spec), None] } else { FIELDS.read("$unionWith", spec)? };
    let (name, inner) = match fields {
        [name @ (None | Some(Value::String(_))), inner @ (None | Some(Value::Array(_)))] => {
            (name.and_then(Value::as_str), inner.and_then(Value::as_array))
        }
        _ => bail!(TypeMismatch, "$unionWith needs a string for 'coll' and an array for 'pipeline'"),
    };
    let collection = collection_for("$unionWith", name, inner)?;
    let inner = inner.unwrap_or(Array::EMPTY);
    check_inner("$unionWith", inner, scope, 31441)?;
    stages.push(Stage::Opaque(Box::new(UnionWith { collection, stages: inner.to_owned(), scope: scope.clone() })));
    Ok(())
}

impl Opaque for UnionWith {
    fn reads(&self, wanted: Reads) -> Reads {
        wanted
    }

    fn plan(self: Box<Self>, input: Plan, allow_disk_use: bool) -> Plan {
        Box::new(Concatenation { input, other: *self, second: None, allow_disk_use, rows: 0 })
    }
}

struct Concatenation {
    input: Plan,
    other: UnionWith,
    /// Planned when the input ends, on the snapshot of that time.
    second: Option<Plan>,
    allow_disk_use: bool,
    rows: u64,
}

impl Operator for Concatenation {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        let found = (self.second.is_none() && self.input.advance(context)?)
            || context.on(&self.other.collection, |other| {
                if self.second.is_none() {
                    let UnionWith { stages, scope, .. } = &self.other;
                    self.second = Some(plan_on(other, stages.iter(), scope, self.allow_disk_use)?);
                }
                self.second.as_mut().map_or(Ok(false), |second| second.advance(other))
            })?;
        self.rows += u64::from(found);
        Ok(found)
    }

    fn row(&self) -> Row<'_> {
        self.second.as_ref().unwrap_or(&self.input).row()
    }

    fn release(&mut self) {
        self.second.iter_mut().chain([&mut self.input]).for_each(|plan| plan.release());
    }

    fn describe(&self) -> Description {
        let inputs = std::iter::once(&self.input).chain(&self.second).map(|plan| plan.describe()).collect();
        let details = doc! { "coll": self.other.collection };
        Description { stage: "$unionWith", details, rows: self.rows, inputs, ..Description::default() }
    }
}
