//! Operations that take a while: seeing them, stopping them and waiting on them.

use std::thread;

use mongodb::bson::doc;
use mongodb::options::CursorType;

use crate::harness::{Server, code, eventually};
use crate::raw::{Socket, at, body, message};

/// Would run for hours.
const ENDLESS: &str = "{$reduce: {input: {$range: [0, 100000]}, initialValue: 0,
    in: {$size: {$filter: {input: {$range: [0, {$add: [100000, '$$this']}]}, cond: false}}}}}";

#[test]
fn a_time_limit_stops_one_runaway_match_or_expression() {
    let server = Server::start(&[]);
    // Each position costs less than PCRE2's own limit, and there are half a million of them.
    let text = format!("{}!", "a".repeat(19)).repeat(25_000);
    server.collection("c").insert_one(doc! { "text": text }).run().unwrap();
    let mut socket = Socket::to(&server);
    for command in [
        "{find: 'c', filter: {text: {$regex: '(a+)+$'}}, maxTimeMS: 50}".to_owned(),
        "{find: 'c', filter: {$expr: {$regexMatch: {input: '$text', regex: '(*UCP)(a+)+$'}}}, maxTimeMS: 50}"
            .to_owned(),
        format!("{{find: 'c', projection: {{n: {ENDLESS}}}, maxTimeMS: 50}}"),
    ] {
        assert_eq!(at(&socket.run(&command), "code"), "50", "{command}");
    }
    assert_eq!(at(&socket.run("{count: 'c', query: {text: {$regex: 'a!a'}}}"), "n"), "1");
}

#[test]
fn a_pattern_cannot_take_all_memory_or_split_a_character() {
    let server = Server::start(&[]);
    server.collection("c").insert_one(doc! { "text": "a".repeat(1 << 20) }).run().unwrap();
    let count = |pattern: String| server.collection("c").count_documents(doc! { "text": { "$regex": pattern } }).run();
    assert_eq!(code(&count(format!("(*NO_JIT)^(?:a|b)*${}", "()".repeat(3000))).unwrap_err()), 51156);
    assert_eq!(code(&count(r"\C".into()).unwrap_err()), 51091);
}

#[test]
fn a_running_command_is_listed_and_can_be_killed() {
    let server = Server::start(&[]);
    let (mut slow, mut watcher) = (Socket::to(&server), Socket::to(&server));
    slow.run("{insert: 'c', documents: [{}]}");
    slow.send(&message(0, &body(&format!("{{find: 'c', projection: {{n: {ENDLESS}}}, comment: 'mine'}}"))));
    let listing = eventually("the find is listed", || {
        Some(watcher.run("{currentOp: 1, 'command.comment': 'mine', $db: 'admin'}"))
            .filter(|reply| at(reply, "inprog") != "[]")
    });
    assert_eq!([at(&listing, "inprog.0.op"), at(&listing, "inprog.0.ns")], ["\"query\"", "\"test.c\""]);
    watcher.run(&format!("{{killOp: 1, op: {}, $db: 'admin'}}", at(&listing, "inprog.0.opid")));
    assert_eq!(at(&slow.receive().body, "code"), "11601");
    assert_eq!(at(&slow.run("{count: 'c'}"), "n"), "1", "the kill outlived its operation");
}

#[test]
fn an_index_build_shows_its_progress_and_leaves_nothing_when_killed() {
    let server = Server::start(&[]);
    let documents = (0..2000).map(|id| doc! { "_id": id, "a": (0..500).collect::<Vec<_>>() });
    server.collection("c").insert_many(documents).run().unwrap();
    let (mut builder, mut watcher) = (Socket::to(&server), Socket::to(&server));
    builder.send(&message(0, &body("{createIndexes: 'c', indexes: [{key: {a: 1}, name: 'a'}]}")));
    let builds =
        "{aggregate: 1, pipeline: [{$currentOp: {}}, {$match: {msg: /^Index Build/}}], cursor: {}, $db: 'admin'}";
    let listing = eventually("the build is listed", || {
        Some(watcher.run(builds)).filter(|reply| at(reply, "cursor.firstBatch") != "[]")
    });
    assert!(["2000", "1000000"].contains(&&*at(&listing, "cursor.firstBatch.0.progress.total")), "{listing}");
    watcher.run(&format!("{{killOp: 1, op: {}, $db: 'admin'}}", at(&listing, "cursor.firstBatch.0.opid")));
    assert_eq!(at(&builder.receive().body, "code"), "11601");
    assert_eq!(server.collection("c").list_index_names().run().unwrap(), ["_id_"]);
}

#[test]
fn a_tailing_cursor_sees_every_insert_of_many_writers_in_order() {
    const EACH: i32 = 100;
    let server = Server::start(&[]);
    server.database().run_command(doc! { "create": "log", "capped": true, "size": 1 << 20 }).run().unwrap();
    let log = server.collection("log");
    log.insert_one(doc! {}).run().unwrap();
    let mut tail = log.find(doc! { "n": { "$exists": true } }).cursor_type(CursorType::TailableAwait).run().unwrap();
    thread::scope(|scope| {
        for writer in 0..4 {
            let log = &log;
            scope.spawn(move || {
                (0..EACH).for_each(|n| _ = log.insert_one(doc! { "writer": writer, "n": n }).run().unwrap())
            });
        }
        let mut next = [0; 4];
        while next != [EACH; 4] {
            let entry = tail.next().unwrap().unwrap();
            let expected = &mut next[entry.get_i32("writer").unwrap() as usize];
            assert_eq!(entry.get_i32("n").unwrap(), *expected);
            *expected += 1;
        }
    });
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    for (command, meant) in [
        ("{agregate: 'c'}", "aggregate"),
        ("{find: 'c', filter: {a: {$exist: true}}}", "$exists"),
        ("{find: 'c', filter: {$adn: [{}]}}", "$and"),
        ("{findAndModify: 'c', update: {$addtoset: {a: 1}}}", "$addToSet"),
        ("{aggregate: 'c', pipeline: [{$lokup: {}}], cursor: {}}", "$lookup"),
        ("{aggregate: 'c', pipeline: [{$set: {a: {$conact: []}}}], cursor: {}}", "$concat"),
        ("{aggregate: 'c', pipeline: [{$group: {_id: 1, a: {$frist: 1}}}], cursor: {}}", "$first"),
    ] {
        let message = at(&socket.run(command), "errmsg");
        assert!(message.contains(&format!("Did you mean {meant}?")), "{message}");
    }
    assert!(!at(&socket.run("{find: 'c', filter: {a: {$nothingLikeIt: 1}}}"), "errmsg").contains("Did you"));
}
