//! What a thread's queries have read, for the slow-query log and the server's counters.
//!
//! Invariant: counting touches only the thread's own memory, and allocates only until its buffers have grown.

use std::cell::{Cell, RefCell};

use skink_query::index::Index;
use skink_value::Doc;

/// A summary names no more indexes than this.
const MOST_INDEXES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effort {
    pub keys: u64,
    pub documents: u64,
    pub has_scanned_collection: bool,
}

/// A thread's counts, on their way to the thread that finishes its command.
pub struct SavedEffort(Effort, (Vec<u64>, Vec<u8>));

impl SavedEffort {
    pub fn of_this_thread() -> Self {
        Self(Effort::so_far(), INDEXES.with_borrow(Clone::clone))
    }

    pub fn restore(self) {
        KEYS.set(self.0.keys);
        DOCUMENTS.set(self.0.documents);
        HAS_SCANNED.set(self.0.has_scanned_collection);
        INDEXES.with_borrow_mut(|indexes| indexes.clone_from(&self.1));
    }
}

thread_local! {
    static KEYS: Cell<u64> = const { Cell::new(0) };
    static DOCUMENTS: Cell<u64> = const { Cell::new(0) };
    static HAS_SCANNED: Cell<bool> = const { Cell::new(false) };
    /// The ids of the indexes used, and their key patterns end to end.
    static INDEXES: RefCell<(Vec<u64>, Vec<u8>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

impl Effort {
    #[inline]
    pub fn reset() {
        KEYS.set(0);
        DOCUMENTS.set(0);
        HAS_SCANNED.set(false);
        INDEXES.with_borrow_mut(|(ids, patterns)| {
            ids.clear();
            patterns.clear();
        });
    }

    /// On this thread, since the last [`Self::reset`].
    #[inline]
    pub fn so_far() -> Self {
        Self { keys: KEYS.get(), documents: DOCUMENTS.get(), has_scanned_collection: HAS_SCANNED.get() }
    }

    /// The ways in which this thread has read data since then, such as `COLLSCAN, IXSCAN { a: 1 }`.
    pub fn plan_summary() -> Option<String> {
        let mut parts = Vec::from_iter(HAS_SCANNED.get().then(|| "COLLSCAN".to_owned()));
        INDEXES.with_borrow(|(_, patterns)| {
            let mut rest = &patterns[..];
            while let Ok((pattern, after)) = Doc::split_first(rest) {
                parts.push(format!("IXSCAN {pattern}"));
                rest = after;
            }
        });
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    #[inline]
    pub(crate) fn count_key(is_found: bool) {
        KEYS.set(KEYS.get() + u64::from(is_found));
    }

    #[inline]
    pub(crate) fn count_document(is_found: bool) {
        DOCUMENTS.set(DOCUMENTS.get() + u64::from(is_found));
    }

    pub(crate) fn count_documents(count: u64) {
        DOCUMENTS.set(DOCUMENTS.get() + count);
    }

    /// For reading ahead, which counts only once it has been used.
    pub(crate) fn without_counting_documents(read: impl FnOnce()) {
        let before = DOCUMENTS.get();
        read();
        DOCUMENTS.set(before);
    }

    pub(crate) fn note_collection_scan() {
        HAS_SCANNED.set(true);
    }

    #[inline]
    pub(crate) fn note_index(index: &Index) {
        INDEXES.with_borrow_mut(|(ids, patterns)| {
            if ids.len() < MOST_INDEXES && !ids.contains(&index.id) {
                ids.push(index.id);
                patterns.extend_from_slice(index.spec.key_pattern().as_bytes());
            }
        });
    }
}
