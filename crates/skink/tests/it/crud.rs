//! Reads and writes through the official driver.

use mongodb::IndexModel;
use mongodb::bson::doc;
use mongodb::error::ErrorKind;
use mongodb::options::IndexOptions;

use crate::harness::{Server, code, contents};

#[test]
fn only_an_unordered_batch_goes_on_after_an_error() {
    let server = Server::start(&[]);
    for (ordered, failed, stored) in [(true, vec![1], 1), (false, vec![1, 3], 2)] {
        let collection = server.collection(&ordered.to_string());
        let error =
            collection.insert_many([1, 1, 2, 2].map(|id| doc! { "_id": id })).ordered(ordered).run().unwrap_err();
        let ErrorKind::InsertMany(failure) = *error.kind else { panic!("{error}") };
        assert_eq!(failure.write_errors.unwrap().iter().map(|error| error.index).collect::<Vec<_>>(), failed);
        assert_eq!(contents(&collection).len(), stored);
    }
}

#[test]
fn an_index_is_enforced_used_listed_and_dropped() {
    let server = Server::start(&[]);
    let (database, users) = (server.database(), server.collection("users"));
    users.insert_many((0..50).map(|id| doc! { "_id": id, "name": format!("u{id}") })).run().unwrap();
    let unique = IndexOptions::builder().unique(true).build();
    users.create_index(IndexModel::builder().keys(doc! { "name": 1 }).options(unique).build()).run().unwrap();

    let error = users.insert_one(doc! { "name": "u7" }).run().unwrap_err();
    assert!(code(&error) == 11000 && error.to_string().contains("E11000 duplicate key"), "{error}");
    let filter = doc! { "name": "u7" };
    for command in [
        doc! { "find": "users", "filter": &filter },
        doc! { "count": "users", "query": &filter },
        doc! { "delete": "users", "deletes": [{ "q": &filter, "limit": 0 }] },
    ] {
        let explained = database.run_command(doc! { "explain": command }).run().unwrap();
        assert!(explained.get_document("queryPlanner").unwrap().to_string().contains("name_1"), "{explained}");
    }
    assert_eq!(contents(&users).len(), 50);
    assert_eq!(users.list_index_names().run().unwrap(), ["_id_", "name_1"]);
    users.drop_index("name_1").run().unwrap();
    users.insert_one(doc! { "name": "u7" }).run().unwrap();
}

#[test]
fn concurrent_increments_all_count() {
    let server = Server::start(&[]);
    let counters = server.collection("counters");
    counters.insert_one(doc! { "_id": 1, "n": 0 }).run().unwrap();
    let increment = |_| _ = counters.update_one(doc! { "_id": 1 }, doc! { "$inc": { "n": 1 } }).run().unwrap();
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| (0..50).for_each(increment))));
    assert_eq!(contents(&counters), [doc! { "_id": 1, "n": 400 }]);
}
