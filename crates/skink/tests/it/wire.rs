//! The protocol's frames, well formed and not.

use mongodb::sync::Client;
use skink_value::{DocBuf, doc};

use crate::harness::{Server, contents};
use crate::raw::{OP_MSG, REQUEST_ID, Socket, at, body, frame, header, message, sequence};

const CHECKSUM: u32 = 1;
const MORE_TO_COME: u32 = 2;
const EXHAUST_ALLOWED: u32 = 1 << 16;

fn with_checksum(sections: &[u8]) -> Vec<u8> {
    let mut frame = message(CHECKSUM, &[sections, &[0; 4]].concat());
    let (covered, checksum) = frame.split_last_chunk_mut().unwrap();
    *checksum = crc_fast::crc32_iscsi(covered).to_le_bytes();
    frame
}

fn compressed(size: i32, compressor: u8, bytes: &[u8]) -> Vec<u8> {
    frame(2012, &[&OP_MSG.to_le_bytes()[..], &size.to_le_bytes(), &[compressor], bytes].concat())
}

fn query(namespace: &str, command: &DocBuf) -> Vec<u8> {
    frame(2004, &[&[0; 4], namespace.as_bytes(), &[0; 9], command.as_bytes()].concat())
}

fn insert(document: &[u8]) -> Vec<u8> {
    message(0, &[body("{insert: 'c'}"), sequence("documents", document)].concat())
}

/// `{a: {a: ...}}`, built without recursion.
fn nested(levels: usize) -> Vec<u8> {
    let opening = (1..levels).rev().flat_map(|inner| [&(5 + 8 * inner as i32).to_le_bytes()[..], b"\x03a\0"].concat());
    opening.chain([5, 0, 0, 0]).chain(std::iter::repeat_n(0, levels)).collect()
}

#[test]
fn a_bad_message_gets_an_error_and_the_connection_lives() {
    let ping = body("{ping: 1}");
    let mut corrupted = with_checksum(&ping);
    corrupted[30] ^= 1;
    let cases = [
        (message(1 << 5, &ping), 17, "required flags"),
        (corrupted, 17, "checksum"),
        (frame(OP_MSG, &[]), 40587, "no body"),
        (message(0, &[&ping[..], &ping].concat()), 40430, "more than one body"),
        (message(0, &[&ping[..], &[9]].concat()), 40432, "unknown kind"),
        (message(0, &[&ping[..], &[1, 0xFF, 0xFF, 0xFF, 0x7F]].concat()), 17, "past the end"),
        (message(0, &ping[..ping.len() - 1]), 22, "claims"),
        (insert(b"\x08\0\0\0\x42a\0\0"), 22, "unknown BSON type"),
        (insert(&nested(100_000)), 15, "nested deeper"),
        (insert(doc! { "a": "x".repeat(17 << 20) }.as_bytes()), 10334, "16 MiB"),
        (message(0, &vec![0; 48_000_000]), 17, "limit is 48000000"),
        (compressed(i32::MAX, 3, b"x"), 17, "limit is 48000000"),
        (compressed(-1, 1, b"x"), 17, "limit is 48000000"),
        (compressed(50, 9, b"x"), 17, "unknown compressor"),
        (compressed(50, 0, b"x"), 17, "50 bytes"),
        (compressed(50, 1, b"rubbish"), 17, "snappy"),
        (compressed(50, 2, b"rubbish"), 17, "zlib"),
        (compressed(50, 3, b"rubbish"), 17, "zstd"),
        (query("test.$cmd", &doc! { "find": "c" }), 352, "OP_QUERY"),
    ];
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    for (bytes, code, cause) in cases {
        let reply = socket.send(&bytes).receive();
        assert_eq!((reply.response_to, at(&reply.body, "code")), (REQUEST_ID, code.to_string()), "{cause}");
        assert!(at(&reply.body, "errmsg").contains(cause), "{}", reply.body);
        assert_eq!(at(&socket.run("{count: 'c'}"), "n"), "0");
    }
}

#[test]
fn a_document_past_the_stored_limits_fails_by_itself() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    assert_eq!(at(&socket.send(&insert(&nested(180))).receive().body, "n"), "1");
    assert_eq!(at(&socket.send(&insert(&nested(181))).receive().body, "writeErrors.0.code"), "15");
    let reply = socket.send(&insert(doc! { "a": "x".repeat(16 << 20) }.as_bytes())).receive().body;
    assert_eq!((at(&reply, "n"), at(&reply, "writeErrors.0.index")), ("0".into(), "0".into()));
}

