//! Files are checked with the `parquet` crate's decoders, which share no code with the pages' encoders.

mod harness;
mod layout;
mod limits;
mod random;
mod reading;
mod round_trip;
mod staging;
