//! What the server says of itself, and the commands that look after it.

use mongodb::bson::doc;

use crate::harness::{Folder, Server, eventually};
use crate::raw::{Socket, at, body, message};

fn assert_fields(reply: &skink_value::Doc, expected: &[(&str, &str)]) {
    expected.iter().for_each(|(path, value)| assert_eq!(at(reply, path), *value, "{path} of {reply}"));
}

#[test]
fn parameters_digests_and_the_profiler() {
    crate::scripts::run("administration", &["--setParameter", "ttlMonitorSleepSecs=7", "--slowms", "60000"]);
}

/// The digests are those that MongoDB 8.0 gives.
#[test]
fn a_database_hashes_in_order_of_id() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    socket.run("{insert: 'c', documents: [{_id: 2, a: 2}, {_id: 0, a: 0}, {_id: 1, a: 1}]}");
    assert_fields(
        &socket.run("{dbHash: 1}"),
        &[("collections.c", "\"035106adf5f920599f0d6ee10d29236c\""), ("md5", "\"b0f5b4b5de7b08f016337eba73aed0a2\"")],
    );
}

#[test]
fn counters_outlive_their_connections() {
    let server = Server::start(&[]);
    let (mut worker, mut watcher) = (Socket::to(&server), Socket::to(&server));
    worker.run("{insert: 'c', documents: [{_id: 1}, {_id: 2}, {_id: 3}, {_id: 3}]}");
    worker.run("{update: 'c', updates: [{q: {}, u: {$set: {a: 1}}, multi: true}, {q: {_id: 4}, u: {}, upsert: true}]}");
    worker.run("{delete: 'c', deletes: [{q: {_id: 1}, limit: 1}]}");
    worker.run("{find: 'c', batchSize: 2}");
    worker.run("{find: 'c', filter: 1}");
    worker.run("{frobnicate: 1}");
    (0..20).for_each(|number| _ = worker.run(&format!("{{count: 'other{number}'}}")));
    drop(worker);
    let status = eventually("the connection is gone", || {
        let status = watcher.run("{serverStatus: 1, mem: 0, metrics: {ttl: false}}");
        (at(&status, "connections.current") == "1").then_some(status)
    });
    assert!(!status.contains("mem") && !at(&status, "metrics").contains("passes"));
    let documents = "{ deleted: Long(1), inserted: Long(4), returned: Long(2), updated: Long(3) }";
    assert_fields(
        &status,
        &[
            ("connections.totalCreated", "2"),
            ("opcounters.insert", "Long(4)"),
            ("opcounters.update", "Long(2)"),
            ("opcounters.query", "Long(2)"),
            ("opLatencies.writes.ops", "Long(3)"),
            ("asserts.user", "2"),
            ("metrics.document", documents),
            ("metrics.commands.find", "{ failed: Long(1), total: Long(2) }"),
            ("metrics.cursor.open.total", "Long(1)"),
        ],
    );
    let top = watcher.run("{top: 1, $db: 'admin'}");
    let row = top.get("totals").and_then(|totals| totals.as_doc()?.get("test.c")?.as_doc()).unwrap();
    assert_fields(row, &[("total.count", "Long(5)"), ("readLock.count", "Long(2)"), ("remove.count", "Long(1)")]);

    let latencies = "{aggregate: 'c', pipeline: [{$collStats: {latencyStats: {histograms: true}}}], cursor: {}}";
    assert_eq!(at(&watcher.run(latencies), "cursor.firstBatch.0.latencyStats.writes.ops"), "Long(3)");
    watcher.run("{drop: 'c'}");
    assert_eq!(at(&watcher.run(latencies), "cursor.firstBatch.0.latencyStats.writes.ops"), "Long(0)");
}

