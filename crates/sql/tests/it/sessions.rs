//! Transactions between sessions, privileges, parameters, descriptions and the positions of errors.

use skink_sql::{Action, Datum, Status, Type};
use skink_value::doc;

use crate::client::{Client, cells};

fn state(client: &mut Client, text: &str) -> &'static str {
    client.execute(text, &[]).err().map_or("", |error| error.state.0)
}

#[test]
fn a_transaction_sees_one_snapshot_and_the_later_writer_loses() {
    let mut first = Client::new();
    let mut second = Client::of(&first.site);
    first.rows("INSERT INTO t (_id, n) VALUES (1, 0); BEGIN; SELECT * FROM t");
    second.rows("UPDATE t SET n = 5");
    assert_eq!(first.rows("SELECT n FROM t"), ["0"]);
    assert_eq!(state(&mut first, "UPDATE t SET n = n + 1; COMMIT"), "40001");
    first.rows("ROLLBACK; BEGIN; INSERT INTO t (_id) VALUES (2)");
    assert_eq!(second.rows("SELECT count(*) FROM t"), ["1"]);
    assert!(first.execute("COMMIT", &[]).unwrap().has_committed);
    assert_eq!(second.rows("SELECT n FROM t"), ["5", "NULL"]);
}

#[test]
fn lone_statements_that_collide_lose_no_update() {
    let mut client = Client::new();
    client.rows("INSERT INTO t (n) VALUES (0), (0)");
    std::thread::scope(|scope| {
        for mut writer in [(); 4].map(|()| Client::of(&client.site)) {
            scope.spawn(move || (0..100).for_each(|_| drop(writer.rows("UPDATE t SET n = n + 1"))));
        }
    });
    assert_eq!(client.rows("SELECT n FROM t"), ["400", "400"]);
}

#[test]
fn a_batch_is_all_or_nothing() {
    let mut client = Client::new();
    client.rows("CREATE TABLE t (n int)");
    client.session.begin_implicit();
    assert_eq!(state(&mut client, "INSERT INTO t VALUES (1); SELECT 1 / 0"), "22012");
    assert_eq!((client.session.end_implicit().unwrap(), client.session.status()), (false, Status::Idle));
    assert_eq!(client.rows("SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn every_table_of_a_statement_needs_its_privilege() {
    let mut client = Client::new();
    client.rows("INSERT INTO secret (a) VALUES (1); INSERT INTO open (a) VALUES (1); CREATE INDEX i ON secret (a)");
    let actions =
        [Action::Find, Action::Update, Action::Remove, Action::DropCollection, Action::CreateIndex, Action::DropIndex];
    client.forbidden.0 = actions.map(|action| (action, "secret")).into();
    client.forbidden.0.extend([
        (Action::Insert, "open"),
        (Action::Find, "absent"),
        (Action::CreateCollection, "absent"),
    ]);
    for text in [
        "SELECT * FROM secret",
        "SELECT * FROM absent",
        "EXPLAIN SELECT 1 FROM open WHERE a IN (SELECT a FROM secret)",
        "UPDATE open SET a = 2 FROM secret",
        "UPDATE secret SET a = 2",
        "DELETE FROM secret",
        "TRUNCATE secret",
        "INSERT INTO open (a) VALUES (1)",
        "INSERT INTO secret (a) VALUES (1) RETURNING *",
        "INSERT INTO secret (a) VALUES (1) ON CONFLICT DO NOTHING",
        "CREATE TABLE absent (a int)",
        "CREATE INDEX ON secret (b)",
        "DROP INDEX i",
        "DROP TABLE secret",
    ] {
        assert_eq!(state(&mut client, text), "42501", "{text}");
    }
    assert_eq!(state(&mut client, "SELECT * FROM SECRET"), "42P01");
    assert_eq!(state(&mut client, "INSERT INTO secret (a) VALUES (2)"), "");
}

#[test]
fn a_parameter_is_a_value_and_never_an_operator() {
    let mut client = Client::new();
    client.rows("INSERT INTO t (_id, v) VALUES (1, 'x'), (2, '{\"$ne\": 0}'::jsonb), (3, '$v')");
    for (value, found) in
        [(Datum::from_bson(skink_value::Value::Document(&doc! { "$ne": 0 })), "2"), (Datum::text("$v"), "3")]
    {
        assert_eq!(cells(client.execute("SELECT _id FROM t WHERE v = $1", &[value]).unwrap()), [[found]]);
    }
}

#[test]
fn a_statement_is_described_without_being_run() {
    let mut client = Client::new();
    client.rows("CREATE TABLE t (id int, price numeric(8,2)); INSERT INTO t (id, seen) VALUES (1, now())");
    let mut describe = |text: &str| {
        let described =
            client.with_call(|session, call| session.describe(call, &skink_sql::parse(text).unwrap()[0], &[])).unwrap();
        (described.parameters, Vec::from_iter(described.columns.into_iter().flatten().map(|column| column.kind)))
    };
    assert_eq!(
        describe("SELECT id, price * 2, seen, count(*) OVER () FROM t WHERE id = $1 AND seen > $2 LIMIT $3"),
        (
            vec![Type::Int4, Type::TimestampTz, Type::Int8],
            vec![Type::Int4, Type::Numeric, Type::TimestampTz, Type::Int8]
        )
    );
    assert_eq!(
        describe("INSERT INTO t VALUES ($1, $2) RETURNING id"),
        (vec![Type::Int4, Type::Numeric], vec![Type::Int4])
    );
    assert_eq!(client.rows("SELECT count(*) FROM t"), ["1"]);
}

#[test]
fn a_star_has_the_fields_that_a_sample_misses() {
    let mut client = Client::new();
    client
        .site
        .insert(
            "t",
            (0..5000).map(|id| {
                if id == 2345 {
                    doc! { "_id": id, "rare": "here" }
                } else {
                    doc! { "_id": id }
                }
            }),
        )
        .unwrap();
    assert_eq!(client.rows("SELECT * FROM t WHERE _id IN (1, 2345)"), ["1|NULL", "2345|here"]);
    assert_eq!(client.rows("SELECT count(rare) FROM (SELECT * FROM t) everything"), ["1"]);
    assert_eq!(client.rows("SELECT rare FROM (VALUES (1)) v(x), t WHERE rare IS NOT NULL"), ["here"]);
    assert_eq!(client.rows("SELECT (SELECT max(rare) FROM t) FROM (VALUES ('outer')) v(rare)"), ["here"]);
}

#[test]
fn an_error_points_at_its_cause() {
    let mut client = Client::new();
    for (text, state, cause) in [
        ("SELECT 'é';\nSELECT 1 FORM t", "42601", "t"),
        ("SELECT 'é', 'open", "42601", "'open"),
        ("SELECT 1 FROM nowhere", "42P01", "nowhere"),
        ("SELECT 1,\n  2 + frobnicate(3)", "42883", "frobnicate(3)"),
        ("SELECT 1 WHERE 'x'::int = 1", "22P02", "'x'::int = 1"),
        ("SELECT 1; GRANT ALL ON t TO u", "0A000", "GRANT ALL ON t TO u"),
    ] {
        let error = client.execute(text, &[]).err().unwrap();
        assert_eq!(
            (error.state.0, &String::from_iter(text.chars().skip(error.position.unwrap() - 1))[..]),
            (state, cause)
        );
    }
}
