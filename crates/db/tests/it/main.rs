mod concurrency;
mod crash;
mod equivalence;
mod storage;
mod support;
