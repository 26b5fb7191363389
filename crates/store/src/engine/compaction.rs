//! Makes the data file smaller, by merging runs down and rewriting the blocks that lie thinly scattered or near its end.
//!
//! Invariant: each step is an ordinary checkpoint that also rewrites some unchanged pages. So writes go on meanwhile,
//! and a crash at any point loses nothing.

use parking_lot::MutexGuard;

use super::blocks::Errand;
use super::{Checkpointer, Engine, Purpose, Store};
use crate::data::{BlockRef, Extents};
use crate::error::IoContext;
use crate::{KeyRange, Result, TableId};

/// For each table, ascending keys whose leaves are to be rewritten, along with the pages above them.
pub(super) type Rewrites = foldhash::HashMap<TableId, Vec<Vec<u8>>>;

/// The first pass empties sparse stretches, and so may have to write near the end. The next move that into the room.
const PASSES: usize = 3;

/// In leaves of records. A stretch of the file is sparse if less than three quarters of it is in use.
const STRETCH: usize = 8;
const STEP: usize = 1024;

/// Where a pass goes on from.
type Place = (TableId, Vec<u8>);

impl Store {
    /// Returns how many bytes the file system got back. It ends early, keeping what it has gained, once `goes_on` says
    /// no. What an open snapshot still reads is given back only after that has ended.
    pub fn compact(&self, goes_on: &dyn Fn() -> bool) -> Result<u64> {
        let (engine, before) = (&*self.engine, self.allocated_bytes()?);
        let mut last = engine.checkpointer.lock();
        engine.checkpoint(&mut last, Purpose::Routine)?;
        // Under scattered writes, runs may come as fast as they go.
        let mut before_step = u64::MAX;
        while let left @ 1.. = engine.entries_in_runs()
            && left < std::mem::replace(&mut before_step, left)
            && goes_on()
        {
            engine.run_errand(&mut last, Errand::sweeping(Rewrites::default()))?;
            MutexGuard::bump(&mut last);
        }
        for _ in 0..PASSES {
            let mut place = Some((TableId::CATALOG, Vec::new()));
            while let Some(from) = place.filter(|_| goes_on()) {
                place = engine.compact_from(&mut last, from)?;
                MutexGuard::bump(&mut last);
            }
        }
        engine.space.lock().cut_to(last.retention.used().end())?;
        Ok(before.saturating_sub(self.allocated_bytes()?))
    }

    /// The disk space that the data file takes up.
    pub fn allocated_bytes(&self) -> Result<u64> {
        self.engine.version.load().pager.file().allocated().to("read the size of data.skink")
    }

    /// About how much [`Self::compact`] could give back, as of the last checkpoint.
    pub fn spare_bytes(&self) -> Result<u64> {
        let headroom = 2 * self.engine.options.geometry.headroom as u64;
        Ok(self.allocated_bytes()?.saturating_sub(self.figures().stored_bytes + headroom))
    }
}

impl Engine {
    /// Returns `None` at the end of the last table.
    fn compact_from(&self, last: &mut Checkpointer, (first_table, first_key): Place) -> Result<Option<Place>> {
        let (pager, live, geometry) = (self.version.load().pager.clone(), &last.manifest.live, self.options.geometry);
        let (stretch, step) = ((STRETCH * geometry.compressed_leaf) as u64, (STEP * geometry.compressed_leaf) as u64);
        let stored = bytes_within(live, 0..u64::MAX);
        let ideal_end = stored + stored / 16 + geometry.headroom as u64;
        let is_misplaced = |block: BlockRef| {
            let around = block.offset.saturating_sub(stretch / 2)..block.offset.saturating_add(stretch / 2);
            block.extents().any(|copy| copy.start > ideal_end) || bytes_within(live, around) < stretch / 4 * 3
        };

        let mut trees: Vec<_> = last.manifest.trees.values().filter(|tree| tree.table >= first_table).collect();
        trees.sort_unstable_by_key(|tree| tree.table);
        let (mut rewrites, mut bytes, mut next) = (Rewrites::default(), 0, None);
        for tree in trees {
            let from = if tree.table == first_table { &first_key[..] } else { &[] };
            tree.visit_from(from, &pager, &mut |block, key| {
                if bytes >= step && key > from {
                    next = Some((tree.table, key.to_vec()));
                } else if is_misplaced(block) {
                    bytes += block.stored_bytes();
                    rewrites.entry(tree.table).or_default().push(key.to_vec());
                }
                next.is_none()
            });
            if next.is_some() {
                break;
            }
        }

        self.space.lock().promise_near_start(bytes)?;
        self.run_errand(last, Errand::sweeping(rewrites)).map(|()| next)
    }

    fn entries_in_runs(&self) -> u64 {
        let version = self.version.load_full();
        let runs = version.trees.values().flat_map(|tree| tree.runs.iter().map(|run| (tree.table, run)));
        runs.map(|(table, run)| run.count(table, &KeyRange::default(), &version.pager)).sum()
    }
}

fn bytes_within(extents: &Extents, range: std::ops::Range<u64>) -> u64 {
    let touching = extents.before(range.start).into_iter().chain(extents.starting_from(range.start));
    let touching = touching.take_while(|extent| extent.start < range.end);
    touching.map(|extent| extent.end.min(range.end).saturating_sub(extent.start.max(range.start))).sum()
}
