//! Rows by their number: in memory while the shared budget lasts, and from then on in a temporary file.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::SeekFrom;
use std::sync::Arc;

use skink_query::{Reservation, SpillFile, Workspace};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::out_of_memory;
use crate::datum::codec;
use crate::{Datum, Result};

const WRITE_SIZE: usize = 64 << 10;
const CHECKSUM_SIZE: usize = 8;

pub struct RowStore {
    width: usize,
    len: usize,
    in_memory: Vec<Datum>,
    spilled: Option<Spilled>,
    bytes: usize,
    reservation: Reservation,
    workspace: Arc<Workspace>,
}

struct Spilled {
    file: RefCell<Box<dyn SpillFile>>,
    /// Where each row begins, and where the last one ends.
    offsets: Vec<u64>,
    written: u64,
    unwritten: Vec<u8>,
}

impl RowStore {
    pub fn new(width: usize, workspace: &Arc<Workspace>) -> Self {
        let (reservation, workspace) = (workspace.reserve(), Arc::clone(workspace));
        Self { width, len: 0, in_memory: Vec::new(), spilled: None, bytes: 0, reservation, workspace }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Datum>) -> Result<()> {
        // As much again is held back, for what must stay in memory of the rows that spill.
        if self.spilled.is_none() && !self.reservation.covers(2 * self.bytes) {
            let file = RefCell::new(self.workspace.spill_file()?);
            self.spilled = Some(Spilled { file, offsets: vec![0], written: 0, unwritten: Vec::new() });
        }
        self.len += 1;
        let Some(spilled) = &mut self.spilled else {
            self.in_memory.extend(row.into_iter().inspect(|datum| self.bytes += datum.footprint()));
            return Ok(());
        };
        spilled.push(row)?;
        self.charge(size_of::<u64>())
    }

    /// For memory that its owner holds beside it.
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        self.reservation.covers(self.bytes).then_some(()).ok_or_else(|| out_of_memory("keeping track of so many rows"))
    }

    /// Gives back the memory that was held back.
    pub fn finish(mut self) -> Result<Self> {
        self.reservation.release();
        self.charge(0).map(|()| self)
    }

    #[inline]
    pub fn get(&self, place: usize) -> Result<Cow<'_, [Datum]>> {
        match self.spilled.as_ref().zip(self.in_memory.len().checked_div(self.width)) {
            Some((spilled, first)) if place >= first => spilled.get(place - first, self.width).map(Cow::Owned),
            _ => Ok(Cow::Borrowed(&self.in_memory[place * self.width..][..self.width])),
        }
    }
}

impl Spilled {
    fn push(&mut self, row: impl IntoIterator<Item = Datum>) -> Result<()> {
        let start = self.unwritten.len();
        row.into_iter().for_each(|datum| codec::encode(&datum, &mut self.unwritten));
        let checksum = xxh3_64_with_seed(&self.unwritten[start..], self.written + start as u64);
        self.unwritten.extend(checksum.to_le_bytes());
        self.offsets.push(self.written + self.unwritten.len() as u64);
        if self.unwritten.len() >= WRITE_SIZE {
            let file = self.file.get_mut();
            let wrote = file.seek(SeekFrom::Start(self.written)).and_then(|_| file.write_all(&self.unwritten));
            wrote.map_err(Workspace::spill_error)?;
            self.written += self.unwritten.len() as u64;
            self.unwritten.clear();
        }
        Ok(())
    }

    fn get(&self, place: usize, width: usize) -> Result<Vec<Datum>> {
        let (start, length) = (self.offsets[place], (self.offsets[place + 1] - self.offsets[place]) as usize);
        let mut bytes = vec![0; length];
        match start.checked_sub(self.written) {
            Some(within) => bytes.copy_from_slice(&self.unwritten[within as usize..][..length]),
            None => {
                let mut file = self.file.borrow_mut();
                let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes));
                read.map_err(Workspace::spill_error)?;
            }
        }
        let (mut row, checksum) = bytes.split_at(length - CHECKSUM_SIZE);
        let is_whole = checksum == xxh3_64_with_seed(row, start).to_le_bytes();
        ensure!(is_whole, DATA_CORRUPTED, "a row in a temporary file is damaged");
        (0..width).map(|_| codec::decode(&mut row)).collect()
    }
}
