//! Requests that arrive together: each is answered, in its connection's order, whatever the others do.

use std::net::Shutdown;

use rustix::process::Signal;

use crate::harness::Server;
use crate::raw::{Socket, at, body, message};

/// Connections that have each been served before, and are now idle.
fn connections(server: &Server, count: usize) -> Vec<Socket> {
    let mut sockets: Vec<_> = (0..count).map(|_| Socket::to(server)).collect();
    sockets.iter_mut().for_each(|socket| assert_eq!(at(&socket.run("{count: 'c'}"), "n"), "0"));
    sockets
}

/// The server finds all that `send` sends at one moment.
fn together(server: &Server, send: impl FnOnce()) {
    server.signal(Signal::STOP);
    send();
    server.signal(Signal::CONT);
}

/// A request of exactly `size` bytes, whose reply holds `number`.
fn echo(number: usize, size: usize) -> Vec<u8> {
    let stages = format!("[{{$documents: [{{number: {number}}}]}}]");
    let padded = |text: &str| {
        message(0, &body(&format!("{{aggregate: 1, pipeline: {stages}, cursor: {{}}, comment: '{text}'}}")))
    };
    padded(&"x".repeat(size - padded("").len()))
}

fn echoed(socket: &mut Socket) -> usize {
    at(&socket.receive().body, "cursor.firstBatch.0.number").parse().unwrap()
}

#[test]
fn no_request_or_reply_waits_for_one_that_is_blocked() {
    let server = Server::start(&[]);
    let (mut sockets, mut writer) = (connections(&server, 40), Socket::to(&server));
    writer.run("{create: 'news', capped: true, size: 4096}");
    writer.run("{insert: 'news', documents: [{}]}");
    let waits = |place: usize| place % 7 == 3;
    let request = |(place, socket): (usize, &mut Socket)| {
        if !waits(place) {
            return echo(place, 200);
        }
        let cursor = at(&socket.run("{find: 'news', tailable: true, awaitData: true}"), "cursor.id");
        message(0, &body(&format!("{{getMore: {cursor}, collection: 'news', maxTimeMS: 600000}}")))
    };
    let requests: Vec<_> = sockets.iter_mut().enumerate().map(request).collect();
    together(&server, || sockets.iter_mut().zip(&requests).for_each(|(socket, request)| _ = socket.send(request)));

    let (waiting, others): (Vec<_>, Vec<_>) = sockets.iter_mut().enumerate().partition(|(place, _)| waits(*place));
    others.into_iter().for_each(|(place, socket)| assert_eq!(echoed(socket), place));
    writer.run("{insert: 'news', documents: [{_id: 7}]}");
    waiting.into_iter().for_each(|(_, socket)| assert_eq!(at(&socket.receive().body, "cursor.nextBatch.0._id"), "7"));
}

#[test]
fn the_end_of_a_stream_is_noticed_when_it_comes_with_a_request() {
    let server = Server::start(&[]);
    let mut sockets = connections(&server, 20);
    together(&server, || {
        for (place, socket) in sockets.iter_mut().enumerate() {
            socket.send(&echo(place, 200)).0.shutdown(Shutdown::Write).unwrap();
        }
    });
    for (place, socket) in sockets.iter_mut().enumerate() {
        assert_eq!(echoed(socket), place);
        assert!(socket.is_closed());
    }
}

#[test]
fn a_request_is_noticed_behind_one_that_fills_a_read_exactly() {
    let server = Server::start(&[]);
    let sizes = [12, 13, 14, 15].map(|bits| 1 << bits);
    let mut sockets = connections(&server, sizes.len());
    together(&server, || {
        sockets.iter_mut().zip(sizes).for_each(|(socket, size)| _ = socket.send(&echo(1, size)).send(&echo(2, 200)));
    });
    sockets.iter_mut().for_each(|socket| assert_eq!([echoed(socket), echoed(socket)], [1, 2]));
}

#[test]
fn replies_keep_their_order_however_requests_are_split_and_overlap() {
    let server = Server::start(&[]);
    let converse = |seed: u64, mut socket: Socket| {
        let mut random = fastrand::Rng::with_seed(seed);
        socket.0.set_nodelay(true).unwrap();
        for _ in 0..40 {
            let count = random.usize(1..4);
            let bytes: Vec<u8> =
                (0..count).flat_map(|number| echo(number, [200, 200, 16 << 10, 40_000][random.usize(..4)])).collect();
            let is_journaled = random.u8(..4) == 0;
            if is_journaled {
                socket.send(&message(0, &body("{insert: 'other', documents: [{}], writeConcern: {j: true}}")));
            }
            let (first, rest) = bytes.split_at(random.usize(..bytes.len()));
            socket.send(first).send(rest);
            if is_journaled {
                assert_eq!(at(&socket.receive().body, "n"), "1");
            }
            (0..count).for_each(|number| assert_eq!(echoed(&mut socket), number, "seed {seed}"));
        }
    };
    std::thread::scope(|scope| {
        (0..).zip(connections(&server, 12)).for_each(|(seed, socket)| _ = scope.spawn(move || converse(seed, socket)));
    });
}
