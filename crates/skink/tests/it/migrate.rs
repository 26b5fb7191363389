//! `skink migrate`, from one Skink to another.

use mongodb::bson::{Bson, Document, Timestamp, doc};
use mongodb::sync::Client;

use crate::harness::{Folder, Server, contents, eventually, lasting_port};
use crate::tools::{Tool, skink};

/// Each collection's name, options, indexes and documents, as text that shows types and the order of fields.
fn everything(client: &Client, database: &str) -> Vec<String> {
    let database = client.database(database);
    let list = |command| database.run_cursor_command(command).run().unwrap().map(Result::unwrap);
    let describe = |listed: Document| {
        let name = listed.get_str("name").unwrap();
        let mut parts: Vec<_> = list(doc! { "find": name }).map(|document| format!("{document:?}")).collect();
        if !listed.get_document("options").unwrap().contains_key("capped") {
            parts.sort();
        }
        if listed.get_str("type").unwrap() == "collection" {
            let indexes = list(doc! { "listIndexes": name }).map(|index| index.to_string());
            parts.extend(indexes.collect::<std::collections::BTreeSet<_>>());
        }
        format!("{name} {:?} {parts:?}", listed.get("options"))
    };
    list(doc! { "listCollections": 1 }).map(describe).collect()
}

fn run(server: &Server, commands: impl IntoIterator<Item = Document>) {
    let database = server.database();
    for command in commands {
        let reply = database.run_command(command).run().unwrap();
        assert!(!reply.contains_key("writeErrors"), "{reply}");
    }
}

fn index(collection: &str, name: &str, mut spec: Document) -> Document {
    spec.insert("name", name);
    doc! { "createIndexes": collection, "indexes": [spec] }
}

#[test]
fn a_copy_has_everything_and_writes_over_nothing() {
    let (source, target, work) = (Server::start(&[]), Server::start(&[]), Folder::new());
    let many: Vec<_> = (0..2500).rev().map(|id| doc! { "_id": id, "z": i64::from(id), "a": f64::from(id) }).collect();
    run(
        &source,
        [
            doc! { "create": "people", "collation": { "locale": "fr", "strength": 2 }, "validator": { "name": { "$type": "string" } } },
            doc! { "insert": "people", "documents": [{ "name": "Zoé" }, { "name": Bson::MinKey }], "bypassDocumentValidation": true },
            index(
                "people",
                "exact",
                doc! { "key": { "name": 1 }, "unique": true, "collation": { "locale": "simple" } },
            ),
            index("people", "expiry", doc! { "key": { "seen": 1 }, "expireAfterSeconds": 60 }),
            doc! { "create": "recent", "capped": true, "size": 1 << 20, "max": 2000 },
            doc! { "insert": "recent", "documents": many },
            doc! { "create": "empty" },
            doc! { "create": "firsts", "viewOn": "recent", "pipeline": [{ "$limit": 2 }] },
        ],
    );
    source.client().database("other").collection("items").insert_one(doc! {}).run().unwrap();
    run(&target, [doc! { "create": "recent" }]);

    let only_test = source.uri().replace("/?", "/test?");
    let migrate = |from: &str| skink(&work, &["migrate", "--from", from, "--to", &target.uri()]);
    migrate(&only_test).succeeds();
    let copied = everything(&target.client(), "test");
    assert_eq!(copied, everything(&source.client(), "test"));
    migrate(&source.uri()).fails_with("already holds data in test.people, test.recent");
    assert_eq!(everything(&target.client(), "test"), copied);
    assert_eq!(everything(&target.client(), "other"), [""; 0]);
    migrate(&source.uri().replace("/?", "/tset?")).fails_with("no collections in the database tset");
}

