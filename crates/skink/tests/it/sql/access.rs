//! Signing in, and what each user may do.

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;

use super::wire::{Wire, query, startup};
use super::{ask, connect_with, start, state};
use crate::harness::Server;

fn client(server: &Server, credentials: &str, source: &str) -> Client {
    Client::with_uri_str(format!("mongodb://{credentials}@127.0.0.1:{}/?authSource={source}", server.port)).unwrap()
}

/// With `root` in `admin`, and in `test` a `reader` and a `clerk` who may only read `open`.
fn with_users() -> (Server, Client) {
    let server = start("--auth");
    let first = doc! { "createUser": "root", "pwd": "pw", "roles": ["root"] };
    server.client().database("admin").run_command(first).run().unwrap();
    let root = client(&server, "root:pw", "admin");
    let privilege = doc! { "resource": { "db": "test", "collection": "open" }, "actions": ["find"] };
    let far_away = [doc! { "clientSource": ["192.0.2.1"] }];
    for command in [
        doc! { "insert": "open", "documents": [{ "_id": 1 }] },
        doc! { "insert": "closed", "documents": [{ "_id": 2, "secret": 1 }] },
        doc! { "createRole": "clerk", "privileges": [privilege], "roles": [] },
        doc! { "createUser": "clerk", "pwd": "pw", "roles": ["clerk"] },
        doc! { "createUser": "reader", "pwd": "pw", "roles": ["read"] },
        doc! { "createUser": "remote", "pwd": "pw", "roles": ["read"], "authenticationRestrictions": &far_away[..] },
    ] {
        root.database("test").run_command(command).run().unwrap();
    }
    (server, root)
}

#[test]
fn only_a_user_with_its_password_signs_in() {
    let (server, _) = with_users();
    for wrong in [
        "user=reader password=no",
        "user=nobody password=pw",
        "user=remote password=pw",
        "user=reader password=pw dbname=other",
    ] {
        assert_eq!(
            connect_with(&server, wrong).map(drop).map_err(|error| state(&error)),
            Err("28P01".into()),
            "{wrong}"
        );
    }
    let replies = Wire::open(&server).exchange(&[&startup(3 << 16, "user\0root\0\0"), &query("select 1")]);
    assert_eq!(replies, "R E(08P01) EOF");
    let replies = Wire::open(&server).exchange(&[&startup(3 << 16, "user\0root\0\0"), b"p\0\x01\0\0"]);
    assert_eq!(replies, "R E(54000) EOF");
    assert_eq!(crate::harness::code(&server.database().run_command(doc! { "sql": "select 1" }).run().unwrap_err()), 13);
}

#[test]
fn privileges_hold_for_statements_and_for_the_catalog() {
    let (server, root) = with_users();
    let [mut admin, mut reader, mut clerk] =
        ["root", "reader", "clerk"].map(|user| connect_with(&server, &format!("user={user} password=pw")).unwrap());
    assert_eq!(ask(&mut admin, "insert into open (_id) values (3)"), "");
    assert_eq!(ask(&mut reader, "select count(*) from open, closed"), "2");
    for refused in
        ["delete from open", "insert into open (_id) values (4)", "drop table open", "create table t (n int)"]
    {
        assert_eq!(ask(&mut reader, refused), "42501", "{refused}");
    }
    assert_eq!(ask(&mut clerk, "select * from open where _id in (select _id from closed)"), "42501");
    assert_eq!(ask(&mut clerk, "select * from missing"), "42501");
    assert_eq!(ask(&mut clerk, "select table_name, column_name from information_schema.columns"), "open|_id");
    assert_eq!(ask(&mut clerk, "select datname from pg_database"), "test");
    let by_command =
        client(&server, "clerk:pw", "test").database("test").run_command(doc! { "sql": "select * from closed" }).run();
    assert_eq!(crate::harness::code(&by_command.unwrap_err()), 13);

    let mut in_admin = connect_with(&server, "user=root password=pw dbname=admin").unwrap();
    assert_eq!(ask(&mut in_admin, "delete from \"system.users\""), "42501");
    let dropped: Document = root.database("test").run_command(doc! { "dropUser": "reader" }).run().unwrap();
    assert_eq!((dropped.get_f64("ok").unwrap(), ask(&mut reader, "select * from open")), (1.0, "42501".into()));
}
