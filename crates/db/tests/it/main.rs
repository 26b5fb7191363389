mod concurrency;
mod crash;
mod equivalence;
mod expiry;
mod statistics;
mod storage;
mod support;
