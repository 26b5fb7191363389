//! TTL indexes.

use skink_store::fs::SimulatedDisk;
use skink_value::{Doc, Value, doc};

use crate::support::{Collection, open, parse};

#[test]
fn only_documents_with_an_old_date_that_the_index_holds_expire() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let sessions = Collection::new(&db, "sessions");
    sessions
        .create_index("{key: {at: 1}, name: 'at', expireAfterSeconds: 3600, partialFilterExpression: {guest: true}}")
        .unwrap();
    let [old, future] = ["ISODate('2001-01-01T00:00:00Z')", "ISODate('2999-01-01T00:00:00Z')"];
    let kept = [
        format!("{{_id: 'member', at: {old}}}"),
        format!("{{_id: 'future', guest: true, at: {future}}}"),
        "{_id: 'number', guest: true, at: 5}".to_owned(),
        "{_id: 'missing', guest: true}".to_owned(),
    ];
    let mut kept = kept.map(|text| parse(&text)).to_vec();
    kept.push(doc! { "_id": "recent", "guest": true, "at": Value::Date(skink_query::Scope::default().now() - 60_000) });
    sessions.insert(&kept).unwrap();
    sessions.insert(&[parse(&format!("{{guest: true, at: [{future}, {old}]}}"))]).unwrap();
    sessions.insert(&vec![parse(&format!("{{guest: true, at: {old}}}")); 2500]).unwrap();

    db.maintain().unwrap();
    assert_eq!(sessions.find(Doc::EMPTY).unwrap(), kept);
    sessions.assert_valid();
}
