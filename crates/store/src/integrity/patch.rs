//! Good data for ranges of a table, and how it is kept from undoing the writes that come while it is being found.
//!
//! Invariant: a patch is as of some commit since its watch began. Every write that a checkpoint has taken from the
//! memtables since then is in the watch. So the patch, under the watch, under the memtables, is the present.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::memtable::{Memtable, Recent};
use crate::version::Version;
use crate::{Direction, KeyRanges, Store, TableId};

/// A key and its value.
pub type Pair = (Vec<u8>, Vec<u8>);

/// All that some ranges hold.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    pub keys: KeyRanges,
    pub entries: Vec<Pair>,
}

/// Remembers the writes to ranges of a table, for as long as it lives.
pub struct Watch(pub(crate) Arc<Watched>);

pub(crate) struct Watched {
    pub table: TableId,
    pub keys: KeyRanges,
    /// As [`Store::copies_made`] gave it.
    pub copies: Option<u64>,
    writes: Mutex<BTreeMap<Vec<u8>, Option<Vec<u8>>>>,
}

#[derive(Default)]
pub(crate) struct Watches(Mutex<Vec<Weak<Watched>>>);

impl Store {
    /// To be called before the contents of a patch are read, here or on another member.
    pub fn watch(&self, table: TableId, keys: KeyRanges) -> Watch {
        let watched = Arc::new(Watched { table, keys, copies: self.copies_made(), writes: Mutex::default() });
        let mut watches = self.engine.watches.0.lock();
        watches.retain(|other| other.strong_count() > 0);
        watches.push(Arc::downgrade(&watched));
        Watch(watched)
    }
}

impl Watches {
    /// For a checkpoint, once all that it has frozen is committed.
    pub fn absorb(&self, frozen: &Version) {
        let watches: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        for watched in watches {
            let mut writes = watched.writes.lock();
            for range in watched.keys.iter() {
                let memtables = frozen.frozen().iter().map(|memtable| (memtable, frozen.since.0));
                let mut recent = Recent::new(memtables, watched.table, range, Direction::Forward);
                while let Some((key, value)) = recent.entry().filter(|(key, _)| range.ends_after(key)) {
                    writes.insert(key.into(), value.map(Vec::from));
                    recent.advance();
                }
            }
        }
    }
}

impl Watched {
    /// The patch as of the last checkpoint, in the form of a memtable that is older than any other.
    pub fn bring_forward(&self, patch: &Patch) -> Arc<Memtable> {
        let writes = self.writes.lock();
        let patched = patch.entries.iter().map(|(key, value)| (&key[..], Some(&value[..])));
        let entries = patched.chain(writes.iter().map(|(key, value)| (&key[..], value.as_deref())));
        memtable_of(self.table, entries.filter(|(key, _)| patch.keys.contains(key)))
    }
}

pub(super) fn memtable_of<'a>(
    table: TableId,
    entries: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + Clone,
) -> Arc<Memtable> {
    const BYTES_PER_ENTRY: usize = 128;
    let memtable = Memtable::new(0, entries.clone().count() * BYTES_PER_ENTRY);
    memtable.writer().put(table, entries, 0);
    Arc::new(memtable)
}
