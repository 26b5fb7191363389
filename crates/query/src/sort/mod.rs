//! Sort orders, and sorting more than fits in memory.

mod buffer;
mod intake;
mod operator;
mod order;
mod runs;
mod sorter;
mod split;

pub use buffer::Buffer;
pub use order::SortOrder;
pub(crate) use order::strict_path;
pub use sorter::{Sorted, Sorter};
