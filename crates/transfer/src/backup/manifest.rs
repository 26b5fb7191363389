//! `backup.json`, which says what a backup holds. This is a stored format: see `docs/backup.md`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::{Folder, Time};
use crate::error::{Context, Error, Result, ensure};

const FILE: &str = "backup.json";
pub const UNFINISHED: &str = "backup.json.unfinished";

/// The version of the manifest and the archive. The image has its own.
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub timeline: String,
    pub image_time: Time,
    pub image_size: u64,
    pub image_hash: String,
    /// Bytes of the archive past these are not part of the backup.
    pub archive_size: u64,
    pub last_commit: Option<Time>,
    /// The backup has every commit up to this time.
    pub through: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    skink_backup: u32,
    contents: Box<RawValue>,
    hash: String,
}

fn hash(contents: &RawValue) -> String {
    format!("{:016x}", xxh3_64(contents.get().as_bytes()))
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let bytes = match std::fs::read(folder.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.context(FILE)?,
        };
        let damaged = |error| Error::new(format_args!("{FILE} is damaged, or is not Skink's: {error}"));
        let Envelope { skink_backup: version, contents, hash: recorded } =
            serde_json::from_slice(&bytes).map_err(damaged)?;
        ensure!(version == VERSION, "the backup has format version {version}, and this release reads only {VERSION}");
        ensure!(hash(&contents) == recorded, "{FILE} is damaged: it fails its checksum");
        serde_json::from_str(contents.get()).map_err(damaged)
    }

    /// Replaces the last one, all at once and durably.
    pub fn write(&self, folder: &Folder) -> Result<()> {
        let contents = serde_json::value::to_raw_value(self).map_err(Error::new)?;
        let envelope = Envelope { skink_backup: VERSION, hash: hash(&contents), contents };
        let text = serde_json::to_string(&envelope).map_err(Error::new)? + "\n";
        let mut file = folder.open(UNFINISHED, 0)?;
        file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).context(FILE)?;
        folder.rename(UNFINISHED, FILE)
    }
}
