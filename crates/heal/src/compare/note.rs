//! What the primary puts in the log, and the hash that every member takes.

use md5::{Digest as _, Md5};
use serde::{Deserialize, Serialize};
use skink_db::internal::{Anatomy, Coded};
use skink_store::{Direction, KeyRange, Snapshot, TableId};
use skink_value::{DocBuf, Result};

use crate::health_log::Subject;

/// In postcard's encoding. This is a stored format.
#[derive(Serialize, Deserialize)]
pub struct Note {
    pub subject: Subject,
    pub is_quiet: bool,
    pub event: Event,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Start,
    /// `of` is the timestamp of the landmark whose snapshot was hashed.
    Batch {
        of: u64,
        table: TableId,
        keys: KeyRange,
        digest: Digest,
    },
    Stop {
        validates: Option<TableId>,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub count: u64,
    pub bytes: u64,
    pub md5: [u8; 16],
}

/// A hashed range, with its first and last entries as a user knows them.
pub struct Batch {
    pub keys: KeyRange,
    pub digest: Digest,
    pub ends: [Option<DocBuf>; 2],
}

/// Hashes the start of a range, until `is_full` says that the entries so far are enough.
pub fn hash(
    snapshot: &Snapshot,
    owner: Option<&Anatomy>,
    table: TableId,
    keys: &KeyRange,
    is_full: impl Fn(&Digest) -> bool,
) -> Result<Batch> {
    let (mut batch, mut md5) =
        (Batch { keys: keys.clone(), digest: Digest::default(), ends: [None, None] }, Md5::new());
    let mut cursor = snapshot.scan(table, keys.clone(), Direction::Forward);
    while cursor.advance().coded()? {
        if batch.digest.count > 0 && is_full(&batch.digest) {
            batch.keys.end = Some(cursor.key().into());
            break;
        }
        for part in [cursor.key(), cursor.value()] {
            md5.update((part.len() as u32).to_le_bytes());
            md5.update(part);
        }
        batch.digest.count += 1;
        batch.digest.bytes += (cursor.key().len() + cursor.value().len()) as u64;
    }
    batch.digest.md5 = md5.finalize().into();
    for (end, direction) in batch.ends.iter_mut().zip([Direction::Forward, Direction::Backward]) {
        let mut cursor = snapshot.scan(table, batch.keys.clone(), direction);
        let described = cursor.advance().coded()?.then(|| owner?.describe(table, cursor.key(), cursor.value()));
        *end = described.flatten().filter(|described| described.size() <= 4 << 10);
    }
    Ok(batch)
}
