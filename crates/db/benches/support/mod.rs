//! What the benchmarks share.

use std::str::FromStr;

/// The value of `SKINK_BENCH_<name>`, if that is set.
pub fn setting<Number: FromStr + PartialOrd + Default>(name: &str, default: Number) -> Result<Number, String> {
    let name = format!("SKINK_BENCH_{name}");
    let Ok(text) = std::env::var(&name) else { return Ok(default) };
    text.parse().ok().filter(|number| *number > Number::default()).ok_or(format!("{name} must be a positive number"))
}
