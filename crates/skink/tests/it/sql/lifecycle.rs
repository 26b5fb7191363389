//! Stopping a statement, a transaction, a connection and the server.

use mongodb::bson::doc;
use postgres::NoTls;

use super::wire::{Wire, query};
use super::{ask, connect, connect_with, port, start};
use crate::harness::{Folder, Server, eventually};

const ENDLESS: &str = "select count(*) from generate_series(1, 1000000000000)";

fn running_operation(server: &Server) -> i32 {
    let admin = server.client().database("admin");
    eventually("the statement runs", || {
        let reply = admin.run_command(doc! { "currentOp": 1, "command.sql": ENDLESS }).run().unwrap();
        reply.get_array("inprog").ok()?.first()?.as_document()?.get_i32("opid").ok()
    })
}

#[test]
fn a_statement_is_stopped_by_a_cancel_a_kill_or_its_time_limit() {
    let server = start("");
    let mut client = connect(&server);
    let token = client.cancel_token();
    let cancel = |_| token.cancel_query(NoTls).unwrap();
    let kill =
        |id: i32| _ = server.client().database("admin").run_command(doc! { "killOp": 1, "op": id }).run().unwrap();
    for stop in [&cancel as &dyn Fn(i32), &kill] {
        std::thread::scope(|scope| {
            let asked = scope.spawn(|| ask(&mut client, ENDLESS));
            stop(running_operation(&server));
            assert_eq!(asked.join().unwrap(), "57014");
        });
        assert_eq!(ask(&mut client, "select 1"), "1");
    }
    assert_eq!(ask(&mut client, &format!("set statement_timeout = '50ms'; {ENDLESS}")), "57014");
    let mut hasty = connect_with(&server, "user=u options='-c statement_timeout=50'").unwrap();
    assert_eq!(ask(&mut hasty, ENDLESS), "57014");
}

#[test]
fn a_transaction_ends_with_its_lifetime_or_its_connection() {
    let server = start("--setParameter transactionLifetimeLimitSeconds=1");
    let (mut idle, mut leaving, mut other) = (connect(&server), connect(&server), connect(&server));
    ask(&mut other, "create table t (id int primary key, n int)");
    ask(&mut other, "insert into t values (1, 0), (2, 0)");
    assert_eq!(ask(&mut idle, "begin; update t set n = 100 where id = 1"), "");
    assert_eq!(ask(&mut leaving, "begin; update t set n = 100 where id = 2"), "");
    drop(leaving);
    eventually("the rows are free", || ask(&mut other, "update t set n = n + 1").is_empty().then_some(()));
    assert_eq!(ask(&mut idle, "commit"), "25P04");
    assert_eq!(ask(&mut idle, "rollback; select n from t"), "1; 1");
}

#[test]
fn a_shutdown_tells_clients_and_keeps_only_what_was_committed() {
    let server = start("");
    let (mut idle, mut busy) = (Wire::ready(&server), Wire::ready(&server));
    idle.exchange(&[&query("create table t (n int)")]);
    idle.exchange(&[&query("insert into t values (1)")]);
    assert!(idle.exchange(&[&query("begin; insert into t values (2)")]).ends_with("Z(T)"));
    let busy = std::thread::spawn(move || busy.exchange(&[&query(ENDLESS)]));
    running_operation(&server);
    let folder = server.terminate();
    assert_eq!(idle.exchange(&[]), "E(57P01) EOF");
    assert!(busy.join().unwrap().starts_with("E(57P01)"));

    let server = folder.start(&["--sql-port", "0"]);
    assert_eq!(ask(&mut connect(&server), "insert into t values (3)"), "");
    let server = server.kill().start(&["--sql-port", "0"]);
    assert_eq!(ask(&mut connect(&server), "select n from t"), "1; 3");
}

#[test]
fn the_port_and_the_limit_on_connections_are_the_servers() {
    let server = start("--maxConns 1");
    let complaint = Folder::new().failed_start(&["--sql-port", &port(&server).to_string()]);
    assert!(complaint.contains("choose another --sql-port"), "{complaint}");
    let first = connect(&server);
    assert_eq!(Wire::open(&server).receive(), "EOF");
    drop(first);
    eventually("there is room", || connect_with(&server, "user=u").ok());
}
