//! A stable sort of any size: in memory while the budget lasts, and then by merging runs from disk.

use std::sync::Arc;

use skink_value::{Result, ensure};

use super::buffer::{Buffer, SortedBuffer};
use super::runs::{Merged, Runs};
use crate::{Interrupt, Reservation, Workspace};

/// A larger run would save little merging, and sorting one cannot be interrupted.
const MAX_RUN_SIZE: usize = 256 * 1024 * 1024;

/// MongoDB's limit on a sort that may not spill. Applications count on it, so it holds whatever the budget.
const MAX_SIZE_WITHOUT_DISK: usize = 100 * 1024 * 1024;

const MAX_PAIR_SIZE: usize = 1024 * 1024 * 1024;

/// Sorts pairs of byte strings by the first, keeping ties in order of arrival. It spills when its reservation ends.
pub struct Sorter {
    workspace: Arc<Workspace>,
    reservation: Reservation,
    allow_disk_use: bool,
    buffer: Buffer,
    runs: Option<Runs>,
    limit: usize,
    /// At least `limit` pairs have arrived with keys up to this one, so a later pair needs a lower key.
    cutoff: Option<Vec<u8>>,
}

impl Sorter {
    pub fn new(workspace: &Arc<Workspace>, allow_disk_use: bool) -> Self {
        Self {
            workspace: Arc::clone(workspace),
            reservation: workspace.reserve(),
            allow_disk_use,
            buffer: Buffer::default(),
            runs: None,
            limit: usize::MAX,
            cutoff: None,
        }
    }

    /// Yields only the first `limit` pairs, and holds about twice that many at most.
    #[must_use]
    pub fn with_limit(mut self, limit: u64) -> Self {
        self.limit = limit.try_into().unwrap_or(usize::MAX);
        self.cutoff = (limit == 0).then(Vec::new);
        self
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    /// No pair whose key is this or higher will be kept.
    #[inline]
    pub(super) fn cutoff(&self) -> Option<&[u8]> {
        self.cutoff.as_deref()
    }

    /// The same as pushing each of the pairs.
    pub fn push_all(&mut self, pairs: &Buffer) -> Result<()> {
        if self.limit == usize::MAX && self.has_room_for(pairs.size()) {
            self.buffer.append(pairs);
            return Ok(());
        }
        pairs.iter().try_for_each(|(key, payload)| self.push(key, payload))
    }

    pub fn push(&mut self, key: &[u8], payload: &[u8]) -> Result<()> {
        self.push_pieces(key, &[payload])
    }

    /// The payload is the pieces joined. Nothing is copied for a pair that is past the limit.
    #[inline]
    pub fn push_pieces(&mut self, key: &[u8], payload: &[&[u8]]) -> Result<()> {
        if self.cutoff.as_deref().is_some_and(|cutoff| key >= cutoff) {
            return Ok(());
        }
        let size = key.len() + payload.iter().map(|piece| piece.len()).sum::<usize>();
        if !self.has_room_for(Buffer::size_of_pair(size)) {
            self.make_room_for(size)?;
        }
        self.buffer.push(key, payload);
        if self.buffer.len() / 2 >= self.limit {
            self.drop_past_limit();
        }
        Ok(())
    }

    #[inline]
    fn has_room_for(&mut self, bytes: usize) -> bool {
        let size = self.buffer.size() + bytes;
        if self.allow_disk_use {
            size <= MAX_RUN_SIZE && self.reservation.covers(size)
        } else {
            // The memory is used whether or not the budget grants it, but others should know.
            self.reservation.covers(size);
            size <= MAX_SIZE_WITHOUT_DISK
        }
    }

    #[cold]
    fn make_room_for(&mut self, pair_size: usize) -> Result<()> {
        ensure!(pair_size <= MAX_PAIR_SIZE, ExceededMemoryLimit, "cannot sort an item of over {MAX_PAIR_SIZE} bytes");
        // Dropping only a few would soon have to be done again.
        if self.buffer.len().saturating_sub(self.limit) > self.limit / 16 {
            self.drop_past_limit();
            if self.has_room_for(Buffer::size_of_pair(pair_size)) {
                return Ok(());
            }
        }
        ensure!(
            self.allow_disk_use,
            QueryExceededMemoryLimitNoDiskUseAllowed,
            "the sort needs more than {MAX_SIZE_WITHOUT_DISK} bytes of memory, and allowDiskUse is false"
        );
        self.spill()
    }

    fn drop_past_limit(&mut self) {
        self.cutoff = Some(self.buffer.keep_least(self.limit));
    }

    /// Keeps the buffer and its reservation for the next run.
    fn spill(&mut self) -> Result<()> {
        if self.buffer.len() == 0 {
            return Ok(());
        }
        let runs = match &mut self.runs {
            Some(runs) => runs,
            none => none.insert(Runs::new(self.workspace.spill_file()?)),
        };
        let sorted = std::mem::take(&mut self.buffer).sort(&self.workspace, &Interrupt::default())?;
        for position in 0..sorted.len() {
            sorted.fetch_ahead_of(position);
            let (key, payload) = sorted.pair(position);
            runs.push(key, payload)?;
        }
        self.buffer = sorted.recycle();
        runs.end_run()
    }

    pub fn finish(mut self, interrupt: &Interrupt) -> Result<Sorted> {
        if self.runs.is_some() {
            self.spill()?;
        }
        let Self { buffer, workspace, reservation, runs, limit, .. } = self;
        let pairs = if let Some(runs) = runs {
            drop((buffer, reservation));
            Pairs::Disk(runs.merge(interrupt)?)
        } else {
            Pairs::Memory { buffer: buffer.sort(&workspace, interrupt)?, _reservation: reservation }
        };
        Ok(Sorted { pairs, taken: 0, limit })
    }
}

/// Starts before its first pair.
pub struct Sorted {
    pairs: Pairs,
    taken: usize,
    limit: usize,
}

enum Pairs {
    Memory { buffer: SortedBuffer, _reservation: Reservation },
    Disk(Merged),
}

impl Sorted {
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        let found = self.taken < self.limit
            && match &mut self.pairs {
                Pairs::Memory { buffer, .. } => {
                    buffer.fetch_ahead_of(self.taken);
                    self.taken < buffer.len()
                }
                Pairs::Disk(merged) => merged.advance()?,
            };
        self.taken += usize::from(found);
        Ok(found)
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        self.pair().0
    }

    #[inline]
    pub fn payload(&self) -> &[u8] {
        self.pair().1
    }

    pub fn used_disk(&self) -> bool {
        matches!(self.pairs, Pairs::Disk(_))
    }

    #[inline]
    fn pair(&self) -> (&[u8], &[u8]) {
        match &self.pairs {
            Pairs::Memory { buffer, .. } => buffer.pair(self.taken - 1),
            Pairs::Disk(merged) => merged.pair(),
        }
    }
}
