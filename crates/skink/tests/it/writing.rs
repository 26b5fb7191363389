//! Writes that span collections: `bulkWrite`, `$out` and `$merge`.

use mongodb::IndexModel;
use mongodb::bson::{Document, doc};
use mongodb::options::IndexOptions;

use crate::harness::{Server, code, contents};

fn aggregate(server: &Server, pipeline: Vec<Document>) -> Result<(), i32> {
    server.collection("source").aggregate(pipeline).run().map(drop).map_err(|error| code(&error))
}

fn server_with_unique_target() -> Server {
    let server = Server::start(&[]);
    server
        .collection("source")
        .insert_many([doc! { "_id": 1, "k": 1, "v": 1 }, doc! { "_id": 2, "k": 2, "v": 1 }])
        .run()
        .unwrap();
    let unique = IndexModel::builder().keys(doc! { "k": 1 }).options(IndexOptions::builder().unique(true).build());
    server.collection("target").create_index(unique.build()).run().unwrap();
    server.collection("target").insert_one(doc! { "_id": 9, "k": 1, "old": true }).run().unwrap();
    server
}

#[test]
fn out_keeps_the_indexes_and_on_failure_the_old_contents() {
    let server = server_with_unique_target();
    let (target, out) = (server.collection("target"), doc! { "$out": "target" });
    assert_eq!(aggregate(&server, vec![doc! { "$set": { "k": 0 } }, out.clone()]), Err(11000));
    assert_eq!(aggregate(&server, vec![out.clone(), doc! { "$limit": 1 }]), Err(40601));
    server.database().run_command(doc! { "aggregate": "source", "pipeline": [&out], "explain": true }).run().unwrap();
    assert_eq!(contents(&target), [doc! { "_id": 9, "k": 1, "old": true }]);

    aggregate(&server, vec![out]).unwrap();
    assert_eq!(contents(&target), contents(&server.collection("source")));
    assert_eq!(target.list_index_names().run().unwrap(), ["_id_", "k_1"]);
    assert_eq!(server.database().list_collection_names().run().unwrap(), ["source", "target"]);
}

#[test]
fn merge_matches_on_a_unique_index() {
    let server = server_with_unique_target();
    let merge = |options: Document| aggregate(&server, vec![doc! { "$unset": "_id" }, doc! { "$merge": options }]);
    assert_eq!(merge(doc! { "into": "target", "on": "v" }), Err(51183));
    assert_eq!(merge(doc! { "into": "target", "on": "k", "whenNotMatched": "fail" }), Err(13113));
    let add = [doc! { "$set": { "v": { "$add": ["$v", "$$new.v", "$$k"] } } }];
    merge(doc! { "into": "target", "on": "k", "let": { "k": "$k" }, "whenMatched": add.to_vec() }).unwrap();
    let merged = contents(&server.collection("target"));
    assert_eq!(merged[0], doc! { "_id": 9, "k": 1, "old": true, "v": 3 });
    assert_eq!((merged.len(), merged[1].get_i32("v").unwrap()), (2, 1));

    // By default the fields are set as `$set` would, which adds them in order of name.
    aggregate(
        &server,
        vec![doc! { "$limit": 1 }, doc! { "$project": { "z": "z", "a": "a" } }, doc! { "$merge": "new" }],
    )
    .unwrap();
    assert!(contents(&server.collection("new"))[0].keys().eq(["_id", "a", "z"]));
}

#[test]
fn bulk_write_reports_each_write_and_stops_at_an_error_only_if_ordered() {
    for (ordered, expected) in [(true, [1, 1, 0, 0]), (false, [1, 2, 1, 1])] {
        let server = Server::start(&[]);
        let command = doc! {
            "bulkWrite": 1,
            "ordered": ordered,
            "nsInfo": [{ "ns": "test.a" }, { "ns": "test.b" }],
            "ops": [
                { "insert": 0, "document": { "_id": 1 } },
                { "insert": 0, "document": { "_id": 1 } },
                { "insert": 0, "document": { "_id": 2 } },
                { "update": 1, "filter": { "_id": 7 }, "updateMods": { "$set": { "n": 1 } }, "upsert": true },
                { "delete": 0, "filter": { "_id": 1 } },
            ],
        };
        let reply = server.client().database("admin").run_command(command).run().unwrap();
        assert_eq!(
            ["nErrors", "nInserted", "nUpserted", "nDeleted"].map(|total| reply.get_i32(total).unwrap()),
            expected
        );
        let results = reply.get_document("cursor").unwrap().get_array("firstBatch").unwrap();
        assert_eq!(results.len(), if ordered { 2 } else { 5 });
        assert_eq!(results[1].as_document().unwrap().get_i32("code").unwrap(), 11000);
        assert_eq!(contents(&server.collection("b")).len(), usize::from(!ordered));
    }
}
