//! Which block is where in the cache's file, and which to give up for a new one.
//!
//! A block takes whole, consecutive pages, so that it is one read and no write touches another's. Making room therefore
//! evicts a *stretch* of neighbours: of the next few stretches that are long enough, the least used.
//!
//! Invariant: slots do not overlap, and `gaps` lists exactly the pages between them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The most memory that a block takes here: an entry in each of three B-trees whose nodes are as empty as they can be.
pub const BYTES_PER_BLOCK: usize = 128;

const STRETCHES_COMPARED: usize = 16;

/// Counts of uses are halved after this many lookups for each block held, so that what was once popular can go.
const LOOKUPS_PER_PERIOD: usize = 16;

pub struct Index {
    pages: u32,
    most_blocks: usize,
    /// The first page of each block, by the block's hash.
    starts: BTreeMap<u64, u32>,
    slots: BTreeMap<u32, Slot>,
    /// Length and first page, so that the best fit comes first.
    gaps: BTreeSet<(u32, u32)>,
    used_pages: u32,
    /// Where the next search for a stretch begins: just past the last, so that of equally used blocks the oldest go first.
    hand: u32,
    period: u16,
    lookups_in_period: usize,
}

struct Slot {
    hash: u64,
    pages: u32,
    /// As of `period`.
    uses: u16,
    period: u16,
}

impl Slot {
    fn uses_in(&self, period: u16) -> u16 {
        self.uses.checked_shr(period.wrapping_sub(self.period).into()).unwrap_or(0)
    }
}

impl Index {
    pub fn new(pages: u32, most_blocks: usize) -> Self {
        let (starts, slots, used_pages, hand, period, lookups_in_period) = Default::default();
        let gaps = BTreeSet::from([(pages, 0)]);
        Self { pages, most_blocks, starts, slots, gaps, used_pages, hand, period, lookups_in_period }
    }

    pub fn blocks(&self) -> usize {
        self.slots.len()
    }

    pub fn used_pages(&self) -> u32 {
        self.used_pages
    }

    /// A block's first page.
    pub fn find(&self, hash: u64) -> Option<u32> {
        self.starts.get(&hash).copied()
    }

    /// Finds a block, and counts that as a use.
    pub fn look_up(&mut self, hash: u64) -> Option<u32> {
        self.lookups_in_period += 1;
        if self.lookups_in_period > LOOKUPS_PER_PERIOD * self.blocks() {
            (self.period, self.lookups_in_period) = (self.period.wrapping_add(1), 0);
        }
        let start = self.find(hash)?;
        let slot = self.slots.get_mut(&start)?;
        (slot.uses, slot.period) = (slot.uses_in(self.period).saturating_add(1), self.period);
        Some(start)
    }

    /// Finds free pages, evicting if it must. They stay free until the next [`Self::insert`].
    pub fn make_room(&mut self, pages: u32) -> Option<u32> {
        let best_fit = self.gaps.range((pages, 0)..).next().filter(|_| self.blocks() < self.most_blocks);
        if let Some(&(_, start)) = best_fit {
            return Some(start);
        }
        let stretch = self.least_used_stretch(pages)?;
        self.hand = stretch.end;
        while let Some((_, slot)) = self.slots.range(stretch.clone()).next() {
            self.remove(slot.hash);
        }
        Some(self.gap_around(stretch.start).start)
    }

    /// It holds at least one block, so that evicting it also keeps their number within bounds.
    fn least_used_stretch(&self, pages: u32) -> Option<Range<u32>> {
        let last_start = self.pages.checked_sub(pages)?;
        let firsts = self.slots.range(self.hand..).chain(self.slots.range(..self.hand)).take(STRETCHES_COMPARED);
        let stretches = firsts.map(|(&first, _)| {
            let start = self.slots.range(..first).next_back().map_or(0, |(start, before)| start + before.pages);
            let start = start.min(last_start);
            // A block that begins earlier may reach into the stretch.
            let reaching = self.slots.range(..start).next_back().filter(|(at, slot)| *at + slot.pages > start);
            reaching.map_or(start, |(&at, _)| at)..(start + pages).max(first + 1)
        });
        let uses = |slot: &Slot| u32::from(slot.uses_in(self.period)) + 1;
        stretches.min_by_key(|stretch| self.slots.range(stretch.clone()).map(|(_, slot)| uses(slot)).sum::<u32>())
    }

