//! Text search.
//!
//! An `analyzer` turns a string into terms by the rules of its `language`. A text `index` holds each of a document's
//! terms with a score, and a `query` names terms to look up and what else to test on the documents found.

mod analyzer;
mod index;
mod language;
mod query;

pub(crate) use index::TextIndex;
pub(crate) use query::{Search, TextQuery};

/// Names the code and data that make terms. Indexes store terms, so this changes whenever they may.
pub(crate) const DATA_VERSION: &str = "rust-stemmers 1.2.0, stop-words 0.10.1, ICU4X 2.4";
