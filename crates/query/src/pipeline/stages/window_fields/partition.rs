//! The documents of one partition, in sort order and in memory.
//!
//! Invariant: they, and what is computed for each, are counted against the memory that sorts and groups share.

use std::ops::Range;

use skink_value::{Doc, Result, ensure};

use crate::{Context, Metadata, Reservation, Row};

/// What MongoDB allows a partition in memory. Applications count on it, so it holds whatever the budget.
const GUARANTEED_SIZE: usize = 100 << 20;

#[derive(Default)]
pub(super) struct Partition {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
    memory: Option<Reservation>,
    charged: usize,
}

impl Partition {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
        self.charged = 0;
    }

    pub fn push(&mut self, document: &[u8], context: &Context<'_>) -> Result<()> {
        self.charge(document.len() + size_of::<Range<usize>>(), context)?;
        self.spans.push(self.bytes.len()..self.bytes.len() + document.len());
        self.bytes.extend_from_slice(document);
        Ok(())
    }

    /// Counts memory that is held until the partition is cleared.
    pub fn charge(&mut self, bytes: usize, context: &Context<'_>) -> Result<()> {
        self.charged += bytes;
        ensure!(
            self.memory.get_or_insert_with(|| context.workspace.reserve()).covers(self.charged)
                || self.charged <= GUARANTEED_SIZE,
            5643011,
            "a partition of $setWindowFields needs over {} bytes, more than is free for sorting and grouping",
            self.charged - bytes
        );
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn get(&self, position: usize) -> &Doc {
        self.at(&self.spans[position])
    }

    pub fn metadata(&self, position: usize) -> Metadata {
        self.spans.get(position).map(|span| Row::from_stored(&self.bytes[span.clone()]).metadata).unwrap_or_default()
    }

    pub fn documents(&self) -> impl Iterator<Item = &Doc> {
        self.spans.iter().map(|span| self.at(span))
    }

    /// How many documents pass a test that, once failed, fails for all that follow.
    pub fn count_leading(&self, test: impl Fn(&Doc) -> bool) -> usize {
        self.spans.partition_point(|span| test(self.at(span)))
    }

    fn at(&self, span: &Range<usize>) -> &Doc {
        Row::from_stored(&self.bytes[span.clone()]).document
    }
}
