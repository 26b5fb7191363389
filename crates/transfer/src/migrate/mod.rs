//! Copies a live server to another: its `catalog` to a `mirror`, then the `documents`, which are kept up by `follow`.
//!
//! Invariants: the source is only read. On the target, nothing that holds data is changed unless this run made it.

mod catalog;
mod documents;
mod follow;
mod mirror;
mod parallel;
mod verify;

use std::sync::atomic::AtomicBool;

use catalog::Source;
use follow::Follower;
use mirror::Mirror;

use crate::client::connect;
use crate::error::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Migration<'a> {
    pub from: &'a str,
    pub to: &'a str,
    /// Whether to leave behind what cannot be copied, rather than fail.
    pub skips_unsupported: bool,
    /// If given, the copy is kept up until this is set.
    pub follow_until: Option<&'a AtomicBool>,
}

pub fn migrate(migration: Migration<'_>) -> Result<()> {
    let (client, target) = (connect(migration.from).context("--from")?, connect(migration.to).context("--to")?);
    let source = Source { database: catalog::named_database(&client), client };
    ensure!(
        catalog::named_database(&target).is_none_or(|name| Some(name) == source.database),
        "databases keep their names, so --to cannot name another: to sign in with it, write authSource"
    );
    let follower = migration.follow_until.map(|stop| Follower::from_now(&source, stop)).transpose()?;
    let mut mirror = Mirror::prepare(&source, target, migration)?;
    mirror.fill()?;
    if let Some(follower) = follower {
        follower.keep_up(&mut mirror)?;
    }
    let verified = verify::verify(&mirror);
    mirror.finish().and(verified)
}
