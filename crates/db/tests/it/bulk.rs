//! Batches of ascending `_id`s, which are checked at their commit instead of one by one.

use skink_db::internal::{Db, Insert, Operation, Within};
use skink_store::fs::SimulatedDisk;
use skink_value::{Code, Doc, DocBuf, doc};

use crate::support::{Collection, open};

/// The places of the duplicates.
fn insert(db: &Db, operation: Operation<'_>, ids: impl Iterator<Item = i32>) -> Vec<usize> {
    let documents: Vec<DocBuf> = ids.map(|id| doc! { "_id": id }).collect();
    let documents: Vec<&Doc> = documents.iter().map(|document| &**document).collect();
    let errors = db.insert(operation, Insert { documents: &documents, unordered: true, ..Insert::default() }).errors;
    assert!(errors.iter().all(|(_, error)| error.code() == Code::DuplicateKey), "{errors:?}");
    errors.into_iter().map(|(place, _)| place).collect()
}

#[test]
fn a_duplicate_within_a_batch_or_of_an_earlier_one_is_refused() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let collection = Collection::new(&db, "c");
    assert_eq!(insert(&db, collection.operation(), (0..30).chain([29, 7]).chain(30..40)), [30, 31]);
    assert_eq!(insert(&db, collection.operation(), 39..70), [0]);
    db.checkpoint().unwrap();
    assert_eq!(insert(&db, collection.operation(), (70..100).chain([3])), [30]);
    assert_eq!(collection.find(Doc::EMPTY).unwrap().len(), 100);
    collection.assert_valid();
}

#[test]
fn a_batch_waits_for_a_transaction_that_holds_one_of_its_ids() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let collection = Collection::new(&db, "c");
    collection.insert(&[doc! { "_id": -1 }]).unwrap();
    let transaction = db.begin();
    let within = Operation { within: Within::Transaction(&transaction), ..collection.operation() };
    assert!(insert(&db, within, [50].into_iter()).is_empty());
    std::thread::scope(|scope| {
        let batch = scope.spawn(|| insert(&db, Collection::new(&db, "c").operation(), 0..100));
        while collection.find(&doc! { "_id": 49 }).unwrap().is_empty() {
            std::thread::yield_now();
        }
        transaction.commit(Doc::EMPTY).unwrap();
        assert_eq!(batch.join().unwrap(), [50]);
    });
    collection.assert_valid();
}
