//! A plan is a tree of operators, each pulling documents from those beneath it.

use skink_value::{Doc, DocBuf, Result};

use crate::{Context, RecordId};

pub type Plan = Box<dyn Operator>;

pub trait Operator: Send {
    /// Moves to the next row, or returns false if there is none. After an error the plan is of no further use.
    fn advance(&mut self, context: &Context<'_>) -> Result<bool>;

    /// The row that the last `advance` found. Valid until the next `advance` or `release`.
    fn row(&self) -> Row<'_>;

    /// Lets go of the snapshot, here and in all inputs, keeping only the keys to resume from. The next `advance`
    /// carries on in its own context, where documents may have changed and an index may be gone.
    fn release(&mut self);

    fn describe(&self) -> Description;
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub document: &'a Doc,
    pub metadata: Metadata,
}

impl<'a> From<&'a Doc> for Row<'a> {
    #[inline]
    fn from(document: &'a Doc) -> Self {
        Self { document, metadata: Metadata::default() }
    }
}

/// What travels with a document without being part of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Metadata {
    /// The record that the document came from, until a stage such as `$group` loses the connection.
    pub record_id: Option<RecordId>,
    pub text_score: Option<f64>,
    /// From the point that `$near` or `$geoNear` names.
    pub geo_distance: Option<f64>,
}

/// An operator and its work so far, for `explain`.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// MongoDB's name for it, such as `IXSCAN` or `$group`.
    pub stage: &'static str,
    /// Fields particular to the stage, such as `indexName`.
    pub details: DocBuf,
    pub estimated_rows: Option<u64>,
    pub rows: u64,
    pub keys_examined: u64,
    pub documents_examined: u64,
    pub inputs: Vec<Description>,
}
