//! Lets a reader whose own tree is damaged finish on its snapshot, once the range has been repaired.
//!
//! Invariant: it sees exactly what it would have seen. The repaired tree holds later writes too, so it stands in only if
//! the reader's own memtables hide all of those.

use std::sync::Arc;
use std::time::Instant;

use super::patch::memtable_of;
use super::{Alarm, Alarms, Attendant};
use crate::engine::Engine;
use crate::memtable::{KeyHash, Recent};
use crate::tree::Tree;
use crate::version::{Trees, Version};
use crate::walk::Walk;
use crate::{Damage, Direction, Error, KeyRange, Result, Snapshot, TableId};

impl Snapshot {
    /// A snapshot that reads as this one should, within `keys` of the damaged table and nowhere else.
    #[cold]
    pub(crate) fn rescue(&self, keys: &KeyRange, damage: Box<Damage>) -> Result<Snapshot> {
        let (table, alarm) = (damage.table, Alarm::Range(damage.table, damage.keys.clone()));
        let since = Instant::now();
        let attempt = |engine: &Engine, attendant: &dyn Attendant| {
            let now = engine.latest();
            let Some(tree) = now.tree(table) else { return Some(Err(Error::SnapshotTooOld)) };
            let repaired = self.with_tree(tree.clone(), &now.version);
            repaired.can_read(table, keys).then(|| match self.hides_later_writes(engine, &now.version, table, keys) {
                true => Ok(repaired),
                false => self.recalled(engine, attendant, tree, keys, since).ok_or(Error::SnapshotTooOld),
            })
        };
        self.version.pager.alarms.raise_and_wait(alarm, attempt).unwrap_or(Err(Error::Damaged(damage)))
    }

    /// `owner` is the version that keeps the tree's blocks.
    fn with_tree(&self, tree: Tree, owner: &Version) -> Self {
        let trees = Arc::new(Trees::from_iter([(tree.table, Arc::new(tree))]));
        let version = Version { trees, epoch: Arc::clone(&owner.epoch), ..Version::clone(&self.version) };
        Self { version: Arc::new(version), ..self.clone() }
    }

    fn can_read(&self, table: TableId, keys: &KeyRange) -> bool {
        let mut walk = Walk::new(self.clone(), table, keys.clone(), Direction::Forward);
        loop {
            match walk.advance() {
                Ok(true) => {}
                outcome => return outcome.is_ok(),
            }
        }
    }

    /// `now` is the version whose tree is to stand in.
    fn hides_later_writes(&self, engine: &Engine, now: &Version, table: TableId, keys: &KeyRange) -> bool {
        let is_hidden = |key: &[u8]| {
            let hash = KeyHash::new(table, key);
            !keys.contains(key)
                || self.memtables(table).any(|(memtable, position)| memtable.get(table, key, hash, position).is_some())
        };
        let then = self.version.active();
        // The trees have taken in a memtable that this snapshot never had, so only the log can tell.
        if now.memtables[now.memtables.len() - 1].generation > then.generation + 1 {
            return engine
                .timestamp_at(self.position)
                .is_some_and(|since| engine.has_written_only(table, since, is_hidden));
        }
        let mut written = Recent::new([(then, u64::MAX)].into_iter(), table, keys, Direction::Forward);
        while let Some((key, _)) = written.entry().filter(|(key, _)| keys.ends_after(key)) {
            if !is_hidden(key) {
                return false;
            }
            written.advance();
        }
        true
    }

    fn recalled(
        &self,
        engine: &Engine,
        attendant: &dyn Attendant,
        tree: &Tree,
        keys: &KeyRange,
        since: Instant,
    ) -> Option<Self> {
        // Recalling reads too, and must not come back here.
        if Alarms::is_impatient() {
            return None;
        }
        let (shared, timestamp) = (Snapshot { own: None, ..self.clone() }, engine.timestamp_at(self.position));
        let entries = super::impatiently(|| attendant.recall(&shared, timestamp, tree.table, keys, since))?;
        let mut recalled = self.with_tree(Tree::new(tree.table, tree.kind), &self.version);
        let entries = entries.iter().map(|(key, value)| (&key[..], Some(&value[..])));
        Arc::make_mut(&mut recalled.version).memtables.push(memtable_of(tree.table, entries));
        Some(recalled)
    }
}
