//! A plan is a tree of operators, each pulling documents from those beneath it.

use skink_value::{Doc, DocBuf, Layout, Result, Value};
use smallvec::SmallVec;

use crate::parallel::Division;
use crate::{Band, Context, RecordId};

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

    /// Says that from now on, rows outside the band are of no use. The operator may leave them out.
    fn narrow(&mut self, _band: Band) {}

    /// For a collection scan that has not started, and the stages above it that take each row by itself.
    fn divide(&self) -> Option<Division> {
        None
    }

    /// In a plan that can be divided, visits all that `describe` counts. The documents examined come first.
    fn visit_counts(&mut self, _visit: &mut dyn FnMut(&mut u64)) {}
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub document: &'a Doc,
    pub metadata: Metadata,
    /// What a scan has learned of where the document's fields are.
    pub(crate) layout: Option<&'a Layout>,
}

impl<'a> From<&'a Doc> for Row<'a> {
    #[inline]
    fn from(document: &'a Doc) -> Self {
        Self::new(document, Metadata::default())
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

impl Metadata {
    /// The bytes that follow a document in a stored row: a tag and a number for each part that is present.
    #[inline]
    pub(crate) fn to_bytes(self) -> SmallVec<[u8; 32]> {
        let parts =
            [self.record_id.map(|id| id.0), self.text_score.map(f64::to_bits), self.geo_distance.map(f64::to_bits)];
        let mut bytes = SmallVec::new();
        for (tag, part) in (0..).zip(parts) {
            if let Some(part) = part {
                bytes.push(tag);
                bytes.extend_from_slice(&part.to_le_bytes());
            }
        }
        bytes
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(document: &'a Doc, metadata: Metadata) -> Self {
        Self { document, metadata, layout: None }
    }

    /// A top-level field of the document.
    #[inline]
    pub(crate) fn get(&self, name: &[u8]) -> Option<Value<'a>> {
        self.layout.map_or_else(|| self.document.get(name), |layout| layout.get(self.document, name))
    }

    /// Reads a document followed by what [`Metadata::to_bytes`] gave, if anything.
    #[inline]
    pub(crate) fn from_stored(stored: &'a [u8]) -> Self {
        let size = stored.first_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
        let (document, parts) = stored.split_at_checked(size).unwrap_or_default();
        let mut metadata = Metadata::default();
        for &[tag, ref part @ ..] in parts.as_chunks::<9>().0 {
            match (tag, u64::from_le_bytes(*part)) {
                (0, id) => metadata.record_id = Some(RecordId(id)),
                (1, score) => metadata.text_score = Some(f64::from_bits(score)),
                (_, distance) => metadata.geo_distance = Some(f64::from_bits(distance)),
            }
        }
        Self::new(Doc::from_trusted(document), metadata)
    }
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
