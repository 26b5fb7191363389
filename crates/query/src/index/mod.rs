//! What an index is and which keys a document has in it.

mod keys;
mod kind;
mod multikey;
mod options;
mod pattern;
mod spec;
pub(crate) mod tuples;

use std::sync::Arc;

pub use keys::{IndexKey, IndexKeys};
pub(crate) use kind::IndexKind;
pub use multikey::Multikey;
pub use pattern::KeyField;
pub(crate) use pattern::MAX_KEY_FIELDS;
pub use spec::IndexSpec;

/// An index of a [`crate::Source`].
#[derive(Clone, Debug)]
pub struct Index {
    /// Never reused, so a plan that resumes can tell whether its index is still there.
    pub id: u64,
    pub spec: Arc<IndexSpec>,
    pub multikey: Multikey,
}
