//! What an index is and which keys a document has in it.

mod hashed;
mod keys;
mod kind;
mod multikey;
pub(crate) mod options;
pub(crate) mod pattern;
mod spec;
pub(crate) mod tuples;
mod values;
mod wildcard;

use std::sync::Arc;

pub(crate) use hashed::hashed;
pub use keys::{IndexKey, IndexKeys};
pub(crate) use kind::IndexKind;
pub use multikey::Multikey;
pub use pattern::KeyField;
pub(crate) use pattern::MAX_KEY_FIELDS;
pub use spec::IndexSpec;
pub(crate) use values::scalar_values;
pub(crate) use wildcard::{Coverage, WildcardIndex};

/// An index of a [`crate::Source`].
#[derive(Clone, Debug)]
pub struct Index {
    /// Never reused, so a plan that resumes can tell whether its index is still there.
    pub id: u64,
    pub spec: Arc<IndexSpec>,
    pub multikey: Multikey,
}
