//! The interface that is promised to Rust programs, used as one would.

use skink_db::bson::{Document, doc};
use skink_db::{Documents, Error, Settings, Skink};

fn all(documents: Documents<'_>) -> Vec<Document> {
    documents.map(Result::unwrap).collect()
}

#[test]
fn documents_are_written_queried_and_found_again_after_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let skink = Skink::open_with(&folder, Settings::default().cache_size(16 << 20)).unwrap();
    let pets = skink.collection("home", "pets").unwrap();
    pets.create_index(doc! { "key": { "name": 1 }, "name": "name", "unique": true }).unwrap();
    pets.insert_many((0..300).map(|id| doc! { "_id": id, "name": id.to_string(), "notes": "x".repeat(10_000) }))
        .unwrap();
    assert_eq!(pets.insert_one(doc! { "name": "7" }).unwrap_err().code(), 11000);
    assert_eq!(
        pets.update_many(doc! { "_id": { "$lt": 10 } }, doc! { "$unset": { "notes": 1 } }).unwrap().modified,
        10
    );
    assert!(pets.upsert_one(doc! { "_id": -1 }, doc! { "name": "new" }).unwrap().inserted);
    assert!(pets.delete_one(doc! { "name": "0" }).unwrap());
    assert_eq!(pets.delete_many(doc! { "_id": { "$gte": 250 } }).unwrap(), 50);
    pets.aggregate([doc! { "$count": "n" }, doc! { "$out": "census" }]).unwrap();
    assert!(Skink::open(&folder).is_err(), "the folder is in use");
    drop(skink);

    let skink = Skink::open(&folder).unwrap();
    let pets = skink.collection("home", "pets").unwrap();
    assert_eq!(all(pets.find(doc! {}).unwrap()).len(), 250);
    assert_eq!(pets.find_one(doc! { "name": "3" }).unwrap(), Some(doc! { "_id": 3, "name": "3" }));
    assert_eq!(skink.collection("home", "census").unwrap().count(doc! { "n": 250 }).unwrap(), 1);
    skink.sync().unwrap();
    skink.close().unwrap();
}

#[test]
fn a_transaction_is_retried_after_a_conflict_and_undone_after_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let skink = Skink::open(&folder).unwrap();
    let increment = || {
        skink.transaction(|transaction| {
            let counters = transaction.collection("app", "counters")?;
            let count = counters.find_one(doc! {})?.map_or(Ok(0), |counter| counter.get_i32("n"))?;
            counters.upsert_one(doc! { "_id": 1 }, doc! { "n": count + 1 })
        })
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| (0..50).for_each(|_| _ = increment().unwrap()))));

    let abandoned = skink.transaction(|transaction| {
        transaction.collection("app", "counters")?.delete_many(doc! {})?;
        Err::<(), _>(Error::other("never mind"))
    });
    let careless = skink.transaction(|transaction| {
        _ = transaction.collection("app", "counters")?.insert_many([doc! { "_id": 2 }, doc! { "_id": 1 }]);
        Ok(())
    });
    assert_eq!([abandoned.unwrap_err().code(), careless.unwrap_err().code()], [96, 11000]);
    assert_eq!(all(skink.collection("app", "counters").unwrap().find(doc! {}).unwrap()), [doc! { "_id": 1, "n": 200 }]);
}
