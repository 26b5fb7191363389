//! Joining gives back what was split, and neither trusts its input.

use bson::spec::BinarySubtype;
use bson::{Bson, Document, doc};
use fastrand::Rng;
use skink_streams::{join, split};

fn encoded(documents: impl IntoIterator<Item = Document>) -> Vec<u8> {
    documents.into_iter().flat_map(|document| document.to_vec().unwrap()).collect()
}

/// The streams, unless the bytes are refused.
fn round_trip(bytes: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (mut loose, mut dense, mut back) = (Vec::new(), Vec::new(), b"before".to_vec());
    split(bytes, &mut loose, &mut dense)?;
    join(&loose, &dense, bytes.len(), &mut back).unwrap();
    assert_eq!(back[6..], *bytes);
    Some((loose, dense))
}

/// Numbers of one of several habits, which depends on `habit` alone.
fn number(habit: u64, place: i64, random: &mut Rng) -> i64 {
    match habit % 7 {
        0 => random.i64(..),
        1 => [i64::MIN, i64::MAX, 0, -1][random.usize(..4)],
        2 => i64::MAX.wrapping_add(place * 3 - 20),
        3 => 1_600_000_000_000 - 60_000 * random.i64(0..500),
        4 => 42,
        5 => random.i64(-(1 << (habit % 43))..1 << (habit % 43)),
        _ => 1000 * place + random.i64(0..3),
    }
}

fn value(habit: u64, place: i64, depth: u32, random: &mut Rng) -> Bson {
    let (number, inner) = (number(habit >> 8, place, random), habit.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 7);
    match if random.u8(..40) == 0 { random.u64(..14) } else { habit % 16 } {
        0 => Bson::Int32(number as i32),
        1 => Bson::Int64(number),
        2 => bson::DateTime::from_millis(number).into(),
        3 => Bson::Double(number as f64 / [1.0, 10.0, 100.0, 1e8][random.usize(..4)]),
        4 => Bson::Double([f64::from_bits(number as u64), -0.0, f64::NAN, f64::INFINITY, 0.1][random.usize(..5)]),
        5 => Bson::Boolean(random.bool()),
        6 => {
            bson::oid::ObjectId::from_bytes((i128::from(number) << (habit % 40)).to_be_bytes()[4..].try_into().unwrap())
                .into()
        }
        7 => bson::Timestamp { time: (number >> 9) as u32, increment: number as u32 }.into(),
        8 | 9 => "é€x".repeat(random.usize(..8)).into(),
        10 => bson::Binary { subtype: BinarySubtype::Generic, bytes: vec![0; random.usize(..20)] }.into(),
        11 => [Bson::Null, Bson::MinKey, Bson::MaxKey, Bson::Undefined][random.usize(..4)].clone(),
        12 => bson::Regex { pattern: "a+".try_into().unwrap(), options: "i".try_into().unwrap() }.into(),
        13 if random.bool() => bson::Decimal128::from_bytes(i128::from(number).to_le_bytes()).into(),
        13 => bson::JavaScriptCodeWithScope { code: "f".into(), scope: doc! { "a": number } }.into(),
        _ if depth > 1 => Bson::Symbol("deep".into()),
        14 => (0..[0, 2, 12, 105][random.usize(..4)]).map(|place| value(inner, place, depth + 1, random)).collect(),
        _ => document(inner, place, depth + 1, random).into(),
    }
}

fn document(habit: u64, place: i64, depth: u32, random: &mut Rng) -> Document {
    let habits = &mut Rng::with_seed(habit);
    let names = ["", "a", "ab", "fourteen bytes", "fifteen bytes..", "a name that is longer than sixteen bytes"];
    let fields = names.map(|name| (name.to_owned(), value(habits.u64(..), place, depth, random)));
    fields.into_iter().filter(|_| random.u8(..10) > 0).collect()
}

fn documents(seed: u64) -> Vec<u8> {
    let random = &mut Rng::with_seed(seed);
    encoded((0..random.i64(0..40)).map(|place| document(seed, place, 0, random)))
}

#[test]
fn documents_of_every_type_come_back_exactly() {
    let accepted = (0..600).filter(|&seed| round_trip(&documents(seed)).is_some()).count();
    assert!(accepted > 550, "{accepted}");
}

#[test]
fn spoilt_documents_are_refused_or_come_back_exactly() {
    let refused = (0..3000).filter(|&seed| {
        let (mut bytes, random) = (documents(seed % 50), &mut Rng::with_seed(seed));
        bytes.extend(encoded([doc! {}]));
        let at = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes[at] = 0,
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
        round_trip(&bytes).is_none()
    });
    assert!((500..2500).contains(&refused.count()));
}

#[test]
fn spoilt_streams_never_give_more_than_was_asked_for() {
    let mut refused = 0;
    for seed in 0..3000 {
        let (bytes, random) = (documents(seed % 50), &mut Rng::with_seed(seed));
        let Some((mut loose, mut dense)) = round_trip(&bytes) else { continue };
        let stream = if random.bool() && !loose.is_empty() { &mut loose } else { &mut dense };
        let at = random.usize(..stream.len());
        stream[at] = [random.u8(..), 0, 0xFF][random.usize(..3)];
        let mut back = Vec::new();
        match join(&loose, &dense, bytes.len(), &mut back) {
            Some(()) => assert_eq!(back.len(), bytes.len()),
            None => refused += 1,
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn what_could_not_be_given_back_is_refused() {
    let wide = |count: u32| encoded([(0..count).map(|number| (number.to_string(), Bson::Null)).collect()]);
    let deep = |levels: u32| encoded([(0..levels).fold(doc! {}, |inner, _| doc! { "a": inner })]);
    let mut misnumbered = encoded([doc! { "a": [1] }]);
    misnumbered[12] = b'7';
    assert!(round_trip(&wide(255)).is_some() && round_trip(&deep(255)).is_some());
    for bytes in [wide(256), deep(256), misnumbered, encoded([doc! { "a": "x\0y" }])] {
        assert_eq!(round_trip(&bytes), None);
    }
}

#[test]
fn the_streams_are_laid_out_as_the_format_says() {
    let prices = [1.5, 0.25, 2.0, 1.0];
    let rows = (0..4).map(|n| doc! { "n": 10 + 20 * n, "price": prices[n as usize], "tags": ["x"] });
    let (loose, dense) = round_trip(&encoded(rows)).unwrap();
    let shape = [1, 2, 3, 4, 0, 0].repeat(4);
    assert_eq!(loose, [b"x\0x\0x\0x\0", &shape[..], b"\x10n\0\x01price\0\x04tags\0\x02\0"].concat());
    let (steps_of_20, quarters) = ([9, 0x80, 20, 40], [9, 2, 3, 50, 25, 0b1100_0101, 0b0111]);
    assert_eq!(dense, [&[8, 24, 0, 4][..], &steps_of_20, &quarters].concat());
}
