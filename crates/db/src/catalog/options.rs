//! The options of `create`, and the storage settings that `create` and `createIndexes` spell in
//! WiredTiger's terms.

use skink_query::index::IndexSpec;
use skink_store::Compressor;
use skink_value::{
    Array, ArrayBuf, Collation, Doc, DocBuf, Error, Field, Kind, Result, Value, bail, doc, ensure, error,
};

use super::{Cap, ValidatorOptions};

/// What MongoDB's `create` takes and Skink's does not, with the feature that each asks for.
const UNSUPPORTED: [(&str, &[&str]); 3] = [
    ("time series collections", &["timeseries"]),
    ("clustered collections", &["clusteredIndex", "expireAfterSeconds"]),
    ("queryable encryption", &["encryptedFields"]),
];

pub(super) const IMAGES: &str = "changeStreamPreAndPostImages";

#[derive(Default)]
pub struct CollectionOptions {
    /// As `listCollections` shows them. Parsing this gives the same options again.
    pub listed: DocBuf,
    pub storage: StorageChoices,
    pub index_defaults: StorageChoices,
    pub collation: Collation,
    pub cap: Option<Cap>,
    /// What a view reads, and its stages.
    pub view: Option<(String, ArrayBuf)>,
    pub is_temporary: bool,
}

/// What a `storageEngine` option asks for.
#[derive(Clone, Copy, Default)]
pub struct StorageChoices {
    pub compressor: Option<Compressor>,
    pub prefix_compression: Option<bool>,
}

pub(super) fn given<'a>(options: &'a Doc, name: &str) -> Option<Field<'a>> {
    options.field(name).filter(|field| !field.value().is_nullish())
}

fn mistyped(field: Field<'_>, expected: &str) -> Error {
    error!(TypeMismatch, "'{}' must be {expected}, not of type {}", field.name(), field.kind())
}

pub(super) fn document(field: Field<'_>) -> Result<&Doc> {
    field.value().as_doc().ok_or_else(|| mistyped(field, "an object"))
}

pub(super) fn text(field: Field<'_>) -> Result<&str> {
    field.value().as_str().ok_or_else(|| mistyped(field, "a string"))
}

pub(super) fn flag(field: Field<'_>) -> Result<bool> {
    let is_flag = field.kind() == Kind::Bool || field.kind().is_number();
    is_flag.then(|| field.value().is_truthy()).ok_or_else(|| mistyped(field, "a boolean"))
}

/// Rounded toward zero, and to the nearest that a long can hold.
pub(super) fn integer(field: Field<'_>) -> Result<i64> {
    let number = field.value().as_number().ok_or_else(|| mistyped(field, "a number"))?;
    Ok(number.truncate_to_i64().unwrap_or(number.to_f64() as i64))
}

pub(super) fn view_on(field: Field<'_>) -> Result<&str> {
    Some(text(field)?).filter(|name| !name.is_empty()).ok_or_else(|| error!(BadValue, "'viewOn' cannot be empty"))
}

pub(super) fn pipeline(field: Field<'_>) -> Result<&Array> {
    let stages = field.value().as_array().filter(|stages| stages.iter().all(|stage| stage.as_doc().is_some()));
    stages.ok_or_else(|| mistyped(field, "an array of objects"))
}

pub(super) fn images(field: Field<'_>) -> Result<bool> {
    let spec = document(field)?;
    if let Some(other) = spec.iter().find(|field| !field.is_named(b"enabled")) {
        bail!(IDLUnknownField, "'{IMAGES}.{}' is an unknown field", other.name());
    }
    flag(given(spec, "enabled").ok_or_else(|| error!(IDLFailedToParse, "'{IMAGES}' needs the field 'enabled'"))?)
}

pub(super) fn list_images(listed: &mut DocBuf) {
    listed.push(IMAGES, doc! { "enabled": true });
}

