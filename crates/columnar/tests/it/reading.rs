//! Files that Skink did not write, or that have been damaged.

use std::fs::File;
use std::io::{Read, Seek, Write};

use parquet::data_type::Int32Type;
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use skink_columnar::{Compression, Options};
use skink_value::{Doc, MAX_DOCUMENT_SIZE, doc};

use crate::harness::{documents, read, try_read, write};
use crate::random::Generator;

/// Each column has the values 1, 2 and 3, with these levels.
fn foreign(fields: &str, definitions: &[i16], repetitions: &[i16], metadata: Option<&str>) -> File {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let mut file = SerializedFileWriter::new(tempfile::tempfile().unwrap(), schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        column.typed::<Int32Type>().write_batch(&[1, 2, 3], Some(definitions), Some(repetitions)).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    metadata.inspect(|text| file.append_key_value_metadata(KeyValue::new("skink.types".into(), text.to_string())));
    file.into_inner().unwrap()
}

#[test]
fn older_forms_of_lists_are_read() {
    let (plain, wrapped) = ("{a: [1, 2]} {a: []} {a: [3]}", "{a: [{x: 1}, {x: 2}]} {a: []} {a: [{x: 3}]}");
    for (fields, expected) in [
        ("repeated int32 a;", plain),
        ("required group a (LIST) { repeated int32 item; }", plain),
        ("required group a (LIST) { repeated group bag { required int32 x; } }", plain),
        ("required group a (LIST) { repeated group array { required int32 x; } }", wrapped),
        ("required group a (LIST) { repeated group a_tuple { required int32 x; } }", wrapped),
        ("repeated group a { required int32 x; }", wrapped),
    ] {
        assert_eq!(read(&foreign(fields, &[1, 1, 0, 1], &[0, 1, 0, 0], None)), documents(expected), "{fields}");
    }
}

#[test]
fn metadata_is_followed_only_where_it_fits() {
    let with = |fields, metadata| try_read(&foreign(fields, &[0; 3], &[0; 3], Some(metadata)));
    let stale = with("required int32 a;", r#"{"version":1,"types":[[["a"],"objectId"],[["gone"],"mixed"]]}"#);
    assert_eq!(stale.unwrap()[2].clone().unwrap(), doc! { "a": 3 });
    let both =
        with("required group a { required int32 x; required int32 y; }", r#"{"version":1,"types":[[["a"],"mixed"]]}"#);
    assert!(both.unwrap().iter().all(|row| row.as_ref().is_err_and(|error| error.message().contains("several types"))));
    assert!(with("required int32 a;", r#"{"version":2}"#).unwrap_err().message().contains("version 2"));
    assert!(with("required int32 a;", "{").unwrap_err().message().contains("is not valid"));
}

#[test]
fn a_row_too_large_for_a_document_fails_alone() {
    let half = "x".repeat(MAX_DOCUMENT_SIZE / 2);
    let given = [doc! { "a": half, "b": half, "c": half }, doc! { "c": "small" }];
    let rows = try_read(&write(&given, Options::default())).unwrap();
    assert!(rows[0].as_ref().is_err_and(|error| error.message().contains("over 16 MiB")));
    assert_eq!(rows[1].as_ref().unwrap(), &given[1]);
}

#[test]
fn damage_gives_an_error_or_well_formed_documents() {
    let options = Options { compression: Compression::Uncompressed, ..Options::default() };
    let (mut random, mut failures) = (fastrand::Rng::with_seed(5), 0);
    for seed in 0..10 {
        let (mut file, mut whole) = (write(&Generator::new(seed).documents(10), options), Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut whole)).unwrap();
        for _ in 0..150 {
            let mut bytes = whole.clone();
            bytes[random.usize(..whole.len())] = random.u8(..);
            file.rewind().and_then(|()| file.write_all(&bytes)).unwrap();
            let rows = try_read(&file).inspect_err(|_| failures += 1).unwrap_or_default();
            rows.iter().flatten().for_each(|row| _ = Doc::validate(row.as_bytes()).unwrap());
        }
    }
    assert!(failures > 300, "{failures}");
}
