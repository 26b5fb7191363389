//! Values in ascending order, as MongoDB sorts them. Those on one line are equal.

use skink_value::notation::{parse_value, parse_values};
use skink_value::{Collation, ValueBuf, compare};

const ASCENDING: &str = r#"
MinKey()
undefined
null
NaN Decimal128("NaN")
-Infinity Decimal128("-Infinity")
Decimal128("-1E+400")
-1e308
Decimal128("-9223372036854775808.5")
-9223372036854775808 -9223372036854775808.0 Decimal128("-9223372036854775808")
-9223372036854775807
-129
-1.5 Decimal128("-1.50")
-1 Long(-1) -1.0
-0.1
Decimal128("-0.1")
Decimal128("-1E-400")
0 Long(0) 0.0 -0.0 Decimal128("-0") Decimal128("0E+300") Decimal128("0E-8")
Decimal128("1E-400")
5e-324
Decimal128("0.1")
0.1
Decimal128("0.1000000000000000055511151231257828")
0.5 Decimal128("0.500")
1 Long(1) 1.0 Decimal128("1.00")
Decimal128("1.000000000000000000000000000000001")
127
127.5
128
1000 Decimal128("1E+3")
9007199254740992 9007199254740992.0
Decimal128("9007199254740992.5")
9007199254740993 Decimal128("9007199254740993")
Decimal128("9007199254740993.5")
9223372036854775807
Decimal128("9223372036854775807.5")
9223372036854775808.0 Decimal128("9223372036854775808")
Decimal128("1E+400")
Decimal128("2E+400")
Infinity Decimal128("Infinity")
"" BSONSymbol("")
"a" BSONSymbol("a")
"a\u0000"
"a\u0000b"
"a\u0001"
"a\u0002"
"é"
{}
{b: 1} {b: 1.0}
{b: 1, a: null}
{c: 0}
{a: "x"}
{"a b": {"": [1]}}
[]
[1] [Long(1)]
[1, 2]
["a"]
BinData(5, "/w==")
BinData(0, "AAA=")
ObjectId("1")
ObjectId("ffffffffffffffffffffffff")
false
true
ISODate(-9223372036854775808)
ISODate("1969-12-31T23:59:59.999") ISODate(-1)
ISODate("1970-01-01") ISODate("1970-01-01T01:00+01:00")
Timestamp(1, 9)
Timestamp(4000000000, 1)
/a/
/a/i
RegExp("a/", "")
DBPointer("z", ObjectId("1"))
DBPointer("aa", ObjectId("0"))
Code("f")
Code("f", {a: 1}) Code("f", {a: 1.0})
MaxKey()
"#;

/// Each value with the number of its line.
pub fn ranked() -> Vec<(usize, ValueBuf)> {
    let lines = ASCENDING.lines().map(|line| parse_values(line).unwrap());
    lines.enumerate().flat_map(|(rank, values)| values.into_iter().map(move |value| (rank, value))).collect()
}

#[test]
fn values_compare_in_mongodbs_order() {
    for (a_rank, a) in ranked() {
        for (b_rank, b) in ranked() {
            assert_eq!(compare(a.get(), b.get(), Collation::simple()), a_rank.cmp(&b_rank), "{a} against {b}");
        }
    }
}

#[test]
fn printed_values_read_back() {
    for (_, value) in ranked() {
        assert_eq!(parse_value(&value.to_string()).unwrap(), value);
    }
}
