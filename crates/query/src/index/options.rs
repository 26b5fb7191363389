//! The fields of an index specification: their types, and the form and order in which they are listed.

use skink_value::{Collation, Doc, DocWriter, Error, Field, Kind, Number, Result, Value, bail, ensure};

/// Checks an option and gives the value to list, if any.
type Normalise = for<'a> fn(Field<'a>) -> Result<Option<Value<'a>>>;

/// Beside `v`, `key`, `name` and `collation`.
const OPTIONS: &[(&str, Normalise)] = &[
    ("background", flag),
    ("unique", |option| Ok(flag(option)?.filter(|value| value.is_truthy()))),
    ("hidden", |option| Ok(Some(of_kind(option, Kind::Bool)?).filter(|value| value.is_truthy()))),
    ("partialFilterExpression", |option| of_kind(option, Kind::Document).map(Some)),
    ("sparse", flag),
    ("expireAfterSeconds", time_to_live),
    ("storageEngine", storage_engine),
    ("default_language", |option| of_kind(option, Kind::String).map(Some)),
    ("language_override", |option| of_kind(option, Kind::String).map(Some)),
    ("weights", |_| bail!(CannotCreateIndex, "only a text index can have 'weights'")),
    ("wildcardProjection", |_| bail!(BadValue, "only a wildcard index can have a 'wildcardProjection'")),
    ("clustered", |_| Err(Error::unsupported("clustered indexes"))),
    ("prepareUnique", |option| Ok(flag(option)?.filter(|value| value.is_truthy()))),
];

/// Old dumps carry these. They say nothing about an ordinary index, and MongoDB drops them too.
const STRAY: &[&str] = &[
    "ns",
    "dropDups",
    "textIndexVersion",
    "2dsphereIndexVersion",
    "bits",
    "min",
    "max",
    "bucketSize",
    "coarsestIndexedLevel",
    "finestIndexedLevel",
];

pub(super) fn check_names(spec: &Doc, is_id: bool, ignore_unknown: bool) -> Result<()> {
    for name in spec.iter().map(Field::keyword) {
        if ["v", "key", "name", "ns", "collation"].contains(&name) {
            continue;
        }
        let is_known = OPTIONS.iter().any(|(known, _)| *known == name) || STRAY.contains(&name);
        ensure!(is_known || ignore_unknown, InvalidIndexSpecificationOption, "'{name}' is not an index option");
        ensure!(!is_known || !is_id, InvalidIndexSpecificationOption, "the _id index cannot have the option '{name}'");
    }
    Ok(())
}

pub(super) fn write(spec: &Doc, listed: &mut DocWriter<'_>) -> Result<()> {
    for (name, normalise) in OPTIONS {
        if let Some(value) = spec.field(name).map(normalise).transpose()?.flatten() {
            listed.push(name, value);
        }
    }
    Ok(())
}

pub(super) fn required<'a>(spec: &'a Doc, name: &str, kind: Kind) -> Result<Value<'a>> {
    let Some(option) = spec.field(name) else { bail!(FailedToParse, "an index specification needs a '{name}'") };
    of_kind(option, kind)
}

/// Both of MongoDB's versions are listed as given, and stored alike.
pub(super) fn version(spec: &Doc) -> Result<i32> {
    let Some(given) = spec.get("v") else { return Ok(2) };
    match given.as_number().map(Number::to_exact_i64) {
        Some(Some(version @ (1 | 2))) => Ok(version as i32),
        Some(Some(version)) => bail!(CannotCreateIndex, "index version {version} does not exist: use 1 or 2"),
        Some(None) => bail!(BadValue, "the index version must be a whole number, not {given}"),
        None => bail!(TypeMismatch, "the index version must be a number, not {given}"),
    }
}

pub(crate) fn of_kind(option: Field<'_>, kind: Kind) -> Result<Value<'_>> {
    ensure!(
        option.kind() == kind,
        TypeMismatch,
        "an index's '{}' must be {kind}, not {}",
        option.name(),
        option.kind()
    );
    Ok(option.value())
}

fn flag(option: Field<'_>) -> Result<Option<Value<'_>>> {
    let value = if option.kind().is_number() { option.value() } else { of_kind(option, Kind::Bool)? };
    Ok(Some(Value::Bool(value.is_truthy())))
}

fn time_to_live(option: Field<'_>) -> Result<Option<Value<'_>>> {
    let seconds = option.value().as_number().and_then(Number::truncate_to_i64);
    let Some(seconds @ 0..) = seconds.and_then(|seconds| i32::try_from(seconds).ok()) else {
        bail!(CannotCreateIndex, "expireAfterSeconds must be from 0 to {}, not {}", i32::MAX, option.value())
    };
    Ok(Some(Value::Int32(seconds)))
}

fn storage_engine(option: Field<'_>) -> Result<Option<Value<'_>>> {
    let Value::Document(engines) = option.value() else { bail!(CannotCreateIndex, "storageEngine must be a document") };
    for engine in engines {
        ensure!(engine.kind() == Kind::Document, BadValue, "storageEngine.{} must be a document", engine.name());
    }
    Ok(Some(option.value()))
}

pub(super) fn collation(index: &Doc) -> Result<Collation> {
    let Some(option) = index.field("collation") else { return Ok(Collation::default()) };
    let spec = of_kind(option, Kind::Document)?.as_doc().unwrap_or_default();
    ensure!(!spec.is_empty(), BadValue, "an index's collation cannot be empty");
    let collation = Collation::parse(spec)?;
    ensure!(collation.is_simple() || version(index)? > 1, CannotCreateIndex, "a collation needs index version 2");
    Ok(collation)
}
