//! Validators: what they refuse, what they spare, and that they outlive the process.

use mongodb::bson::{DateTime, Document, doc};
use mongodb::error::{ErrorKind, Result, WriteFailure};

use crate::harness::{Server, code, contents, eventually};

const DOCUMENT_VALIDATION_FAILURE: i32 = 121;

fn run(server: &Server, command: Document) -> Result<Document> {
    server.database().run_command(command).run()
}

fn listed_options(server: &Server) -> Document {
    let reply = run(server, doc! { "listCollections": 1 }).unwrap();
    let first = &reply.get_document("cursor").unwrap().get_array("firstBatch").unwrap()[0];
    first.as_document().unwrap().get_document("options").unwrap().clone()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(write: Result<T>) {
    assert_eq!(code(&write.unwrap_err()), DOCUMENT_VALIDATION_FAILURE);
}

#[test]
fn a_schema_guards_every_kind_of_write_and_survives_a_restart() {
    let line = doc! { "required": ["count"], "properties": { "count": { "minimum": 1 } } };
    let validator = doc! { "$jsonSchema": { "required": ["lines"], "properties": { "lines": { "items": line } } } };
    let server = Server::start(&[]);
    run(&server, doc! { "create": "orders", "validator": &validator }).unwrap();
    let valid = doc! { "_id": 1, "lines": [{ "count": 1 }] };
    server.collection("orders").insert_one(&valid).run().unwrap();

    let server = server.kill().start(&[]);
    assert_eq!(listed_options(&server), doc! { "validator": validator });
    let orders = server.collection("orders");
    let error = orders.insert_one(doc! { "_id": 2, "lines": [{ "count": 1 }, { "count": 0 }] }).run().unwrap_err();
    let ErrorKind::Write(WriteFailure::WriteError(error)) = *error.kind else { panic!("{error}") };
    assert_eq!(
        error.message,
        "Document failed validation: the field 'lines.1.count' breaks the schema's 'minimum' rule"
    );
    assert_eq!(error.details.unwrap().get_i32("failingDocumentId").unwrap(), 2);

    let spoil = || doc! { "$unset": { "lines": 1 } };
    assert_refused(orders.update_one(doc! { "_id": 1 }, spoil()).run());
    assert_refused(orders.update_many(doc! {}, vec![doc! { "$unset": "lines" }]).run());
    assert_refused(orders.replace_one(doc! {}, doc! {}).run());
    assert_refused(orders.find_one_and_update(doc! {}, spoil()).run());
    assert_refused(orders.update_one(doc! { "_id": 2 }, spoil()).upsert(true).run());
    assert_eq!(contents(&orders), [valid]);

    orders.update_one(doc! { "_id": 1 }, spoil()).bypass_document_validation(true).run().unwrap();
    orders.insert_one(doc! { "_id": 2 }).bypass_document_validation(true).run().unwrap();
    orders.find_one_and_update(doc! { "_id": 3 }, spoil()).upsert(true).bypass_document_validation(true).run().unwrap();
    assert_eq!(contents(&orders), [doc! { "_id": 1 }, doc! { "_id": 2 }, doc! { "_id": 3 }]);
}

#[test]
fn coll_mod_sets_how_strict_a_validator_is() {
    let server = Server::start(&[]);
    let items = server.collection("items");
    items.insert_many([doc! { "_id": 1, "size": 1 }, doc! { "_id": 2, "size": -1 }]).run().unwrap();
    let resize = |id: i32, size: i32| items.update_one(doc! { "_id": id }, doc! { "$set": { "size": size } }).run();
    let modify = |name: &str, choice: &str| run(&server, doc! { "collMod": "items", name: choice }).unwrap();

    run(&server, doc! { "collMod": "items", "validator": { "size": { "$gt": 0 } } }).unwrap();
    assert!(resize(2, -2).unwrap_err().to_string().contains("the field 'size'"));
    assert_eq!(resize(2, -1).unwrap().modified_count, 0);
    modify("validationLevel", "moderate");
    resize(2, -2).unwrap();
    assert_refused(resize(1, -1));
    modify("validationLevel", "off");
    resize(1, -1).unwrap();
    modify("validationLevel", "strict");
    modify("validationAction", "warn");
    resize(1, -3).unwrap();
    let log = server.client().database("admin").run_command(doc! { "getLog": "global" }).run().unwrap();
    assert!(log.to_string().contains("the field 'size'"), "{log}");

    run(&server, doc! { "collMod": "items", "validator": {}, "validationAction": "error" }).unwrap();
    resize(1, -4).unwrap();
    assert_eq!(listed_options(&server), doc! { "validationLevel": "strict", "validationAction": "error" });
}

#[test]
fn bad_options_change_nothing() {
    let server = Server::start(&[]);
    run(&server, doc! { "create": "items", "validator": { "a": 1 } }).unwrap();
    let too_deep = (0..185).fold(doc! {}, |inner, _| doc! { "a": inner });
    for (options, expected) in [
        (doc! { "validator": 1 }, 14),
        (doc! { "validator": { "$jsonSchema": { "bogus": 1 } } }, 9),
        (doc! { "validator": { "$where": "true" } }, 2),
        (doc! { "validator": { "$expr": { "$lt": [{ "$rand": {} }, 1] } } }, 3040500),
        (doc! { "validator": too_deep }, 15),
        (doc! { "validationLevel": "lax" }, 2),
        (doc! { "validator": {}, "timeseries": {} }, 238),
        (doc! { "bogus": 1 }, 40415),
    ] {
        for mut command in [doc! { "collMod": "items" }, doc! { "create": "others" }] {
            command.extend(options.clone());
            assert_eq!(code(&run(&server, command).unwrap_err()), expected, "{options}");
        }
    }
    assert_eq!(server.database().list_collection_names().run().unwrap(), ["items"]);
    assert_eq!(listed_options(&server), doc! { "validator": { "a": 1 } });
}

#[test]
fn now_is_the_time_of_the_write() {
    let server = Server::start(&[]);
    run(&server, doc! { "create": "events", "validator": { "$expr": { "$lte": ["$at", "$$NOW"] } } }).unwrap();
    let events = server.collection("events");
    assert_refused(events.insert_one(doc! { "at": DateTime::MAX }).run());
    let soon = DateTime::from_millis(DateTime::now().timestamp_millis() + 20);
    eventually("the time has come", || events.insert_one(doc! { "at": soon }).run().ok());
}
