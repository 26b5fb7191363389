//! Takes in the input of a `SORT`. Workers make the keys, and leave out the rows that a limit cannot reach.

use std::sync::{Arc, RwLock};

use skink_value::Result;

use super::{Buffer, SortOrder, Sorter};
use crate::parallel::{Digest, Gather};
use crate::{Context, Row};

/// The sorter's cutoff as it was a while ago. It comes from earlier rows only, so it holds for ties too.
type SharedCutoff = Arc<RwLock<Option<Vec<u8>>>>;

pub(super) struct Intake<'a> {
    order: &'a SortOrder,
    pub sorter: Sorter,
    key: Vec<u8>,
    cutoff: Option<SharedCutoff>,
}

impl<'a> Intake<'a> {
    pub fn new(order: &'a SortOrder, sorter: Sorter) -> Self {
        Self { order, sorter, key: Vec::new(), cutoff: None }
    }
}

impl Gather for Intake<'_> {
    type Digest = SortDigest;

    fn digest(&mut self) -> SortDigest {
        let cutoff = Arc::clone(self.cutoff.insert(SharedCutoff::default()));
        SortDigest { order: self.order.clone(), limit: self.sorter.limit(), cutoff }
    }

    #[inline]
    fn take_row(&mut self, row: Row<'_>, context: &Context<'_>) -> Result<()> {
        context.interrupt.tick()?;
        if self.order.key_below(row, self.sorter.cutoff(), &mut self.key)? {
            self.sorter.push_pieces(&self.key, &[row.document.as_bytes(), &row.metadata.to_bytes()])?;
        }
        Ok(())
    }

    fn take_part(&mut self, part: Part, _: &Context<'_>) -> Result<bool> {
        self.sorter.push_all(&part.pairs)?;
        // Telling the workers only saves them work, and is not worth waiting for one.
        if let Some(mut shared) = self.cutoff.as_ref().and_then(|shared| shared.try_write().ok()) {
            *shared = self.sorter.cutoff().map(Vec::from);
        }
        Ok(true)
    }
}

pub(super) struct SortDigest {
    order: SortOrder,
    limit: usize,
    cutoff: SharedCutoff,
}

pub(super) struct Part {
    /// In order of arrival. Each payload is a stored row.
    pairs: Buffer,
    cutoff: Option<Vec<u8>>,
    key: Vec<u8>,
}

impl Digest for SortDigest {
    type Part = Part;

    fn start(&self) -> Part {
        let cutoff = self.cutoff.try_read().ok().and_then(|cutoff| cutoff.clone());
        Part { pairs: Buffer::default(), cutoff, key: Vec::new() }
    }

    #[inline]
    fn add(&self, Part { pairs, cutoff, key }: &mut Part, row: Row<'_>) -> Result<usize> {
        if self.order.key_below(row, cutoff.as_deref(), key)? {
            pairs.push(key, &[row.document.as_bytes(), &row.metadata.to_bytes()]);
            if self.limit > 0 && pairs.len() / 2 >= self.limit {
                *cutoff = Some(pairs.keep_least(self.limit));
            }
        }
        Ok(pairs.size())
    }
}
