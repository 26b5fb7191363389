//! Promotion and overflow across the numeric types.

use skink_value::notation::parse_value;
use skink_value::{Decimal, Number};

fn number(text: &str) -> Number {
    parse_value(text).unwrap().get().as_number().unwrap()
}

#[test]
fn results_take_the_wider_type() {
    type Operation = fn(Number, Number) -> Option<Number>;
    let cases: &[(&str, Operation, &str, Option<&str>)] = &[
        ("2147483647", Number::checked_add, "1", Some("Long(2147483648)")),
        ("Long(3)", Number::checked_sub, "1", Some("Long(2)")),
        ("9223372036854775807", Number::checked_add, "1", None),
        ("9223372036854775807", Number::checked_mul, "2.0", Some("1.8446744073709552e19")),
        ("0.1", Number::checked_add, "Decimal128('1')", Some("Decimal128(\"1.100000000000000\")")),
        ("-0.0", Number::checked_mul, "Decimal128('1')", Some("Decimal128(\"-0\")")),
        ("Decimal128('-1.50')", Number::checked_mul, "2", Some("Decimal128(\"-3.00\")")),
        ("-Infinity", Number::checked_add, "Decimal128('1')", Some("Decimal128(\"-Infinity\")")),
    ];
    for &(a, operation, b, expected) in cases {
        let result = operation(number(a), number(b)).map(|result| result.to_value().to_string());
        assert_eq!(result.as_deref(), expected, "{a} and {b}");
    }
}

#[test]
fn decimals_survive_the_arithmetic_library() {
    for text in ["9.999999999999999999999999999999999E+6144", "-1E-6176", "0E-8", "1234567890123456789012.50", "NaN"] {
        assert_eq!((Decimal::parse(text).unwrap() * Decimal::from(1)).to_string(), text);
    }
    assert_eq!(Decimal::nearest_to_f64(0.1).to_string(), "0.1000000000000000055511151231257827");
    assert_eq!((Decimal::parse("1E+400").unwrap() % Decimal::from(7)).to_string(), "4");
}
