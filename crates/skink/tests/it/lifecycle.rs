//! Starting and stopping.

use mongodb::bson::doc;
use rustix::process::Signal;

use crate::harness::{Folder, Server, contents};
use crate::raw::{Socket, at, body, message};

#[test]
fn writes_survive_every_way_of_stopping() {
    let by_command = |server: Server| {
        assert!(Socket::to(&server).send(&message(0, &body("{shutdown: 1, $db: 'admin'}"))).is_closed());
        server.wait_for_clean_exit()
    };
    let mut server = Server::start(&[]);
    for (stop, id) in [Server::terminate, Server::kill, by_command].into_iter().zip(0..) {
        // Still connected when the server stops.
        let mut socket = Socket::to(&server);
        socket.run(&format!("{{insert: 'c', documents: [{{_id: {id}}}]}}"));
        server = stop(server).start(&[]);
    }
    assert_eq!(contents(&server.collection("c")), [0, 1, 2].map(|id| doc! { "_id": id }));
}

#[test]
fn a_port_in_use_leaves_the_folder_untouched() {
    let (server, folder) = (Server::start(&[]), Folder::new());
    assert!(folder.failed_start(&["--port", &server.port.to_string()]).contains("already in use"));
    assert!(!folder.data().exists());
}

#[test]
fn other_signals_leave_the_server_running() {
    let server = Server::start(&[]);
    [Signal::XFSZ, Signal::HUP, Signal::USR1].into_iter().for_each(|signal| server.signal(signal));
    assert_eq!(at(&Socket::to(&server).run("{ping: 1}"), "ok"), "1.0");
    server.terminate();
}

#[test]
fn connections_past_the_limit_are_closed() {
    let server = Server::start(&["--maxConns", "1"]);
    let mut first = Socket::to(&server);
    assert!(Socket::to(&server).is_closed());
    assert_eq!(at(&first.run("{ping: 1}"), "ok"), "1.0");
}

#[test]
fn stopping_interrupts_a_running_operation() {
    let server = Server::start(&[]);
    server.collection("c").insert_many((0..20_000).map(|id| doc! { "_id": id })).run().unwrap();
    let mut socket = Socket::to(&server);
    let slow = format!("{{count: 'c', query: {{$expr: {{$and: [{}]}}}}}}", "{$gte: ['$_id', 0]}, ".repeat(5000));
    socket.send(&[message(0, &body("{ping: 1}")), message(0, &body(&slow))].concat()).receive();
    // The count has arrived, but only time shows that it has begun.
    std::thread::sleep(std::time::Duration::from_millis(200));
    server.terminate();
    assert!(socket.0.peek(&mut [0]).is_ok_and(|size| size == 0) || at(&socket.receive().body, "code") == "11600");
}
