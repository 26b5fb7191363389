//! `$graphLookup`: a breadth-first search, with one query for each depth.

use bumpalo::Bump;
use skink_value::key::{self, Direction};
use skink_value::{Code, Doc, DocWriter, FieldPath, Result, Value, ValueBuf, bail, ensure, error};

use super::equality::Equality;
use super::joining::{self, Partners, check_joined_size};
use super::{collection_for, values_at};
use crate::expression::{Expression, Fields, OPTIONAL, Reads, parse_path};
use crate::filter::Filter;
use crate::pipeline::stages::Stage;
use crate::pipeline::stages::replay::written;
use crate::pipeline::stages::unwind::replace;
use crate::text::TextQuery;
use crate::{Context, Description, Row, Scope};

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

const OUT_OF_MEMORY: Code = Code(40099);
/// About what a value takes in a set or a frontier beyond its bytes.
const VALUE_OVERHEAD: usize = 64;

struct GraphLookup {
    from: String,
    start: Expression,
    links: FieldPath,
    search: Equality,
    depth_path: Option<FieldPath>,
    max_depth: i64,
    restriction: Option<skink_value::DocBuf>,
    scope: Scope,
}

pub(in crate::pipeline) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let from = collection_for("$graphLookup", spec.as_doc().and_then(|spec| spec.get("from")?.as_str()), None)?;
    let [_, start, links, target, output, depth, max_depth, restriction] = FIELDS.read("$graphLookup", spec)?;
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
        crate::filter::refuse_near(filter)?;
        let has_text = TextQuery::of(&Filter::parse(filter, scope)?)?.is_some();
        ensure!(!has_text, BadValue, "restrictSearchWithMatch cannot use $text");
        Ok(filter.to_owned())
    };
    let search = GraphLookup {
        from,
        start: Expression::parse(start, scope)?,
        links,
        search: Equality::new(target, scope.clone()),
        depth_path: depth_path?,
        max_depth,
        restriction: restriction.map(check).transpose()?,
        scope: scope.clone(),
    };
    stages.push(joining::stage(search, output_path, written(spec)));
    Ok(())
}

impl Partners for GraphLookup {
    const STAGE: &'static str = "$graphLookup";

    fn add_reads(&self, reads: &mut Reads) {
        self.start.add_reads(reads);
    }

    fn overflow_code(&self) -> Code {
        OUT_OF_MEMORY
    }

    fn find(&mut self, row: Row<'_>, context: &Context<'_>, found: &mut dyn FnMut(&Doc) -> Result<()>) -> Result<()> {
        let (mut followed, mut visited) = (foldhash::HashSet::default(), foldhash::HashSet::default());
        let mut size = 0;
        // Counts the document too, since the limit is on all that one search reaches.
        let mut follow = |value: Value<'_>, path: &[skink_value::BString], frontier: &mut Vec<ValueBuf>| {
            let mut values = Vec::new();
            values_at(value, path, &mut values);
            for value in values {
                let mut key = Vec::new();
                key::encode(value, Direction::Ascending, self.scope.collation(), &mut key);
                let cost = 2 * key.len() + VALUE_OVERHEAD;
                if followed.insert(key) {
                    size += cost;
                    check_joined_size(size, OUT_OF_MEMORY)?;
                    frontier.push(ValueBuf::new(value));
                }
            }
            size += value.as_doc().map_or(0, Doc::size) + VALUE_OVERHEAD;
            check_joined_size(size, OUT_OF_MEMORY)
        };
        let (mut frontier, mut with_depth, arena) = (Vec::new(), Vec::new(), Bump::new());
        self.start.evaluate(row, &arena)?.into_iter().try_for_each(|start| follow(start, &[], &mut frontier))?;

        for depth in 0..=self.max_depth {
            let wanted = std::mem::take(&mut frontier);
            if wanted.is_empty() {
                break;
            }
            let mut visit = |document: &Doc| {
                if !visited.insert(document.get("_id").map(ValueBuf::new)) {
                    return Ok(());
                }
                follow(Value::Document(document), self.links.parts(), &mut frontier)?;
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

    fn work(&self) -> Description {
        self.search.work.clone()
    }
}
