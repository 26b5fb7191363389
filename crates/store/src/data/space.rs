//! The free pages of the data file, and the promises made against them.
//!
//! Invariant: a write is admitted only once the room that its checkpoint is expected to need has been allocated from
//! the file system. A disk that fills up therefore stops new writes, not the checkpoint of old ones.

use std::sync::Arc;

use super::extents::SLACK;
use super::{Extent, Extents, PAGE};
use crate::error::IoContext;
use crate::fs::File;
use crate::{Error, Result};

/// Giving back less than this at a time is not worth a system call, or the fragmentation.
const SMALLEST_HOLE: u64 = 64 * 1024;
const LARGEST_STEP: u64 = 64 << 20;

/// Beyond any disk, and low enough that no sum of offsets overflows.
const LARGEST_FILE: u64 = 1 << 56;

pub struct Space {
    file: Arc<dyn File>,
    /// The file's size, in whole pages.
    end: u64,
    /// Free pages that the file system has allocated.
    ready: Extents,
    /// Free pages that it may not have.
    holes: Extents,
    headroom: u64,
    /// For the writes in the active memtable.
    promised: u64,
    /// For those that a checkpoint has frozen.
    promised_frozen: u64,
    /// Whether the disk was full at the last attempt to grow by a full step.
    is_tight: bool,
}

fn whole_pages(extent: &Extent) -> Extent {
    extent.start.next_multiple_of(PAGE)..extent.end / PAGE * PAGE
}

fn length(extent: &Extent) -> u64 {
    extent.end.saturating_sub(extent.start)
}

impl Space {
    /// Every page that holds no byte of `used` is free.
    pub fn new(file: Arc<dyn File>, used: &Extents, headroom: u64) -> Result<Self> {
        if used.end() > LARGEST_FILE {
            return Err(Error::Unreadable(format!("it claims to have data up to offset {}", used.end())));
        }
        let end = file.size().to("read the size of data.skink")?.max(used.end()).next_multiple_of(PAGE);
        let (mut ready, mut holes) = (Extents::default(), Extents::default());
        used.iter().chain(std::iter::once(end..end)).fold(0, |gap_start, next| {
            let gap = whole_pages(&(gap_start..next.start));
            if length(&gap) < SMALLEST_HOLE {
                ready.add(gap)
            } else {
                holes.add(gap)
            }
            next.end
        });
        Ok(Self { file, end, ready, holes, headroom, promised: 0, promised_frozen: 0, is_tight: false })
    }

    /// Sets room aside for the next checkpoint. Only a write that frees space may dip into the headroom.
    pub fn promise(&mut self, bytes: u64, frees_space: bool) -> Result<()> {
        // The last quarter is for the manifest and for forecasts that prove too low.
        let headroom = if frees_space { self.headroom / 4 } else { self.headroom };
        while let short @ 1.. =
            (self.promised_frozen + self.promised + bytes + headroom).saturating_sub(self.ready.usable())
        {
            self.grow(short, 0)?;
        }
        self.promised += bytes;
        Ok(())
    }

    /// Sets room aside as near the start of the file as it can be had, which is where a checkpoint looks first.
    pub fn promise_near_start(&mut self, bytes: u64) -> Result<()> {
        self.fill_first_holes(self.needed() + bytes + bytes / 4)?;
        self.promise(bytes, false)
    }

    /// Gives back all that it can of the free pages, and with them the file past `used_end`, short of the promises.
    pub fn cut_to(&mut self, used_end: u64) -> Result<()> {
        self.give_back_smaller_than(SLACK + PAGE)?;
        self.fill_first_holes(self.needed())?;
        // The file ends where the ready pages before that point are enough.
        let (mut missing, mut enough) = (self.needed(), 0);
        for extent in self.ready.iter() {
            enough = extent.end.min(extent.start + SLACK + missing);
            missing = missing.saturating_sub(length(&extent).saturating_sub(SLACK));
            if missing == 0 {
                break;
            }
        }
        self.truncate(used_end.max(enough).next_multiple_of(PAGE).min(self.end))?;
        self.shrink()
    }

    fn needed(&self) -> u64 {
        self.promised_frozen + self.promised + self.headroom
    }

