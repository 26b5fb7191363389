//! Whatever is handed to the query planner, with or without an index, must leave the answer as it is.

use skink_value::notation::parse_value;
use skink_value::{DocBuf, doc};

use crate::client::Client;

const STORED: &str = r#"null;1;5;Long(5);5.0;0.1;Decimal128("0.1");Decimal128("5.00");Long(9007199254740993);-0.0;NaN;"5";"a";"ab";"b";"";"true";
true;false;ISODate("2020-01-01T00:00:00Z");ISODate("2020-01-01T10:00:00Z");"2020-01-01";ObjectId("abcdef012345678901234567");[];[5];[1,"a"];[null];
[[5]];{b:5};{b:[5,"a"]};{b:null};[{b:5}];{};RegExp("a", "");MinKey()"#;

const OPERANDS: &str = "NULL;1;5;5.0;0.1;0.1::float8;9007199254740993;9007199254740992::float8;0;'NaN'::float8;'5';'5'::text;'0.1';'a';'ab';'';'true';true;\
'2020-01-01';date '2020-01-01';'2020-01-01 12:00+02';'abcdef012345678901234567';'[5]';'{5}';'{\"b\":5}';'\"a\"';ARRAY[5];'5'::jsonb;'null'::jsonb;interval '5 ms'";

fn condition(random: &mut fastrand::Rng, depth: u32) -> String {
    let mut pick = |choices: &str| random.choice(Vec::from_iter(choices.split(';'))).unwrap().to_owned();
    let (path, a, b) = (pick("v;v;v;t.v.b;v[0];(v -> 'b');(v ->> 'b');(v ->> 0)"), pick(OPERANDS), pick(OPERANDS));
    let (operator, pattern) = (pick("=;=;<>;<;<=;>;>="), pick("a%;ab%;a_;%b;5;b"));
    match random.u32(..if depth == 0 { 8 } else { 12 }) {
        0 | 1 => format!("{path} {operator} {a}"),
        2 => format!("{a} {operator} {path}"),
        3 => format!("{path} IN ({a}, {b})"),
        4 => format!("{path} BETWEEN {a} AND {b}"),
        5 => format!("{path} IS NULL"),
        6 => format!("{a} = ANY ({path})"),
        7 => format!("{path} LIKE '{pattern}'"),
        8 => format!("NOT ({})", condition(random, depth - 1)),
        9 => format!("{path} IN (SELECT v FROM t WHERE _id % 7 = {})", random.u32(..7)),
        both => format!(
            "({} {} {})",
            condition(random, depth - 1),
            ["AND", "OR"][both as usize % 2],
            condition(random, depth - 1)
        ),
    }
}

#[test]
fn a_filter_never_loses_a_row() {
    let (mut client, mut random) = (Client::new(), fastrand::Rng::with_seed(8));
    let values = STORED.split(';').map(|text| parse_value(text).unwrap_or_else(|error| panic!("{text}: {error}")));
    let documents: Vec<DocBuf> = values.zip(1..).map(|(value, id)| doc! { "_id": id, "v": value }).collect();
    client.site.insert("t", documents.into_iter().chain([doc! { "_id": 0 }])).unwrap();
    let mut wrong = Vec::new();
    for round in 0..3000 {
        if round == 1500 {
            client.rows("CREATE INDEX ON t (v); CREATE INDEX ON t (v.b)");
        }
        let condition = condition(&mut random, 2);
        let tested = client.rows(&format!("SELECT _id FROM t WHERE CASE WHEN {condition} THEN true END ORDER BY 1"));
        if client.rows(&format!("SELECT _id FROM t WHERE {condition} ORDER BY 1")) != tested {
            wrong.push(condition);
        }
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let looped = client.rows("SELECT a._id, b._id FROM t a, t b WHERE CASE WHEN a.v = b.v THEN true END ORDER BY 1, 2");
    assert_eq!(client.rows("SELECT a._id, b._id FROM t a JOIN t b ON a.v = b.v ORDER BY 1, 2"), looped);
    assert_eq!(
        client.rows("SELECT a._id, b._id FROM t a, LATERAL (SELECT _id FROM t WHERE v = a.v) b ORDER BY 1, 2"),
        looped
    );
}

#[test]
fn reading_in_an_indexs_order_gives_the_same_first_rows() {
    let (mut client, mut random) = (Client::new(), fastrand::Rng::with_seed(9));
    let scalars: Vec<_> =
        STORED.split(';').filter(|text| !text.contains('[')).map(|text| parse_value(text).unwrap()).collect();
    let documents = (0..90).map(|id| {
        if id % 9 == 0 {
            doc! { "_id": id }
        } else {
            doc! { "_id": id, "v": random.choice(&scalars) }
        }
    });
    client.site.insert("t", Vec::from_iter(documents)).unwrap();
    client.rows("CREATE INDEX ON t (v DESC); CREATE INDEX ON t (v.b)");
    for _ in 0..500 {
        let (key, order) = (
            random.choice(["v", "t.v.b"]).unwrap(),
            random.choice(["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]).unwrap(),
        );
        let (condition, count) =
            (if random.bool() { condition(&mut random, 1) } else { "_id % 3 > 0".to_owned() }, random.usize(..40));
        let query = format!("SELECT _id FROM t WHERE {condition} ORDER BY {key} {order}, _id DESC");
        let all = client.rows(&query);
        assert_eq!(
            client.rows(&format!("{query} LIMIT {count} OFFSET 1")),
            Vec::from_iter(all.into_iter().skip(1).take(count)),
            "{query}"
        );
    }
}
