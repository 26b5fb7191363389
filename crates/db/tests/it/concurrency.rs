use std::sync::atomic::{AtomicBool, Ordering};

use skink_store::fs::SimulatedDisk;
use skink_value::{Code, Doc, Value, array, doc};

use crate::support::{Collection, open};

#[test]
fn racing_upserts_make_one_document_and_lose_no_increment() {
    let db = open(&SimulatedDisk::new(0), true).unwrap();
    Collection::new(&db, "counters").create_index(r#"{key: {name: 1}, name: "name", unique: true}"#).unwrap();
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                let counters = Collection::new(&db, "counters");
                for name in 0..300 {
                    counters
                        .upsert(&doc! { "_id": name / 3, "name": name / 3 }, &doc! { "$inc": doc! { "n": 1 } })
                        .unwrap();
                }
            });
        }
    });
    let counters = Collection::new(&db, "counters");
    assert_eq!(counters.find(Doc::EMPTY).unwrap().len(), 100);
    assert_eq!(counters.find(&doc! { "n": 12 }).unwrap().len(), 100);
    counters.assert_valid();
}

#[test]
fn an_index_built_under_writes_misses_none_of_them() {
    let db = open(&SimulatedDisk::new(0), true).unwrap();
    let items = Collection::new(&db, "items");
    items.insert(&(0..1500).map(|id| doc! { "_id": id, "a": id, "code": id }).collect::<Vec<_>>()).unwrap();
    let done = AtomicBool::new(false);
    let write = |seed| {
        let (items, mut random) = (Collection::new(&db, "items"), fastrand::Rng::with_seed(seed));
        for _ in (0..20_000).take_while(|_| !done.load(Ordering::Relaxed)) {
            let (id, a) = (random.i32(0..2000), random.i32(0..50));
            let code = if random.bool() { id } else { -id };
            match random.u8(..4) {
                0 => _ = items.delete(&doc! { "_id": id }).unwrap(),
                1 => drop(items.upsert(&doc! { "_id": id }, &doc! { "a": array![a, id], "code": code }).unwrap()),
                _ => drop(items.upsert(&doc! { "_id": id }, &doc! { "a": a, "code": code }).unwrap()),
            }
        }
    };
    std::thread::scope(|threads| {
        for seed in 0..2 {
            threads.spawn(move || write(seed));
        }
        for _ in 0..4 {
            db.drop_indexes(&items.namespace, Value::string("*")).unwrap();
            items.create_index(r#"{key: {a: 1}, name: "a"}"#).unwrap();
            items.create_index(r#"{key: {code: 1}, name: "code", unique: true}"#).unwrap();
        }
        done.store(true, Ordering::Relaxed);
    });
    items.assert_valid();
    assert_eq!(items.index_names(), ["_id_", "a", "code"]);
}

#[test]
fn a_unique_index_over_duplicates_fails_and_leaves_nothing() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let items = Collection::new(&db, "items");
    items.insert(&[doc! { "a": array![1, 2] }, doc! { "a": 2.0 }]).unwrap();
    let error = items.create_index(r#"{key: {a: 1}, name: "a", unique: true}"#).unwrap_err();
    assert_eq!(error.code(), Code::DuplicateKey);
    assert_eq!(items.index_names(), ["_id_"]);
    items.insert(&[doc! { "a": 2 }]).unwrap();
}
