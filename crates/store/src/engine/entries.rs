//! A member's store as consensus uses it: a log of entries that can be read, added to, committed and cut.

use std::ops::Range;

use super::{Commit, Origin, Purpose, Store};
use crate::batch::{self, Batch};
use crate::{Entry, EntryId, Error, LogReader, Result, Stamp, Standing};

/// Makes reading on from where the last read stopped cheap.
#[derive(Default)]
pub struct EntryReader(Option<(u64, LogReader)>);

impl Store {
    /// As of the last commit.
    pub fn standing(&self) -> Standing {
        self.engine.tail.lock().committed.clone()
    }

    /// As it will be if all that is pending is committed.
    pub fn sequenced_standing(&self) -> Standing {
        self.engine.tail.lock().sequenced()
    }

    pub fn last_sequenced(&self) -> Stamp {
        self.engine.tail.lock().last_sequenced()
    }

    /// Every entry after this one can be read.
    pub fn last_forgotten_entry(&self) -> EntryId {
        self.engine.log.history(|history| history.base().entry)
    }

    /// The entries after this index are kept, whatever the retention. At first that is all of them.
    pub fn pin_entries_after(&self, index: u64) {
        self.engine.log.pin_after(index);
    }

    /// The index up to which the retention would let committed entries go.
    pub fn expendable_entries(&self) -> u64 {
        self.engine.log.expendable().min(self.engine.tail.lock().committed.last.entry.index)
    }

    /// The start of a range, up to about `most_bytes`, or `None` if that needs the disk. Entries still to come are left out.
    pub fn recent_entries(&self, range: Range<u64>, most_bytes: usize) -> Option<Vec<Entry>> {
        let tail = self.engine.tail.lock();
        let first = tail.last_sequenced().entry.index + 1 - tail.entries.len() as u64;
        let (skipped, mut bytes) = (usize::try_from(range.start.checked_sub(first)?).ok()?, 0);
        let wanted = tail.entries.range(skipped.min(tail.entries.len())..).take_while(|entry| {
            let fits = bytes < most_bytes;
            bytes += entry.as_bytes().len();
            fits && entry.id().index < range.end
        });
        Some(wanted.cloned().collect())
    }

    /// Whether a member that has the entries up to this index lacks only some that are still in memory.
    pub fn is_recent(&self, index: u64) -> bool {
        index > 0 && self.recent_entries(index + 1..index + 1, 0).is_some()
    }

    /// Like [`Self::recent_entries`], but it reads the disk if need be. An entry that is damaged there is forgotten, with all
    /// before it.
    pub fn entries(&self, reader: &mut EntryReader, range: Range<u64>, most_bytes: usize) -> Result<Vec<Entry>> {
        self.read_entries_or(reader, range, most_bytes, |damaged| {
            let committed = self.standing().last;
            self.engine.log.amend_history(|history| history.give_up_entry(damaged, committed));
        })
    }

    /// Like [`Self::entries`], but it forgets nothing.
    pub fn read_entries(&self, reader: &mut EntryReader, range: Range<u64>, most_bytes: usize) -> Result<Vec<Entry>> {
        self.read_entries_or(reader, range, most_bytes, |_| {})
    }

    fn read_entries_or(
        &self,
        reader: &mut EntryReader,
        range: Range<u64>,
        most_bytes: usize,
        on_damage: impl FnOnce(u64),
    ) -> Result<Vec<Entry>> {
        if let Some(entries) = self.recent_entries(range.clone(), most_bytes) {
            reader.0 = None;
            return Ok(entries);
        }
        let (mut next, mut commits) = match reader.0.take().filter(|(next, _)| *next == range.start) {
            Some(going_on) => going_on,
            None => {
                let before = self.engine.log.history(|history| history.timestamp_before(range.start));
                (range.start, LogReader::after(before.ok_or(Error::HistoryLost)?).without_syncing())
            }
        };
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while next < range.end && bytes < most_bytes {
            let entry = match self.read_log(&mut commits) {
                Ok(None) if !entries.is_empty() => break,
                Ok(Some(commit)) if commit.stamp().entry.index < next => continue,
                Ok(commit) => commit.and_then(|commit| Entry::new(commit.as_bytes())),
                Err(Error::HistoryDamaged) => None,
                Err(error) => return Err(error),
            };
            let Some(entry) = entry.filter(|entry| entry.id().index == next) else {
                on_damage(next);
                return Err(Error::HistoryDamaged);
            };
            (next, bytes) = (next + 1, bytes + entry.as_bytes().len());
            entries.push(entry);
        }
        reader.0 = Some((next, commits));
        Ok(entries)
    }

    /// Whether to wait before receiving more, because checkpoints are not keeping up.
    pub fn is_congested(&self) -> bool {
        self.engine.is_congested()
    }

    /// For when an entry was refused for a full disk.
    pub fn free_room(&self) -> Result<()> {
        let mut last = self.engine.checkpointer.lock();
        let checkpointed = self.engine.checkpoint(&mut last, Purpose::Routine);
        self.engine.shed_history(&last).and(checkpointed)
    }

    /// Sequences an entry from the primary. It must follow the last one.
    pub fn receive(&self, entry: &Entry) -> Result<()> {
        self.engine.receive(entry)
    }

    /// Sequences the empty entry that a term starts with.
    pub fn open_term(&self, id: EntryId) -> Result<()> {
        let mut batch = Batch::with_room_for(0, 0);
        batch.make_entry();
        batch.set_entry(id);
        batch.set_timestamp(self.engine.tick());
        self.receive(&Entry::new(batch.as_bytes()).ok_or(Error::Misfit("an entry has no index"))?)
    }

    /// Lets readers see the entries up to this index.
    pub fn commit_through(&self, index: u64) {
        self.engine.commit_entries_through(index);
    }

    /// Undoes the entries after this index, none of which may be committed, and ends any lead. It waits for a checkpoint
    /// that is being written.
    pub fn cut_after(&self, index: u64) -> Result<()> {
        self.end_lead();
        if self.last_sequenced().entry.index <= index {
            return Ok(());
        }
        let engine = &*self.engine;
        let last = engine.urgently(|| engine.checkpointer.lock());
        let mut sequencer = engine.sequencer.lock();
        if self.standing().last.entry.index > index {
            return Err(Error::Misfit("it contradicts entries that are committed"));
        }
        let mut batch = Batch::with_room_for(0, 0);
        batch.cut_after(index);
        let position = engine.log.append(batch.as_bytes(), true, engine.committed(), || Ok(()))?;
        sequencer.has_logged = true;
        engine.discard_after(index, position, &last.manifest.trees);
        Ok(())
    }
}

impl super::Engine {
    fn receive(&self, entry: &Entry) -> Result<()> {
        let frees_space = batch::frees_space(entry.as_bytes()).ok_or(Error::Misfit("an entry is malformed"))?;
        let mut commit =
            Commit { batch: Batch::copy_of(entry.as_bytes()), touches: &[], frees_space, origin: Origin::Elsewhere };
        let follows = || {
            let tail = self.tail.lock();
            let (last, next) = (tail.last_sequenced(), entry.stamp());
            let follows = next.entry.index == last.entry.index + 1 && next.timestamp > last.timestamp;
            if follows && tail.committed.membership().is_some() {
                Ok(())
            } else {
                Err(Error::Misfit("an entry is out of order"))
            }
        };
        self.sequence(&mut commit, &follows).map(drop)
    }
}
