use skink_db::internal::{Find, Interrupt, Operation, Within};
use skink_store::fs::SimulatedDisk;
use skink_value::{Code, doc};

use crate::support::{Collection, open};

#[test]
fn the_oldest_snapshots_are_given_up_and_their_holders_can_tell() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let collection = Collection::new(&db, "c");
    collection.insert(&[doc! { "_id": -1 }]).unwrap();
    let (first, transaction) = (db.moment(None).unwrap(), db.begin());
    let at_first = Operation { within: Within::Moment(&first), ..collection.operation() };
    let mut cursor = db.find(at_first, Find::default()).unwrap();

    let mut held = Vec::new();
    for id in 0..40 {
        collection.insert(&[doc! { "_id": id, "text": "x".repeat(20_000).as_str() }]).unwrap();
        held.push(db.moment(None).unwrap());
        db.checkpoint().unwrap();
        held.retain(|moment| !moment.is_expired());
    }
    assert!(first.is_expired() && transaction.is_expired());
    assert!((1..20).contains(&held.len()), "{}", held.len());

    cursor.release_expired_snapshot();
    let error = cursor.next_batch(&db, &Interrupt::default(), 1, &mut |_| true).unwrap_err();
    assert_eq!(error.code(), Code::SnapshotTooOld);
}
