//! The columns, levels, statistics and metadata that other readers see.

use std::fs::File;

use parquet::column::reader::ColumnReader;
use parquet::file::reader::FileReader;
use parquet::file::statistics::Statistics;
use skink_columnar::Options;

use crate::harness::{documents, footer, open, write};

fn columns(text: &str, widens_numbers: bool) -> String {
    let footer = footer(&write(&documents(text), Options { widens_numbers, ..Options::default() }));
    let columns = footer.file_metadata().schema_descr().columns().iter();
    columns
        .map(|column| format!("{} {}", column.path().string(), column.physical_type()))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Of a column of bools.
fn levels(file: &File, column: usize) -> (Vec<i16>, Vec<i16>) {
    let ColumnReader::BoolColumnReader(mut reader) =
        open(file).get_row_group(0).unwrap().get_column_reader(column).unwrap()
    else {
        panic!("not a column of bools")
    };
    let (mut definitions, mut repetitions) = (Vec::new(), Vec::new());
    reader.read_records(100, Some(&mut definitions), Some(&mut repetitions), &mut Vec::new()).unwrap();
    (definitions, repetitions)
}

#[test]
fn a_field_splits_by_type_and_a_late_column_is_back_filled() {
    let text = r#"{e: 5} {a: "s", b: {c: "t"}} {} {a: 8, b: {c: "r", d: true}}"#;
    assert_eq!(columns(text, false), "e INT32, a.int32 INT32, a.string BYTE_ARRAY, b.c BYTE_ARRAY, b.d BOOLEAN");
    assert_eq!(levels(&write(&documents(text), Options::default()), 4).0, [0, 1, 0, 2]);
}

#[test]
fn null_splits_nothing() {
    assert_eq!(columns("{a: null, b: [null]} {a: 1, b: [true]} {a: null}", false), "a INT32, b.list.element BOOLEAN");
}

#[test]
fn arrays_are_standard_lists() {
    let text = "{a: [[true, null], [], 1, null]} {} {a: []} {a: [[false]]}";
    assert_eq!(columns(text, false), "a.list.element.array.list.element BOOLEAN, a.list.element.int32 INT32");
    let (definitions, repetitions) = levels(&write(&documents(text), Options::default()), 0);
    assert_eq!(definitions, [6, 5, 4, 3, 2, 0, 1, 6]);
    assert_eq!(repetitions, [0, 2, 1, 1, 1, 0, 0, 0]);
}

#[test]
fn numbers_widen_only_where_no_value_changes() {
    for (text, expected) in [
        ("{n: 1} {n: Long(2)}", "n INT64"),
        ("{n: 1} {n: 9007199254740992} {n: 0.5}", "n DOUBLE"),
        ("{n: 1} {n: 9007199254740993} {n: 0.5}", "n.double DOUBLE, n.int64 INT64"),
        ("{n: 1} {n: 0.5} {n: 'x'}", "n.double DOUBLE, n.string BYTE_ARRAY"),
        ("{n: 1} {n: Decimal128('0.5')} {n: Decimal128('0.25')}", "n FIXED_LEN_BYTE_ARRAY"),
        ("{n: 1} {n: Decimal128('NaN')}", "n.decimal BYTE_ARRAY, n.int32 INT32"),
        ("{n: 0.1} {n: Decimal128('0.1')}", "n.decimal FIXED_LEN_BYTE_ARRAY, n.double DOUBLE"),
    ] {
        assert_eq!(columns(text, true), expected, "{text}");
    }
    assert_eq!(columns("{n: 1} {n: Long(2)}", false), "n.int32 INT32, n.int64 INT64");
    assert_eq!(columns("{n: Decimal128('0.5')} {n: Decimal128('0.25')}", false), "n BYTE_ARRAY");
}

#[test]
fn statistics_bound_each_chunk() {
    let text = "{i: 3, s: 'é', d: 0.0, nan: NaN, t: Timestamp(4000000000, 0)} {i: -4, s: 'z', d: 2.5, nan: 1.0, t: Timestamp(0, 1)} {}";
    let footer = footer(&write(&documents(text), Options::default()));
    let statistics: Vec<_> = footer.row_group(0).columns().iter().map(|chunk| chunk.statistics().unwrap()).collect();
    let bounds = |of: &Statistics| Some([of.min_bytes_opt()?.to_vec(), of.max_bytes_opt()?.to_vec()]);
    assert_eq!(bounds(statistics[0]), Some([-4, 3].map(|bound: i32| bound.to_le_bytes().to_vec())));
    assert_eq!(bounds(statistics[1]), Some(["z", "é"].map(Vec::from)));
    assert_eq!(bounds(statistics[2]), Some([-0.0, 2.5].map(|bound: f64| bound.to_le_bytes().to_vec())));
    assert_eq!(bounds(statistics[3]), None);
    assert_eq!(bounds(statistics[4]), Some([1, 4_000_000_000 << 32].map(|bound: u64| bound.to_le_bytes().to_vec())));
    assert!(statistics.iter().all(|of| of.null_count_opt() == Some(1)));
}

#[test]
fn the_metadata_is_version_1() {
    let footer = footer(&write(&documents("{_id: ObjectId('1'), a: [1, BinData(5, '')], s: 'x'}"), Options::default()));
    let [entry] = &footer.file_metadata().key_value_metadata().unwrap()[..] else { panic!("one entry") };
    assert_eq!(entry.key, "skink.types");
    assert_eq!(
        entry.value.as_deref().unwrap(),
        r#"{"version":1,"types":[[["_id"],"objectId"],[["a","element"],"mixed"],[["a","element","binData5"],"binData5"]]}"#
    );
}
