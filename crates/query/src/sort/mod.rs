//! Sort orders, and sorting more than fits in memory.

mod buffer;
mod operator;
mod order;
mod runs;
mod sorter;

pub use order::SortOrder;
pub use sorter::{Sorted, Sorter};
