//! Bytes that pass validation can be walked, printed and compared, and their keys order and decode as they do.
//! Any bytes that split into streams join to the same again.

#![no_main]

use libfuzzer_sys::fuzz_target;
use skink_fuzz::{samples, write_seeds};
use skink_value::key::{self, Direction, TypeBits};
use skink_value::{Collation, Doc, DocBuf, Value, compare};

fn key_of(value: Value<'_>) -> Vec<u8> {
    let (mut key, mut types) = (Vec::new(), TypeBits::default());
    key::encode_with_types(value, Direction::Ascending, Collation::simple(), &mut key, &mut types);
    let decoded = key::decode(&key, types.as_bytes()).expect("a key decodes");
    assert!(compare(decoded.get(), value, Collation::simple()).is_eq(), "{value} came back as {}", decoded.get());
    key
}

fn split_and_join(bytes: &[u8]) {
    let (mut loose, mut dense, mut joined) = (Vec::new(), Vec::new(), Vec::new());
    if skink_streams::split(bytes, &mut loose, &mut dense).is_some() {
        skink_streams::join(&loose, &dense, bytes.len(), &mut joined).expect("streams join");
        assert_eq!(joined, bytes);
    }
    let (dense, loose) = bytes.split_at(bytes.len() / 3);
    skink_streams::join(loose, dense, 4096, &mut joined);
}

fuzz_target!(init: write_seeds("bson", samples().into_iter().map(DocBuf::into_bytes)), |bytes: &[u8]| {
    split_and_join(bytes);
    let Ok((document, _)) = Doc::split_first(bytes) else { return };
    std::hint::black_box(document.to_string());
    let keyed: Vec<_> = document.iter().take(12).map(|field| (field.value(), key_of(field.value()))).collect();
    for (a, a_key) in &keyed {
        for (b, b_key) in &keyed {
            assert_eq!(compare(*a, *b, Collation::simple()), a_key.cmp(b_key), "{a} against {b}");
        }
    }
});
