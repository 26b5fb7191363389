//! The options of `create` and `collMod`, and the storage settings that `create` and `createIndexes` spell in
//! WiredTiger's terms.

use skink_query::index::IndexSpec;
use skink_store::Compressor;
use skink_value::{Collation, Doc, DocBuf, Error, Field, Result, Value, bail, compare_documents, ensure, error};

use super::ValidatorOptions;

/// What MongoDB's `create` takes and Skink's does not, with the feature that each asks for.
const UNSUPPORTED: [(&str, &[&str]); 7] = [
    ("a default collation for a collection", &["collation"]),
    ("capped collections", &["capped", "size", "max"]),
    ("views", &["viewOn", "pipeline"]),
    ("time series collections", &["timeseries"]),
    ("clustered collections", &["clusteredIndex", "expireAfterSeconds"]),
    ("change streams", &["changeStreamPreAndPostImages"]),
    ("queryable encryption", &["encryptedFields"]),
];

/// What MongoDB's `collMod` takes and Skink's does not.
const UNSUPPORTED_MODIFICATIONS: [&str; 9] = [
    "index",
    "viewOn",
    "pipeline",
    "expireAfterSeconds",
    "timeseries",
    "cappedSize",
    "cappedMax",
    "changeStreamPreAndPostImages",
    "dryRun",
];

#[derive(Default)]
pub struct CollectionOptions {
    /// As `listCollections` shows them. Parsing this gives the same options again.
    pub listed: DocBuf,
    pub storage: StorageChoices,
    pub index_defaults: StorageChoices,
}

/// What a `storageEngine` option asks for.
#[derive(Clone, Copy, Default)]
pub struct StorageChoices {
    pub compressor: Option<Compressor>,
    pub prefix_compression: Option<bool>,
}

pub(super) fn document<'a>(field: Field<'a>) -> Result<&'a Doc> {
    let (name, kind) = (field.name(), field.kind());
    field.value().as_doc().ok_or_else(|| error!(TypeMismatch, "'{name}' must be an object, not of type {kind}"))
}

impl CollectionOptions {
    pub fn parse(options: &Doc) -> Result<Self> {
        let mut parsed = Self::default();
        for field in options {
            match (field.keyword(), field.value()) {
                (_, Value::Null) | ("autoIndexId", Value::Bool(true)) => {}
                ("capped" | "clusteredIndex", flag) if !flag.is_truthy() => {}
                (name, _) if ValidatorOptions::NAMES.contains(&name) => {}
                ("collation", _) if Collation::parse(document(field)?)?.is_simple() => {}
                ("idIndex", _) => check_id_index(document(field)?)?,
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
        Ok(parsed)
    }
}

/// Reads the options of `collMod`.
pub fn parse_modification(options: &Doc) -> Result<ValidatorOptions<'_>> {
    for field in options {
        let name = field.keyword();
        if !UNSUPPORTED_MODIFICATIONS.contains(&name) {
            let is_known = ValidatorOptions::NAMES.contains(&name);
            ensure!(is_known, IDLUnknownField, "BSON field 'collMod.{name}' is an unknown field.");
        } else if !field.value().is_nullish() {
            return Err(Error::unsupported(format_args!("the collMod option '{name}'")));
        }
    }
    ValidatorOptions::parse(options)
}

fn check_id_index(spec: &Doc) -> Result<()> {
    let (asked, only) = (IndexSpec::parse(spec, false)?, IndexSpec::for_id());
    let same_key = compare_documents(asked.key_pattern(), only.key_pattern(), Collation::simple()).is_eq();
    ensure!(same_key, BadValue, "idIndex must have the key {{ _id: 1 }}, not {}", asked.key_pattern());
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
