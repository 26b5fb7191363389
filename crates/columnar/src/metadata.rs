//! What a file says of its BSON types, beyond what its Parquet schema shows.
//!
//! Entries go by path, not by place, so they stay right when another tool drops or reorders columns and keeps them.

use parquet::file::metadata::KeyValue;
use serde::{Deserialize, Serialize};
use skink_value::{Result, ensure, error};

use crate::types::Type;

const KEY: &str = "skink.types";
const VERSION: u32 = 1;
const MIXED: &str = "mixed";

/// The step of a path that goes into a list, and the name of a list's element in a schema.
pub const ELEMENT: &str = "element";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A group with a child for each type.
    Mixed,
    Is(Type),
}

#[derive(Default)]
pub struct Meanings(pub Vec<(Vec<String>, Meaning)>);

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    types: Vec<(Vec<String>, String)>,
}

impl Meanings {
    pub fn encode(self) -> Result<KeyValue> {
        let name = |meaning| match meaning {
            Meaning::Mixed => MIXED.into(),
            Meaning::Is(kind) => Type::name(kind).into_owned(),
        };
        let types = self.0.into_iter().map(|(path, meaning)| (path, name(meaning))).collect();
        let text = serde_json::to_string(&Stored { version: VERSION, types });
        Ok(KeyValue::new(KEY.into(), text.map_err(|cause| error!(InternalError, "{cause}"))?))
    }

    /// A file from another writer has none.
    pub fn decode(entries: &[KeyValue]) -> Result<Self> {
        let Some(entry) = entries.iter().find(|entry| entry.key == KEY) else { return Ok(Self::default()) };
        let text = entry.value.as_deref().unwrap_or_default();
        let malformed = |cause| error!(FailedToParse, "its metadata '{KEY}' is not valid: {cause}");
        let Versioned { version } = serde_json::from_str(text).map_err(malformed)?;
        ensure!(version == VERSION, FailedToParse, "its metadata '{KEY}' has version {version}: use a later Skink");
        let stored: Stored = serde_json::from_str(text).map_err(malformed)?;
        let read = |(path, name): (Vec<String>, String)| match Type::named(&name) {
            Some(kind) => Ok((path, Meaning::Is(kind))),
            None if name == MIXED => Ok((path, Meaning::Mixed)),
            None => Err(error!(FailedToParse, "its metadata '{KEY}' names the unknown type '{name}'")),
        };
        stored.types.into_iter().map(read).collect::<Result<_>>().map(Self)
    }
}
