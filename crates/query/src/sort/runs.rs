//! Sorted runs in one temporary file, and their merge.
//!
//! A run is a series of blocks: `size: u32, hash: u64`, and then pairs of `key size: u32, payload size: u32, key,
//! payload`. A block is verified before it is read, so a bad disk fails the sort and never changes its result.
//!
//! Invariant: runs are kept in order of arrival and ties go to the earlier run, so the merge is stable.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, SeekFrom};
use std::ops::Range;

use skink_value::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Interrupt, SpillFile, Workspace};

const BLOCK_SIZE: usize = 64 * 1024;
const HEADER_SIZE: usize = 12;

/// What a merge may hold, at one block for each run. Past it, runs are merged in several passes.
const MERGE_MEMORY: usize = 16 * 1024 * 1024;

struct Run {
    extent: Range<u64>,
    largest_block: usize,
}

pub(super) struct Runs {
    file: Box<dyn SpillFile>,
    finished: Vec<Run>,
    /// The run being written, which is at the end of the file.
    open: Run,
    block: Vec<u8>,
}

impl Runs {
    pub fn new(file: Box<dyn SpillFile>) -> Self {
        Self { file, finished: Vec::new(), open: Run { extent: 0..0, largest_block: 0 }, block: vec![0; HEADER_SIZE] }
    }

    /// Adds a pair to the open run.
    pub fn push(&mut self, key: &[u8], payload: &[u8]) -> Result<()> {
        for piece in [&(key.len() as u32).to_le_bytes(), &(payload.len() as u32).to_le_bytes(), key, payload] {
            self.block.extend_from_slice(piece);
        }
        if self.block.len() >= BLOCK_SIZE { self.write_block() } else { Ok(()) }
    }

    pub fn end_run(&mut self) -> Result<()> {
        if self.block.len() > HEADER_SIZE {
            self.write_block()?;
        }
        let end = self.open.extent.end;
        self.finished.push(std::mem::replace(&mut self.open, Run { extent: end..end, largest_block: 0 }));
        Ok(())
    }

    fn write_block(&mut self) -> Result<()> {
        let offset = self.open.extent.end;
        let (header, pairs) = self.block.split_at_mut(HEADER_SIZE);
        header[..4].copy_from_slice(&(pairs.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&xxh3_64_with_seed(pairs, offset).to_le_bytes());
        self.open.largest_block = self.open.largest_block.max(pairs.len());
        let written = self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.write_all(&self.block));
        written.map_err(Workspace::spill_error)?;
        self.open.extent.end += self.block.len() as u64;
        self.block.truncate(HEADER_SIZE);
        Ok(())
    }

    pub fn merge(mut self, interrupt: &Interrupt) -> Result<Merged> {
        while fan_in(&self.finished) < self.finished.len() {
            let mut waiting = std::mem::take(&mut self.finished);
            while !waiting.is_empty() {
                let mut merge = Merge::new(waiting.drain(..fan_in(&waiting)), &mut *self.file)?;
                while merge.advance(&mut *self.file)? {
                    interrupt.tick()?;
                    let (key, payload) = merge.pair();
                    self.push(key, payload)?;
                }
                self.end_run()?;
            }
        }
        Ok(Merged { merge: Merge::new(self.finished.into_iter(), &mut *self.file)?, file: self.file })
    }
}

/// How many of the first runs can be merged at once: two or more, if there are that many.
fn fan_in(runs: &[Run]) -> usize {
    let totals = runs.iter().scan(0, |total, run| {
        *total += run.largest_block;
        Some(*total)
    });
    totals.take_while(|&total| total <= MERGE_MEMORY).count().max(2).min(runs.len())
}

/// The last pass.
pub(super) struct Merged {
    merge: Merge,
    file: Box<dyn SpillFile>,
}

impl Merged {
    pub fn advance(&mut self) -> Result<bool> {
        self.merge.advance(&mut *self.file)
    }

    pub fn pair(&self) -> (&[u8], &[u8]) {
        self.merge.pair()
    }
}

struct Merge {
    readers: BinaryHeap<Box<Reader>>,
    started: bool,
}

impl Merge {
    fn new(runs: impl Iterator<Item = Run>, file: &mut dyn SpillFile) -> Result<Self> {
        let mut readers = BinaryHeap::new();
        for (arrival, run) in runs.enumerate() {
            let mut reader = Box::new(Reader { run, arrival, block: Vec::new(), key: 0..0, payload: 0..0 });
            if reader.advance(file)? {
                readers.push(reader);
            }
        }
        Ok(Self { readers, started: false })
    }

    fn advance(&mut self, file: &mut dyn SpillFile) -> Result<bool> {
        if std::mem::replace(&mut self.started, true)
            && let Some(mut least) = self.readers.peek_mut()
            && !least.advance(file)?
        {
            PeekMut::pop(least);
        }
        Ok(!self.readers.is_empty())
    }

    fn pair(&self) -> (&[u8], &[u8]) {
        self.readers.peek().map(|least| (least.key(), &least.block[least.payload.clone()])).unwrap_or_default()
    }
}

struct Reader {
    /// What is left of it.
    run: Run,
    arrival: usize,
    block: Vec<u8>,
    key: Range<usize>,
    payload: Range<usize>,
}

impl Reader {
    fn key(&self) -> &[u8] {
        &self.block[self.key.clone()]
    }

    fn advance(&mut self, file: &mut dyn SpillFile) -> Result<bool> {
        if self.payload.end == self.block.len() {
            if self.run.extent.is_empty() {
                return Ok(false);
            }
            (self.key, self.payload) = (0..0, 0..0);
            self.read_block(file).map_err(Workspace::spill_error)?;
        }
        let start = self.payload.end;
        self.key = start + 8..start + 8 + size_at(&self.block, start);
        self.payload = self.key.end..self.key.end + size_at(&self.block, start + 4);
        Ok(true)
    }

    fn read_block(&mut self, file: &mut dyn SpillFile) -> io::Result<()> {
        let offset = self.run.extent.start;
        let mut header = [0; HEADER_SIZE];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut header)?;
        let size = size_at(&header, 0);
        let available = (self.run.extent.end - offset).saturating_sub(HEADER_SIZE as u64);
        if size <= self.run.largest_block && size as u64 <= available {
            self.block.resize(size, 0);
            file.read_exact(&mut self.block)?;
            if header[4..] == xxh3_64_with_seed(&self.block, offset).to_le_bytes() {
                self.run.extent.start += (HEADER_SIZE + size) as u64;
                return Ok(());
            }
        }
        Err(io::Error::new(io::ErrorKind::InvalidData, format!("the block at offset {offset} is damaged")))
    }
}

fn size_at(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte])) as usize
}

/// Reversed, so that the top of the heap is the least.
impl Ord for Reader {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.key(), other.arrival).cmp(&(self.key(), self.arrival))
    }
}

impl PartialOrd for Reader {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Reader {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Reader {}
