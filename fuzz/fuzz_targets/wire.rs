//! One frame, taken apart as a connection does. Whatever is accepted must hold only valid documents.

#![no_main]

use libfuzzer_sys::fuzz_target;
use skink_fuzz::{document, samples, write_seeds};
use skink_server::wire::{
    self, Codec, Compression, Envelope, HEADER_SIZE, Header, Message, OP_COMPRESSED, OP_MSG, OP_QUERY,
};
use skink_value::Doc;

fn framed(opcode: i32, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [[(HEADER_SIZE + body.len()) as i32, 1, 0, opcode].map(i32::to_le_bytes).as_flattened(), &body].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let (insert, hello) = (document("{insert: 'c', $db: 'test'}"), document("{$query: {isMaster: 1}}"));
    let sequence = [b"documents\0", samples()[0].as_bytes(), samples()[4].as_bytes()].concat();
    let size = (sequence.len() as i32 + 4).to_le_bytes();
    let mut frames = vec![
        framed(OP_MSG, &[&[0; 5], insert.as_bytes(), &[1], &size, &sequence]),
        framed(OP_QUERY, &[&[0; 4], b"admin.$cmd\0", &[0; 8], hello.as_bytes()]),
    ];
    for compression in [Compression::Noop, Compression::Snappy, Compression::Zlib, Compression::Zstd] {
        let mut packed = Vec::new();
        Codec::default().deflate(compression, &frames[0], &mut packed).unwrap();
        frames.push(packed);
    }
    frames
}

fn read(frame: &[u8]) {
    let check = |document: &Doc| _ = Doc::validate(document.as_bytes()).unwrap();
    if Header::of(frame).opcode == OP_QUERY {
        wire::unwrap_query(frame).iter().for_each(|body| check(body));
    } else if let Ok(message) = Message::parse(frame) {
        check(message.body);
        message.merged_except(None).iter().for_each(|body| check(body));
        for sequence in message.sequences {
            assert_eq!(sequence.documents().inspect(|document| check(document)).count(), sequence.count);
        }
    }
    let (envelope, mut reply) = (Envelope::answering(frame), Vec::new());
    envelope.begin(&mut reply);
    envelope.finish(&mut reply, 1, false);
}

fuzz_target!(init: write_seeds("wire", seeds()), |frame: &[u8]| {
    let mut plain = Vec::new();
    if Header::of(frame).opcode != OP_COMPRESSED {
        read(frame);
    } else if Codec::default().inflate(frame, &mut plain, |_| Ok(())).is_ok() {
        read(&plain);
    }
});
