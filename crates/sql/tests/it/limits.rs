//! Work that outgrows memory, and statements that are too large or too deep.

use skink_value::doc;

use crate::client::{Client, Site};

#[test]
fn what_does_not_fit_in_memory_spills() {
    let (mut small, mut large) = (Client::of(&Site::new(16 << 20)), Client::new());
    for client in [&small, &large] {
        let documents =
            (0..20_000).map(|id| doc! { "_id": id, "k": id * 7 % 20_000, "text": format!("{:0200}", id % 15_000) });
        client.site.insert("t", documents).unwrap();
    }
    for query in [
        "SELECT text, count(*), sum(k), string_agg(k::text, ',' ORDER BY k) FROM t GROUP BY text",
        "SELECT a._id, b.text FROM t a JOIN t b ON a._id + 1 = b.k",
        "SELECT text, sum(k) OVER (ORDER BY text, k), lag(text) OVER (ORDER BY k) FROM t",
        "WITH w AS (SELECT text FROM t) SELECT * FROM w EXCEPT ALL SELECT DISTINCT * FROM w",
    ] {
        let query = format!("SELECT * FROM ({query}) q ORDER BY q");
        assert!(small.rows(&query) == large.rows(&query), "{query}");
    }
    let error = small.execute("SELECT count(DISTINCT repeat(text, 10)) FROM t", &[]).err().unwrap();
    assert_eq!(error.state.0, "53200");
}

#[test]
fn no_statement_exhausts_the_stack_or_the_memory() {
    let nested =
        |open: &str, close: &str, depth: usize| format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth));
    let mut client = Client::new();
    assert_eq!(client.rows(&nested("", "+1", 4000)), ["4001"]);
    assert_eq!(client.rows(&format!("SELECT x{} FROM (VALUES (1)) v(x)", "+x".repeat(4000))), ["4001"]);
    assert_eq!(client.rows(&nested("", " UNION SELECT 1", 400)), ["1"]);
    let doubling = String::from_iter((1..40).map(|n| format!(", t{n} AS (SELECT x || x AS x FROM t{})", n - 1)));
    for (text, state) in [
        (nested("", "+1", 100_000), "54001"),
        (nested("(", ")", 1000), "54001"),
        (nested("(SELECT ", ")", 1000), "54001"),
        (nested("", "::int", 20_000), "54001"),
        (nested("", ", 1 UNION SELECT 1", 20_000), "54001"),
        (nested("", " UNION SELECT 1", 2000), "54001"),
        (nested("(", "+random() BETWEEN 1 AND 2)", 40), "54001"),
        (nested("", ",1", 1_100_000), "54000"),
        (format!("WITH t0 AS (SELECT 'a' AS x){doubling} SELECT * FROM t39"), "54000"),
        ("SELECT repeat('a', 1e12)".to_owned(), "54000"),
        ("SELECT lpad('a', 2000000000)".to_owned(), "54000"),
        (
            "WITH RECURSIVE r(j) AS (SELECT ARRAY[1] UNION ALL SELECT ARRAY[j] FROM r) SELECT count(*) FROM r"
                .to_owned(),
            "54000",
        ),
    ] {
        assert_eq!(client.execute(&text, &[]).err().map(|error| error.state.0), Some(state), "{:.60}", text);
    }
}

#[test]
fn no_function_panics_on_any_argument() {
    let values = "NULL;0;-1;3;2147483647;9223372036854775807;(-9223372036854775807-1);1e30;1e-30;'NaN'::float8;'-inf'::float8;'NaN'::numeric;\
        '';'é%_\\';'FM99.0';'year';'{1,2}';'[1,{\"a\":2}]'::jsonb;'{\"a\":1}'::jsonb;true;date '9999-12-31';(date '2000-01-01' + 2000000000);\
        to_timestamp(-8e12);interval '-178000000 years';interval '0';time '23:59';'\\x00ff'::bytea";
    let names = "substr left right overlay lpad rpad repeat replace translate split_part string_to_array array_to_string concat_ws format chr \
        to_hex to_char to_date to_timestamp regexp_replace regexp_match regexp_split_to_array like_escape round trunc ceil abs mod div gcd \
        log power width_bucket date_part date_trunc date_bin age make_date timezone jsonb_set jsonb_extract_path array_length array_cat \
        array_remove jsonb_build_object greatest nullif sum avg stddev corr string_agg jsonb_object_agg";
    let (mut client, mut random) = (Client::new(), fastrand::Rng::with_seed(1));
    let mut pick =
        |choices: &str, between: char| random.choice(Vec::from_iter(choices.split(between))).unwrap().to_owned();
    let mut answered = 0;
    for _ in 0..20_000 {
        let [a, b, c] = [(); 3].map(|()| pick(values, ';'));
        let call = match &pick("1 2 2 3 3 operator cast frame", ' ')[..] {
            "operator" => format!("{a} {} {b}", pick("+ - * / % || -> #> @> << < LIKE", ' ')),
            "cast" => format!(
                "({a})::{}",
                pick("int bigint numeric(5,2) float8 date time timestamptz interval jsonb int[]", ' ')
            ),
            "frame" => format!(
                "{} OVER (ORDER BY {a} {} {b} PRECEDING)",
                pick("count(*) ntile(9) lag(1,-9)", ' '),
                pick("ROWS RANGE GROUPS", ' ')
            ),
            count => format!("{}({})", pick(names, ' '), [a, b, c][..count.parse().unwrap()].join(", ")),
        };
        if let Ok(outcome) = client.execute(&format!("SELECT {call}"), &[]) {
            answered += crate::client::cells(outcome).len();
        }
    }
    assert!(answered > 2000, "{answered}");
}
