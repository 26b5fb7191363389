//! Values in binary, through a driver that prepares every statement.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use mongodb::bson::doc;
use postgres::Client;
use postgres::types::{FromSqlOwned, ToSql, Type};

use super::{ask, connect, start, state};

fn assert_echoed<T: ToSql + FromSqlOwned + Sync + PartialEq + Debug>(
    client: &mut Client,
    kind: Type,
    value: T,
    text: &str,
) {
    let statement = client.prepare_typed("select $1, $1::text", &[kind]).unwrap();
    let row = client.query_one(&statement, &[&value]).unwrap();
    assert_eq!((row.get::<_, T>(0), row.get(1)), (value, text));
}

#[test]
fn each_type_comes_back_as_it_went() {
    let server = start("");
    let client = &mut connect(&server);
    assert_echoed(client, Type::BOOL, true, "true");
    assert_echoed(client, Type::INT4, i32::MIN, "-2147483648");
    assert_echoed(client, Type::INT8, 1_i64 << 60, "1152921504606846976");
    assert_echoed(client, Type::FLOAT8, -0.25_f64, "-0.25");
    assert_echoed(client, Type::VARCHAR, "it's é".to_owned(), "it's é");
    assert_echoed(client, Type::BYTEA, vec![0_u8, 255], "\\x00ff");
    let time = SystemTime::UNIX_EPOCH - Duration::from_millis(1500);
    assert_echoed(client, Type::TIMESTAMPTZ, time, "1969-12-31 23:59:58.5+00");

    let among =
        client.prepare_typed("select 2 = any($1), 5 = any($1), 'b' = any($2)", &[Type::INT8_ARRAY, Type::TEXT_ARRAY]);
    let row = client.query_one(&among.unwrap(), &[&vec![Some(2_i64), None], &vec!["a"]]).unwrap();
    assert_eq!([0, 1, 2].map(|place| row.get::<_, Option<bool>>(place)), [Some(true), None, Some(false)]);
}

#[test]
fn types_are_inferred_and_both_protocols_see_the_same_data() {
    let server = start("");
    let (mut client, people) = (connect(&server), server.collection("people"));
    people.insert_one(doc! { "_id": 1, "name": "Ada", "age": 36 }).run().unwrap();
    assert_eq!(client.execute("update people set age = $1 where name = $2", &[&37_i64, &"Ada"]).unwrap(), 1);
    assert_eq!(people.count_documents(doc! { "age": 37 }).run().unwrap(), 1);

    let ages = client.prepare("select age from people order by _id").unwrap();
    let touch = client.prepare("update people set seen = true returning age").unwrap();
    people.insert_one(doc! { "_id": 2, "age": 5.0 }).run().unwrap();
    let read: Vec<i64> = client.query(&ages, &[]).unwrap().iter().map(|row| row.get(0)).collect();
    assert_eq!(read, [37, 5]);

    // What no longer fits the announced type is refused, not rounded, and a write that met it is undone.
    people.insert_one(doc! { "_id": 3, "age": 5.5 }).run().unwrap();
    assert_eq!(state(&client.query(&ages, &[]).unwrap_err()), "0A000");
    assert_eq!(state(&client.query(&touch, &[]).unwrap_err()), "0A000");
    assert_eq!(people.count_documents(doc! { "seen": true }).run().unwrap(), 0);
    assert_eq!(ask(&mut client, "select age from people order by _id"), "37; 5; 5.5");
}
