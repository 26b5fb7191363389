//! Turns the values that nodes kept into a column's, in Parquet's plain encoding. A bool is still a byte.

use skink_value::{Decimal, DecimalParts, Kind, Number, Result, Value};

use super::levels::Levels;
use crate::plan::{Column, Form, Step};
use crate::shred::{Shelf, append_sized};
use crate::types::Type;

#[derive(Default)]
pub struct Values {
    plain: Vec<u8>,
    /// For each node of the column: at most the two integers and a wider type.
    kept: [Vec<u8>; 3],
}

impl Values {
    pub fn read(&mut self, column: &Column, levels: &Levels, shelf: &Shelf<'_>) -> Result<&[u8]> {
        let Some(Step::Choose { taken, .. }) = column.steps.last() else { return Ok(&[]) };
        for (&(_, node), kept) in taken.iter().zip(&mut self.kept) {
            shelf.read_values(node, kept)?;
        }
        let (plain, kept) = (&mut self.plain, &self.kept[0]);
        plain.clear();
        match column.form {
            Form::Null => {}
            Form::Is(Type::Object) => (0..levels.present).for_each(|_| append_sized(plain, b"{}")),
            Form::Is(Type::ObjectId) => {
                kept.as_chunks().0.iter().for_each(|id| append_sized(plain, hex(id).as_flattened()))
            }
            Form::Is(Type::Decimal) => {
                for &bytes in kept.as_chunks().0 {
                    append_sized(plain, Decimal::from_le_bytes(bytes).to_string().as_bytes());
                }
            }
            Form::Is(_) if taken.len() == 1 => return Ok(kept),
            form => {
                let mut sources: Vec<_> =
                    taken.iter().zip(&self.kept).map(|(node, kept)| numbers(node.0, kept)).collect();
                for span in &levels.spans {
                    let Some(source) = sources.get_mut(span.node as usize) else { continue };
                    source.take((span.end - span.start) as usize).for_each(|number| append_as(form, number, plain));
                }
            }
        }
        Ok(plain)
    }
}

fn hex(id: &[u8; 12]) -> [[u8; 2]; 12] {
    id.map(|byte| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]))
}

fn numbers(kind: Type, kept: &[u8]) -> impl Iterator<Item = Number> {
    let (kind, size) = match kind {
        Type::Int32 => (Kind::Int32, 4),
        Type::Int64 => (Kind::Int64, 8),
        Type::Double => (Kind::Double, 8),
        _ => (Kind::Decimal, 16),
    };
    kept.chunks_exact(size).filter_map(move |bytes| Value::decode(kind, bytes).as_number())
}

/// The plan has made sure that `form` holds the number exactly.
fn append_as(form: Form, number: Number, plain: &mut Vec<u8>) {
    let (coefficient, exponent) = match number {
        Number::Double(number) => return plain.extend(number.to_le_bytes()),
        Number::Int32(number) => (i128::from(number), 0),
        Number::Int64(number) => (i128::from(number), 0),
        Number::Decimal(number) => match number.parts() {
            DecimalParts::Finite { negative: true, coefficient, exponent } => (-(coefficient as i128), exponent),
            DecimalParts::Finite { coefficient, exponent, .. } => (coefficient as i128, exponent),
            _ => unreachable!("a column with NaN or an infinity is text"),
        },
    };
    match form {
        Form::Scaled(scale) => {
            plain.extend((coefficient * 10_i128.pow(scale.saturating_add_signed(exponent))).to_be_bytes())
        }
        Form::Is(Type::Double) => plain.extend((coefficient as f64).to_le_bytes()),
        _ => plain.extend((coefficient as i64).to_le_bytes()),
    }
}

/// Splits plain values of `width` bytes each. With no width, each has its length before it, and keeps it.
#[inline(always)]
pub fn split(mut plain: &[u8], width: Option<usize>) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let size = width.or_else(|| Some(4 + u32::from_le_bytes(*plain.first_chunk()?) as usize))?;
        plain.split_off(..size)
    })
}
