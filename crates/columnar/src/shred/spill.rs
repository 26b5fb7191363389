//! Keeps the nodes' spans and values in a file with no name, a *segment* of documents at a time.
//!
//! Invariants: memory holds a few words for each segment. Whatever is read back has passed its checksum, so the code
//! that reads it may trust it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use skink_value::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::{NodeId, Tree};
use crate::error::Doing;

const WRITING: &str = "write a temporary file";

#[derive(Clone, Copy, Default)]
struct Extent {
    offset: u64,
    size: u64,
    hash: u64,
}

/// A node's number, and the extents of its spans and its values.
type Entry = [u64; 7];

pub struct Segment {
    pub rows: u32,
    /// Of its documents' BSON.
    pub size: u64,
    entries: Extent,
}

pub struct Spill {
    file: BufWriter<File>,
    end: u64,
    segments: Vec<Segment>,
}

impl Spill {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).doing("make a temporary file")?;
        Ok(Self { file: BufWriter::with_capacity(256 << 10, file), end: 0, segments: Vec::new() })
    }

    /// Empties the tree's nodes.
    pub fn add_segment(&mut self, tree: &mut Tree, rows: u32, size: u64) -> Result<()> {
        let mut entries = Vec::new();
        for (id, node, about) in tree.end_segment() {
            node.close_span();
            if !node.spans.is_empty() {
                about.digits.observe(about.kind, &node.values);
                let (spans, values) = (self.append(&node.spans)?, self.append(&node.values)?);
                let entry: Entry =
                    [id.0.into(), spans.offset, spans.size, spans.hash, values.offset, values.size, values.hash];
                entries.extend_from_slice(entry.map(u64::to_le_bytes).as_flattened());
            }
            node.empty();
        }
        let entries = self.append(&entries)?;
        self.segments.push(Segment { rows, size, entries });
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> Result<Extent> {
        self.file.write_all(bytes).doing(WRITING)?;
        let extent = Extent { offset: self.end, size: bytes.len() as u64, hash: xxh3_64(bytes) };
        self.end += extent.size;
        Ok(extent)
    }

    pub fn finish(self) -> Result<Spilled> {
        let file = self.file.into_inner().map_err(io::Error::from).doing(WRITING)?;
        Ok(Spilled { file, segments: self.segments })
    }
}

pub struct Spilled {
    file: File,
    pub segments: Vec<Segment>,
}

impl Spilled {
    pub fn open(&self, segment: &Segment) -> Result<Shelf<'_>> {
        let mut bytes = Vec::new();
        read(&self.file, segment.entries, &mut bytes)?;
        let entries = bytes.as_chunks().0.as_chunks().0.iter().map(|words| words.map(u64::from_le_bytes)).collect();
        Ok(Shelf { file: &self.file, rows: segment.rows, entries })
    }
}

/// A segment, ready to be read by node. One that had no value in it reads as empty.
pub struct Shelf<'a> {
    file: &'a File,
    pub rows: u32,
    entries: Vec<Entry>,
}

impl Shelf<'_> {
    pub fn read_spans(&self, node: NodeId, bytes: &mut Vec<u8>) -> Result<()> {
        let extent = self.entry(node).map(|[_, offset, size, hash, ..]| Extent { offset, size, hash });
        read(self.file, extent.unwrap_or_default(), bytes)
    }

    pub fn read_values(&self, node: NodeId, bytes: &mut Vec<u8>) -> Result<()> {
        let extent = self.entry(node).map(|[.., offset, size, hash]| Extent { offset, size, hash });
        read(self.file, extent.unwrap_or_default(), bytes)
    }

    fn entry(&self, node: NodeId) -> Option<Entry> {
        self.entries.binary_search_by_key(&node.0.into(), |entry| entry[0]).ok().map(|place| self.entries[place])
    }
}

fn read(file: &File, extent: Extent, bytes: &mut Vec<u8>) -> Result<()> {
    bytes.resize(extent.size as usize, 0);
    file.read_exact_at(bytes, extent.offset).doing("read a temporary file")?;
    let is_intact = bytes.is_empty() || xxh3_64(bytes) == extent.hash;
    ensure!(is_intact, DataCorruptionDetected, "a temporary file came back changed from the disk");
    Ok(())
}
