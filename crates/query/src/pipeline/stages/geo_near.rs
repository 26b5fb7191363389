//! `$geoNear`: a `$near` filter that starts a pipeline, and the fields that it adds to each document.

use bumpalo::Bump;
use skink_value::{Doc, DocBuf, DocWriter, FieldPath, Kind, Result, Value, ValueBuf, array, bail, doc, ensure};

use super::Stage;
use super::unwind::replace;
use crate::expression::{Expression, Reads, check_depth_within, parse_path};
use crate::filter::Filter;
use crate::geo::{GeoIndex, Near};
use crate::plan::operators::{self, Rewrite};
use crate::{Context, Plan, Row, Scope};

const OPTIONS: &str =
    "near distanceField distanceMultiplier includeLocs key query spherical minDistance maxDistance uniqueDocs";

pub(in crate::pipeline) struct GeoNear {
    /// These are evaluated only when the stage is planned, because `$lookup` first parses it without its variables.
    center: Expression,
    limits: Vec<(&'static str, Expression)>,
    is_spherical: bool,
    query: DocBuf,
    key: Option<FieldPath>,
    distance_field: FieldPath,
    multiplier: f64,
    location_field: Option<FieldPath>,
    /// Known once there is a filter.
    search: Option<(FieldPath, Near)>,
    scratch: Vec<u8>,
}

pub(super) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let Some(spec) = spec.as_doc().or_else(|| Some(spec.as_array()?.as_doc())) else {
        bail!(10065, "$geoNear needs an object, but found {}", spec.kind())
    };
    for option in spec {
        match option.keyword() {
            "limit" => bail!(50858, "$geoNear has no 'limit': follow it with $limit"),
            "num" => bail!(50857, "$geoNear has no 'num': follow it with $limit"),
            "start" => bail!(50856, "$geoNear has no 'start': use 'near'"),
            "collation" => bail!(40227, "$geoNear has no 'collation': give it to the aggregate command"),
            name => ensure!(OPTIONS.split(' ').any(|known| known == name), BadValue, "$geoNear has no option '{name}'"),
        }
    }
    let Some(center) = spec.get("near") else { bail!(5860400, "$geoNear needs a 'near' point") };
    let distance_field = match spec.get("distanceField") {
        Some(Value::String(path)) => parse_path(path)?,
        Some(other) => bail!(16606, "$geoNear's 'distanceField' must be a string, not {other}"),
        None => bail!(25278, "$geoNear needs a 'distanceField'"),
    };
    let location_field = match spec.get("includeLocs") {
        Some(Value::String(path)) => Some(parse_path(path)?),
        Some(other) => bail!(16607, "$geoNear's 'includeLocs' must be a string, not {other}"),
        None => None,
    };
    let key = of_kind(spec, "key", Kind::String)?.and_then(Value::as_string);
    ensure!(key.is_none_or(|key| !key.is_empty()), BadValue, "$geoNear's 'key' cannot be empty");
    let limits = ["$minDistance", "$maxDistance"].into_iter().filter_map(|name| Some((name, spec.get(&name[1..])?)));
    let stage = GeoNear {
        center: Expression::parse(center, scope)?,
        limits: limits.map(|(name, limit)| Ok((name, Expression::parse(limit, scope)?))).collect::<Result<_>>()?,
        is_spherical: spec.get("spherical").is_some_and(Value::is_truthy),
        query: of_kind(spec, "query", Kind::Document)?.and_then(Value::as_doc).unwrap_or_default().to_owned(),
        key: key.map(|key| parse_path(key)).transpose()?,
        distance_field,
        multiplier: spec.get("distanceMultiplier").map_or(Ok(1.0), |given| magnitude("distanceMultiplier", given))?,
        location_field,
        search: None,
        scratch: Vec::new(),
    };
    ensure!(stages.is_empty(), 40603, "$geoNear must be the first stage");
    stages.push(Stage::GeoNear(Box::new(stage)));
    Ok(())
}

fn of_kind<'a>(spec: &'a Doc, name: &str, kind: Kind) -> Result<Option<Value<'a>>> {
    let given = spec.get(name);
    ensure!(given.is_none_or(|given| given.kind() == kind), TypeMismatch, "$geoNear's '{name}' must be {kind}");
    Ok(given)
}

