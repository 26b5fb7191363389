use skink_db::internal::{CollectionInfo, Compressor, Db, Options};
use skink_value::{Code, Doc, DocBuf, doc};

use crate::support::{Collection, parse};

fn documents() -> Vec<DocBuf> {
    (0..2000)
        .map(|id| doc! { "_id": format!("customer/europe/{id:06}"), "note": "the same few words ".repeat(8) })
        .collect()
}

fn load(db: &Db, name: &str, options: &str) -> CollectionInfo {
    let collection = Collection::new(db, name);
    db.create_collection(collection.operation(), &parse(options)).unwrap();
    collection.insert(&documents()).unwrap();
    db.checkpoint().unwrap();
    db.collection(&collection.namespace).unwrap().unwrap()
}

fn configured(setting: &str) -> String {
    format!(r#"{{storageEngine: {{wiredTiger: {{configString: "{setting}"}}}}}}"#)
}

#[test]
fn each_collection_keeps_its_own_compressor_and_reports_true_sizes() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(folder.path(), Options { compressor: Compressor::Lz4, ..Options::default() }).unwrap();
    let data_size = documents().iter().map(|document| document.size() as u64).sum();
    let mut stored = 0;
    for (compressor, spelling) in
        Compressor::ALL.into_iter().zip(["block_compressor", "blockCompressor"].iter().cycle())
    {
        let info = load(&db, compressor.name(), &configured(&format!("{spelling}={compressor}")));
        assert_eq!((info.compressor, info.count, info.data_size), (compressor, 2000, data_size));
        assert_eq!(info.storage_size < data_size / 4, compressor != Compressor::None);
        stored += info.storage_size + info.indexes[0].storage_size;
    }
    db.close().unwrap();
    assert!((stored..stored + (400 << 10)).contains(&folder.path().join("data.skink").metadata().unwrap().len()));

    let db = Db::open(folder.path(), Options { compressor: Compressor::Snappy, ..Options::default() }).unwrap();
    assert_eq!(load(&db, "default", "{}").compressor, Compressor::Snappy);
    for compressor in Compressor::ALL {
        assert_eq!(Collection::new(&db, compressor.name()).find(Doc::EMPTY).unwrap(), documents());
    }
}

#[test]
fn prefix_compression_shrinks_an_index_and_can_be_switched_off() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(folder.path(), Options::default()).unwrap();
    let on = &load(&db, "on", "{}").indexes[0];
    let off =
        &load(&db, "off", &format!("{{indexOptionDefaults: {}}}", configured("prefix_compression=false"))).indexes[0];
    assert!(on.prefix_compression && !off.prefix_compression);
    assert!(on.storage_size * 2 < off.storage_size);
}

#[test]
fn a_storage_setting_that_would_be_ignored_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(folder.path(), Options::default()).unwrap();
    for (setting, named) in [("block_compressor=brotli", "brotli"), ("leaf_page_max=1MB", "leaf_page_max")] {
        let error =
            db.create_collection(Collection::new(&db, "c").operation(), &parse(&configured(setting))).unwrap_err();
        assert!(error.code() == Code::BadValue && error.message().contains(named), "{error}");
    }
    assert!(db.collections(None).unwrap().is_empty());
}

#[test]
fn a_folder_of_mongodbs_is_refused_untouched_with_the_way_to_migrate() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("WiredTiger.wt"), "").unwrap();
    let error = Db::open(folder.path(), Options::default()).err().unwrap();
    assert!(error.message().contains("mongodump") && error.message().contains("mongorestore"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_wildcard_index_reads_only_the_first_of_fields_that_share_a_name() {
    let db = crate::support::open(&skink_store::fs::SimulatedDisk::new(0), false).unwrap();
    let twins = Collection::new(&db, "twins");
    twins.create_index("{key: {'$**': 1}, name: 'all'}").unwrap();
    twins.insert(&[parse("{_id: 1, a: 1, a: 2}")]).unwrap();
    assert_eq!(["{a: 2}", "{a: {$gte: 0}}"].map(|filter| twins.find(&parse(filter)).unwrap().len()), [0, 1]);
}
