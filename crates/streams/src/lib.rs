//! Splits BSON documents into streams that compress well, and joins them again.
//!
//! A general compressor meets a document as a short match for each field's name, between values that it can make
//! little of. Those matches are most of its time and much of its output. Here the names are listed once, each field's
//! numbers are packed side by side, and only the text is left for the compressor.
//!
//! ```text
//! loose: text | shape | odd values | (type, name, 0)... | columns that are not packed
//! dense: sizes of text, shape and odd values: varints | field count: u8 | columns
//! ```
//!
//! Invariants: joining gives back the very bytes that were split, and anything that it could not give back is refused
//! by `split`. Neither panics, whatever the input. This is a stored format, so it has a walk through BSON of its own.
//!
//! This crate is internal to Skink, and its API may change in any release.

#![forbid(unsafe_code)]

mod column;
mod field;
mod join;
mod lane;
mod split;
mod varint;

pub use join::{SLACK, join};
pub use split::split;

/// In the shape, the end of a document or an array. Any other byte is one more than a field's place in the list.
const END: u8 = 0;
