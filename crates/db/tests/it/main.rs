mod concurrency;
mod crash;
mod equivalence;
mod statistics;
mod storage;
mod support;