    /// Takes the pages that [`Self::make_room`] found, for a block that is not here yet.
    pub fn insert(&mut self, hash: u64, start: u32, pages: u32) {
        let gap = self.gap_around(start);
        self.gaps.remove(&(gap.end - gap.start, gap.start));
        self.gaps.extend(sides(gap, start..start + pages));
        self.starts.insert(hash, start);
        self.slots.insert(start, Slot { hash, pages, uses: 0, period: self.period });
        self.used_pages += pages;
    }

    /// Returns whether the block was here.
    pub fn remove(&mut self, hash: u64) -> bool {
        let removed = self.starts.remove(&hash).and_then(|start| self.slots.remove_entry(&start));
        let Some((start, Slot { pages, .. })) = removed else { return false };
        let gap = self.gap_around(start);
        sides(gap.clone(), start..start + pages).for_each(|side| _ = self.gaps.remove(&side));
        self.gaps.insert((gap.end - gap.start, gap.start));
        self.used_pages -= pages;
        true
    }

    /// The free pages on both sides of a free page.
    fn gap_around(&self, page: u32) -> Range<u32> {
        let start = self.slots.range(..page).next_back().map_or(0, |(start, before)| start + before.pages);
        start..self.slots.range(page..).next().map_or(self.pages, |(&next, _)| next)
    }
}

/// The gaps that are left of `gap` beside a block within it.
fn sides(gap: Range<u32>, block: Range<u32>) -> impl Iterator<Item = (u32, u32)> {
    [(block.start - gap.start, gap.start), (gap.end - block.end, block.end)].into_iter().filter(|&(pages, _)| pages > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(index: &mut Index, hash: u64, pages: u32) {
        let start = index.make_room(pages).unwrap();
        index.insert(hash, start, pages);
    }

    #[test]
    fn slots_and_gaps_tile_the_file_within_the_bound_on_blocks() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (pages, most_blocks) = (random.u32(20..200), random.usize(1..60));
            let mut index = Index::new(pages, most_blocks);
            assert_eq!(index.make_room(pages + 1), None);
            for _ in 0..1000 {
                let (hash, longest) = (random.u64(..100), if random.u8(..20) == 0 { pages } else { 5 });
                if random.u8(..5) == 0 {
                    index.remove(hash);
                } else if index.look_up(hash).is_none() {
                    admit(&mut index, hash, random.u32(1..=longest));
                }
                let slots = index.slots.iter().map(|(&start, slot)| (start, slot.pages));
                let tiles: BTreeSet<_> = slots.chain(index.gaps.iter().map(|&(pages, start)| (start, pages))).collect();
                let end = tiles.iter().try_fold(0, |end, &(start, pages)| (start == end).then_some(end + pages));
                assert_eq!(end, Some(pages), "seed {seed}");
                assert_eq!(index.used_pages + index.gaps.iter().map(|gap| gap.0).sum::<u32>(), pages);
                assert!(index.blocks() <= most_blocks && index.blocks() == index.starts.len());
            }
        }
    }

    #[test]
    fn a_scan_spares_popular_blocks_until_they_are_no_longer_used() {
        let mut index = Index::new(300, usize::MAX);
        let popular = || (0..100).step_by(3);
        (0..100).for_each(|hash| admit(&mut index, hash, 3));
        for hash in 100..2000 {
            if hash % 100 == 0 {
                assert!(popular().all(|hash| index.look_up(hash).is_some()));
            }
            assert_eq!(index.look_up(hash), None);
            admit(&mut index, hash, 3);
        }
        for hash in 2000..20_000 {
            index.look_up(hash);
            admit(&mut index, hash, 3);
        }
        assert!(popular().all(|hash| index.find(hash).is_none()));
    }
}