#[test]
fn following_keeps_up_with_documents_and_the_catalog() {
    let (source, target, work) = (Server::start(&[]), Server::start(&[]), Folder::new());
    let set = |id: i32, seat: i32| doc! { "q": { "_id": id }, "u": { "$set": { "seat": seat } } };
    let one_into = |name: &str| doc! { "insert": name, "documents": [{ "from": name }] };
    run(
        &source,
        [
            doc! { "insert": "seats", "documents": (0..4).map(|id| doc! { "_id": id, "seat": id }).collect::<Vec<_>>() },
            index("seats", "seat", doc! { "key": { "seat": 1 }, "unique": true }),
            index("seats", "old", doc! { "key": { "old": 1 } }),
            one_into("doomed"),
            one_into("before"),
        ],
    );
    let mut tool = Tool::start(&work, &["migrate", "--from", &source.uri(), "--to", &target.uri(), "--follow"]);
    tool.wait_for("Following", 1);
    run(
        &source,
        [
            doc! { "update": "seats", "updates": [set(0, 9), set(1, 0), set(0, 1), { "q": { "_id": 2 }, "u": { "seat": 7 } }] },
            doc! { "delete": "seats", "deletes": [{ "q": { "_id": 3 }, "limit": 1 }] },
            doc! { "insert": "seats", "documents": [{ "_id": 3.0, "seat": 2 }] },
            doc! { "dropIndexes": "seats", "index": "old" },
            doc! { "drop": "doomed" },
            one_into("before"),
            one_into("new"),
            index("new", "from", doc! { "key": { "from": -1 } }),
        ],
    );
    source
        .client()
        .database("admin")
        .run_command(doc! { "renameCollection": "test.before", "to": "test.after" })
        .run()
        .unwrap();
    eventually("the copy catches up", || target.collection("after").find_one(doc! {}).run().ok().flatten());
    run(&source, [one_into("after"), one_into("before")]);
    assert!(tool.terminate().succeeds().stderr.contains("Verified 9 documents in 4 collections"));
    assert_eq!(everything(&target.client(), "test"), everything(&source.client(), "test"));
}

#[test]
fn told_to_stop_it_drains_between_servers_that_have_restarted() {
    let ports = [(); 2].map(|()| lasting_port().to_string());
    let (source, target) = (Server::start(&["--port", &ports[0]]), Server::start(&["--port", &ports[1]]));
    source.collection("items").insert_one(doc! { "_id": 1 }).run().unwrap();
    let work = Folder::new();
    let mut tool = Tool::start(&work, &["migrate", "--from", &source.uri(), "--to", &target.uri(), "--follow"]);
    tool.wait_for("Following", 1);
    let (outcome, (_source, target)) = tool.terminate_unaware(|| {
        let source = source.kill().start(&["--port", &ports[0]]);
        source.collection("items").insert_one(doc! { "_id": 2 }).run().unwrap();
        (source, target.kill().start(&["--port", &ports[1]]))
    });
    outcome.succeeds();
    assert_eq!(contents(&target.collection("items")), [doc! { "_id": 1 }, doc! { "_id": 2 }]);
}

#[test]
fn a_copy_that_differs_fails_verification() {
    let (source, target, work) = (Server::start(&[]), Server::start(&[]), Folder::new());
    source.collection("items").insert_one(doc! { "n": 1 }).run().unwrap();
    let mut tool = Tool::start(&work, &["migrate", "--from", &source.uri(), "--to", &target.uri(), "--follow"]);
    tool.wait_for("Following", 1);
    target.collection("items").update_one(doc! {}, doc! { "$set": { "n": 1_i64 } }).run().unwrap();
    tool.terminate().fails_with("test.items has documents that differ");
}

#[test]
fn what_cannot_be_copied_is_named_and_needs_consent() {
    let (source, target, work) = (Server::start(&[]), Server::start(&[]), Folder::new());
    let document = doc! { "_id": 1, "never": Timestamp { time: 0, increment: 0 } };
    run(
        &source,
        [
            doc! { "createUser": "ann", "pwd": "secret", "roles": [] },
            doc! { "insert": "items", "documents": [&document], "bypassEmptyTsReplacement": true },
        ],
    );
    let arguments = ["migrate", "--from", &source.uri(), "--to", &target.uri(), "--skip-unsupported"];
    skink(&work, &arguments[..5]).fails_with("Cannot copy the user ann of test");
    assert_eq!(contents(&target.collection("items")), []);
    assert!(skink(&work, &arguments).succeeds().stderr.contains("Leaving behind the user ann"));
    assert_eq!(contents(&target.collection("items")), [document]);
}

#[test]
fn following_one_database_outlives_its_being_dropped() {
    let (source, target, work) = (Server::start(&[]), Server::start(&[]), Folder::new());
    source.collection("old").insert_one(doc! {}).run().unwrap();
    let from = source.uri().replace("/?", "/test?");
    let mut tool = Tool::start(&work, &["migrate", "--from", &from, "--to", &target.uri(), "--follow"]);
    tool.wait_for("Following", 1);
    source.database().drop().run().unwrap();
    for id in 0..2 {
        source.collection("new").insert_one(doc! { "_id": id }).run().unwrap();
        eventually("the insert arrives", || target.collection("new").find_one(doc! { "_id": id }).run().ok().flatten());
    }
    tool.terminate().succeeds();
    assert_eq!(everything(&target.client(), "test"), everything(&source.client(), "test"));
}