#[test]
fn lost_framing_gets_an_error_and_then_the_connection_closes() {
    let server = Server::start(&[]);
    for start in [header(3, OP_MSG), header(-1, OP_MSG), header(1000, 12345)] {
        let mut socket = Socket::to(&server);
        assert_eq!(at(&socket.send(&start).send(&[7; 100_000]).receive().body, "code"), "17");
        assert!(socket.is_closed());
    }
}

#[test]
fn a_claimed_length_is_refused_before_its_bytes_arrive() {
    let server = Server::start(&[]);
    assert_eq!(at(&Socket::to(&server).send(&header(i32::MAX, OP_MSG)).receive().body, "code"), "17");
}

#[test]
fn the_handshake_may_be_a_legacy_query() {
    let server = Server::start(&[]);
    let wrapped = doc! { "$query": doc! { "isMaster": 1, "helloOk": true, "backpressure": true } };
    let reply = Socket::to(&server).send(&query("admin.$cmd", &wrapped)).receive();
    assert_eq!(reply.opcode, 1);
    assert_eq!(["ismaster", "helloOk", "maxWireVersion"].map(|name| at(&reply.body, name)), ["true", "true", "25"]);
}

#[test]
fn a_checksum_is_answered_with_one() {
    let server = Server::start(&[]);
    let reply = Socket::to(&server).send(&with_checksum(&body("{ping: 1}"))).receive();
    let (covered, checksum) = reply.frame.split_last_chunk().unwrap();
    assert_eq!((reply.flags, *checksum), (CHECKSUM, crc_fast::crc32_iscsi(covered).to_le_bytes()));
    assert_eq!(at(&reply.body, "ok"), "1.0");
}

#[test]
fn more_to_come_gets_no_reply_however_the_bytes_are_split() {
    let server = Server::start(&[]);
    let quiet = message(MORE_TO_COME, &body("{insert: 'c', documents: [{_id: 1}], writeConcern: {w: 0}}"));
    let bytes =
        [&quiet[..], &quiet, &message(MORE_TO_COME, &body("{bogus: 1}")), &message(0, &body("{count: 'c'}"))].concat();
    for piece in [bytes.len(), 7] {
        let mut socket = Socket::to(&server);
        socket.0.set_nodelay(true).unwrap();
        bytes.chunks(piece).for_each(|chunk| _ = socket.send(chunk));
        assert_eq!(at(&socket.receive().body, "n"), "1");
    }
}

#[test]
fn any_array_may_come_as_a_sequence() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    let spec = doc! { "key": doc! { "a": 1 }, "name": "a" };
    let sections = [sequence("indexes", spec.as_bytes()), body("{createIndexes: 'c'}")].concat();
    assert_eq!(at(&socket.send(&message(0, &sections)).receive().body, "numIndexesAfter"), "2");
    let twice = [body("{insert: 'c', documents: [{}]}"), sequence("documents", spec.as_bytes())].concat();
    assert_eq!(at(&socket.send(&message(0, &twice)).receive().body, "code"), "40413");
}

#[test]
fn an_exhaust_cursor_streams_its_batches() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    socket.run("{insert: 'c', documents: [{_id: 0}, {_id: 1}, {_id: 2}, {_id: 3}, {_id: 4}, {_id: 5}]}");
    let id = at(&socket.run("{find: 'c', batchSize: 1}"), "cursor.id");
    socket.send(&message(EXHAUST_ALLOWED, &body(&format!("{{getMore: {id}, collection: 'c', batchSize: 2}}"))));
    let mut previous = REQUEST_ID;
    for (first, flags) in [("1", MORE_TO_COME), ("3", MORE_TO_COME), ("5", 0)] {
        let reply = socket.receive();
        assert_eq!((reply.response_to, reply.flags), (previous, flags));
        assert_eq!(at(&reply.body, "cursor.nextBatch.0._id"), first);
        previous = reply.id;
    }
}

#[test]
fn every_compressor_carries_documents_both_ways() {
    let server = Server::start(&[]);
    for name in ["snappy", "zlib", "zstd"] {
        let hello = Socket::to(&server).run(&format!("{{hello: 1, compression: ['other', '{name}']}}"));
        assert_eq!(at(&hello, "compression.0"), format!("\"{name}\""));
        let client = Client::with_uri_str(format!("{}&compressors={name}", server.uri())).unwrap();
        let collection = client.database("test").collection(name);
        let documents: Vec<_> =
            (0..20).map(|id| mongodb::bson::doc! { "_id": id, "text": name.repeat(id as usize * 999) }).collect();
        collection.insert_many(&documents).run().unwrap();
        assert_eq!(contents(&collection), documents);
    }
}
