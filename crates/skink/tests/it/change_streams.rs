//! Change streams at their edges: history that runs out, events too large to send, and waiting.

use std::thread;

use mongodb::bson::doc;

use crate::harness::{Server, code};
use crate::raw::{Socket, at};

#[test]
fn history_is_kept_by_size_and_by_age_across_restarts() {
    for (age, outcome) in [("0", Err(286)), ("1", Ok(0))] {
        let flags = ["--oplogSize", "1", "--oplogMinRetentionHours", age];
        let server = Server::start(&flags);
        let token = server.collection("c").watch().run().unwrap().resume_token();
        for id in 0..12 {
            server.collection("c").insert_one(doc! { "_id": id, "text": "x".repeat(1 << 20) }).run().unwrap();
        }
        let server = server.terminate().start(&flags);
        let first =
            server.collection("c").watch().resume_after(token).run().map(|mut stream| stream.next().unwrap().unwrap());
        assert_eq!(
            first.map(|event| event.document_key.unwrap().get_i32("_id").unwrap()).map_err(|error| code(&error)),
            outcome
        );
    }
}

#[test]
fn a_large_event_is_split_and_can_be_resumed_between_its_fragments() {
    let server = Server::start(&[]);
    let (items, mut socket) = (server.collection("c"), Socket::to(&server));
    socket.run("{create: 'c', changeStreamPreAndPostImages: {enabled: true}}");
    items.insert_one(doc! { "_id": 1, "text": "a".repeat(10 << 20) }).run().unwrap();
    let mut token =
        at(&socket.run("{aggregate: 'c', pipeline: [{$changeStream: {}}], cursor: {}}"), "cursor.postBatchResumeToken");
    items.update_one(doc! {}, doc! { "$set": { "text": "b".repeat(10 << 20) } }).run().unwrap();

    let mut open = |token: &str, rest: &str| {
        let stream = format!("{{$changeStream: {{fullDocumentBeforeChange: 'required', resumeAfter: {token}}}}}");
        socket.run(&format!("{{aggregate: 'c', pipeline: [{stream}{rest}], cursor: {{}}}}"))
    };
    assert_eq!(at(&open(&token, ""), "code"), "10334");
    for fragment in 1..=2 {
        let reply = open(&token, ", {$changeStreamSplitLargeEvent: {}}");
        assert_eq!(at(&reply, "cursor.firstBatch.0.splitEvent"), format!("{{ fragment: {fragment}, of: 2 }}"));
        token = at(&reply, "cursor.postBatchResumeToken");
        assert_eq!(token, at(&reply, "cursor.firstBatch.0._id"));
    }
    assert_eq!(at(&open(&token, ""), "cursor.firstBatch"), "[]");
}

#[test]
fn a_waiting_stream_is_woken_by_a_commit() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    let id = at(&socket.run("{aggregate: 'c', pipeline: [{$changeStream: {}}], cursor: {}}"), "cursor.id");
    let database = server.database();
    thread::scope(|scope| {
        scope.spawn(|| {
            ["other", "c"].map(|name| database.collection(name).insert_one(doc! { "_id": name }).run().unwrap())
        });
        let reply = socket.run(&format!("{{getMore: {id}, collection: 'c', maxTimeMS: 3600000}}"));
        assert_eq!(at(&reply, "cursor.nextBatch.0.documentKey._id"), "\"c\"");
    });
}
