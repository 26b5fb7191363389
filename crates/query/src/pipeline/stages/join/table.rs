//! Documents by the hashes of their keys: in memory while the budget lasts, and otherwise in a spill file.
//!
//! The file holds the documents and then their entries in order of hash. Memory keeps one hash for each page of
//! entries, so a search reads about one page and then its documents.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use skink_value::{Doc, Result};
use smallvec::SmallVec;

use crate::sort::Sorter;
use crate::workspace::SpillFile;
use crate::{Context, Reservation, Workspace};

const ENTRIES_PER_PAGE: usize = 170;

/// A key's hash, and then its document's offset and size.
type Entry = [u64; 3];
const ENTRY_SIZE: usize = size_of::<Entry>();

type File = Box<dyn SpillFile>;

pub(super) struct Builder {
    /// The documents that are not in the file.
    documents: Vec<u8>,
    size: u64,
    entries: Vec<Entry>,
    memory: Reservation,
    spill: Option<(BufWriter<File>, Sorter)>,
}

pub(super) enum Table {
    Memory { documents: Vec<u8>, entries: Vec<Entry>, _memory: Reservation },
    Disk(Spilled),
}

pub(super) struct Spilled {
    file: File,
    entries_offset: u64,
    entry_count: usize,
    /// The first hash of each page.
    fences: Vec<u64>,
    buffer: Vec<u8>,
}

impl Builder {
    pub fn new(context: &Context<'_>) -> Self {
        Self { documents: Vec::new(), size: 0, entries: Vec::new(), memory: context.workspace.reserve(), spill: None }
    }

    pub fn add(&mut self, document: &Doc, hashes: impl Iterator<Item = u64>, context: &Context<'_>) -> Result<()> {
        self.entries.extend(distinct(hashes).into_iter().map(|hash| [hash, self.size, document.size() as u64]));
        self.documents.extend_from_slice(document.as_bytes());
        self.size += document.size() as u64;
        if self.spill.is_none() && !self.memory.covers(self.documents.capacity() + self.entries.capacity() * ENTRY_SIZE)
        {
            self.spill = Some((BufWriter::new(context.workspace.spill_file()?), Sorter::new(context.workspace, true)));
            self.memory.release();
        }
        let Some((file, sorter)) = &mut self.spill else { return Ok(()) };
        file.write_all(&std::mem::take(&mut self.documents)).map_err(Workspace::spill_error)?;
        let mut entries = std::mem::take(&mut self.entries).into_iter();
        entries.try_for_each(|entry| sorter.push(entry.map(u64::to_be_bytes).as_flattened(), &[]))
    }

    pub fn finish(self, context: &Context<'_>) -> Result<Table> {
        let Self { documents, size, mut entries, memory, spill } = self;
        let Some((mut file, sorter)) = spill else {
            entries.sort_unstable();
            return Ok(Table::Memory { documents, entries, _memory: memory });
        };
        let (mut sorted, mut fences, mut entry_count) = (sorter.finish(context.interrupt)?, Vec::new(), 0);
        while sorted.advance()? {
            context.interrupt.tick()?;
            if entry_count % ENTRIES_PER_PAGE == 0 {
                fences.extend(decode(sorted.key()).map(|[hash, ..]| hash));
            }
            file.write_all(sorted.key()).map_err(Workspace::spill_error)?;
            entry_count += 1;
        }
        let file = file.into_inner().map_err(|error| Workspace::spill_error(error.into_error()))?;
        Ok(Table::Disk(Spilled { file, entries_offset: size, entry_count, fences, buffer: Vec::new() }))
    }
}

/// A value that one array repeats is looked up, or entered, once.
fn distinct(hashes: impl Iterator<Item = u64>) -> SmallVec<[u64; 4]> {
    let mut hashes: SmallVec<_> = hashes.collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

fn decode(entries: &[u8]) -> impl Iterator<Item = Entry> {
    entries.as_chunks::<8>().0.as_chunks::<3>().0.iter().map(|entry| entry.map(u64::from_be_bytes))
}

impl Table {
    /// Visits each document that has any of `hashes` once, in the order in which they were added.
    pub fn find(&mut self, hashes: impl Iterator<Item = u64>, mut visit: impl FnMut(&Doc) -> Result<()>) -> Result<()> {
        let mut places = Vec::new();
        for hash in distinct(hashes) {
            match self {
                Table::Memory { entries, .. } => {
                    let rest = &entries[entries.partition_point(|entry| entry[0] < hash)..];
                    places.extend(rest.iter().take_while(|entry| entry[0] == hash).map(|entry| (entry[1], entry[2])));
                }
                Table::Disk(spilled) => spilled.add_places(hash, &mut places)?,
            }
        }
        places.sort_unstable();
        places.dedup();
        places.into_iter().try_for_each(|(offset, size)| match self {
            Table::Memory { documents, .. } => visit(Doc::from_trusted(&documents[offset as usize..][..size as usize])),
            Table::Disk(spilled) => visit(Doc::validate(spilled.read(offset, size)?)?),
        })
    }
}

impl Spilled {
    fn add_places(&mut self, hash: u64, places: &mut Vec<(u64, u64)>) -> Result<()> {
        let first_page = self.fences.partition_point(|&fence| fence < hash).saturating_sub(1);
        for page in first_page..self.fences.partition_point(|&fence| fence <= hash) {
            let first = page * ENTRIES_PER_PAGE;
            let size = ENTRIES_PER_PAGE.min(self.entry_count - first) * ENTRY_SIZE;
            let entries = decode(self.read(self.entries_offset + (first * ENTRY_SIZE) as u64, size as u64)?);
            places.extend(entries.filter(|entry| entry[0] == hash).map(|entry| (entry[1], entry[2])));
        }
        Ok(())
    }

    /// The buffer grows only as bytes arrive, because `size` may itself have come from the disk.
    fn read(&mut self, offset: u64, size: u64) -> Result<&[u8]> {
        self.buffer.clear();
        self.file.seek(SeekFrom::Start(offset)).map_err(Workspace::spill_error)?;
        let length = (&mut self.file).take(size).read_to_end(&mut self.buffer).map_err(Workspace::spill_error)?;
        if length as u64 != size {
            return Err(Workspace::spill_error(io::ErrorKind::UnexpectedEof.into()));
        }
        Ok(&self.buffer)
    }
}
