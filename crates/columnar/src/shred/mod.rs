//! Walks each document beside a schema that grows to fit it.
//!
//! Invariant: the work for a document follows its own size. No node that it lacks is touched.

mod node;
mod numbers;
mod spill;
mod tree;

use std::path::Path;

pub use numbers::Digits;
use skink_value::{ByteSlice, Doc, Field, Kind, Result, Value, doc, ensure};
pub use spill::{Segment, Shelf, Spilled};
pub use tree::{MAX_COLUMNS, NodeId, ROOT, SlotId, Tree};

use crate::types::{Type, UUID_SUBTYPE, WRAPPED_FIELD};
use crate::words::is_ascii;

/// Objects and arrays within more than this many others are kept as BSON. A level takes up to three of a schema's,
/// and readers stop at about a hundred.
const MAX_DEPTH: usize = 30;

/// Readers keep times as 64 bits of microseconds, and fail a whole column over one that does not fit.
const FARTHEST_DATE: u64 = i64::MAX as u64 / 1000;

/// How much BSON is shredded between spills. Small segments stay in the CPU's cache, but each has a cost for every node.
const SEGMENT_SIZES: (u64, u64) = (1 << 20, 32 << 20);
const SEGMENT_SIZE_PER_NODE: u64 = 32 << 10;

pub struct Shredder {
    tree: Tree,
    spill: spill::Spill,
    row_group_size: u64,
    /// Of the documents since the last spill.
    rows: u32,
    size: u64,
}

impl Shredder {
    pub fn new(spill_folder: &Path, row_group_size: u64) -> Result<Self> {
        Ok(Self { tree: Tree::new(), spill: spill::Spill::new(spill_folder)?, row_group_size, rows: 0, size: 0 })
    }

    /// After an error the tree holds part of a document, and is of no use.
    pub fn push(&mut self, document: &Doc) -> Result<()> {
        let best_size = (self.tree.node_count() * SEGMENT_SIZE_PER_NODE).clamp(SEGMENT_SIZES.0, SEGMENT_SIZES.1);
        if self.size + document.size() as u64 > best_size.min(self.row_group_size) {
            self.spill_segment()?;
        }
        put_fields(&mut self.tree, ROOT, self.rows, document, 0)?;
        self.rows += 1;
        self.size += document.size() as u64;
        Ok(())
    }

    pub fn finish(mut self) -> Result<(Tree, Spilled)> {
        self.spill_segment()?;
        Ok((self.tree, self.spill.finish()?))
    }

    fn spill_segment(&mut self) -> Result<()> {
        match (std::mem::take(&mut self.rows), std::mem::take(&mut self.size)) {
            (0, _) => Ok(()),
            (rows, size) => self.spill.add_segment(&mut self.tree, rows, size),
        }
    }
}

/// `place` numbers this object among those of its node.
fn put_fields(tree: &mut Tree, object: NodeId, place: u32, fields: &Doc, depth: usize) -> Result<()> {
    let mut previous = None;
    for field in fields {
        let slot = tree.slot_of(object, previous, field)?;
        let is_first = tree.visit(slot, place);
        ensure!(is_first, BadValue, "a document has the field '{}' twice, which a column cannot hold", tree.path(slot));
        put(tree, slot, place, field, depth)?;
        previous = Some(slot);
    }
    Ok(())
}

fn put_elements(tree: &mut Tree, array: NodeId, elements: &Doc, depth: usize) -> Result<()> {
    let (slot, first) = (tree.element_slot(array), tree.node(array).places);
    let mut place = first;
    for element in elements {
        put(tree, slot, place, element, depth)?;
        place += 1;
    }
    let node = tree.node_mut(array);
    node.places = place;
    node.values.extend_from_slice(&(place - first).to_le_bytes());
    Ok(())
}

