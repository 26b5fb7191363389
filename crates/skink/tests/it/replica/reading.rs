//! Reads of secondaries, change streams and the oplog.

use mongodb::bson::doc;
use mongodb::options::{ReadPreference, SelectionCriteria};

use super::client::{ANY_MEMBER, batch, code, number};
use super::set::Set;
use crate::harness::{Server, eventually};
use crate::raw::{Socket, at, body, message};

#[test]
fn a_secondary_serves_those_who_ask_for_one_and_waits_for_their_own_writes() {
    let set = Set::started(3);
    set.isolate(2);
    let time = at(&set.ok(0, "{insert: 'c', documents: [{_id: 1}]}"), "operationTime");
    let find = |concern: &str| {
        format!("{{find: 'c', readConcern: {{{concern}}}, $clusterTime: {{clusterTime: {time}}}, {ANY_MEMBER}}}")
    };
    assert_eq!(code(&set.run(2, "{find: 'c'}")), 13435);
    assert_eq!(code(&set.run(1, &find("level: 'linearizable'"))), 10107);
    assert_eq!(batch(&set.ok(0, &find("level: 'linearizable'"))).len(), 1);
    assert_eq!(batch(&set.ok(2, &find("level: 'majority'"))).len(), 0);
    let causal = find(&format!("afterClusterTime: {time}"));
    assert_eq!(code(&set.run(2, &causal.replace("{find: 'c',", "{find: 'c', maxTimeMS: 50,"))), 50);
    set.ok(0, "{insert: 'c', documents: [{_id: 2}]}");
    set.heal();
    assert!(!batch(&set.ok(2, &causal)).is_empty());
    assert_eq!(batch(&set.ok(1, &find(&format!("level: 'snapshot', atClusterTime: {time}")))).len(), 1);
}

#[test]
fn a_driver_finds_a_secondary_by_its_tags_and_never_a_hidden_one() {
    let set = Set::configured(&["", "priority: 0, tags: {use: 'reports'}", "priority: 0, votes: 0, hidden: true"], "");
    let criteria = |uri: &str| {
        let client = mongodb::sync::Client::with_uri_str(format!("{}&{uri}", set.uri())).unwrap();
        let chosen =
            client.selection_criteria().cloned().unwrap_or(SelectionCriteria::ReadPreference(ReadPreference::Primary));
        client.database("admin").run_command(doc! { "hello": 1 }).selection_criteria(chosen).run().unwrap()
    };
    for uri in
        ["readPreference=secondary&maxStalenessSeconds=90", "readPreference=nearest&readPreferenceTags=use:reports"]
    {
        assert_eq!(criteria(uri).get_str("me").unwrap(), set.hosts[1]);
    }
    let hidden = set.run(2, "{hello: 1}");
    assert_eq!([at(&hidden, "hidden"), at(&hidden, "passives")], ["true".into(), format!("[ \"{}\" ]", set.hosts[1])]);
}

#[test]
fn a_change_stream_resumes_on_another_member() {
    let mut set = Set::started(3);
    let insert = |id| format!("{{insert: 'c', documents: [{{_id: {id}}}], writeConcern: {{w: 2}}}}");
    let watch = |start: String| {
        format!("{{aggregate: 'c', pipeline: [{{$changeStream: {{{start}}}}}], cursor: {{}}, {ANY_MEMBER}}}")
    };
    let time = at(&set.ok(0, &insert(1)), "operationTime");
    set.ok(0, &insert(2));
    let token = at(&batch(&set.ok(0, &watch(format!("startAtOperationTime: {time}"))))[0], "_id");
    set.stop(0, Server::kill);
    set.ok(set.primary(), &insert(3));
    for member in [1, 2] {
        let resume = || batch(&set.ok(member, &watch(format!("resumeAfter: {token}"))));
        let events = eventually("it has them all", || Some(resume()).filter(|events| events.len() > 1));
        assert_eq!(events.iter().map(|event| at(event, "documentKey._id")).collect::<Vec<_>>(), ["2", "3"]);
    }
}

#[test]
fn the_oplog_can_be_read_both_ways_and_tailed_on_a_secondary() {
    let set = Set::started(2);
    set.ok(0, "{insert: 'c', documents: [{_id: 1}]}");
    set.ok(0, "{update: 'c', updates: [{q: {}, u: {$set: {a: 1}}}]}");
    set.ok(0, "{insert: 'c', documents: [{_id: 2}, {_id: 3}]}");
    set.ok(0, "{delete: 'c', deletes: [{q: {_id: 2}, limit: 1}]}");
    set.await_equal();
    let mut line = set.line(1);
    let mut find = |more: &str| {
        line.try_run(&format!("{{find: 'oplog.rs', filter: {{op: {{$ne: 'n'}}}}, {more}, $db: 'local'}}")).unwrap()
    };
    let entries = batch(&find("projection: {op: 1, ns: 1, o: 1}"));
    assert_eq!(at(&entries[0], "o.create"), "\"c\"");
    assert_eq!(entries[1].to_string(), r#"{ op: "i", ns: "test.c", o: { _id: 1 } }"#);
    assert_eq!(entries[2].to_string(), r#"{ op: "u", ns: "test.c", o: { _id: 1, a: 1 } }"#);
    assert_eq!(at(&entries[3], "o.applyOps.1.o"), "{ _id: 3 }");
    let last = batch(&find("sort: {$natural: -1}, limit: 1")).remove(0);
    assert_eq!([at(&last, "op"), at(&last, "o")], ["\"d\"", "{ _id: 2 }"]);

    let after = format!("{{ts: {{$gt: {}}}, ns: 'test.c'}}", at(&last, "ts"));
    let tail = line
        .try_run(&format!("{{find: 'oplog.rs', filter: {after}, tailable: true, awaitData: true, $db: 'local'}}"))
        .unwrap();
    assert!(batch(&tail).is_empty());
    set.ok(0, "{insert: 'c', documents: [{_id: 4}]}");
    let more =
        format!("{{getMore: Long({}), collection: 'oplog.rs', $db: 'local'}}", number(&tail, "cursor.id").unwrap());
    assert_eq!(at(&eventually("the entry comes", || batch(&line.try_run(&more).unwrap()).pop()), "o"), "{ _id: 4 }");
    assert_ne!(code(&set.run(0, "{insert: 'oplog.rs', documents: [{}], $db: 'local'}")), 0);
}

#[test]
fn hello_is_streamed_as_the_set_changes() {
    const MORE_TO_COME: u32 = 2;
    const EXHAUST_ALLOWED: u32 = 1 << 16;
    let set = Set::started(2);
    let mut socket = Socket::to(set.servers[1].as_ref().unwrap());
    let known = at(&socket.run("{hello: 1}"), "topologyVersion");
    socket.send(&message(
        EXHAUST_ALLOWED,
        &body(&format!("{{hello: 1, topologyVersion: {known}, maxAwaitTimeMS: 1000000}}")),
    ));
    set.ok(0, "{replSetStepDown: 60, $db: 'admin'}");
    let mut replies =
        std::iter::repeat_with(|| socket.receive()).inspect(|reply| assert_eq!(reply.flags, MORE_TO_COME));
    assert!(replies.by_ref().take(4).any(|reply| at(&reply.body, "isWritablePrimary") == "true"));
}