#[test]
fn the_slow_log_shows_plans_and_no_secrets() {
    let server = Server::start(&["--slowms", "0", "--setParameter", "somePassword=hunter2"]);
    let mut socket = Socket::to(&server);
    socket.run("{hello: 1, speculativeAuthenticate: {payload: 'hunter2'}, client: {application: {name: 'shop'}}}");
    socket.run("{createUser: 'ann', pwd: 'hunter2', roles: []}");
    socket.run("{explain: {createUser: 'ann', pwd: 'hunter2', roles: []}}");
    socket.run("{insert: 'c', documents: [{a: 1}, {a: 2}]}");
    socket.run(&format!("{{find: 'c', filter: {{a: 2}}, comment: '{}'}}", "x".repeat(5000)));
    let log = socket.run("{getLog: 'global', $db: 'admin'}");
    assert!(!format!("{log}{}", socket.run("{getCmdLineOpts: 1, $db: 'admin'}")).contains("hunter2"));
    let last = log.get("log").and_then(|lines| lines.as_array()?.iter().last()?.as_str()).unwrap();
    let line: serde_json::Value = serde_json::from_str(last).unwrap();
    let expected = serde_json::json!({
        "ns": "test.c", "appName": "shop", "planSummary": "COLLSCAN", "docsExamined": 2, "nreturned": 1,
        "command": {"find": "c", "filter": {"a": 2}, "comment": {"$truncated": 5005}, "$db": "test"},
    });
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(line["attr"][name], *value, "{line}"));
}

#[test]
fn idle_cursors_and_transactions_are_listed() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    socket.run("{hello: 1, client: {application: {name: 'shop'}}}");
    socket.run("{insert: 'c', documents: [{}, {}]}");
    socket.run("{find: 'c', batchSize: 1}");
    let session = "lsid: {id: BinData(4, 'AAAAAAAAAAAAAAAAAAAAAA==')}, txnNumber: Long(7), autocommit: false";
    socket.run(&format!("{{insert: 'c', documents: [{{}}], startTransaction: true, {session}}}"));
    assert_fields(
        &socket.run("{aggregate: 1, pipeline: [{$currentOp: {idleCursors: true}}], cursor: {}, $db: 'admin'}"),
        &[
            ("cursor.firstBatch.0.appName", "\"shop\""),
            ("cursor.firstBatch.1.transaction.parameters.txnNumber", "Long(7)"),
            ("cursor.firstBatch.2.cursor.originatingCommand.batchSize", "1"),
        ],
    );
}

#[test]
fn expiry_follows_its_parameters() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    socket.run("{createIndexes: 'c', indexes: [{key: {at: 1}, name: 'at', expireAfterSeconds: 0}]}");
    socket.run("{insert: 'c', documents: [{at: ISODate(0)}]}");
    socket.run("{setParameter: 1, ttlMonitorSleepSecs: 1, $db: 'admin'}");
    eventually("the document expires", || {
        (at(&socket.run("{serverStatus: 1}"), "metrics.ttl.deletedDocuments") == "Long(1)").then_some(())
    });
}

#[test]
fn compact_shrinks_the_file_while_writes_go_on() {
    let server = Server::start(&["--compressor", "none"]);
    let (mut socket, mut compactor) = (Socket::to(&server), Socket::to(&server));
    for (name, count) in [("dropped", 160), ("kept", 20)] {
        server.collection(name).insert_many(vec![doc! { "text": "x".repeat(100_000) }; count]).run().unwrap();
        socket.run("{fsync: 1, $db: 'admin'}");
    }
    socket.run("{drop: 'dropped'}");
    let size = || std::fs::metadata(server.folder.data().join("data.skink")).unwrap().len();
    let (before, hash) = (size(), at(&socket.run("{dbHash: 1}"), "collections.kept"));
    compactor.send(&message(0, &body("{compact: 'kept'}")));
    (0..50).for_each(|_| _ = socket.run("{insert: 'meanwhile', documents: [{}]}"));
    at(&compactor.receive().body, "bytesFreed");
    assert!(size() < before / 2, "{before} bytes became {}", size());

    let server = server.kill().start(&[]);
    let mut socket = Socket::to(&server);
    assert_eq!(at(&socket.run("{dbHash: 1}"), "collections.kept"), hash);
    assert_eq!(at(&socket.run("{count: 'meanwhile'}"), "n"), "50");
}

#[test]
fn log_rotate_sets_the_file_aside() {
    let folder = Folder::new();
    let path = folder.path().join("skink.log");
    let _process = crate::harness::Process::spawn(folder.command(&["--logpath", "skink.log"]));
    let port = eventually("the server listens", || {
        std::fs::read_to_string(&path).ok()?.lines().find_map(crate::harness::announced_port)
    });
    let client = mongodb::sync::Client::with_uri_str(format!("mongodb://127.0.0.1:{port}")).unwrap();
    client.database("admin").run_command(doc! { "logRotate": 1 }).run().unwrap();
    assert!(!std::fs::read_to_string(&path).unwrap().contains("Skink starting"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 3, "the data, the new log and the old");
}
