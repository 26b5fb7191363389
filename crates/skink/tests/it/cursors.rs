//! Batches, and the life of a cursor.

use mongodb::bson::doc;
use skink_value::{Doc, Value};

use crate::harness::{Server, contents, eventually};
use crate::raw::{Socket, at};

const SESSION: &str = "{id: BinData(4, 'AAAAAAAAAAAAAAAAAAAAAQ==')}";

fn with_documents(flags: &[&str], count: i32) -> (Server, Socket) {
    let server = Server::start(flags);
    server.collection("c").insert_many((0..count).map(|id| doc! { "_id": id })).run().unwrap();
    let socket = Socket::to(&server);
    (server, socket)
}

/// How many documents a reply has, and whether its cursor is open.
fn batch(reply: &Doc) -> (usize, bool) {
    let cursor = reply.get("cursor").and_then(Value::as_doc).unwrap_or_else(|| panic!("{reply}"));
    let documents = cursor.get("firstBatch").or(cursor.get("nextBatch")).and_then(Value::as_array).unwrap();
    (documents.len(), !matches!(cursor.get("id"), Some(Value::Int64(0))))
}

fn get_more(id: &str, options: &str) -> String {
    format!("{{getMore: {id}, collection: 'c', {options}}}")
}

#[test]
fn batches_follow_their_options() {
    let (_server, mut socket) = with_documents(&[], 250);
    for (options, expected) in [
        ("", (101, true)),
        ("batchSize: 0", (0, true)),
        ("batchSize: 300", (250, false)),
        ("limit: 5, batchSize: 5", (5, false)),
        ("batchSize: 5, singleBatch: true", (5, false)),
        ("skip: 240", (10, false)),
    ] {
        assert_eq!(batch(&socket.run(&format!("{{find: 'c', {options}}}"))), expected, "{options}");
    }
    let id = at(&socket.run("{find: 'c'}"), "cursor.id");
    assert_eq!(batch(&socket.run(&get_more(&id, "batchSize: 9"))), (9, true));
    assert_eq!(batch(&socket.run(&get_more(&id, ""))), (140, false));
    assert_eq!(at(&socket.run(&get_more(&id, "")), "code"), "43");
}

#[test]
fn a_batch_holds_at_most_16_mib() {
    let server = Server::start(&[]);
    let collection = server.collection("c");
    collection.insert_many((0..4).map(|id| doc! { "_id": id, "text": "x".repeat(5 << 20) })).run().unwrap();
    assert_eq!(batch(&Socket::to(&server).run("{find: 'c'}")), (3, true));
    assert_eq!(contents(&collection).len(), 4);
}

#[test]
fn a_cursor_belongs_to_its_collection_and_session() {
    let (server, mut socket) = with_documents(&[], 10);
    let id = at(&socket.run(&format!("{{find: 'c', batchSize: 1, lsid: {SESSION}}}")), "cursor.id");
    assert_eq!(at(&socket.run(&get_more(&id, "")), "code"), "50737");
    assert_eq!(at(&socket.run(&format!("{{getMore: {id}, collection: 'd', lsid: {SESSION}}}")), "code"), "13");
    let next = get_more(&id, &format!("batchSize: 1, lsid: {SESSION}"));
    assert_eq!(batch(&Socket::to(&server).run(&next)), (1, true));
    socket.run(&format!("{{endSessions: [{SESSION}]}}"));
    assert_eq!(at(&socket.run(&next), "code"), "43");
}

#[test]
fn a_cursor_is_killed_once() {
    let (_server, mut socket) = with_documents(&[], 10);
    let id = at(&socket.run("{find: 'c', batchSize: 1}"), "cursor.id");
    let kill = format!("{{killCursors: 'c', cursors: [{id}]}}");
    assert_eq!(at(&socket.run(&kill), "cursorsKilled.0"), id);
    assert_eq!(at(&socket.run(&kill), "cursorsNotFound.0"), id);
}

#[test]
fn an_idle_cursor_times_out_unless_asked_not_to() {
    let (_server, mut socket) = with_documents(&["--setParameter", "cursorTimeoutMillis=1"], 10);
    let kept = at(&socket.run("{find: 'c', batchSize: 1, noCursorTimeout: true}"), "cursor.id");
    let idle = at(&socket.run("{find: 'c', batchSize: 1}"), "cursor.id");
    // Asking on another collection does not count as using the cursor.
    let probe = format!("{{getMore: {idle}, collection: 'd'}}");
    eventually("the cursor is gone", || (at(&socket.run(&probe), "code") == "43").then_some(()));
    assert_eq!(batch(&socket.run(&get_more(&kept, ""))), (9, false));
}

#[test]
fn max_time_stops_a_query() {
    let (_server, mut socket) = with_documents(&[], 50_000);
    assert_eq!(at(&socket.run("{find: 'c', filter: {a: null}, sort: {a: 1}, maxTimeMS: 1}"), "code"), "50");
    assert_eq!(at(&socket.run("{count: 'c', query: {a: null}}"), "n"), "50000");
}
