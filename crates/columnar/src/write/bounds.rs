//! The least and the greatest value of a column chunk, by which readers skip it.

use parquet::basic::{SortOrder, Type as Physical};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

use super::values::split;

/// Longer bounds are left out, as every reader loads the whole footer.
const LONGEST: usize = 128;

pub struct Bounds {
    physical: Physical,
    is_signed: bool,
    /// The two in plain encoding, one after the other, once there are any.
    plain: Vec<u8>,
    /// NaN has no place in the order that most readers assume.
    has_nan: bool,
}

impl Bounds {
    pub fn new(column: &ColumnDescriptor) -> Self {
        let is_signed = column.sort_order() != SortOrder::UNSIGNED;
        Self { physical: column.physical_type(), is_signed, plain: Vec::new(), has_nan: false }
    }

    pub fn width(&self) -> Option<usize> {
        match self.physical {
            Physical::BOOLEAN => Some(1),
            Physical::INT32 => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::FIXED_LEN_BYTE_ARRAY => Some(16),
            _ => None,
        }
    }

    pub fn observe(&mut self, plain: &[u8]) {
        match (self.physical, self.is_signed) {
            (Physical::INT32, _) => self.widen(plain, i32::from_le_bytes, i32::to_le_bytes),
            (Physical::INT64, true) => self.widen(plain, i64::from_le_bytes, i64::to_le_bytes),
            (Physical::INT64, false) => self.widen(plain, u64::from_le_bytes, u64::to_le_bytes),
            (Physical::FIXED_LEN_BYTE_ARRAY, true) => self.widen(plain, i128::from_be_bytes, i128::to_be_bytes),
            (Physical::FIXED_LEN_BYTE_ARRAY, false) => self.widen(plain, u128::from_be_bytes, u128::to_be_bytes),
            (Physical::BOOLEAN, _) => self.widen(plain, u8::from_le_bytes, u8::to_le_bytes),
            (Physical::DOUBLE, _) => {
                self.has_nan |= plain.as_chunks().0.iter().any(|&bytes| f64::from_le_bytes(bytes).is_nan());
                self.widen(plain, f64::from_le_bytes, f64::to_le_bytes)
            }
            _ => {
                let values = split(&self.plain, None).chain(split(plain, None)).map(|value| &value[4..]);
                let mut both = Vec::new();
                extremes(values).into_iter().flatten().for_each(|bound| crate::shred::append_sized(&mut both, bound));
                self.plain = both;
            }
        }
    }

    fn widen<T: Copy + PartialOrd, const N: usize>(
        &mut self,
        plain: &[u8],
        read: impl Fn([u8; N]) -> T,
        write: impl Fn(T) -> [u8; N],
    ) {
        let values = self.plain.as_chunks().0.iter().chain(plain.as_chunks().0).map(|&bytes| read(bytes));
        self.plain = extremes(values).into_iter().flatten().flat_map(write).collect();
    }

    pub fn statistics(&self, nulls: u64) -> Statistics {
        let mut bounds = split(&self.plain, self.width());
        let bounds = bounds.next().zip(bounds.next());
        let bounds = bounds.filter(|(least, most)| !self.has_nan && least.len().max(most.len()) <= LONGEST);
        let known = Known { bounds, nulls };
        match self.physical {
            Physical::BOOLEAN => Statistics::Boolean(known.read(|bytes| Some(bytes != [0]))),
            Physical::INT32 => Statistics::Int32(known.read(|bytes| bytes.try_into().ok().map(i32::from_le_bytes))),
            Physical::INT64 => Statistics::Int64(known.read(|bytes| bytes.try_into().ok().map(i64::from_le_bytes))),
            Physical::DOUBLE => {
                let exact = known.read(|bytes| bytes.try_into().ok().map(f64::from_le_bytes));
                // The two zeros compare equal, so either may stand for both.
                let signed =
                    |bound: Option<&f64>, zero: f64| bound.map(|&bound| if bound == 0.0 { zero } else { bound });
                let (least, most) = (signed(exact.min_opt(), -0.0), signed(exact.max_opt(), 0.0));
                let statistics = ValueStatistics::new(least, most, None, Some(nulls), false);
                Statistics::Double(statistics.with_nan_count((!self.has_nan).then_some(0)))
            }
            Physical::FIXED_LEN_BYTE_ARRAY => {
                Statistics::FixedLenByteArray(known.read(|bytes| Some(FixedLenByteArray::from(bytes.to_vec()))))
            }
            _ => Statistics::ByteArray(known.read(|bytes| Some(ByteArray::from(bytes[4..].to_vec())))),
        }
    }
}

struct Known<'a> {
    bounds: Option<(&'a [u8], &'a [u8])>,
    nulls: u64,
}

impl Known<'_> {
    fn read<T>(&self, decode: impl Fn(&[u8]) -> Option<T>) -> ValueStatistics<T> {
        let (least, most) = self.bounds.unzip();
        ValueStatistics::new(least.and_then(&decode), most.and_then(&decode), None, Some(self.nulls), false)
    }
}

fn extremes<T: Copy + PartialOrd>(mut values: impl Iterator<Item = T>) -> Option<[T; 2]> {
    let first = values.next()?;
    Some(values.fold([first; 2], |[least, most], value| {
        [if value < least { value } else { least }, if value > most { value } else { most }]
    }))
}