impl CollectionOptions {
    pub fn parse(options: &Doc) -> Result<Self> {
        let collation = given(options, "collation").map(|field| Collation::parse(document(field)?)).transpose()?;
        let is_blank =
            given(options, "collation").is_some_and(|field| field.value().as_doc().is_some_and(Doc::is_empty));
        ensure!(!is_blank, IDLFailedToParse, "'collation' needs a locale");
        let mut parsed =
            Self { collation: collation.unwrap_or_default(), cap: Cap::parse(options)?, ..Self::default() };
        for field in options {
            match (field.keyword(), field.value()) {
                (_, Value::Null) | ("autoIndexId", Value::Bool(true)) => {}
                ("clusteredIndex", flag) if !flag.is_truthy() => {}
                (name, _) if ValidatorOptions::NAMES.contains(&name) || Cap::NAMES.contains(&name) => {}
                ("collation" | "viewOn" | "pipeline", _) => {}
                (IMAGES, _) if images(field)? => list_images(&mut parsed.listed),
                (IMAGES, _) => {}
                ("idIndex", _) => check_id_index(document(field)?, &parsed.collation)?,
                ("storageEngine", _) => {
                    parsed.storage = StorageChoices::parse(document(field)?)?;
                    ensure!(
                        parsed.storage.prefix_compression != Some(true),
                        InvalidOptions,
                        "prefix_compression applies to indexes: set it in indexOptionDefaults or on the index"
                    );
                    parsed.listed.writer().push_field(field);
                }
                ("indexOptionDefaults", _) => {
                    for default in document(field)? {
                        let name = default.name();
                        ensure!(name == "storageEngine", IDLUnknownField, "'indexOptionDefaults.{name}' is unknown");
                        parsed.index_defaults = StorageChoices::parse_for_index(document(default)?)?;
                    }
                    parsed.listed.writer().push_field(field);
                }
                (name, _) => match UNSUPPORTED.iter().find(|(_, names)| names.contains(&name)) {
                    Some((feature, _)) => return Err(Error::unsupported(format!("{feature} (option '{name}')"))),
                    None => bail!(IDLUnknownField, "BSON field 'create.{name}' is an unknown field."),
                },
            }
        }
        ValidatorOptions::parse(options)?.list(&mut parsed.listed.writer());
        parsed.cap.inspect(|cap| cap.list(&mut parsed.listed.writer()));
        let stages = given(options, "pipeline").map(pipeline).transpose()?;
        match given(options, "viewOn").map(view_on).transpose()? {
            Some(source) => {
                let is_plain = parsed.listed.is_empty() && !options.contains("idIndex");
                ensure!(is_plain, InvalidOptions, "a view takes only viewOn, pipeline and collation");
                parsed.view = Some((source.to_owned(), stages.unwrap_or(Array::EMPTY).to_owned()));
            }
            None => ensure!(stages.is_none(), InvalidOptions, "'pipeline' needs 'viewOn'"),
        }
        if let Some(collation) = parsed.collation.as_doc() {
            parsed.listed.push("collation", collation);
        }
        Ok(parsed)
    }
}

fn check_id_index(spec: &Doc, collation: &Collation) -> Result<()> {
    let asked = IndexSpec::parse(spec, false)?;
    ensure!(
        asked.has_key_pattern(&doc! { "_id": 1 }),
        BadValue,
        "idIndex must have the key {{ _id: 1 }}, not {}",
        asked.key_pattern()
    );
    let agrees = !spec.contains("collation") || asked.collation() == collation;
    ensure!(agrees, BadValue, "idIndex must have its collection's collation");
    Ok(())
}

impl StorageChoices {
    pub fn parse_for_index(storage_engine: &Doc) -> Result<Self> {
        let choices = Self::parse(storage_engine)?;
        match choices.compressor {
            None | Some(Compressor::None) => Ok(choices),
            Some(_) => Err(Error::unsupported("block compression for indexes, which use prefix compression")),
        }
    }

    /// Reads `{wiredTiger: {configString: "block_compressor=zlib,prefix_compression=false"}}`.
    fn parse(storage_engine: &Doc) -> Result<Self> {
        let mut choices = Self::default();
        for engine in storage_engine {
            let name = engine.name();
            let settings = engine.value().as_doc();
            let settings = settings.ok_or_else(|| error!(BadValue, "'storageEngine.{name}' must be an object"))?;
            ensure!(name == "wiredTiger", InvalidOptions, "'{name}' is not a known storage engine: use 'wiredTiger'");
            for field in settings {
                let name = field.name();
                ensure!(name == "configString", InvalidOptions, "'storageEngine.wiredTiger.{name}' is not an option");
                let text = field.value().as_str().ok_or_else(|| error!(TypeMismatch, "'{name}' must be a string"))?;
                text.split(',').try_for_each(|setting| choices.set(setting))?;
            }
        }
        Ok(choices)
    }

    fn set(&mut self, setting: &str) -> Result<()> {
        let (name, value) = setting.split_once('=').unwrap_or((setting, "true"));
        match (name.trim(), value.trim().trim_matches('"')) {
            ("", _) => {}
            ("block_compressor" | "blockCompressor", "") => self.compressor = Some(Compressor::None),
            ("block_compressor" | "blockCompressor", name) => {
                self.compressor = Some(name.parse().map_err(|problem| error!(BadValue, "{problem}"))?);
            }
            ("prefix_compression" | "prefixCompression", flag) => {
                ensure!(matches!(flag, "true" | "1" | "false" | "0"), BadValue, "'{setting}' needs true or false");
                self.prefix_compression = Some(matches!(flag, "true" | "1"));
            }
            (name, _) => bail!(
                BadValue,
                "Skink has no storage setting '{name}': configString takes block_compressor and prefix_compression"
            ),
        }
        Ok(())
    }
}
