//! `$graphLookup`: a breadth-first search, with one query for each depth.

use bumpalo::Bump;
use skink_value::key::{self, Direction};
use skink_value::{Doc, DocWriter, FieldPath, Result, Value, ValueBuf, bail, doc, ensure, error};

use super::equality::Equality;
use super::{Partners, collection_for, join, values_at};
use crate::expression::{Expression, Fields, OPTIONAL, Reads, parse_path};
use crate::filter::Filter;
use crate::pipeline::stages::unwind::replace;
use crate::pipeline::stages::{Opaque, Stage};
use crate::{Context, Description, Plan, Row, Scope};

const FIELDS: Fields = Fields::new(
    9,
    40104,
    &[
        ("from", 9),
        ("startWith", OPTIONAL),
        ("connectFromField", OPTIONAL),
        ("connectToField", OPTIONAL),
        ("as", OPTIONAL),
        ("depthField", OPTIONAL),
        ("maxDepth", OPTIONAL),
        ("restrictSearchWithMatch", OPTIONAL),
    ],
);

struct GraphLookup {
    from: String,
    start: Expression,
    links: FieldPath,
    search: Equality,
    output_path: FieldPath,
    depth_path: Option<FieldPath>,
    max_depth: i64,
    restriction: Option<skink_value::DocBuf>,
    scope: Scope,
}

pub(in crate::pipeline) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let [from, start, links, target, output, depth, max_depth, restriction] = FIELDS.read("$graphLookup", spec)?;
    let from = collection_for("$graphLookup", from.and_then(Value::as_str), None)?;
    let [links, target, output, depth_path] = [links, target, output, depth].map(|field| {
        let path =
            |value: Value<'_>| parse_path(value.as_string().ok_or_else(|| error!(40103, "{value} is not a path"))?);
        field.map(path).transpose()
    });
    let (Some(start), Some(links), Some(target), Some(output_path)) = (start, links?, target?, output?) else {
        bail!(40105, "$graphLookup needs from, startWith, connectFromField, connectToField and as")
    };
    let max_depth = match max_depth.map(Value::as_number) {
        None => i64::MAX,
        Some(None) => bail!(40100, "maxDepth must be a number"),
        Some(Some(depth)) => {
            ensure!(!depth.is_negative(), 40101, "maxDepth cannot be negative");
            depth.to_exact_i64().ok_or_else(|| error!(40102, "maxDepth must be a whole number"))?
        }
    };
    let check = |filter: Value<'_>| {
        let filter = filter.as_doc().ok_or_else(|| error!(40185, "restrictSearchWithMatch must be an object"))?;
        Filter::parse(filter, scope).map(|_| filter.to_owned())
    };
    stages.push(Stage::Opaque(Box::new(GraphLookup {
        from,
        start: Expression::parse(start, scope)?,
        links,
        search: Equality::new(target, scope.clone()),
        output_path,
        depth_path: depth_path?,
        max_depth,
        restriction: restriction.map(check).transpose()?,
        scope: scope.clone(),
    })));
    Ok(())
}

impl Opaque for GraphLookup {
    fn reads(&self, mut wanted: Reads) -> Reads {
        self.start.add_reads(&mut wanted);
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

impl Partners for GraphLookup {
    const STAGE: &'static str = "$graphLookup";

    /// What `found` accepts is limited in size, and that bounds the search's memory too.
    fn find(&mut self, row: Row<'_>, context: &Context<'_>, found: &mut dyn FnMut(&Doc) -> Result<()>) -> Result<()> {
        let (mut followed, mut visited) = (foldhash::HashSet::default(), foldhash::HashSet::default());
        let mut follow = |value: Value<'_>, path: &[skink_value::BString], frontier: &mut Vec<ValueBuf>| {
            let mut values = Vec::new();
            values_at(value, path, &mut values);
            for value in values {
                let mut key = Vec::new();
                key::encode(value, Direction::Ascending, self.scope.collation(), &mut key);
                frontier.extend(followed.insert(key).then(|| ValueBuf::new(value)));
            }
        };
        let (mut frontier, mut with_depth, arena) = (Vec::new(), Vec::new(), Bump::new());
        self.start.evaluate(row, &arena)?.into_iter().for_each(|start| follow(start, &[], &mut frontier));

        for depth in 0..=self.max_depth {
            let wanted = std::mem::take(&mut frontier);
            if wanted.is_empty() {
                break;
            }
            let mut visit = |document: &Doc| {
                if !visited.insert(document.get("_id").map(ValueBuf::new)) {
                    return Ok(());
                }
                follow(Value::Document(document), self.links.parts(), &mut frontier);
                let Some(path) = &self.depth_path else { return found(document) };
                with_depth.clear();
                replace(document, path.parts(), Some(Value::Int64(depth)), &mut DocWriter::new(&mut with_depth));
                found(Doc::from_trusted(&with_depth))
            };
            let values: Vec<Value<'_>> = wanted.iter().map(ValueBuf::get).collect();
            context.on(&self.from, |foreign| {
                self.search.find(&values, self.restriction.as_deref(), foreign, &mut visit)
            })?;
        }
        Ok(())
    }

    fn release(&mut self) {
        self.search.release();
    }

    fn describe(&self) -> Description {
        Description { details: doc! { "from": self.from, "as": self.output_path.dotted() }, ..self.search.work.clone() }
    }
}
