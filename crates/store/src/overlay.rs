//! Walks all that lies above a table's base tree: memtables and runs. Where they hold the same key, the newest wins.

use std::sync::Arc;

use crate::memtable::{Memtable, Recent};
use crate::range::{KeyRanges, compare_keys};
use crate::runs::{Run, RunCursor};
use crate::tree::Pager;
use crate::{Direction, KeyRange, Position, Result, TableId};

/// A key and its value, or no value for a tombstone.
type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

/// Starts before its first entry. It can overshoot its range: the caller compares keys with the far end.
pub struct Overlay {
    recent: Recent,
    /// Those with entries left, newest first.
    runs: Vec<RunCursor>,
    direction: Direction,
    on: On,
}

/// Which layer holds the current entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum On {
    Start,
    Memtables,
    Run(usize),
}

impl Overlay {
    #[inline]
    pub fn new<'a>(
        memtables: impl Iterator<Item = (&'a Arc<Memtable>, u64)>,
        runs: &[Run],
        table: TableId,
        range: &KeyRange,
        direction: Direction,
    ) -> Self {
        let runs = runs.iter().filter(|run| run.live.iter().any(|live| live.overlaps(range)));
        let runs = runs.map(|run| RunCursor::new(table, run, range, direction)).collect();
        Self { recent: Recent::new(memtables, table, range, direction), runs, direction, on: On::Start }
    }

    #[inline]
    pub fn entry(&self) -> Option<Entry<'_>> {
        if let On::Run(place) = self.on { self.runs[place].entry() } else { self.recent.entry() }
    }

    /// Without runs it reads no page, and so cannot fail.
    #[inline]
    pub fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    #[inline]
    pub fn advance(&mut self, pager: &Pager) -> Result<()> {
        if !self.runs.is_empty() {
            return self.advance_among_runs(pager);
        }
        if std::mem::replace(&mut self.on, On::Memtables) != On::Start {
            self.recent.advance();
        }
        Ok(())
    }

    fn advance_among_runs(&mut self, pager: &Pager) -> Result<()> {
        // Older layers go first, while the current one still has the key to compare theirs with.
        let newest = if let On::Run(place) = self.on { place } else { 0 };
        for place in (newest..self.runs.len()).rev() {
            let is_passed = self.on == On::Start
                || self.on == On::Run(place)
                || self.runs[place].entry().zip(self.entry()).is_some_and(|(a, b)| compare_keys(a.0, b.0).is_eq());
            if is_passed {
                self.runs[place].advance(self.direction, pager)?;
                if self.runs[place].entry().is_none() {
                    self.runs.remove(place);
                }
            }
        }
        if std::mem::replace(&mut self.on, On::Memtables) == On::Memtables {
            self.recent.advance();
        }
        let mut nearest = self.recent.entry();
        for (place, entry) in self.runs.iter().map(RunCursor::entry).enumerate() {
            if entry.zip(nearest).is_none_or(|(entry, nearest)| self.direction.order(entry.0, nearest.0).is_lt()) {
                (self.on, nearest) = (On::Run(place), entry);
            }
        }
        Ok(())
    }
}

/// What a checkpoint has of one table above its base.
#[derive(Clone, Copy)]
pub struct Layers<'a> {
    pub table: TableId,
    /// Newest first, as are the runs.
    pub memtables: &'a [Arc<Memtable>],
    pub position: Position,
    pub runs: &'a [Run],
    pub pager: &'a Pager,
}

impl Layers<'_> {
    /// A key that several memtables hold counts once for each.
    pub fn recent_keys(self) -> u64 {
        self.memtables.iter().map(|memtable| memtable.keys_of(self.table)).sum()
    }
}

/// The entries of some layers within some ranges, ascending. Starts at the first.
pub struct Changes<'a> {
    layers: Layers<'a>,
    ahead: std::vec::IntoIter<KeyRange>,
    walking: Option<(KeyRange, Overlay)>,
}

impl<'a> Changes<'a> {
    pub fn new(layers: Layers<'a>, ranges: KeyRanges) -> Result<Self> {
        let mut changes = Self { layers, ahead: ranges.into_iter(), walking: None };
        changes.enter_next_range().map(|()| changes)
    }

    #[inline]
    pub fn entry(&self) -> Option<Entry<'_>> {
        self.walking.as_ref()?.1.entry()
    }

    /// No `end` is past every key.
    #[inline]
    pub fn has_any_before(&self, end: Option<&[u8]>) -> bool {
        self.entry().is_some_and(|(key, _)| end.is_none_or(|end| compare_keys(key, end).is_lt()))
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        if self.step()? { Ok(()) } else { self.enter_next_range() }
    }

    /// Returns whether the range being walked had another entry.
    #[inline]
    fn step(&mut self) -> Result<bool> {
        let Some((range, overlay)) = &mut self.walking else { return Ok(false) };
        overlay.advance(self.layers.pager)?;
        Ok(overlay.entry().is_some_and(|(key, _)| range.ends_after(key)))
    }

    #[inline(never)]
    fn enter_next_range(&mut self) -> Result<()> {
        let Layers { table, memtables, position, runs, .. } = self.layers;
        loop {
            self.walking = self.ahead.next().map(|range| {
                let memtables = memtables.iter().map(|memtable| (memtable, position.0));
                let overlay = Overlay::new(memtables, runs, table, &range, Direction::Forward);
                (range, overlay)
            });
            if self.walking.is_none() || self.step()? {
                return Ok(());
            }
        }
    }
}