    /// Allocates holes from the start of the file, until `wanted` bytes are ready before the next one.
    fn fill_first_holes(&mut self, wanted: u64) -> Result<()> {
        let (mut ready, mut counted_to) = (0, 0);
        while let Some(hole) = { self.holes.iter().find(|hole| length(hole) >= SMALLEST_HOLE) } {
            let before = self.ready.starting_from(counted_to).take_while(|extent| extent.start < hole.start);
            ready += before.map(|extent| length(&extent).saturating_sub(SLACK)).sum::<u64>();
            if ready >= wanted {
                break;
            }
            let bytes = (wanted - ready + SLACK).next_multiple_of(PAGE).min(length(&hole));
            match self.allocate(bytes, SMALLEST_HOLE) {
                Err(Error::DiskFull) => break,
                result => result?,
            }
            (ready, counted_to) = (ready + bytes.saturating_sub(SLACK), hole.start + bytes);
        }
        Ok(())
    }

    pub fn freeze_promises(&mut self) {
        self.promised_frozen += std::mem::take(&mut self.promised);
    }

    pub fn frozen_promises_kept(&mut self) {
        self.promised_frozen = 0;
    }

    /// Takes the first free pages at or after `from` that hold at least `least` bytes, and up to `most` of them.
    pub(super) fn take(&mut self, from: u64, least: u64, most: u64) -> Result<Extent> {
        let (least, most) = (least.next_multiple_of(PAGE), self.fair_share(least, most));
        let mut from = from;
        loop {
            let found = self.ready.starting_from(from).find(|extent| length(extent) >= least);
            match found {
                Some(extent) => return Ok(self.take_exactly(extent.start..extent.end.min(extent.start + most))),
                None if from > 0 => from = 0,
                None => self.grow(least, least)?,
            }
        }
    }

    /// Takes up to `most` bytes at exactly `offset`, if at least `least` are free there.
    pub(super) fn take_at(&mut self, offset: u64, least: u64, most: u64) -> Option<Extent> {
        let extent = self.ready.starting_from(offset).next()?;
        let end = extent.end.min(offset + self.fair_share(least, most));
        (extent.start == offset && length(&extent) >= least).then(|| self.take_exactly(offset..end))
    }

    /// A checkpoint fills two runs of pages at once, and neither may take the room that the other needs.
    fn fair_share(&self, least: u64, most: u64) -> u64 {
        most.min(self.ready.usable() / 4).max(least).next_multiple_of(PAGE)
    }

    fn take_exactly(&mut self, extent: Extent) -> Extent {
        self.ready.remove(extent.clone());
        self.promised_frozen = self.promised_frozen.saturating_sub(length(&extent));
        extent
    }

    /// Frees the whole pages within `extent`.
    pub fn release(&mut self, extent: &Extent) {
        self.ready.add(whole_pages(extent));
    }

    /// Frees the pages of `block` that it shares with nothing in `used`.
    pub fn release_block(&mut self, block: &Extent, used: &Extents) {
        // A pointer past the end of the file frees nothing.
        if block.end > self.end {
            return;
        }
        let gap_start = used.before(block.end).map_or(0, |before| before.end);
        let gap_end = used.starting_from(block.start).next().map_or(u64::MAX, |after| after.start);
        self.release(&(gap_start.max(block.start / PAGE * PAGE)..gap_end.min(block.end.next_multiple_of(PAGE))));
    }

    /// Takes back pages from a checkpoint that failed, perhaps because they were not allocated after all.
    pub(super) fn take_back(&mut self, extent: Extent) {
        self.promised_frozen += length(&extent);
        self.holes.add(extent);
    }

    /// Makes more pages ready: `wanted` bytes or, to keep such calls rare, more. They come from one hole of at least
    /// `unbroken` bytes, or from the file's end.
    fn grow(&mut self, wanted: u64, unbroken: u64) -> Result<()> {
        let wanted = wanted.next_multiple_of(PAGE);
        let generous = wanted.max((self.end / 8).clamp(self.headroom / 2, LARGEST_STEP)).next_multiple_of(PAGE);
        let worth_keeping = unbroken.max(SLACK + PAGE);
        let result = self.allocate(generous, if self.is_tight { worth_keeping } else { unbroken });
        self.is_tight = matches!(result, Err(Error::DiskFull));
        if !self.is_tight {
            return result;
        }
        self.give_back_smaller_than(worth_keeping)?;
        // Any less than is worth keeping would be given back by the next call.
        self.allocate(wanted.max(worth_keeping), worth_keeping)
    }

