//! Tests that start the real program and use it as a client does.

mod backup;
mod change_streams;
mod commands;
mod compatibility;
mod configuration;
mod crowds;
mod crud;
mod cursors;
mod durability;
mod harness;
mod import;
mod lifecycle;
mod migrate;
mod monitoring;
mod operations;
mod outputs;
mod raw;
mod reports;
mod scripts;
mod security;
mod tls;
mod tools;
mod transactions;
mod validators;
mod wire;
mod writing;
