//! Backups: an image of the data file, the commits that follow it, and a data folder made from the two.
//!
//! Invariant: commits are physical, so they fit only the very history that they came from. A folder's *timeline* names
//! that history. It is drawn at the first backup, and a restored folder starts without one.

use std::fs::File;
use std::sync::Arc;

use skink_query::Interrupt;
use skink_store::fs::FileSystem;
use skink_store::{Direction, Image, ImageFile, KeyRange, LogReader, Logged, Store, TableId};
use skink_value::{Doc, Result, Timestamp, ensure, error};

use crate::Db;
use crate::catalog::Catalog;
use crate::error::{Coded, CodedIn, malformed};

/// In the bookkeeping table.
const TIMELINE_KEY: &[u8] = b"timeline";

/// The data file as of one checkpoint. Until it is dropped, the space of what writers replace in it is not reused.
pub struct Backup {
    image: Image,
    pub timeline: String,
}

impl Backup {
    pub fn time(&self) -> Timestamp {
        Timestamp::from_bits(self.image.timestamp())
    }

    pub fn size(&self) -> u64 {
        self.image.size()
    }

    /// See [`Image::read`].
    pub fn read(&self, offset: u64, most: u64) -> Result<Option<(u64, Vec<u8>)>> {
        self.image.read(offset, most).coded()
    }
}

/// A place among the commits. It pins nothing.
pub struct Commits(LogReader);

impl Db {
    /// If the log is to be archived from here on, the server keeps a long one.
    pub fn begin_backup(&self, is_followed: bool) -> Result<Backup> {
        if is_followed {
            self.keep_history();
        }
        let timeline = self.timeline()?;
        Ok(Backup { image: self.store.image().coded()?, timeline })
    }

    /// A primary draws it before it takes other writes, so that a secondary can be backed up.
    pub fn timeline(&self) -> Result<String> {
        self.transact(&Interrupt::default(), |mut transaction| {
            if let Some(timeline) = transaction.snapshot().get(TableId::BOOKKEEPING, TIMELINE_KEY).coded()? {
                return Ok(String::from_utf8_lossy(&timeline).into_owned());
            }
            let timeline = format!("{:032x}", fastrand::u128(..));
            transaction.claim(TableId::BOOKKEEPING, TIMELINE_KEY).coded()?;
            transaction.insert(TableId::BOOKKEEPING, TIMELINE_KEY, timeline.as_bytes());
            transaction.commit().coded().map(|_| timeline)
        })
    }

    pub fn check_timeline(&self, timeline: &str) -> Result<()> {
        let snapshot = self.snapshot();
        let own = snapshot.get(TableId::BOOKKEEPING, TIMELINE_KEY).coded()?;
        ensure!(
            own.as_deref() == Some(timeline.as_bytes()),
            IllegalOperation,
            "the backup is of another server, or this one has been restored since"
        );
        Ok(())
    }

    /// If the time `is_commit`, the log must have that commit: a folder that was put back from a copy may not.
    pub fn commits_after(&self, time: Timestamp, is_commit: bool) -> Result<Commits> {
        self.keep_history();
        let time = time.to_bits();
        if !is_commit || self.store.history().0 >= time {
            return Ok(Commits(LogReader::after(time)));
        }
        let mut reader = LogReader::after(time - 1);
        ensure!(
            self.store.read_log(&mut reader).coded()?.is_some_and(|commit| commit.timestamp() == time),
            IllegalOperation,
            "the backup has commits that this server lacks: its folder has been put back to an earlier state"
        );
        Ok(Commits(reader))
    }

    /// The next commit, once it is durable.
    pub fn next_commit(&self, commits: &mut Commits) -> Result<Option<Logged>> {
        self.store.read_log(&mut commits.0).coded()
    }

    /// The start of a recent second. Every commit before it is in the log by the time this returns.
    pub fn settled_time(&self) -> Timestamp {
        Timestamp { increment: 0, ..Timestamp::from_bits(self.store.settled_timestamp()) }
    }
}

/// What a sound data file holds.
#[derive(Debug, Default)]
pub struct Verified {
    pub time: Timestamp,
    pub collections: u64,
    pub documents: u64,
    /// Damage that has cost nothing, because the block has a sound twin.
    pub warnings: Vec<String>,
}

/// Reads every block of a data file that needs no journal, and checks each table against its counts.
pub fn verify_image(file: File, interrupt: &Interrupt) -> Result<Verified> {
    let image = ImageFile::open(Arc::new(file)).coded()?;
    ensure!(!image.needs_log, DataCorruptionDetected, "data.skink is not whole without its journal");
    let collections = Catalog::default().list(&image.snapshot, None)?;
    let mut owners = std::collections::BTreeMap::new();
    for collection in &collections {
        let tables = collection.indexes.iter().map(|index| TableId(index.id)).chain([collection.records]);
        owners.extend(tables.map(|table| (table, &**collection)));
    }
    let mut verified = Verified { time: Timestamp::from_bits(image.timestamp), ..Verified::default() };
    for table in image.tables() {
        let owner = owners.get(&table).copied();
        let holds_documents = owner.is_some_and(|collection| collection.records == table);
        let (mut entries, mut bytes) = (0, 0);
        let mut cursor = image.snapshot.scan(table, KeyRange::default(), Direction::Forward);
        while cursor.advance().coded_in(owner)? {
            interrupt.tick()?;
            if holds_documents && Doc::validate(cursor.value()).is_err() {
                return Err(malformed("a document"));
            }
            (entries, bytes) = (entries + 1, bytes + cursor.value().len() as i64);
        }
        let recorded = image.snapshot.totals(table);
        ensure!(
            (recorded.entries, recorded.value_bytes) == (entries, bytes),
            DataCorruptionDetected,
            "data is damaged: table {} holds {entries} entries of {bytes} bytes, but records {recorded:?}",
            table.0
        );
        if holds_documents {
            verified.collections += 1;
            verified.documents += entries.unsigned_abs();
        }
        verified.warnings.extend(image.damaged_twins(table));
    }
    Ok(verified)
}

/// A folder whose data file is an image, being brought forward. Nothing but the commits given to it changes it.
pub struct Restoration(Store);

impl Restoration {
    pub const DATA_FILE: &str = skink_store::DATA_FILE;

    pub fn open(folder: Arc<dyn FileSystem>) -> Result<Self> {
        Store::open(folder, skink_store::Options { leaves_set: true, ..Default::default() }).coded().map(Self)
    }

    /// For reading what it has come to.
    pub fn into_db(self) -> Db {
        Db::around(self.0, std::env::temp_dir(), crate::Options::default())
    }

    pub fn replay(&self, commit: &Logged) -> Result<()> {
        match self.0.replay(commit) {
            Err(skink_store::Error::Conflict) => Err(error!(DataCorruptionDetected, "commits are out of order")),
            outcome => outcome.coded().map(drop),
        }
    }

    /// Afterwards the data file alone holds everything.
    pub fn finish(self) -> Result<()> {
        let mut transaction = self.0.begin();
        if let Some(timeline) =
            transaction.claim_and_get(TableId::BOOKKEEPING, TIMELINE_KEY).coded()?.map(|old| old.len())
        {
            transaction.remove(TableId::BOOKKEEPING, TIMELINE_KEY, timeline);
        }
        transaction.commit().coded()?;
        self.0.close().coded()
    }
}
