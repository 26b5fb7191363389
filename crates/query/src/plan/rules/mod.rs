//! What an index can do for a query beyond bounding it. One rule to a file.

pub(super) mod cover;
pub(super) mod order;
pub(super) mod partial;
pub(super) mod union;
