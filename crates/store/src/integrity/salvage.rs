//! Reads what can be read of a range that may be damaged. It waits for nothing.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Alarm, Pair};
use crate::memtable::{KeyHash, Recent};
use crate::tree::{Node, TreeCursor};
use crate::walk::Walk;
use crate::{Damage, Direction, Error, KeyRange, KeyRanges, Result, Snapshot, TableId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Salvage {
    /// The start of the range that was asked for, or all of it.
    pub covered: KeyRange,
    /// Ascending, and certain.
    pub entries: Vec<Pair>,
    /// A key here that is not among the entries may exist. Elsewhere it does not.
    pub unknown: Vec<KeyRange>,
}

/// The keys that the layers of a table hold in a range, which shrinks to keep each layer's within a size.
struct Gathering {
    covered: KeyRange,
    keys: BTreeSet<Vec<u8>>,
    most_bytes: usize,
    layer_bytes: usize,
}

impl Gathering {
    /// Returns whether the layer's next key is wanted too.
    fn add(&mut self, key: &[u8], value: Option<&[u8]>) -> bool {
        if !self.covered.ends_after(key) {
            return false;
        } else if self.layer_bytes >= self.most_bytes {
            self.covered.end = Some(key.into());
            return false;
        }
        self.layer_bytes += key.len() + value.map_or(0, <[u8]>::len);
        self.keys.insert(key.into());
        true
    }
}

impl Snapshot {
    /// Each of the table's layers adds about `most_bytes` at most.
    pub fn salvage(&self, table: TableId, range: &KeyRange, most_bytes: usize) -> Result<Salvage> {
        let mut found = Gathering { covered: range.clone(), keys: BTreeSet::new(), most_bytes, layer_bytes: 0 };
        let mut recent = Recent::new(self.memtables(table), table, range, Direction::Forward);
        while recent.entry().is_some_and(|(key, value)| found.add(key, value)) {
            recent.advance();
        }
        let (mut unknown, everything) = (Vec::new(), KeyRanges::all());
        if let Some(tree) = self.tree(table) {
            let runs = tree.runs.iter().map(|run| (run.root, &run.live));
            let lost = tree.lost.iter().map(|lost| (lost.node, &lost.keys));
            for (root, live) in tree.root.map(|root| (root, &everything)).into_iter().chain(runs).chain(lost) {
                found.layer_bytes = 0;
                unknown.extend(self.gather(table, root, live.within(&found.covered), &mut found)?);
            }
        }
        let mut entries = Vec::new();
        for key in found.keys.into_iter().take_while(|key| found.covered.ends_after(key)) {
            match self.get_as_stored(table, &key, KeyHash::new(table, &key)) {
                Ok(value) => entries.extend(value.map(|value| (key, value.to_vec()))),
                Err(Error::Damaged(_)) => unknown.push(KeyRange::only(&key)),
                Err(error) => return Err(error),
            }
        }
        let unknown = KeyRanges::from_iter(unknown).within(&found.covered).to_vec();
        Ok(Salvage { covered: found.covered, entries, unknown })
    }

    /// Returns the ranges that cannot be read.
    fn gather(&self, table: TableId, root: Node, ranges: KeyRanges, found: &mut Gathering) -> Result<Vec<KeyRange>> {
        let (mut ahead, mut unreadable): (Vec<_>, _) = (ranges.iter().rev().cloned().collect(), Vec::new());
        while let Some(range) = ahead.pop() {
            let mut cursor = TreeCursor::new(table, Some(root));
            let outcome = loop {
                match cursor.advance(&range, Direction::Forward, &self.version.pager) {
                    Ok(())
                        if cursor
                            .entry()
                            .is_some_and(|(key, value)| range.ends_after(key) && found.add(key, value)) => {}
                    outcome => break outcome,
                }
            };
            match outcome {
                Err(Error::Damaged(damage)) => {
                    unreadable.extend(KeyRanges::from(range.clone()).within(&damage.keys));
                    let beyond = damage.keys.end.map(|start| KeyRange { start, end: range.end });
                    ahead.extend(KeyRanges::from_iter(beyond).within(&found.covered));
                }
                outcome => outcome?,
            }
        }
        Ok(unreadable)
    }

    /// Visits in order the entries that lie outside damage, until `visit` fails. Returns the damage, and raises alarms for it.
    pub fn visit_sound<E>(
        &self,
        table: TableId,
        range: KeyRange,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<Result<Vec<Damage>, E>> {
        let (mut ahead, mut damages) = (vec![range], Vec::new());
        while let Some(range) = ahead.pop() {
            let mut walk = Walk::new(self.clone(), table, range, Direction::Forward);
            loop {
                match walk.advance() {
                    Ok(true) => match visit(walk.key(), walk.value()) {
                        Ok(()) => continue,
                        Err(error) => return Ok(Err(error)),
                    },
                    Ok(false) => {}
                    Err(Error::Damaged(damage)) => {
                        let rest = KeyRanges::from(walk.remaining());
                        if !rest.overlaps(&damage.keys) {
                            return Err(Error::Damaged(damage));
                        }
                        self.version.pager.alarms.raise(Alarm::Range(table, damage.keys.clone()));
                        ahead.extend(rest.without(&damage.keys.clone().into()).iter().rev().cloned());
                        damages.push(*damage);
                    }
                    Err(error) => return Err(error),
                }
                break;
            }
        }
        Ok(Ok(damages))
    }
}
