//! What goes in comes out.

use parquet::basic::Encoding;
use skink_columnar::{Compression, Options};
use skink_value::{ArrayBuf, Collation, DocBuf, Value, ValueBuf, array, compare, doc};

use crate::harness::{assert_same, documents, footer, read, try_write, write};
use crate::random::Generator;

const COMPRESSIONS: [Compression; 4] =
    [Compression::Snappy, Compression::Uncompressed, Compression::Gzip, Compression::Zstd];

fn seeds() -> std::ops::Range<u64> {
    let asked = std::env::var("SKINK_SEEDS").unwrap_or("60".into());
    let (first, end) = asked.split_once("..").unwrap_or(("0", &asked));
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_documents_come_back() {
    for seed in seeds() {
        let documents = Generator::new(seed).documents(150);
        let options = Options {
            compression: COMPRESSIONS[seed as usize % 4],
            max_row_group_size: (seed % 3 == 1).then_some(3000),
            max_file_size: (seed % 5 == 2).then_some(8000),
            widens_numbers: false,
        };
        let found: Vec<_> = try_write(&documents, options).unwrap().iter().flat_map(read).collect();
        assert_same(&found, &documents, &format!("seed {seed}"));
    }
}

#[test]
fn widening_changes_no_value() {
    let numbers = r#"{n: 1} {n: -2147483648} {n: Long(5)} {n: 9007199254740992} {n: 9007199254740993} {n: -9223372036854775808}
        {n: 0.1} {n: NaN} {n: Decimal128("1.5")} {n: Decimal128("-0.250")} {n: Decimal128("1E+20")} {n: Decimal128("1E-30")}
        {n: Decimal128("0E+9")} {n: Decimal128("Infinity")} {n: "text"} {}"#;
    for seed in seeds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let few = random.choose_multiple(documents(numbers), 4);
        let mut pick = || few[random.usize(..4)].clone();
        let documents: Vec<_> = (0..200).map(|_| doc! { "list": array![pick(), pick()] }).collect();
        let found = read(&write(
            &documents,
            Options { widens_numbers: true, max_row_group_size: Some(4000), ..Options::default() },
        ));
        assert_eq!(found.len(), documents.len());
        for (found, given) in found.iter().zip(&documents) {
            let order = compare(Value::Document(found), Value::Document(given), Collation::simple());
            assert!(order.is_eq(), "seed {seed}: {given} became {found}");
        }
    }
}

#[test]
fn a_column_may_outgrow_its_page_its_dictionary_and_its_segment() {
    let text = |number: usize| format!("{number:0>2000}");
    let row = |number: usize| {
        let tags: ArrayBuf = (0..number % 3).map(|tag| text(tag + number % 7)).collect();
        doc! { "repeats_at_first": text(if number < 2000 { number % 5 } else { number }), "tags": tags, "n": number as i32 % 300 }
    };
    let mut documents: Vec<_> = (0..5000).map(row).collect();
    documents.push(doc! { "late": true, "n": "now a string", "tags": array![text(1), "x".repeat(3 << 20), text(2)] });
    let file = write(&documents, Options::default());
    assert_same(&read(&file), &documents, "long columns");
    let footer = footer(&file);
    assert_eq!(footer.num_row_groups(), 1);
    assert!(footer.row_group(0).column(0).encodings().any(|encoding| encoding == Encoding::RLE_DICTIONARY));
}

#[test]
fn indexes_of_every_width_come_back() {
    let row = |number: i32| {
        DocBuf::build(|row| (0..13).for_each(|bits| _ = row.push(format!("{bits}"), number / 3 % (1 << bits))))
    };
    let documents: Vec<_> = (0..13_001).map(row).collect();
    assert_same(&read(&write(&documents, Options::default())), &documents, "indexes");
}

#[test]
fn names_that_differ_in_one_place_are_different_columns() {
    let name = |length: usize, place: usize| format!("{}y{}", "x".repeat(place), "x".repeat(length - place - 1));
    let names =
        (1..=20).flat_map(|length| (0..length).map(move |place| name(length, place)).chain(["x".repeat(length)]));
    let documents: Vec<_> = names.map(|name| DocBuf::new().push(name, 1).clone()).collect();
    assert_same(&read(&write(&documents, Options::default())), &documents, "names");
}

#[test]
fn the_deepest_documents_come_back() {
    let nest = |wrap: fn(ValueBuf) -> ValueBuf| doc! { "a": (0..170).fold(ValueBuf::new(1), |inner, _| wrap(inner)) };
    let documents =
        [nest(|inner| ValueBuf::new(array![inner, "other"])), nest(|inner| ValueBuf::new(doc! { "a": inner }))];
    assert_same(&read(&write(&documents, Options::default())), &documents, "deep");
}

#[test]
fn nothing_is_still_a_file() {
    for text in ["", "{} {}", "{a: null}", "{a: []} {a: [null]} {a: [[]]}", "{a: {}} {} {b: [{}]}"] {
        assert_same(&read(&write(&documents(text), Options::default())), &documents(text), text);
    }
}
