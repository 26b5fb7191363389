mod concurrency;
mod crash;
mod damage;
mod disk_space;
mod folder;
mod model;
mod support;
mod transactions;
