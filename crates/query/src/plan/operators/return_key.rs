//! The `returnKey` option: the index key through which each document was found, or nothing for a collection scan.
//!
//! The key is worked out again from the document, so that no other stage has to carry it.

use std::sync::Arc;

use skink_value::key::Direction;
use skink_value::{DocWriter, Result};

use super::rewrite::Rewrite;
use crate::Row;
use crate::index::{IndexKeys, IndexSpec};
use crate::plan::bounds::Bounds;
use crate::plan::candidate::Access;

pub(in crate::plan) struct ReturnKey {
    scans: Vec<(Arc<IndexSpec>, Bounds)>,
    direction: Direction,
    keys: IndexKeys,
}

impl ReturnKey {
    pub fn new(access: &Access<'_>) -> Self {
        let (scans, direction) = match access {
            Access::Collection(direction) => (&[][..], *direction),
            Access::Index { scan, order, .. } => (std::slice::from_ref(scan), order.direction),
            Access::Union(scans) => (&scans[..], Direction::Ascending),
            Access::Built { .. } => (&[][..], Direction::Ascending),
        };
        let scans = scans.iter().map(|scan| (Arc::clone(&scan.shape().spec), scan.bounds.clone())).collect();
        Self { scans, direction, keys: IndexKeys::default() }
    }
}

impl Rewrite for ReturnKey {
    const STAGE: &'static str = "RETURN_KEY";

    fn write(&mut self, row: Row<'_>, output: &mut DocWriter<'_>) -> Result<()> {
        for (spec, bounds) in &self.scans {
            spec.keys(row.document, &mut self.keys)?;
            let mut first_met = None;
            for key in self.keys.iter() {
                if (first_met.is_none() || self.direction == Direction::Descending)
                    && bounds.contains(spec, key.bytes)?
                {
                    first_met = Some(key);
                }
            }
            if let Some(key) = first_met {
                output.push_all(&spec.key_value(key));
                break;
            }
        }
        Ok(())
    }
}
