//! The last pass: brings a column's definition and repetition levels up to date from the spans along its path.
//!
//! Levels are runs throughout, so a stretch of documents that lack a field costs one step however long it is.

use skink_value::Result;

use crate::plan::Step;
use crate::shred::{NodeId, Shelf};

/// Stands for the definition level of the step in hand, so that a step at which nothing is missing changes nothing.
pub const PRESENT: u8 = u8::MAX;

#[derive(Clone, Copy)]
pub struct Run {
    pub repetition: u8,
    pub definition: u8,
    pub count: u32,
}

/// Places at which one node has values.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    /// Which of a step's nodes: first those taken, then the others.
    pub node: u32,
}

#[derive(Default)]
pub struct Levels {
    pub runs: Vec<Run>,
    /// Those of the last step, in order.
    pub spans: Vec<Span>,
    /// How many entries are [`PRESENT`].
    pub present: u32,
    next: Vec<Run>,
    bytes: Vec<u8>,
}

impl Levels {
    pub fn work_out(&mut self, steps: &[Step], shelf: &Shelf<'_>) -> Result<()> {
        self.runs.clear();
        self.runs.push(Run { repetition: 0, definition: PRESENT, count: shelf.rows });
        self.present = shelf.rows;
        let (mut definition, mut repetition) = (0, 0);
        for step in steps {
            match step {
                Step::Choose { taken, others } => {
                    self.read_spans(taken.iter().map(|&(_, node)| node).chain(others.iter().copied()), shelf)?;
                    self.choose(taken.len() as u32, definition);
                    definition += if others.is_empty() { 1 } else { 2 };
                }
                Step::Repeat(array) => {
                    shelf.read_values(*array, &mut self.bytes)?;
                    repetition += 1;
                    self.repeat(definition, repetition);
                    definition += 1;
                }
            }
        }
        Ok(())
    }

    fn read_spans(&mut self, nodes: impl Iterator<Item = NodeId>, shelf: &Shelf<'_>) -> Result<()> {
        self.spans.clear();
        for (node, id) in (0..).zip(nodes) {
            shelf.read_spans(id, &mut self.bytes)?;
            let pairs = self.bytes.as_chunks().0.iter().map(|&pair| u64::from_le_bytes(pair));
            self.spans.extend(pairs.map(|pair| Span { start: pair as u32, end: (pair >> 32) as u32, node }));
            if node > 0 {
                // The stable sort merges what is already in order.
                self.spans.sort_by_key(|span| span.start);
            }
        }
        Ok(())
    }

    /// Entries stay present within the spans of the first `taken` nodes. Those in no span get the level `missing`.
    fn choose(&mut self, taken: u32, missing: u8) {
        let spans = self.spans.iter().filter(|span| span.node < taken);
        let present = spans.map(|span| span.end - span.start).sum();
        if std::mem::replace(&mut self.present, present) == present {
            return;
        }
        let (mut spans, mut place) = (&self.spans[..], 0);
        self.next.clear();
        for &run in &self.runs {
            if run.definition != PRESENT {
                self.next.push(run);
                continue;
            }
            let end = place + run.count;
            while place < end {
                let (definition, stop) = match spans {
                    [] => (missing, end),
                    [span, ..] if place < span.start => (missing, span.start.min(end)),
                    [span, later @ ..] => {
                        if span.end <= end {
                            spans = later;
                        }
                        (if span.node < taken { PRESENT } else { missing + 1 }, span.end.min(end))
                    }
                };
                self.next.push(Run { repetition: run.repetition, definition, count: stop - place });
                place = stop;
            }
        }
        std::mem::swap(&mut self.runs, &mut self.next);
    }

    /// Each present entry is an array, and becomes its elements, or an entry with the level `empty`.
    fn repeat(&mut self, empty: u8, repetition: u8) {
        let mut lengths = self.bytes.as_chunks().0.iter().map(|&length| u32::from_le_bytes(length));
        self.next.clear();
        self.present = 0;
        for &run in &self.runs {
            if run.definition != PRESENT {
                self.next.push(run);
                continue;
            }
            for length in lengths.by_ref().take(run.count as usize) {
                self.present += length;
                self.next.push(Run { definition: if length == 0 { empty } else { PRESENT }, count: 1, ..run });
                // Taking it back is cheaper than a branch on each length.
                self.next.push(Run { repetition, definition: PRESENT, count: length.saturating_sub(1) });
                self.next.truncate(self.next.len() - usize::from(length < 2));
            }
        }
        std::mem::swap(&mut self.runs, &mut self.next);
    }
}
