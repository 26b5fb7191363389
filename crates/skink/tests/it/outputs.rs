//! `$out`, `$merge` and `bulkWrite`: where they may write, and when a validator lets them.

use mongodb::bson::{Bson, Document, bson, doc};
use mongodb::error::Result;

use crate::harness::{Server, code, contents};

fn run(server: &Server, command: Document) -> Result<Document> {
    server.database().run_command(command).run()
}

fn write(server: &Server, stage: &Document, bypass: bool) -> Result<Document> {
    run(server, doc! { "aggregate": "source", "pipeline": [stage], "cursor": {}, "bypassDocumentValidation": bypass })
}

fn start() -> Server {
    let server = Server::start(&[]);
    server.collection("source").insert_one(doc! { "_id": 1, "n": -1 }).run().unwrap();
    server
}

#[test]
fn targets_that_cannot_be_written_are_refused() {
    let server = start();
    run(&server, doc! { "create": "view", "viewOn": "source", "pipeline": [] }).unwrap();
    run(&server, doc! { "create": "capped", "capped": true, "size": 4096 }).unwrap();
    let cases: [(Bson, _, _); 9] = [
        (bson!("view"), Some(166), Some(166)),
        (bson!("capped"), Some(17152), None),
        (bson!("system.js"), Some(17385), Some(31319)),
        (bson!({ "db": "admin", "coll": "x" }), Some(31321), Some(31320)),
        (bson!({ "db": "local", "coll": "x" }), Some(31321), Some(31320)),
        (bson!({ "db": "config", "coll": "x" }), Some(31321), Some(31320)),
        (bson!({ "coll": "x" }), Some(40414), None),
        (bson!({ "db": "test" }), Some(40414), Some(5786801)),
        (bson!(""), Some(73), Some(5786800)),
    ];
    for (target, for_out, for_merge) in cases {
        let refusal = |stage| write(&server, &stage, false).err().map(|error| code(&error));
        assert_eq!(refusal(doc! { "$out": &target }), for_out, "$out to {target}");
        assert_eq!(refusal(doc! { "$merge": { "into": &target } }), for_merge, "$merge into {target}");
    }
}

#[test]
fn a_validator_holds_unless_it_is_bypassed() {
    let server = start();
    run(&server, doc! { "create": "strict", "validator": { "n": { "$gte": 0 } } }).unwrap();
    let strict = server.collection("strict");
    let (valid, invalid) = (vec![doc! { "_id": 1, "n": 1 }], vec![doc! { "_id": 1, "n": -1 }]);
    let reset = |documents: &[Document]| {
        strict.delete_many(doc! {}).run().unwrap();
        documents.iter().for_each(|document| _ = strict.insert_one(document).run().unwrap());
    };
    let replace = doc! { "$merge": { "into": "strict", "whenMatched": "replace" } };
    for stage in [doc! { "$out": "strict" }, doc! { "$merge": "strict" }, replace] {
        for before in [&[], &valid[..]] {
            reset(before);
            assert_eq!(code(&write(&server, &stage, false).unwrap_err()), 121, "{stage}");
            assert_eq!(contents(&strict), before);
            write(&server, &stage, true).unwrap();
            assert_eq!(contents(&strict), invalid);
        }
    }

    let insert = doc! { "insert": 0, "document": &invalid[0] };
    let update = doc! { "update": 0, "filter": {}, "updateMods": { "$set": { "n": -1 } } };
    for (operation, before) in [(insert, &[][..]), (update, &valid)] {
        reset(before);
        for (bypass, errors, after) in [(false, 1, before), (true, 0, &invalid)] {
            let command = doc! {
                "bulkWrite": 1, "ops": [&operation], "nsInfo": [{ "ns": "test.strict" }], "bypassDocumentValidation": bypass,
            };
            let reply = server.client().database("admin").run_command(command).run().unwrap();
            assert_eq!(reply.get_i32("nErrors").unwrap(), errors, "{reply}");
            assert_eq!(contents(&strict), after);
        }
    }
}
