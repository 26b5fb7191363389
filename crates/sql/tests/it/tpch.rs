//! TPC-H's data and queries, as the `tpchgen` crate has them, with the parameters of the standard's validation run.

use skink_sql::{Datum, Type};
use skink_value::DocBuf;
use tpchgen::generators::*;

use crate::client::Site;

/// After a name, `#` marks an integer, `$` a decimal and `@` a date.
const COLUMNS: [(&str, &str); 8] = [
    ("region", "r_regionkey# r_name r_comment"),
    ("nation", "n_nationkey# n_name n_regionkey# n_comment"),
    ("supplier", "s_suppkey# s_name s_address s_nationkey# s_phone s_acctbal$ s_comment"),
    ("customer", "c_custkey# c_name c_address c_nationkey# c_phone c_acctbal$ c_mktsegment c_comment"),
    ("part", "p_partkey# p_name p_mfgr p_brand p_type p_size# p_container p_retailprice$ p_comment"),
    ("partsupp", "ps_partkey# ps_suppkey# ps_availqty# ps_supplycost$ ps_comment"),
    (
        "orders",
        "o_orderkey# o_custkey# o_orderstatus o_totalprice$ o_orderdate@ o_orderpriority o_clerk o_shippriority# \
         o_comment",
    ),
    (
        "lineitem",
        "l_orderkey# l_partkey# l_suppkey# l_linenumber# l_quantity$ l_extendedprice$ l_discount$ l_tax$ l_returnflag \
         l_linestatus l_shipdate@ l_commitdate@ l_receiptdate@ l_shipinstruct l_shipmode l_comment",
    ),
];

/// Query 17 has no rows at scale 0.01 with the standard's brand, so it is given another.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#13|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

/// A table's rows, with bars between their values.
pub fn lines(table: &str, scale: f64) -> Box<dyn Iterator<Item = String>> {
    fn printed(rows: impl IntoIterator<Item = impl ToString, IntoIter: 'static>) -> Box<dyn Iterator<Item = String>> {
        Box::new(rows.into_iter().map(|row| row.to_string()))
    }
    match table {
        "region" => printed(RegionGenerator::new(scale, 1, 1)),
        "nation" => printed(NationGenerator::new(scale, 1, 1)),
        "supplier" => printed(SupplierGenerator::new(scale, 1, 1)),
        "customer" => printed(CustomerGenerator::new(scale, 1, 1)),
        "part" => printed(PartGenerator::new(scale, 1, 1)),
        "partsupp" => printed(PartSuppGenerator::new(scale, 1, 1)),
        "orders" => printed(OrderGenerator::new(scale, 1, 1)),
        _ => printed(LineItemGenerator::new(scale, 1, 1)),
    }
}

/// As documents, with no declared columns and no index but that on `_id`.
pub fn load(site: &Site, scale: f64) {
    for (table, columns) in COLUMNS {
        let document = |line: String| {
            let mut document = DocBuf::new();
            for (column, text) in columns.split(' ').zip(line.split('|')) {
                let kinds = [('#', Type::Int4), ('$', Type::Numeric), ('@', Type::Date)];
                let kind = kinds.iter().find(|(mark, _)| column.ends_with(*mark)).map_or(Type::Text, |(_, kind)| *kind);
                document.push(column.trim_end_matches(['#', '$', '@']), Datum::parse(text, kind).unwrap().to_bson());
            }
            document
        };
        site.insert(table, lines(table, scale).map(document)).unwrap();
    }
}

pub fn query(number: usize) -> String {
    let mut text = tpchgen::q_and_a::queries::query(number as i32).unwrap().to_owned();
    for (place, value) in Vec::from_iter(PARAMETERS[number - 1].split('|').enumerate()).into_iter().rev() {
        text = text.replace(&format!(":{}", place + 1), value);
    }
    // Query 15 makes a view, for which the standard allows a common table expression.
    let text = text.replace("create view", "with").replace("total_revenue) as", "total_revenue) as (");
    text.replace("l_suppkey;\nselect", "l_suppkey) select")
        .replace("drop view revenue:s;", "")
        .replace("revenue:s", "revenue")
}
