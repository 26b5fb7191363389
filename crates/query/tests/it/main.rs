//! The query language's tests. Most are golden scripts in `tests/scripts`: see [`golden`].

mod equivalence;
mod filter;
mod geo;
mod geo_equivalence;
mod golden;
mod index;
mod joins;
mod memory;
mod pipeline;
mod plan;
mod relay;
mod sort;
mod special_indexes;
mod update;
