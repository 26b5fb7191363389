use skink_value::{Code, Collation, Doc, DocBuf, MAX_MESSAGE_DEPTH, Value, compare_documents, doc};

use crate::samples::ranked;

fn nested(levels: usize) -> DocBuf {
    (1..levels).fold(doc! {}, |inner, _| doc! { "": inner })
}

#[test]
fn nesting_is_limited() {
    assert!(Doc::validate(nested(MAX_MESSAGE_DEPTH).as_bytes()).is_ok());
    assert_eq!(Doc::validate(nested(MAX_MESSAGE_DEPTH + 1).as_bytes()).unwrap_err().code(), Code::Overflow);
    for levels in 1..20 {
        assert!(!nested(levels).nests_deeper_than(levels));
        assert!(nested(levels).nests_deeper_than(levels - 1));
    }
}

#[test]
fn each_malformation_is_named() {
    let cases: [(&[u8], &str); 7] = [
        (b"\x06\0\0\0\0", "declared length"),
        (b"\x05\0\0\0\x20", "unknown BSON type"),
        (b"\x06\0\0\0\0\0", "ends before"),
        (b"\x07\0\0\0\x0aa\0", "no terminating NUL"),
        (b"\x09\0\0\0\x08a\0\x02\0", "malformed bool"),
        (b"\x0c\0\0\0\x02a\0\0\0\0\0\0", "malformed string"),
        (b"\x0c\0\0\0\x02a\0\xff\xff\xff\xff\0", "runs past"),
    ];
    for (bytes, cause) in cases {
        let error = Doc::validate(bytes).unwrap_err();
        assert!(error.code() == Code::InvalidBSON && error.message().contains(cause), "{error}");
    }
}

#[test]
fn text_that_is_not_utf8_is_kept() {
    let doc = doc! { "s": Value::string(b"\xff\xfe") };
    assert_eq!(Doc::validate(doc.as_bytes()).unwrap().get("s").unwrap().as_string().unwrap(), b"\xff\xfe");
}

#[test]
fn mutated_bytes_are_refused_or_encode_back_to_themselves() {
    let mut random = fastrand::Rng::with_seed(2);
    for (_, value) in ranked() {
        let original = doc! { "v": value, "w": 1 };
        assert!(Doc::validate(original.as_bytes()).is_ok(), "{original}");
        for _ in 0..300 {
            let mut bytes = original.as_bytes().to_vec();
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { random.u8(..20) };
            let doc = Doc::from_trusted(&bytes);
            assert!(compare_documents(doc, doc, Collation::simple()).is_eq());
            if Doc::validate(&bytes).is_ok() {
                let copy =
                    DocBuf::build(|copy| doc.iter().for_each(|field| _ = copy.push(field.name(), field.value())));
                assert_eq!(copy.as_bytes(), bytes);
            }
        }
    }
}
