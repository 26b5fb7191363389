//! Text search, and the other indexes that do not simply hold their fields' values.

use skink_query::RecordId;
use skink_query::index::{IndexKeys, IndexSpec};
use skink_value::notation::parse_document;
use skink_value::{Doc, DocBuf, doc};

use crate::memory::Collection;
use crate::plan::{batch, plan_find};
use crate::{golden, index, pipeline, plan};

fn parse(text: &str) -> DocBuf {
    parse_document(text).unwrap()
}

fn keys(spec: &str, document: &Doc) -> (IndexSpec, IndexKeys) {
    let (spec, mut keys) = (IndexSpec::parse(&parse(spec), false).unwrap(), IndexKeys::default());
    spec.keys(document, &mut keys).unwrap();
    (spec, keys)
}

fn terms(language: &str, text: &str) -> String {
    let (spec, keys) = keys("{key: {a: 'text'}, name: 'i'}", &doc! { "a": text, "language": language });
    let term = |key| spec.key_value(key).get("_fts").unwrap().as_str().unwrap().to_owned();
    keys.iter().map(term).collect::<Vec<_>>().join(" ")
}

#[test]
fn answers() {
    let commands = [plan::COMMANDS, pipeline::COMMANDS, &[("spec", index::spec)]].concat();
    golden::run("text", &commands);
    golden::run("special_indexes", &commands);
}

/// Indexes store these. If one changes, so must `DATA_VERSION` in `src/text`.
#[test]
fn terms_are_pinned() {
    for (language, text, expected) in [
        ("danish", "Hestene og bøgerne", "bøg hest"),
        ("dutch", "De paarden en mogelijkheden", "mogelijk paard"),
        ("english", "The dog's generously-running CAFÉS can't", "cafe dog generous run"),
        ("finnish", "Taloissa ja hevosille", "hevos talo"),
        ("french", "L'été les chevaux mangeaient alors", "cheval mang"),
        ("german", "Die Häuser und Möglichkeiten", "haus moglich"),
        ("hungarian", "A házakban és kertből", "haz kertbol"),
        ("italian", "I cavalli mangiavano adesso", "cavall mang"),
        ("norwegian", "Hestene og mulighetene", "hest mul"),
        ("portuguese", "Os cavalos comiam ações", "aco caval com"),
        ("romanian", "Cailor acolo lucrează", "cailor lucr"),
        ("russian", "Лошадями и ёлками", "елкам лошад"),
        ("spanish", "Los caballos comían rápidamente", "caball com rapid"),
        ("swedish", "Hästarna och möjligheterna", "hast moj"),
        ("turkish", "ISPARTA İstanbul kitapları ve", "istanbul kitap ıspar"),
        ("none", "The ΣΑΣ running a_b 1.5", "1 5 a_b running the σασ"),
    ] {
        assert_eq!(terms(language, text), expected, "{language}");
    }
    let characters: String = ('\u{80}'..'\u{3400}').flat_map(|character| ['q', character, 'q', ' ']).collect();
    let stop_words = ["da", "de", "en", "es", "fi", "fr", "hu", "it", "no", "nl", "pt", "ro", "ru", "sv", "tr"]
        .map(|code| terms(&code.replace("no", "nb"), &stop_words::get(code).join(" ")));
    let all = terms("none", &characters) + &stop_words.concat();
    assert_eq!(xxhash_rust::xxh3::xxh3_64(all.as_bytes()), 3_213_628_260_520_843_919);
}

/// The catalog stores them.
#[test]
fn the_bits_for_wildcard_paths_with_arrays_are_pinned() {
    let (_, keys) = keys("{key: {'$**': 1}, name: 'i'}", &parse("{a: [{b: []}], c: 1}"));
    assert_eq!(
        keys.multikey().to_doc().to_string(),
        "{ arrayParts: [ Long(2147483648), Long(0), Long(0), Long(18014398509481984) ] }"
    );
}

#[test]
fn terms_from_other_data_are_refused() {
    let error = IndexSpec::from_stored(&parse("{key: {a: 'text'}, name: 'i', textData: 'stemmers 0'}")).unwrap_err();
    assert!(error.message().contains("other text data (stemmers 0)"), "{error}");
}

#[test]
fn a_search_passes_over_documents_that_stop_matching_between_batches() {
    let mut collection = Collection::default();
    collection.create_index(&parse("{key: {a: 'text'}, name: 'i'}")).unwrap();
    (1..=4).for_each(|id| _ = collection.insert(&doc! { "_id": id, "a": "tea" }).unwrap());
    let mut plan = plan_find(&collection, &parse("{$text: {$search: 'tea'}}"), Doc::EMPTY).unwrap();
    let mut rows = batch(&collection, &mut plan, 1).unwrap();
    collection.records.remove(&RecordId(2));
    collection.records.insert(RecordId(3), doc! { "_id": 3, "a": "coffee" });
    rows.extend(batch(&collection, &mut plan, usize::MAX).unwrap());
    assert_eq!(golden::ids(rows.iter().map(|row| &**row)), "1 4");
}
