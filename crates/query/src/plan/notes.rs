//! What `explain` shows of the planning itself, which a plan does not keep.

use std::cell::{OnceCell, RefCell};

use skink_value::{ArrayBuf, DocBuf, DocWriter, doc};

use super::{Selection, Shape, explain};
use crate::Description;

/// Filled in while a query is planned on a [`crate::Source`] that has one.
#[derive(Default)]
pub struct PlanNotes {
    query: OnceCell<DocBuf>,
    rejected: RefCell<Vec<Description>>,
}

impl PlanNotes {
    /// Only the first is kept.
    pub fn note_query(&self, selection: &Selection<'_>) {
        self.query.get_or_init(|| {
            let mut query = doc! { "parsedQuery": selection.filter.to_doc() };
            if let Some(collation) = selection.filter.collation().as_doc() {
                query.push("collation", collation);
            }
            query.push("indexFilterSet", false);
            Shape::of(selection).write(&mut query.writer());
            query
        });
    }

    pub(super) fn note_rejected(&self, plan: Description) {
        self.rejected.borrow_mut().push(plan);
    }

    /// The fields of `queryPlanner` that describe the query.
    pub fn write_query(&self, planner: &mut DocWriter<'_>) {
        self.query.get().inspect(|query| _ = planner.push_all(query));
    }

    /// The plans that were costed and lost.
    pub fn rejected_plans(&self) -> ArrayBuf {
        self.rejected.borrow().iter().map(|plan| explain(plan, false)).collect()
    }
}
