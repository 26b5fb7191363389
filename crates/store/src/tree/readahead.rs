//! Decides what to ask the device for before it is needed. The system's own readahead is off, so this is all there is.
//!
//! A cursor knows its next leaves exactly, and has a [`Lookahead`]. Lookups and short cursors know nothing of one
//! another, so the pager watches for those that add up to a pass through the file, with [`Streaks`]. It also remembers
//! what is [`Awaited`], so that a block which several of them foresee is asked for once.
//!
//! Invariant: nothing here fails, or changes an answer. It is all advice.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{Node, Page, Pager, Path};
use crate::data::{BlockRef, Extent, PAGE};
use crate::{Direction, KeyRange};

/// In leaves. The window doubles each time that half of it has been used, so a cursor that is given up early has asked
/// for only a few times what it read.
const FIRST_WINDOW: u32 = 4;
const WIDEST_WINDOW: u32 = 512;
/// Bounds a window of very large leaves.
const MOST_BYTES_AT_ONCE: u64 = 4 << 20;
/// About as many as the widest window spans.
const INNER_PAGES_AHEAD: usize = 3;

/// A cursor's readahead. It does nothing, and allocates nothing, until the cursor's third leaf or a later one misses.
#[derive(Default)]
pub(super) struct Lookahead {
    has_missed: bool,
    /// By how many leaves the scout is ahead of the cursor.
    lead: u32,
    scout: Option<Box<Scout>>,
}

/// Walks the inner pages ahead of a cursor.
struct Scout {
    path: Path,
    window: u32,
    /// It goes on when its lead has shrunk to this.
    least_lead: u32,
}

impl Lookahead {
    /// The cursor is moving to its next leaf.
    #[inline]
    pub fn step(&mut self) {
        self.lead = self.lead.saturating_sub(1);
    }

    /// That leaf, where `path` leads, is not cached. Returns whether the cursor is now reading ahead.
    pub fn missed(&mut self, path: &Path, leaf: BlockRef, range: &KeyRange, way: Direction, pager: &Pager) -> bool {
        if !std::mem::replace(&mut self.has_missed, true) {
            return false;
        }
        let first = || Box::new(Scout { path: path.clone(), window: FIRST_WINDOW, least_lead: 0 });
        let scout = self.scout.get_or_insert_with(first);
        if self.lead > scout.least_lead {
            return true;
        }
        let (mut leaves, mut bytes) = (Vec::new(), 0);
        if self.lead == 0 {
            scout.path = path.clone();
            leaves.push(leaf);
        }
        while self.lead < scout.window
            && bytes < MOST_BYTES_AT_ONCE
            && let Some(next) = scout.next_leaf(range, way, pager)
        {
            leaves.push(next);
            bytes += u64::from(next.length);
            self.lead += 1;
        }
        scout.least_lead = self.lead / 2;
        scout.window = (2 * self.lead).clamp(FIRST_WINDOW, WIDEST_WINDOW);
        // The last leaf of a range is about to be read anyway.
        if leaves != [leaf] {
            pager.read_ahead(leaves);
        }
        true
    }
}

impl Scout {
    /// Stops at an inner page that cannot be read: that is for the cursor to report, if it gets there.
    fn next_leaf(&mut self, range: &KeyRange, direction: Direction, pager: &Pager) -> Option<BlockRef> {
        let mut node = self.path.turn_within(range, direction)?;
        while node.level > 0 {
            // The scout waits for each inner page, behind all that it has asked for. So it asks for those early too.
            let mut beside = self.path.clone();
            let following = std::iter::from_fn(|| beside.turn_within(range, direction)).take(INNER_PAGES_AHEAD);
            pager.read_ahead(following.map(|node| node.block));
            let page = pager.page(node.block, node.level).ok()?;
            let index = nearest(&page, direction);
            node = Node::child_of(&page, index);
            self.path.push(page, index);
        }
        Some(node.block)
    }
}

/// The entry that a walk meets first.
pub(super) fn nearest(page: &Page, direction: Direction) -> usize {
    if direction == Direction::Forward { 0 } else { page.count() - 1 }
}

/// Joins ascending extents of a page or more over gaps of less, such as the padding after a block. That fetches no page more.
pub(super) fn bridged(extents: impl Iterator<Item = Extent>) -> impl Iterator<Item = Extent> {
    let mut extents = extents.peekable();
    std::iter::from_fn(move || {
        let mut joined = extents.next()?;
        while let Some(next) = extents.next_if(|next| next.start - joined.end < PAGE && next.end - next.start >= PAGE) {
            joined.end = next.end;
        }
        Some(joined)
    })
}

