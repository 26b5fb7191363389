mod client;
mod limits;
mod logic;
mod planning;
mod pushdown;
mod sessions;
mod tpch;
