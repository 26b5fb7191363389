//! `$toHashedIndexKey`: the 64-bit hash under which a hashed index files a value.

use md5::{Digest, Md5};
use skink_value::{Number, Value, ValueBuf};

use super::call::number;
use super::table::Operator;

pub(super) const OPERATORS: &[Operator] = &[Operator::custom(
    "$toHashedIndexKey",
    |parser, _, spec| Ok(vec![parser.operand(spec)?]),
    |call| number(Number::Int64(hash(call.get(0)?.unwrap_or(Value::Null)))),
)];

/// The hash's code for each [`skink_value::Kind::rank`].
const RANK_CODES: [i32; 17] = [-1, 0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 47, 50, 55, 60, 65, 127];

pub(crate) fn hash(value: Value<'_>) -> i64 {
    const SEED: i32 = 0;
    let mut digest = Md5::new_with_prefix(SEED.to_le_bytes());
    feed(&mut digest, None, value);
    i64::from_le_bytes(digest.finalize().first_chunk().copied().unwrap_or_default())
}

fn feed(digest: &mut Md5, name: Option<&[u8]>, value: Value<'_>) {
    digest.update(RANK_CODES[usize::from(value.kind().rank())].to_le_bytes());
    if let Some(name) = name {
        digest.update(name);
        digest.update([0]);
    }
    if let Some(fields) = value.as_doc().or(value.as_array().map(|array| array.as_doc())) {
        fields.iter().for_each(|field| feed(digest, Some(field.name()), field.value()));
        digest.update(0_i32.to_le_bytes());
    } else if let Some(number) = value.as_number() {
        let whole = match number {
            Number::Decimal(decimal) => Number::Decimal(decimal.quantize(0, skink_value::Rounding::HalfEven)),
            Number::Double(double) if double == -(i64::MIN as f64) => Number::Int64(i64::MIN),
            other => other,
        };
        // The cast saturates, and makes NaN zero.
        digest.update(whole.truncate_to_i64().unwrap_or(number.to_f64() as i64).to_le_bytes());
    } else {
        digest.update(ValueBuf::new(value).payload());
    }
}
