//! The `sql` command.

use mongodb::bson::{Document, doc};

use super::start;
use crate::raw::{Socket, at};

#[test]
fn it_replies_with_columns_and_a_cursor() {
    let server = start("");
    let mut socket = Socket::to(&server);
    let reply = socket.run("{sql: 'select $1 + 1 as n, $2 as n, null as x', parameters: [1, {a: true}]}");
    assert_eq!(at(&reply, "columns.1.type") + &at(&reply, "tag"), r#""jsonb""SELECT 1""#);
    assert_eq!(at(&reply, "cursor.firstBatch.0"), "{ n: 2, n_2: { a: true }, x: null }");

    let series = doc! { "sql": "select n from generate_series(1, 5000) as s(n)", "cursor": { "batchSize": 7 } };
    let rows = server.database().run_cursor_command(series).batch_size(1000).run().unwrap();
    let number = |row: mongodb::error::Result<Document>| row.unwrap().get_i32("n").unwrap();
    assert!(rows.map(number).eq(1..=5000));

    let reply = socket.run("{sql: 'select 1; select nope(1)'}");
    assert_eq!([at(&reply, "sqlState"), at(&reply, "position")], ["\"42883\"", "18"]);
    assert_eq!(at(&socket.run("{sql: 'select $1'}"), "code"), "2");
    assert_eq!(
        at(&socket.run("{sql: 'select count(*) from generate_series(1, 1000000000000)', maxTimeMS: 20}"), "code"),
        "50"
    );
}

#[test]
fn a_transaction_spans_commands_only_in_a_session_that_asks() {
    let server = start("");
    let (client, count) = (server.client(), || server.collection("t").count_documents(doc! {}).run().unwrap());
    let mut session = client.start_session().run().unwrap();
    let id = session.id().clone();
    let mut run = |command| client.database("test").run_command(command).session(&mut session).run();
    run(doc! { "sql": "create table t (n int)" }).unwrap();
    assert!(run(doc! { "sql": "begin; insert into t values (1)" }).unwrap_err().to_string().contains("rolled back"));

    let begun = run(doc! { "sql": "begin; insert into t values (2)", "session": "start" }).unwrap();
    assert_eq!((begun.get_bool("inTransaction").unwrap(), count()), (true, 0));
    run(doc! { "sql": "commit; begin; insert into t values (3)", "session": "continue" }).unwrap();
    run(doc! { "endSessions": [id] }).unwrap();
    let late = run(doc! { "sql": "insert into t values (4)", "session": "continue" }).unwrap_err();
    assert_eq!((crate::harness::code(&late), count()), (251, 1));
}