fn magnitude(name: &str, given: Value<'_>) -> Result<f64> {
    match given.as_number().map(|number| number.to_f64()) {
        Some(number @ 0.0..) => Ok(number),
        Some(_) => bail!(BadValue, "$geoNear's '{name}' must be 0 or more, not {given}"),
        None => bail!(TypeMismatch, "$geoNear's '{name}' must be a number, not {given}"),
    }
}

/// `None` if the expression reads a document.
fn constant(expression: &Expression) -> Result<Option<ValueBuf>> {
    let mut reads = Reads::default();
    expression.add_reads(&mut reads);
    if !reads.is_nothing() {
        return Ok(None);
    }
    Ok(Some(ValueBuf::new(expression.evaluate(Doc::EMPTY.into(), &Bump::new())?.unwrap_or(Value::Null))))
}

/// The field of the only 2d index or, if there is none, of the only 2dsphere index.
fn indexed_field(context: &Context<'_>) -> Result<FieldPath> {
    for is_flat in [true, false] {
        let visible = context.source.indexes().iter().map(|index| &index.spec).filter(|spec| !spec.is_hidden());
        let mut paths = visible.filter_map(|spec| {
            GeoIndex::of(spec).filter(|geo| geo.is_flat() == is_flat).map(|geo| &spec.fields()[geo.fields[0]].path)
        });
        match (paths.next(), paths.next()) {
            (Some(only), None) => return Ok(only.clone()),
            (Some(_), Some(_)) => bail!(IndexNotFound, "$geoNear needs a 'key' to choose among the geospatial indexes"),
            (None, _) => {}
        }
    }
    bail!(
        IndexNotFound,
        "$geoNear requires a 2d or 2dsphere index, and {} has none",
        context.source.namespace().as_str()
    )
}

impl GeoNear {
    /// What selects the stage's input, and puts it in order.
    pub fn filter(&mut self, scope: &Scope, context: &Context<'_>) -> Result<Filter> {
        let Some(center) = constant(&self.center)? else { bail!(5860402, "$geoNear's 'near' cannot read a document") };
        let is_point = matches!(center.get(), Value::Document(_) | Value::Array(_));
        ensure!(is_point, 5860401, "$geoNear's 'near' must be a point, not {}", center.get());
        let mut condition = DocBuf::new();
        condition.push(if self.is_spherical { "$nearSphere" } else { "$near" }, center.get());
        for &(name, ref limit) in &self.limits {
            match (constant(limit)?, name) {
                (Some(limit), _) => condition.push(name, magnitude(&name[1..], limit.get())?),
                (None, "$minDistance") => bail!(7555701, "$geoNear's 'minDistance' cannot read a document"),
                (None, _) => bail!(7555702, "$geoNear's 'maxDistance' cannot read a document"),
            };
        }
        let (namespace, exists) = (context.source.namespace().as_str(), !context.source.indexes().is_empty());
        ensure!(exists, NamespaceNotFound, "$geoNear cannot search {namespace}, which does not exist");
        let path = self.key.clone().map_or_else(|| indexed_field(context), Ok)?;
        let near = DocBuf::build(|near| _ = near.push(path.dotted(), &condition));
        let filter = Filter::parse(&doc! { "$and": array![&near, &self.query] }, scope)?;
        self.search = filter.near().map(|(_, near)| (path, near.clone()));
        Ok(filter)
    }

    pub fn plan(self, input: Plan) -> Plan {
        operators::rewrite(input, self)
    }
}

impl Rewrite for GeoNear {
    const STAGE: &'static str = "$geoNear";

    fn write(&mut self, row: Row<'_>, output: &mut DocWriter<'_>) -> Result<()> {
        let set = |document: &Doc, path: &FieldPath, value: Option<Value<'_>>, output: &mut DocWriter<'_>| {
            check_depth_within(path.parts().len(), value.unwrap_or(Value::Null))?;
            replace(document, path.parts(), value, output);
            Ok(())
        };
        let distance = row.metadata.geo_distance.map(|distance| Value::Double(distance * self.multiplier));
        let (Some(location_field), Some((path, near))) = (&self.location_field, &self.search) else {
            return set(row.document, &self.distance_field, distance, output);
        };
        self.scratch.clear();
        set(row.document, &self.distance_field, distance, &mut DocWriter::new(&mut self.scratch))?;
        let location = near.nearest(row.document, path).map(|(_, location)| location);
        set(Doc::from_trusted(&self.scratch), location_field, location, output)
    }
}