    /// Scattered writes free extents that are too small for a block. The file system can make one large one of them.
    fn give_back_smaller_than(&mut self, size: u64) -> Result<()> {
        let fragments: Vec<Extent> = self.ready.iter().filter(|extent| length(extent) < size).collect();
        fragments.into_iter().try_for_each(|fragment| self.punch(fragment))
    }

    /// After a restart, small holes pass for allocated. A write that runs out of room shows that some were not.
    pub(super) fn distrust_small_extents(&mut self) -> Result<()> {
        self.give_back_smaller_than(SMALLEST_HOLE)
    }

    fn punch(&mut self, hole: Extent) -> Result<()> {
        self.ready.remove(hole.clone());
        self.holes.add(hole.clone());
        self.file.deallocate(hole.start, length(&hole)).to("give back space in data.skink")
    }

    fn allocate(&mut self, most: u64, smallest_hole: u64) -> Result<()> {
        let hole = self.holes.iter().find(|hole| length(hole) >= smallest_hole).unwrap_or(self.end..u64::MAX);
        let extent = hole.start..hole.end.min(hole.start + most);
        if let Err(error) = self.file.allocate(extent.start, length(&extent)) {
            // A failed call can keep what it did get, which is all that was left of the disk.
            if extent.end > self.end {
                _ = self.file.truncate(self.end);
            }
            return Err(error).to("grow data.skink");
        }
        self.end = self.end.max(extent.end);
        self.holes.remove(extent.clone());
        self.ready.add(extent);
        Ok(())
    }

    /// Gives the file system the free pages that current writes are not about to need, from the end backwards.
    pub fn shrink(&mut self) -> Result<()> {
        let keep = 2 * self.needed();
        let mut below = u64::MAX;
        while let excess @ SMALLEST_HOLE.. = self.ready.usable().saturating_sub(keep) / PAGE * PAGE
            && let Some(extent) = self.ready.before(below)
        {
            below = extent.start;
            let hole = extent.start.max(extent.end.saturating_sub(excess))..extent.end;
            if length(&hole) >= SMALLEST_HOLE {
                self.punch(hole)?;
            }
        }
        match self.holes.before(self.end) {
            Some(last) if last.end == self.end => self.truncate(last.start),
            _ => Ok(()),
        }
    }

    /// Cuts the file to `size`. Nothing past that may be in use.
    pub fn truncate(&mut self, size: u64) -> Result<()> {
        self.end = size.next_multiple_of(PAGE);
        self.ready.remove(self.end..u64::MAX);
        self.holes.remove(self.end..u64::MAX);
        self.file.truncate(size).to("truncate data.skink")
    }
}

#[cfg(all(test, feature = "simulation"))]
mod tests {
    use super::*;
    use crate::fs::{FileSystem, SimulatedDisk};

    #[test]
    fn a_pointer_beyond_the_file_is_neither_read_nor_freed() {
        let (file, used) = (SimulatedDisk::new(0).create("file").unwrap(), Extents::default());
        let block =
            crate::data::BlockRef { offset: 1 << 40, length: u32::MAX, crc: 0, hash: 0, entries: 0, twin: None };
        assert_eq!(block.read(&*file).unwrap_err().problem, "is longer than the file");
        let mut space = Space::new(file, &used, 0).unwrap();
        block.extents().for_each(|extent| space.release_block(&extent, &used));
        assert_eq!(space.ready, Extents::default());
    }

    #[test]
    fn blocks_at_impossible_offsets_are_an_error() {
        for end in [1 << 40, 1 << 63, u64::MAX] {
            let mut used = Extents::default();
            used.add(0..end);
            let file = SimulatedDisk::new(0).create("file").unwrap();
            assert!(Space::new(file, &used, 1 << 20).and_then(|mut space| space.promise(1, false)).is_err());
        }
    }
}
