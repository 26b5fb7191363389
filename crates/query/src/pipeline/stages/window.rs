//! `$skip` and `$limit`.

use skink_value::{Result, Value, bail};

use super::Stage;
use crate::Scope;

fn count(spec: Value<'_>) -> Option<u64> {
    spec.as_number()?.to_exact_i64()?.try_into().ok()
}

pub(super) fn parse_skip(spec: Value<'_>, _: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let Some(count) = count(spec) else { bail!(5107200, "$skip needs a whole number that is not negative") };
    stages.push(Stage::Skip(count));
    Ok(())
}

pub(super) fn parse_limit(spec: Value<'_>, _: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    match count(spec) {
        None => bail!(5107201, "$limit needs a whole number above zero"),
        Some(0) => bail!(15958, "$limit must be above zero"),
        Some(count) => stages.push(Stage::Limit(count)),
    }
    Ok(())
}
