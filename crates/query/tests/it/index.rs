//! Index specifications and keys.

use skink_query::index::{IndexKeys, IndexSpec, Multikey};
use skink_value::notation::parse_document;
use skink_value::{Code, Result, Value, doc};

use crate::golden::{self, document};
use crate::memory::Collection;

/// `spec SPEC`: as it is listed, which must read back as itself.
pub fn spec(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let spec = IndexSpec::parse(document(arguments, 0), false)?;
    assert_eq!(IndexSpec::parse(spec.as_doc(), false)?.as_doc(), spec.as_doc());
    assert_eq!(IndexSpec::from_stored(&spec.to_stored())?.as_doc(), spec.as_doc());
    Ok(spec.as_doc().to_string())
}

/// `keys PATTERN DOCUMENT OPTIONS`: how many keys the document has, and the first.
fn keys(_: &mut Collection, arguments: &[Value<'_>]) -> Result<String> {
    let mut spec = doc! { "key": arguments[0], "name": "i" };
    spec.writer().push_all(document(arguments, 2));
    let (spec, mut keys) = (IndexSpec::parse(&spec, false)?, IndexKeys::default());
    spec.keys(document(arguments, 1), &mut keys)?;
    assert_eq!(Multikey::from_doc(&keys.multikey().to_doc()).as_ref(), Some(keys.multikey()));
    let first = keys.iter().next().map(|first| format!("{} from {}", keys.iter().count(), spec.key_value(first)));
    Ok(first.unwrap_or_else(|| "none".to_owned()))
}

#[test]
fn specifications_and_keys() {
    golden::run("index", &[("spec", spec), ("keys", keys)]);
}

#[test]
fn collations() {
    golden::run("collation_specs", &[("spec", spec)]);
}

#[test]
fn keys_from_other_collation_data_are_refused() {
    let stored = parse_document("{key: {a: 1}, name: 'i', collation: {locale: 'fr'}, collationData: 'CLDR 1'}");
    let error = IndexSpec::from_stored(&stored.unwrap()).unwrap_err();
    assert!(error.message().contains("other collation data (CLDR 1)"), "{error}");
}

#[test]
fn what_is_not_built_is_refused_by_name() {
    for (spec, name) in [
        ("{key: {a: 'text'}, name: 'i', textIndexVersion: 1}", "textIndexVersion"),
        ("{key: {a: 1}, name: 'i', collation: {locale: 'fr@collation=search'}}", "search"),
        ("{key: {a: 1}, name: 'i', collation: {locale: 'haw'}}", "haw"),
        ("{key: {a: 1}, name: 'i', collation: {locale: 'sv', backwards: true}}", "backwards"),
    ] {
        let error = IndexSpec::parse(&parse_document(spec).unwrap(), false).unwrap_err();
        assert!(error.code() == Code::NotImplemented && error.message().contains(name), "{spec}: {error}");
    }
}
