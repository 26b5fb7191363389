//! The fields of commands and of their replies.

use mongodb::bson::doc;

use crate::harness::Server;
use crate::raw::{Socket, at};

/// MongoDB's code for each command, or 238 where Skink refuses what it does not have.
const REFUSALS: &str = "
    59 {Find: 'c'}
    238 {mapReduce: 'c'}
    14 {find: 1}
    73 {count: 1}
    73 {find: 'a$b'}
    73 {ping: 1, $db: 'a.b'}
    13 {listDatabases: 1}
    40415 {find: 'c', bogus: 1}
    40413 {find: 'c', limit: 1, limit: 1}
    40413 {find: 'c', comment: 1, comment: 1}
    14 {find: 'c', filter: null}
    2 {find: 'c', skip: -1}
    9 {find: 'c', hint: 1}
    2 {find: 'c', tailable: true, singleBatch: true}
    5626500 {find: 'c', tailable: true, filter: {at: {$near: [0, 0]}}}
    72 {create: 'system.views', capped: true, size: 4096}
    40414 {insert: 'c'}
    16 {insert: 'c', documents: []}
    14 {insert: 'c', documents: [{}, 1]}
    40414 {update: 'c', updates: [{q: {}, u: {}, upsert: true}, {q: {}}]}
    9 {delete: 'c', deletes: [{q: {}, limit: 2}]}
    9 {findAndModify: 'c', remove: true, new: true}
    9 {aggregate: 'c', pipeline: []}
    73 {aggregate: 1, pipeline: [], cursor: {}}
    14 {getMore: 1, collection: 'c'}
    26 {listIndexes: 'c'}
    20 {explain: {insert: 'c', documents: [{}]}}
    2 {dbStats: 1, scale: 0}
    72 {getParameter: 'foo', $db: 'admin'}
    238 {fsync: 1, lock: true, $db: 'admin'}
    2 {find: 'c', maxTimeMS: -1}
    72 {find: 'c', writeConcern: {}}
    2 {insert: 'c', documents: [{}], writeConcern: {w: 2}}
    2 {find: 'c', readConcern: {level: 'bogus'}}
    123 {find: 'c', readConcern: {level: 'snapshot'}}
    322 {ping: 1, apiVersion: '2'}
    323 {distinct: 'c', key: 'a', apiVersion: '1', apiStrict: true}
    50768 {find: 'c', txnNumber: Long(1), lsid: {id: BinData(4, 'AAAAAAAAAAAAAAAAAAAAAQ==')}}";

#[test]
fn a_malformed_command_is_refused_and_changes_nothing() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    for (code, command) in REFUSALS.lines().filter_map(|line| line.trim().split_once(' ')) {
        assert_eq!(at(&socket.run(command), "code"), code, "{command}");
    }
    assert_eq!(server.client().list_database_names().run().unwrap(), [""; 0]);
}

#[test]
fn the_server_describes_itself() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    for (command, path, expected) in [
        ("{buildinfo: 1}", "versionArray.0", "8"),
        ("{buildInfo: 1}", "skink", concat!('"', env!("CARGO_PKG_VERSION"), '"')),
        ("{hello: 1, comment: null, maxTimeMS: 0, apiVersion: '1', apiStrict: true}", "isWritablePrimary", "true"),
        (
            "{getParameter: 1, featureCompatibilityVersion: 1, $db: 'admin'}",
            "featureCompatibilityVersion.version",
            "\"8.0\"",
        ),
        ("{listCommands: 1}", "commands.fsync.adminOnly", "true"),
        ("{startSession: 1}", "timeoutMinutes", "30"),
    ] {
        assert_eq!(at(&socket.run(command), path), expected, "{command}");
    }
    assert_eq!(at(&socket.run("{whatsmyuri: 1}"), "you"), format!("\"{}\"", socket.0.local_addr().unwrap()));
}

#[test]
fn collections_are_created_renamed_listed_and_dropped() {
    let server = Server::start(&[]);
    let (client, database) = (server.client(), server.database());
    database.create_collection("empty").run().unwrap();
    server.collection("old").insert_one(doc! { "_id": 1 }).run().unwrap();
    client.database("admin").run_command(doc! { "renameCollection": "test.old", "to": "other.new" }).run().unwrap();

    assert_eq!(client.list_database_names().run().unwrap(), ["other", "test"]);
    assert!(
        client.list_databases().run().unwrap()[0].size_on_disk > 0,
        "tools take a database of no size for an empty one"
    );
    let listed: Vec<_> = client.database("other").list_collections().run().unwrap().map(Result::unwrap).collect();
    assert!(matches!(&listed[..], [only] if only.name == "new" && only.id_index.is_some()), "{listed:?}");
    assert_eq!(database.list_collection_names().filter(doc! { "name": "none" }).run().unwrap(), [""; 0]);
    server.collection("empty").drop().run().unwrap();
    client.database("other").drop().run().unwrap();
    assert_eq!(client.list_databases().run().unwrap().len(), 0);
}

#[test]
fn statistics_show_sizes_and_compression() {
    let server = Server::start(&["--compressor", "none", "--index-prefix-compression", "false"]);
    let mut socket = Socket::to(&server);
    socket.run("{create: 'packed', storageEngine: {wiredTiger: {configString: 'block_compressor=zlib'}}}");
    for name in ["plain", "packed"] {
        // 1,024 bytes each.
        server
            .collection(name)
            .insert_many((0..500).map(|id| doc! { "_id": id, "t": "x".repeat(1002) }))
            .run()
            .unwrap();
    }
    socket.run("{fsync: 1, $db: 'admin'}");

    let [plain, packed] = ["plain", "packed"].map(|name| socket.run(&format!("{{collStats: '{name}', scale: 1024}}")));
    assert_eq!(["count", "size", "avgObjSize"].map(|name| at(&packed, name)), ["500", "500", "1024"]);
    assert_eq!(at(&plain, "wiredTiger.creationString"), "\"block_compressor=none\"");
    assert_eq!(at(&packed, "wiredTiger.creationString"), "\"block_compressor=zlib\"");
    assert_eq!(at(&plain, "indexDetails._id_.creationString"), "\"prefix_compression=false\"");
    let [plain, packed] = [plain, packed].map(|stats| at(&stats, "storageSize").parse::<u32>().unwrap());
    assert!(plain >= 500 && packed < 100, "{plain} and {packed} KiB");
    let database = socket.run("{dbStats: 1, scale: 1024}");
    assert_eq!(["objects", "dataSize"].map(|name| at(&database, name)), ["Long(1000)", "1000.0"]);
}

#[test]
fn the_deepest_commands_run() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    socket.run("{insert: 'c', documents: [{_id: 1}]}");
    let wrap = |opening: &str, core: &str, closing: &str, times| opening.repeat(times) + core + &closing.repeat(times);
    let filter = wrap("{$nor: [", &format!("{{$expr: {}}}", wrap("{$abs: ", "1", "}", 100)), "]}", 48);
    assert_eq!(at(&socket.run(&format!("{{count: 'c', query: {filter}}}")), "n"), "1");
    let path = wrap("a.", "a", "", 179);
    let update = format!("{{update: 'c', updates: [{{q: {{}}, u: {{$set: {{'{path}': 1}}}}}}]}}");
    assert_eq!(at(&socket.run(&update), "nModified"), "1");
}
