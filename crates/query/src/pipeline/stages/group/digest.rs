//! The workers' share of a `$group`.
//!
//! They aggregate each morsel for as long as that comes to the same as adding the rows one by one, and saves work. Sums
//! of doubles do not merge exactly, for one, and nor does a table that is about to spill. From then on the workers
//! only evaluate each row's key and inputs, and the request's thread adds those up in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bumpalo::Bump;
use skink_value::Result;

use super::Group;
use super::table::Table;
use crate::Row;
use crate::parallel::Digest;
use crate::sort::Buffer;

pub(super) struct GroupDigest {
    pub group: Arc<Group>,
    pub aggregates: Arc<AtomicBool>,
}

pub(super) struct Part {
    pub contents: Contents,
    scratch: Scratch,
}

pub(super) enum Contents {
    Groups {
        table: Table,
        rows: usize,
    },
    /// Keys, each with what [`Group::write_inputs`] gave.
    Inputs(Buffer),
}

/// Buffers that serve row after row.
#[derive(Default)]
pub(super) struct Scratch {
    pub arena: Bump,
    pub key: Vec<u8>,
    pub inputs: Vec<u8>,
}

impl Digest for GroupDigest {
    type Part = Part;

    fn start(&self) -> Part {
        let contents = if self.aggregates.load(Ordering::Relaxed) {
            Contents::Groups { table: Table::default(), rows: 0 }
        } else {
            Contents::Inputs(Buffer::default())
        };
        Part { contents, scratch: Scratch::default() }
    }

    #[inline]
    fn add(&self, Part { contents, scratch }: &mut Part, row: Row<'_>) -> Result<usize> {
        let size = match contents {
            Contents::Groups { table, rows } => {
                *rows += 1;
                table.add_row(&self.group, row, scratch)?;
                table.size
            }
            Contents::Inputs(pairs) => {
                self.group.write_inputs(row, scratch)?;
                pairs.push(&scratch.key, &[&scratch.inputs]);
                pairs.size()
            }
        };
        Ok(size + scratch.arena.allocated_bytes())
    }
}
