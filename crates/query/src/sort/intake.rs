//! Takes in the input of a `SORT`. Workers make the keys, and leave out the rows that a limit cannot reach.

use std::sync::{Arc, RwLock};

use skink_value::Result;

use super::{Buffer, SortOrder, Sorter};
use crate::parallel::{Digest, Gather};
use crate::{Band, Context, Row};

/// The sorter's cutoff as it was a while ago. It comes from earlier rows only, so it holds for ties too.
type SharedCutoff = Arc<RwLock<Option<Vec<u8>>>>;

pub(super) struct Intake<'a> {
    order: &'a SortOrder,
    pub sorter: Sorter,
    key: Vec<u8>,
    cutoff: Option<SharedCutoff>,
    /// Whether the input may leave out rows beyond the cutoff. It then cannot count them.
    narrows: bool,
    /// The cutoff that the input was last told of, and whether a row has been kept since.
    told: Vec<u8>,
    has_grown: bool,
}

impl<'a> Intake<'a> {
    pub fn new(order: &'a SortOrder, sorter: Sorter, narrows: bool) -> Self {
        Self { order, sorter, key: Vec::new(), cutoff: None, narrows, told: Vec::new(), has_grown: false }
    }
}

impl Gather for Intake<'_> {
    type Digest = SortDigest;

    fn digest(&mut self) -> SortDigest {
        let cutoff = Arc::clone(self.cutoff.insert(SharedCutoff::default()));
        SortDigest { order: self.order.clone(), limit: self.sorter.limit(), cutoff, narrows: self.narrows }
    }

    #[inline]
    fn take_row(&mut self, row: Row<'_>, context: &Context<'_>) -> Result<()> {
        context.interrupt.tick()?;
        if self.order.key_below(row, self.sorter.cutoff(), &mut self.key)? {
            self.sorter.push_pieces(&self.key, &[row.document.as_bytes(), &row.metadata.to_bytes()])?;
            self.has_grown = true;
        }
        Ok(())
    }

    #[inline]
    fn band(&mut self, is_new_input: bool) -> Option<Band> {
        let is_worth_a_look = self.narrows && (std::mem::take(&mut self.has_grown) || is_new_input);
        let cutoff = is_worth_a_look.then(|| self.sorter.cutoff())??;
        (is_new_input || cutoff != self.told).then(|| cutoff.clone_into(&mut self.told))?;
        self.order.band_below(cutoff)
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
    narrows: bool,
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

    fn band(&self, part: &Part) -> Option<Band> {
        self.order.band_below(part.cutoff.as_ref().filter(|_| self.narrows)?)
    }
}
