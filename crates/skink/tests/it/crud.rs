//! Reads and writes through the official driver.

use mongodb::IndexModel;
use mongodb::bson::{Bson, Document, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{IndexOptions, ReturnDocument, WriteConcern};

use crate::harness::{Server, code, contents};

#[test]
fn documents_are_inserted_changed_and_removed() {
    let server = Server::start(&[]);
    let pets = server.collection("pets");
    pets.insert_many((1..=4).map(|id| doc! { "_id": id, "legs": id % 2 * 2 + 2 }))
        .write_concern(WriteConcern::majority())
        .run()
        .unwrap();

    let updated = pets.update_many(doc! { "legs": 4 }, doc! { "$push": { "tags": "dog" } }).run().unwrap();
    assert_eq!((updated.matched_count, updated.modified_count), (2, 2));
    let unchanged = pets.update_one(doc! { "_id": 2 }, doc! { "$set": { "legs": 2 } }).run().unwrap();
    assert_eq!((unchanged.matched_count, unchanged.modified_count), (1, 0));
    let upserted = pets.update_one(doc! { "_id": 5 }, doc! { "$inc": { "legs": 8 } }).upsert(true).run().unwrap();
    assert_eq!((upserted.matched_count, upserted.upserted_id), (0, Some(Bson::Int32(5))));
    pets.replace_one(doc! { "_id": 3 }, doc! { "wings": 2 }).run().unwrap();
    assert_eq!(pets.delete_many(doc! { "legs": 2 }).run().unwrap().deleted_count, 2);

    let expected =
        [doc! { "_id": 1, "legs": 4, "tags": ["dog"] }, doc! { "_id": 3, "wings": 2 }, doc! { "_id": 5, "legs": 8 }];
    assert_eq!(contents(&pets), expected);
    assert_eq!(pets.estimated_document_count().run().unwrap(), 3);
    assert_eq!(pets.count_documents(doc! { "legs": { "$gt": 4 } }).run().unwrap(), 1);
    assert_eq!(pets.distinct("legs", doc! {}).run().unwrap(), [Bson::Int32(4), Bson::Int32(8)]);
}

#[test]
fn find_and_modify_returns_the_chosen_document() {
    let server = Server::start(&[]);
    let jobs = server.collection("jobs");
    jobs.insert_many([doc! { "_id": 1, "rank": 5 }, doc! { "_id": 2, "rank": 9 }]).run().unwrap();
    let take = jobs.find_one_and_update(doc! {}, doc! { "$inc": { "rank": 1 } }).sort(doc! { "rank": -1 });
    let taken = take.projection(doc! { "_id": 0 }).return_document(ReturnDocument::After).run().unwrap();
    assert_eq!(taken, Some(doc! { "rank": 10 }));
    assert_eq!(jobs.find_one_and_delete(doc! { "rank": 5 }).run().unwrap(), Some(doc! { "_id": 1, "rank": 5 }));
    assert_eq!(jobs.find_one_and_delete(doc! { "rank": 5 }).run().unwrap(), None);
}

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
fn the_longest_pipeline_runs() {
    let server = Server::start(&[]);
    let collection = server.collection("c");
    collection.insert_one(doc! { "_id": 1, "n": 0 }).run().unwrap();
    let stages = std::iter::repeat_n(doc! { "$group": { "_id": "$_id", "n": { "$sum": 1 } } }, 1000);
    let results: Vec<Document> = collection.aggregate(stages).run().unwrap().map(Result::unwrap).collect();
    assert_eq!(results, [doc! { "_id": 1, "n": 1 }]);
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

#[test]
fn a_replacement_may_change_the_type_of_an_equal_id() {
    let server = Server::start(&[]);
    let collection = server.collection("c");
    collection.insert_one(doc! { "_id": 1 }).run().unwrap();
    collection.replace_one(doc! { "_id": 1 }, doc! { "_id": 1.0 }).run().unwrap();
    let from_index = collection.find_one(doc! { "_id": { "$gt": 0 } }).projection(doc! { "_id": 1 }).run().unwrap();
    assert_eq!(from_index, Some(doc! { "_id": 1.0 }));
    assert_eq!(code(&collection.insert_one(doc! { "_id": 1 }).run().unwrap_err()), 11000);
}
