//! The query language's tests. Most are golden scripts in `tests/scripts`: see [`golden`].

mod filter;
mod golden;
mod memory;
