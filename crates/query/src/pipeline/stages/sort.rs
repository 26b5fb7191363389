//! `$sort`.

use skink_value::{Result, Value, bail, ensure};

use super::Stage;
use crate::Scope;
use crate::expression::Reads;
use crate::sort::SortOrder;

pub(in crate::pipeline) struct Sort {
    pub order: SortOrder,
    pub limit: Option<u64>,
    pub reads: Reads,
}

pub(super) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let Some(spec) = spec.as_doc() else { bail!(15973, "$sort needs an object, but found {}", spec.kind()) };
    ensure!(!spec.is_empty(), 15976, "$sort needs at least one field");
    stages.push(Stage::Sort(Sort { order: SortOrder::parse(spec, scope)?, limit: None, reads: Reads::of_sort(spec) }));
    Ok(())
}
