//! Which indexes and which order of joins are chosen.

use skink_sql::Datum;
use skink_value::{Value, doc};

use crate::client::{Client, cells};

const ORDERS: i32 = 20_000;

/// Nearly every order is of one customer, and the few others are spread over all the days.
fn shop() -> Client {
    let mut client = Client::new();
    let order = |id: i32| {
        let customer = if id % 100 == 0 { id / 100 + 1 } else { 0 };
        let (day, place) =
            (Value::Date(i64::from(id % 400) * 86_400_000), doc! { "city": format!("town {}", id % 500) });
        doc! { "_id": id, "customer": customer, "day": day, "ship": place, "total": f64::from(id) / 100.0 }
    };
    client.site.insert("orders", (0..ORDERS).map(order)).unwrap();
    client
        .site
        .insert("customers", (0..=200).map(|id| doc! { "_id": id, "name": format!("n{id}"), "zone": id % 4 }))
        .unwrap();
    client.site.insert("zones", (0..4).map(|id| doc! { "code": id, "label": format!("z{id}") })).unwrap();
    client.rows(
        "CREATE INDEX by_customer ON orders (customer); CREATE INDEX by_day ON orders (day);
         CREATE INDEX by_city ON orders (ship.city); CREATE UNIQUE INDEX by_total ON orders (total)",
    );
    client
}

fn plan(client: &mut Client, query: &str) -> String {
    client.rows(&format!("EXPLAIN {query}")).join("\n")
}

#[test]
fn a_condition_on_an_indexed_path_uses_the_index() {
    let mut client = shop();
    for (condition, index, count) in [
        ("_id = 7", "_id_", 1),
        ("o.ship.city = 'town 7'", "by_city", 40),
        ("o.ship ->> 'city' = 'town 7'", "by_city", 40),
        ("o.ship.city LIKE 'town 49%'", "by_city", 440),
        ("customer IN (3, 4, 5)", "by_customer", 3),
        ("customer = ANY (ARRAY[3, 4])", "by_customer", 2),
        ("5 > customer AND customer > 0", "by_customer", 4),
        ("day BETWEEN '1970-01-02' AND '1970-01-03'", "by_day", 100),
        ("day >= date '1970-01-02' AND day < date '1970-01-02' + interval '1 day'", "by_day", 50),
        ("total = 0.07", "by_total", 1),
        ("total < 1", "by_total", 100),
        ("customer = 3 OR _id = 1", "by_customer", 2),
        ("customer IN (SELECT _id FROM customers WHERE name = 'n9')", "by_customer", 1),
    ] {
        let query = format!("SELECT count(*) FROM orders o WHERE {condition}");
        assert_eq!(client.rows(&query), [count.to_string()], "{condition}");
        let plan = plan(&mut client, &query.replace("IN (SELECT _id FROM customers WHERE name = 'n9')", "= 9"));
        assert!(plan.contains(index) && !plan.contains("Seq Scan on orders"), "{plan}");
    }
}

#[test]
fn a_condition_reaches_the_index_through_subqueries() {
    let mut client = shop();
    for query in [
        "SELECT * FROM (SELECT customer AS who, total FROM orders ORDER BY total) o WHERE who = 5",
        "WITH o AS (SELECT * FROM orders) SELECT o.total FROM o WHERE customer = 5",
        "SELECT * FROM (SELECT customer, count(*) FROM orders GROUP BY 1) o WHERE customer = 5",
        "UPDATE orders SET total = -1 WHERE customer = 5",
    ] {
        assert!(plan(&mut client, query).contains("Index Scan using by_customer"), "{}", plan(&mut client, query));
    }
}

#[test]
fn each_value_of_a_skewed_field_gets_its_own_plan() {
    let mut client = shop();
    let query = "EXPLAIN SELECT * FROM orders WHERE customer = $1 AND day = $2";
    for (customer, index) in [(5, "by_customer"), (0, "by_day"), (6, "by_customer"), (0, "by_day")] {
        let plan = cells(client.execute(query, &[Datum::int(customer), Datum::Date(100)]).unwrap()).concat().join("\n");
        assert!(plan.contains(&format!("Index Scan using {index} on")), "{plan}");
    }
}

#[test]
fn joins_are_ordered_by_what_the_conditions_leave() {
    let mut client = shop();
    let joined = "SELECT count(*) FROM zones z, orders o, customers c WHERE o.customer = c._id AND c.zone = z.code";
    let few = plan(&mut client, &format!("{joined} AND o._id = 300"));
    assert!(few.find("on orders").unwrap() < few.find("on customers").unwrap(), "{few}");
    assert!(few.contains("Index Scan using _id_ on customers"), "{few}");
    let all = plan(&mut client, joined);
    assert!(all.contains("Hash Lookup") && !all.contains("Materialize"), "{all}");
    assert_eq!(client.rows(joined), [ORDERS.to_string()]);
}

#[test]
fn a_correlated_subquery_stops_querying_once_a_hash_table_is_cheaper() {
    let mut client = shop();
    let query = "ANALYZE SELECT count(*) FROM orders o WHERE EXISTS (SELECT 1 FROM customers c WHERE c.zone = o._id)";
    let plan = plan(&mut client, query);
    let loops =
        plan.lines().filter(|line| line.contains("on customers")).map(|line| line.rsplit("loops=").next().unwrap());
    assert!(
        (1..10).contains(&loops.map(|count| count.trim_end_matches(')').parse::<u32>().unwrap()).sum::<u32>()),
        "{plan}"
    );
}

#[test]
fn the_first_rows_in_an_indexs_order_are_found_without_reading_the_rest() {
    let mut client = shop();
    let plan = plan(
        &mut client,
        "ANALYZE SELECT _id FROM orders WHERE total > 1 OR customer = 0 ORDER BY day DESC, _id LIMIT 3",
    );
    assert!(plan.contains("Index Scan using by_day") && plan.contains("actual rows=50 "), "{plan}");
}

#[test]
fn every_kind_of_join_reads_a_side_without_an_index_once() {
    let mut client = shop();
    for join in ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"] {
        for inner in ["zones", "(SELECT DISTINCT code FROM zones)"] {
            let plan =
                plan(&mut client, &format!("ANALYZE SELECT 1 FROM customers c {join} {inner} z ON z.code = c.zone"));
            let mut scans = plan.lines().filter(|line| line.contains("Seq Scan"));
            assert!(scans.all(|line| line.ends_with("loops=1)")), "{plan}");
        }
    }
}
