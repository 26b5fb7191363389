//! Many connections, and clients that stall: neither stops the others, and what they hold has a bound.

use std::io::Read;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skink_value::Value;

use crate::harness::{Server, eventually};
use crate::raw::{OP_MSG, Socket, at, body, header, message};

const EXHAUST_ALLOWED: u32 = 1 << 16;

/// 16 MB in documents of 100 kB.
fn fill(server: &Server) -> Socket {
    let mut socket = Socket::to(server);
    let insert = message(0, &body(&format!("{{insert: 'c', documents: [{{text: '{}'}}]}}", "x".repeat(100_000))));
    (0..160).for_each(|_| assert_eq!(at(&socket.send(&insert).receive().body, "n"), "1"));
    socket
}

fn batch_size(socket: &mut Socket) -> usize {
    let reply = socket.run("{find: 'c', batchSize: 1000}");
    reply.get("cursor").and_then(|cursor| cursor.as_doc()?.get("firstBatch")).and_then(Value::as_array).unwrap().len()
}

#[test]
fn two_thousand_connections_are_served_although_half_of_them_stall() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let server = Server::start(&["--setParameter", "connectionBuffersMegabytes=1"]);
    let mut sockets: Vec<_> = (0..2000).map(|_| Socket::to(&server)).collect();
    let (stalled, lively) = sockets.split_at_mut(1000);
    stalled.iter_mut().for_each(|socket| _ = socket.send(&header(48_000_000, OP_MSG)).send(&[0; 100]));
    lively.iter_mut().for_each(|socket| assert_eq!(at(&socket.run("{count: 'c'}"), "n"), "0"));
    // What was only announced takes nothing from the budget.
    let large = format!("{{insert: 'c', documents: [{{text: '{}'}}]}}", "x".repeat(2 << 20));
    assert_eq!(at(&lively[0].run(&large), "n"), "1");
}

#[test]
fn a_stalled_client_is_closed_and_an_idle_one_is_not() {
    let server = Server::start(&["--setParameter", "stalledConnectionTimeoutMillis=1000"]);
    let mut idle = fill(&server);
    let [mut in_header, mut in_body, mut deaf] = [(); 3].map(|()| Socket::to(&server));
    in_header.send(&[64, 0]);
    in_body.send(&header(48_000_000, OP_MSG)).send(&[0; 500_000]);
    let cursor = at(&deaf.run("{find: 'c', batchSize: 0}"), "cursor.id");
    let more = format!("{{getMore: {cursor}, collection: 'c', batchSize: 10}}");
    deaf.send(&message(EXHAUST_ALLOWED, &body(&more)));

    assert!(in_header.is_closed() && in_body.is_closed());
    let mut watcher = Socket::to(&server);
    eventually("all three have been closed", || {
        (at(&watcher.run("{getLog: 'global', $db: 'admin'}"), "log").matches("the client stalled").count() == 3)
            .then_some(())
    });
    assert!(deaf.0.read_to_end(&mut Vec::new()).unwrap() < 16_000_000);
    assert_eq!(at(&idle.run(&more), "code"), "43");
}

#[test]
fn batches_shrink_while_unread_replies_hold_the_memory() {
    let server = Server::start(&["--setParameter", "connectionBuffersMegabytes=24"]);
    let mut other = fill(&server);
    assert_eq!(batch_size(&mut other), 160);
    other.run("{ping: 1}");

    let mut deaf: Vec<_> = (0..20).map(|_| Socket::to(&server)).collect();
    let mut promised = 0;
    for socket in &mut deaf {
        let mut length = [0; 4];
        socket.send(&message(0, &body("{find: 'c', batchSize: 1000}"))).0.read_exact(&mut length).unwrap();
        promised += i32::from_le_bytes(length);
    }
    // Those small enough for the kernel to take whole cost the server nothing.
    assert!(promised < 20 * 8_000_000, "{promised}");
    assert!((1..160).contains(&batch_size(&mut other)));
    drop(deaf);
    eventually("batches are whole again", || (batch_size(&mut other) == 160).then_some(()));
}