/// How many passes through the file can be told apart at once.
const STREAKS: usize = 16;
/// Random reads do not make a streak this long by chance.
const SHORTEST_STREAK: u32 = 5;
/// A streak may skip this many times the length of its next leaf, for inner pages, freed leaves and cached ones.
const LEAVES_SKIPPED: u64 = 4;
/// On top of that, a long streak may skip a quarter of what it has covered, up to this.
const WIDEST_EXTRA_SKIP: u64 = 32 << 10;
const FARTHEST_AHEAD: u64 = 2 << 20;

/// The recent runs of reads that each began about where the one before had ended, the latest first.
#[derive(Default)]
pub(super) struct Streaks([Streak; STREAKS]);

#[derive(Default)]
struct Streak {
    covered: Extent,
    /// Leaves that a cursor was reading ahead for extend a streak, but do not count: one long scan is no pattern.
    lookups: u32,
    requested_to: u64,
}

impl Streaks {
    /// Notes that a leaf is being read from the file.
    pub fn note(&mut self, leaf: BlockRef) {
        let (start, length) = (leaf.offset, u64::from(leaf.length));
        let is_continued = |Streak { covered, .. }: &Streak| {
            let widest = LEAVES_SKIPPED * length + ((covered.end - covered.start) / 4).min(WIDEST_EXTRA_SKIP);
            !covered.is_empty() && start.checked_sub(covered.end).is_some_and(|gap| gap <= widest)
        };
        let found = self.0.iter().position(is_continued);
        self.0[..=found.unwrap_or(STREAKS - 1)].rotate_right(1);
        let streak = &mut self.0[0];
        if found.is_none() {
            *streak = Streak { covered: start..start, ..Streak::default() };
        }
        streak.covered.end = start.saturating_add(length);
    }

    /// The leaf last noted was a lookup's. Returns what to read ahead of it: as much again as its streak has covered.
    pub fn next_request(&mut self) -> Option<Extent> {
        let Streak { covered, lookups, requested_to } = &mut self.0[0];
        *lookups = lookups.saturating_add(1);
        let window = (covered.end - covered.start).min(FARTHEST_AHEAD);
        if *lookups < SHORTEST_STREAK || *requested_to > covered.end.saturating_add(window / 2) {
            return None;
        }
        let request = covered.end.max(*requested_to)..covered.end.saturating_add(window);
        *requested_to = request.end;
        Some(request)
    }
}

/// Several times the widest window.
const AWAITED_SLOTS: usize = 4096;
/// Some blocks are asked for and never read, and in time the system drops them. So all are forgotten this often.
const AWAITED_SECONDS: u64 = 16;

/// Blocks that have been asked for and not yet read, by their hashes. One may push another out, which is then only asked
/// for twice.
pub(super) struct Awaited {
    slots: Box<[AtomicU64]>,
    began: Instant,
}

impl Awaited {
    /// Whether the block is new here.
    pub fn insert(&self, block: BlockRef) -> bool {
        let (slot, mark) = self.place_of(block);
        slot.swap(mark, Relaxed) != mark
    }

    /// Whether the block was here.
    pub fn remove(&self, block: BlockRef) -> bool {
        let (slot, mark) = self.place_of(block);
        slot.compare_exchange(mark, 0, Relaxed, Relaxed).is_ok()
    }

    fn place_of(&self, block: BlockRef) -> (&AtomicU64, u64) {
        let (name, period) = (block.hash ^ block.offset, self.began.elapsed().as_secs() / AWAITED_SECONDS);
        (&self.slots[name as usize % AWAITED_SLOTS], name ^ period)
    }
}

impl Default for Awaited {
    fn default() -> Self {
        Self { slots: std::iter::repeat_with(AtomicU64::default).take(AWAITED_SLOTS).collect(), began: Instant::now() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gap_of_less_than_a_page_is_bridged() {
        let extents = [0..20_000, 21_000..41_000, 45_095..65_000, 69_096..90_000, 91_000..92_000];
        assert!(bridged(extents.into_iter()).eq([0..65_000, 69_096..90_000, 91_000..92_000]));
    }
}
