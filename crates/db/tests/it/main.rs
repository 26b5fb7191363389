mod concurrency;
mod crash;
mod storage;
mod support;
