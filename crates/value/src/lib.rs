//! BSON as Skink handles it: raw bytes that are validated once and then read in place.
//!
//! This crate knows what a value is, how values order and which error codes exist. It knows nothing of
//! files or sockets. It is internal to Skink, and its API may change in any release.

mod arithmetic;
mod builder;
mod code;
mod collation;
mod decimal;
mod document;
mod error;
pub mod key;
mod kind;
mod layout;
mod namespace;
pub mod notation;
mod number;
mod object_id;
mod order;
mod path;
mod suggestion;
mod validate;
mod value;

pub use bstr::{BStr, BString, ByteSlice};
pub use builder::{ArrayBuf, ArrayWriter, DocBuf, DocWriter, Encode};
pub use code::Code;
pub use collation::Collation;
pub use decimal::{Decimal, DecimalParts, Rounding};
pub use document::{Array, Doc, Field, Fields, Values};
pub use error::{Error, Result};
pub use kind::Kind;
pub use layout::Layout;
pub use namespace::Namespace;
pub use number::Number;
pub use object_id::ObjectId;
pub use order::{compare, compare_documents};
pub use path::{FieldPath, array_index};
pub use suggestion::did_you_mean;
pub use validate::{MAX_DOCUMENT_SIZE, MAX_MESSAGE_DEPTH, MAX_STORED_DEPTH};
pub use value::{Timestamp, Value, ValueBuf};
