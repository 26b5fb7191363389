//! The leading stages, and the paths that the rest read, become one [`Selection`], which an index may serve.

use skink_value::Result;

use super::Stage;
use crate::filter::Filter;
use crate::pipeline::stages::reads_of;
use crate::plan::Selection;
use crate::{Context, Scope};

/// Returns the selection and the stages that are left.
pub(in crate::pipeline) fn push_down<'a>(
    mut stages: Vec<Stage>,
    scope: &Scope,
    context: &Context<'_>,
) -> Result<(Selection<'a>, Vec<Stage>)> {
    if let Some(Stage::GeoNear(first)) = stages.first_mut() {
        let selection = Selection::new(first.filter(scope, context)?);
        return Ok((Selection { paths_read: reads_of(&stages).into_paths(), ..selection }, stages));
    }
    let mut stages = stages.into_iter().peekable();
    let mut selection = Selection::new(match stages.next_if(|stage| matches!(stage, Stage::Match(_))) {
        Some(Stage::Match(conditions)) => conditions.into_filter(scope)?,
        _ => Filter::everything(scope),
    });
    match stages.next_if(|stage| matches!(stage, Stage::Sort(_) | Stage::Limit(_))) {
        Some(Stage::Sort(sort)) => (selection.sort, selection.limit) = (Some(sort.order), sort.limit),
        Some(Stage::Limit(limit)) => selection.limit = Some(limit),
        _ => {}
    }
    // A selection skips before it limits, and has no limit of zero.
    let leaves_rows =
        |stage: &Stage| matches!(*stage, Stage::Skip(skip) if selection.limit.is_none_or(|limit| skip < limit));
    if let Some(Stage::Skip(skip)) = stages.next_if(leaves_rows) {
        (selection.skip, selection.limit) = (skip, selection.limit.map(|limit| limit - skip));
    }
    let rest: Vec<_> = stages.collect();
    selection.paths_read = reads_of(&rest).into_paths();
    Ok((selection, rest))
}
