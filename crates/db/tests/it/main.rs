mod concurrency;
mod crash;
mod embedded;
mod equivalence;
mod expiry;
mod statistics;
mod storage;
mod support;
