//! Times the 22 TPC-H queries, at the scale in `SCALE` or else 0.1.

#[path = "../tests/it/client.rs"]
#[allow(dead_code)]
mod client;
#[path = "../tests/it/tpch.rs"]
mod tpch;

use std::time::Instant;

fn main() {
    let mut client = client::Client::new();
    tpch::load(&client.site, std::env::var("SCALE").map_or(0.1, |scale| scale.parse().unwrap()));
    client.site.db.checkpoint().unwrap();
    for number in 1..=22 {
        let began = Instant::now();
        let rows = client.rows(&tpch::query(number)).len();
        println!("query {number:2}: {rows:5} rows in {:.3} s", began.elapsed().as_secs_f64());
    }
}
