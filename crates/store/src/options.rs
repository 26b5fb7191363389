//! What a store is opened with.

use std::str::FromStr;

use crate::{BlockCacheOptions, Compressor, Retention};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// Bytes for cached pages and memtables together.
    pub memory_budget: usize,
    /// Open even if synced parts of the journal are damaged or missing, giving up the writes from there on.
    pub accept_journal_loss: bool,
    /// Whether threads sync the log and run checkpoints. Without them, a test decides when those happen.
    pub background: bool,
    pub geometry: Geometry,
    /// How much of the log is kept beyond what recovery needs.
    pub retention: Retention,
    pub io: Io,
    pub block_cache: Option<BlockCacheOptions>,
    /// Set for a member of a replica set, to what its [`crate::TableKind::DefaultRecords`] use.
    pub member: Option<Compressor>,
    /// Lets a member's store be opened without that. It commits all that it has logged, and stands alone from then on.
    pub leaves_set: bool,
}

/// How the data file is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Io {
    #[default]
    Syscall,
    /// Saves a system call for each block, but a read that the device fails ends the process with SIGBUS.
    Mmap,
}

impl Io {
    pub fn name(self) -> &'static str {
        match self {
            Self::Syscall => "syscall",
            Self::Mmap => "mmap",
        }
    }
}

impl FromStr for Io {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        [Self::Syscall, Self::Mmap].into_iter().find(|io| io.name() == name).ok_or("choose syscall or mmap")
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory_budget: 256 * MIB,
            accept_journal_loss: false,
            background: true,
            geometry: Geometry::STANDARD,
            retention: Retention::default(),
            io: Io::default(),
            block_cache: None,
            member: None,
            leaves_set: false,
        }
    }
}

impl Options {
    /// Up to two memtables exist: one being merged and one being filled.
    pub(crate) fn largest_memtable(&self) -> usize {
        (self.memory_budget / 8).min(256 * MIB)
    }

    /// The most that the block cache's index may take, on top of the budget.
    pub(crate) fn block_index_budget(&self) -> usize {
        self.memory_budget / 2
    }

    /// Memtables overshoot, checkpoints need buffers, and both keep spare memory for the next. Of what that leaves, a quarter
    /// is for what an allocator cannot reuse when pages of one size give way to those of another.
    pub(crate) fn page_budget(&self) -> usize {
        let working_room = (self.memory_budget / 4).min(56 * MIB);
        (self.memory_budget - 2 * self.largest_memtable() - working_room) / 4 * 3
    }
}

/// Sizes that writers aim for. Readers depend on none of them, so they are not part of the format.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// A leaf that is compressed, before compression. Larger ones compress better and cost more to read for one key.
    pub(crate) compressed_leaf: usize,
    /// Any other page.
    pub(crate) page: usize,
    pub(crate) largest_record: usize,
    pub(crate) smallest_segment: usize,
    pub(crate) largest_segment: usize,
    /// Room in the data file that only deletes and drops may use.
    pub(crate) headroom: usize,
    /// A checkpoint rewrites this much of a table's leaves, however few its changes, before it writes a run instead.
    pub(crate) cheap_rewrite: usize,
    /// And beyond that, this many entries for each key that has changed.
    pub(crate) entries_per_change: u64,
}

impl Geometry {
    pub const STANDARD: Self = Self {
        compressed_leaf: 32 * KIB,
        page: 8 * KIB,
        largest_record: MIB,
        smallest_segment: 2 * MIB,
        largest_segment: 16 * MIB,
        headroom: 2 * MIB,
        cheap_rewrite: 32 * MIB,
        entries_per_change: 10,
    };

    /// So small that a few hundred writes make deep trees, runs, chained records and many segments.
    pub const TINY: Self = Self {
        compressed_leaf: 600,
        page: 250,
        largest_record: 2 * KIB,
        smallest_segment: 8 * KIB,
        largest_segment: 16 * KIB,
        headroom: 64 * KIB,
        cheap_rewrite: 2 * KIB,
        entries_per_change: 2,
    };
}

impl Geometry {
    pub(crate) fn leaf(&self, compressor: Option<Compressor>) -> usize {
        if compressor.is_some() { self.compressed_leaf } else { self.page }
    }
}
