use skink_value::key::{self, Direction, KeyReader, TypeBits};
use skink_value::{Collation, Decimal, DecimalParts, Value, ValueBuf, compare};

use crate::samples::ranked;

fn key_of(value: Value, direction: Direction) -> Vec<u8> {
    let mut key = Vec::new();
    key::encode(value, direction, Collation::simple(), &mut key);
    key
}

fn check_pair(a: Value, b: Value) {
    let order = compare(a, b, Collation::simple());
    let (a_key, b_key) = (key_of(a, Direction::Ascending), key_of(b, Direction::Ascending));
    assert_eq!(a_key.cmp(&b_key), order, "{a} against {b}");
    assert_eq!(a_key.starts_with(&b_key), order.is_eq(), "{a} against {b}");
    assert_eq!(key_of(b, Direction::Descending).cmp(&key_of(a, Direction::Descending)), order, "{a} against {b}");
    assert!(key::first_bytes(a.kind()).contains(&a_key[0]));

    let parts = [(a, Direction::Descending), (b, Direction::Ascending)];
    let (mut compound, mut types) = (Vec::new(), TypeBits::default());
    for (value, direction) in parts {
        key::encode_with_types(value, direction, Collation::simple(), &mut compound, &mut types);
    }
    let (mut reader, mut skipper) = (KeyReader::new(&compound, types.as_bytes()), KeyReader::new(&compound, &[]));
    for (value, direction) in parts {
        assert_eq!(reader.next(direction), Some(ValueBuf::new(value)));
        assert_eq!(skipper.skip(direction), Some(&key_of(value, direction)[..]));
    }
}

#[test]
fn keys_order_like_their_values_and_decode_to_them() {
    let samples = ranked();
    for (_, a) in &samples {
        samples.iter().for_each(|(_, b)| check_pair(a.get(), b.get()));
    }
}

#[test]
fn nearby_numbers_of_different_types_keep_their_order() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let integer = random.i64(..) >> random.u32(0..64);
        let double = integer as f64 / f64::from(1 << random.u32(0..3));
        let coefficient = u128::from(integer.unsigned_abs()) * 100 + random.u128(0..2) * 25;
        let decimal = Decimal::from_parts(DecimalParts::Finite { negative: integer < 0, coefficient, exponent: -2 });
        let numbers = [
            Value::Int64(integer),
            Value::Double(double),
            Value::Double(double.next_up()),
            Value::Decimal(decimal),
            Value::Decimal(Decimal::parse(&double.to_string()).unwrap()),
            Value::Decimal(Decimal::from_le_bytes(random.u128(..).to_le_bytes())),
        ];
        for a in numbers {
            numbers.iter().for_each(|&b| check_pair(a, b));
        }
    }
}

#[test]
fn the_stored_encoding_is_stable() {
    let stored = |text| key_of(skink_value::notation::parse_value(text).unwrap().get(), Direction::Ascending);
    assert_eq!(stored("300"), [0x33, 0x02, 0x58]);
    assert_eq!(stored("-1.5"), [0x2E, 0xFC, 0x80, 0x0F, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF]);
    assert_eq!(stored(r#"{a: ["b\u0000"]}"#), [0x50, 0x58, b'a', 0, 0x58, 0x48, b'b', 1, 1, 0, 0, 0]);
}

#[test]
fn a_key_that_is_cut_short_does_not_decode() {
    for (_, value) in ranked() {
        let key = key_of(value.get(), Direction::Ascending);
        assert!((0..key.len()).all(|length| key::decode(&key[..length], &[]).is_none()), "{value}");
    }
}
