//! `$lookup`: by equality of two fields, by a pipeline that is compiled for each row's variables, or by both.

use bumpalo::Bump;
use skink_value::{ArrayBuf, BString, Doc, FieldPath, Result, Value, bail, doc, ensure, error};

use super::equality::{Equality, filter_spec};
use super::{Partners, add_work, collection_for, join, plan_on, values_at};
use crate::expression::{Expression, Fields, OPTIONAL, Reads, check_variable_name, parse_path};
use crate::pipeline::Pipeline;
use crate::pipeline::stages::{Opaque, Stage};
use crate::{Context, Description, Plan, Row, Scope};

const FIELDS: Fields = Fields::new(
    9,
    9,
    &[
        ("from", OPTIONAL),
        ("as", OPTIONAL),
        ("localField", OPTIONAL),
        ("foreignField", OPTIONAL),
        ("let", OPTIONAL),
        ("pipeline", OPTIONAL),
    ],
);

struct Lookup {
    from: String,
    output_path: FieldPath,
    /// The local field, and the search of the foreign one.
    on: Option<(FieldPath, Equality)>,
    variables: Vec<(BString, Expression)>,
    stages: Option<ArrayBuf>,
    scope: Scope,
    work: Description,
}

pub(in crate::pipeline) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let [from, output, local, foreign, variables, inner] = FIELDS.read("$lookup", spec)?;
    let [from, output, local, foreign] = [from, output, local, foreign].map(|field| {
        let text =
            |value| Value::as_str(value).ok_or_else(|| error!(FailedToParse, "$lookup needs a string, not {value}"));
        field.map(text).transpose()
    });
    let (from, output, local, foreign) = (from?, output?, local?, foreign?);
    let inner = inner.map(|inner| inner.as_array().ok_or_else(|| error!(TypeMismatch, "a pipeline must be an array")));
    let inner = inner.transpose()?;
    let from = collection_for("$lookup", from, inner)?;
    let Some(output) = output else { bail!(FailedToParse, "$lookup needs the field 'as'") };
    let on = match (local, foreign) {
        (Some(local), Some(foreign)) => {
            Some((parse_path(local.as_bytes())?, Equality::new(parse_path(foreign.as_bytes())?, scope.clone())))
        }
        (None, None) if inner.is_some() => None,
        _ => bail!(FailedToParse, "$lookup needs both localField and foreignField, or neither and a pipeline"),
    };

    ensure!(variables.is_none() || inner.is_some(), FailedToParse, "the 'let' of $lookup needs a pipeline");
    let variables = variables.map_or(Some(Doc::EMPTY), Value::as_doc);
    let variables = variables.ok_or_else(|| error!(FailedToParse, "the 'let' of $lookup must be an object"))?;
    let compile = |field: skink_value::Field<'_>| {
        check_variable_name(field.name())?;
        Ok((field.name().to_owned(), Expression::parse(field.value(), scope)?))
    };
    let variables: Vec<_> = variables.iter().map(compile).collect::<Result<_>>()?;
    // Variables are compiled in as constants, so only a pipeline without any can be checked before there is a row.
    if let Some(inner) = inner.filter(|_| variables.is_empty()) {
        Pipeline::parse(inner, scope)?;
    }
    let (output_path, inner) = (parse_path(output.as_bytes())?, inner.map(ToOwned::to_owned));
    let work = Description::default();
    stages.push(Stage::Opaque(Box::new(Lookup {
        from,
        output_path,
        on,
        variables,
        stages: inner,
        scope: scope.clone(),
        work,
    })));
    Ok(())
}

impl Opaque for Lookup {
    fn reads(&self, mut wanted: Reads) -> Reads {
        self.on.iter().for_each(|(local, _)| wanted.add_query_path(local.dotted()));
        self.variables.iter().for_each(|(_, expression)| expression.add_reads(&mut wanted));
        wanted
    }

    fn preserves(&self, name: &[u8]) -> bool {
        self.output_path.parts()[0] != name
    }

    fn plan(self: Box<Self>, input: Plan, _allow_disk_use: bool) -> Plan {
        let output_path = self.output_path.clone();
        join(input, *self, output_path)
    }
}

impl Partners for Lookup {
    const STAGE: &'static str = "$lookup";

    fn find(&mut self, row: Row<'_>, context: &Context<'_>, found: &mut dyn FnMut(&Doc) -> Result<()>) -> Result<()> {
        let mut values = Vec::new();
        self.on.iter().for_each(|(local, _)| values_at(Value::Document(row.document), local.parts(), &mut values));
        if values.is_empty() {
            values.push(Value::Null);
        }
        let (on, stages) = match (&mut self.on, &self.stages) {
            (Some((_, equality)), None) => {
                return context.on(&self.from, |foreign| equality.find(&values, None, foreign, found));
            }
            (on, stages) => (on.as_ref(), stages.iter().flat_map(|stages| stages.iter())),
        };

        let (mut scope, arena) = (self.scope.clone(), Bump::new());
        for (name, expression) in &self.variables {
            scope.define(name, expression.evaluate(row, &arena)?);
        }
        let matching = on.map(|(_, equality)| doc! { "$match": filter_spec(equality.path(), &values) });
        let mut stages: Vec<Value<'_>> = stages.collect();
        let after_source = usize::from(self.from == super::NO_COLLECTION);
        stages.splice(after_source..after_source, matching.as_deref().map(Value::Document));
        context.on(&self.from, |foreign| {
            let mut plan = plan_on(foreign, stages, &scope, true)?;
            while plan.advance(foreign)? {
                found(plan.row().document)?;
            }
            add_work(&mut self.work, &plan.describe());
            Ok(())
        })
    }

    fn release(&mut self) {
        self.on.iter_mut().for_each(|(_, equality)| equality.release());
    }

    fn describe(&self) -> Description {
        let mut work =
            Description { details: doc! { "from": self.from, "as": self.output_path.dotted() }, ..self.work.clone() };
        self.on.iter().for_each(|(_, equality)| add_work(&mut work, &equality.work));
        work
    }
}
