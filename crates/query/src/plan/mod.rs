//! Decides how to reach the documents that a command selects.
//!
//! Every command lowers to a [`Selection`]. For each index, `bounds` turns the filter into ranges of keys and `rules`
//! say what else the index can do. `cost` picks among those candidates for this execution's values, and the winner
//! is built from `operators`.
//!
//! Invariant: the choice changes only the work done and the order of unsorted results. (A hint of a sparse or partial
//! index is the exception, as in MongoDB: it leaves out the documents that the index does.)

mod bounds;
mod cache;
mod candidate;
mod cost;
mod count;
mod distinct;
mod explain;
mod find;
mod geo;
mod hint;
mod notes;
pub(crate) mod operators;
mod rules;
mod selection;
mod selectivity;
mod text;
mod wildcard;

pub use cache::{CachedShape, PlanCache, Shape};
pub use cost::LARGE_COLLECTION;
pub use count::Count;
pub use distinct::Distinct;
pub use explain::{counter, explain};
pub use find::Find;
pub use notes::PlanNotes;
pub use selection::Selection;