#[inline(always)]
fn put(tree: &mut Tree, slot: SlotId, place: u32, field: Field<'_>, depth: usize) -> Result<()> {
    let payload = field.payload();
    match field.kind() {
        Kind::Null => Ok(()),
        Kind::Int32 => put_fixed::<4>(tree, slot, place, Type::Int32, payload),
        Kind::Int64 => put_fixed::<8>(tree, slot, place, Type::Int64, payload),
        Kind::Double => put_fixed::<8>(tree, slot, place, Type::Double, payload),
        Kind::Bool => put_fixed::<1>(tree, slot, place, Type::Bool, payload),
        Kind::ObjectId => put_fixed::<12>(tree, slot, place, Type::ObjectId, payload),
        Kind::Date if matches!(field.value(), Value::Date(millis) if millis.unsigned_abs() < FARTHEST_DATE) => {
            put_fixed::<8>(tree, slot, place, Type::Date, payload)
        }
        Kind::String
            if let [_, _, _, _, text @ .., _] = payload
                && is_text(text) =>
        {
            put_sized(tree, slot, place, Type::String, text)
        }
        Kind::Document if depth < MAX_DEPTH => {
            let object = tree.mark(slot, Type::Object, place)?;
            let node = tree.node_mut(object);
            node.places += 1;
            let place = node.places - 1;
            put_fields(tree, object, place, Doc::from_trusted(payload), depth + 1)
        }
        Kind::Array if depth < MAX_DEPTH => {
            let array = tree.mark(slot, Type::Array, place)?;
            put_elements(tree, array, Doc::from_trusted(payload), depth + 1)
        }
        _ => put_rare(tree, slot, place, field),
    }
}

#[inline(never)]
fn put_rare(tree: &mut Tree, slot: SlotId, place: u32, field: Field<'_>) -> Result<()> {
    match field.value() {
        Value::Decimal(_) => put_fixed::<16>(tree, slot, place, Type::Decimal, field.payload()),
        Value::Timestamp(_) => put_fixed::<8>(tree, slot, place, Type::Timestamp, field.payload()),
        Value::Binary { subtype: UUID_SUBTYPE, bytes } if bytes.len() == 16 => {
            put_fixed::<16>(tree, slot, place, Type::Uuid, bytes)
        }
        Value::Binary { subtype, bytes } => put_sized(tree, slot, place, Type::Binary(subtype), bytes),
        Value::Symbol(text) if is_text(text) => put_sized(tree, slot, place, Type::Symbol, text),
        Value::JavaScript(text) if is_text(text) => put_sized(tree, slot, place, Type::JavaScript, text),
        Value::Regex { pattern, options } if is_text(pattern) && options.iter().all(u8::is_ascii_alphabetic) => {
            put_sized(tree, slot, place, Type::Regex, &[b"/", pattern.as_bytes(), b"/", options.as_bytes()].concat())
        }
        Value::Undefined => put_fixed::<1>(tree, slot, place, Type::Undefined, &[1]),
        Value::MinKey => put_fixed::<1>(tree, slot, place, Type::MinKey, &[1]),
        Value::MaxKey => put_fixed::<1>(tree, slot, place, Type::MaxKey, &[1]),
        other => put_sized(tree, slot, place, Type::Bson, doc! { WRAPPED_FIELD: other }.as_bytes()),
    }
}

#[inline(always)]
fn put_fixed<const N: usize>(tree: &mut Tree, slot: SlotId, place: u32, kind: Type, bytes: &[u8]) -> Result<()> {
    let node = tree.mark(slot, kind, place)?;
    tree.node_mut(node).values.extend_from_slice(bytes.first_chunk().unwrap_or(&[0; N]));
    Ok(())
}

#[inline(always)]
fn put_sized(tree: &mut Tree, slot: SlotId, place: u32, kind: Type, bytes: &[u8]) -> Result<()> {
    let node = tree.mark(slot, kind, place)?;
    append_sized(&mut tree.node_mut(node).values, bytes);
    Ok(())
}

/// As Parquet's plain encoding has it.
#[inline(always)]
pub fn append_sized(values: &mut Vec<u8>, bytes: &[u8]) {
    values.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    values.extend_from_slice(bytes);
}

#[inline(always)]
fn is_text(bytes: &[u8]) -> bool {
    is_ascii(bytes) || str::from_utf8(bytes).is_ok()
}
