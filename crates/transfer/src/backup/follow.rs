//! Archives the server's log, across lost connections and restarts of either side.
//!
//! Invariant: the archive has no gap. Each request names the last commit that it holds, and the server either goes on
//! from exactly there or fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bson::{Bson, Document, Timestamp, doc};
use mongodb::sync::Database;
use skink_db::internal::Logged;

use super::archive::Appender;
use super::{Folder, Manifest, Time};
use crate::console::say;
use crate::error::{Cause, Context, Error, Result, bail};

/// Between requests, once the archive has caught up.
const PAUSE: Duration = Duration::from_millis(250);

const HISTORY_LOST: i32 = 286;

struct Follower<'a> {
    folder: &'a Folder,
    archive: Appender,
    manifest: Manifest,
    /// The start of the next commit.
    unfinished: Vec<u8>,
}

/// Once `stop` is set, it catches up with what the server has committed by then, and returns.
pub fn follow(admin: &Database, folder: &Folder, manifest: Manifest, stop: &AtomicBool) -> Result<()> {
    let archive = Appender::open(folder, &manifest).context(folder.path.display())?;
    let mut follower = Follower { folder, archive, manifest, unfinished: Vec::new() };
    let mut is_connected = None;
    loop {
        let (is_last, through) = (stop.load(Ordering::Relaxed), follower.manifest.through);
        match admin.run_command(follower.request()).run().map_err(Error::from) {
            Ok(reply) => {
                if is_connected.replace(true) != Some(true) {
                    say(format_args!("Archiving the log from {through}."));
                }
                if !follower.take(&reply)? {
                    continue;
                } else if is_last {
                    say(format_args!(
                        "The backup covers {} to {}.",
                        follower.manifest.image_time, follower.manifest.through
                    ));
                    return Ok(());
                }
            }
            // One failure says nothing of the server now: the connection may date from before a restart.
            Err(error) if error.cause() == Cause::Unavailable && !(is_last && is_connected == Some(false)) => {
                if is_connected.replace(false) != Some(false) {
                    say(format_args!("Waiting for the server: {error}"));
                }
            }
            Err(error) if error.cause() == Cause::Refused(HISTORY_LOST) => {
                bail!(
                    "the backup is sound up to {through}, but cannot go on: {error}. Take a new one, and see --oplogSize"
                )
            }
            Err(error) => bail!("the backup is sound up to {through}, but cannot go on: {error}"),
        }
        std::thread::sleep(PAUSE);
    }
}

impl Follower<'_> {
    fn request(&self) -> Document {
        let Manifest { timeline, last_commit, image_time, .. } = &self.manifest;
        doc! {
            "skinkReadLog": timeline,
            "after": Timestamp::from(last_commit.unwrap_or(*image_time)),
            "afterCommit": last_commit.is_some(),
            "skip": self.unfinished.len() as i64,
        }
    }

    /// Stores a reply, and returns whether it reached the end of the log.
    fn take(&mut self, reply: &Document) -> Result<bool> {
        let mut next = self.manifest.clone();
        for rest in reply.get_array("commits")? {
            let Bson::Binary(rest) = rest else { bail!("the server sent a commit that is not binary") };
            self.unfinished.extend_from_slice(&rest.bytes);
            let Some(commit) = Logged::new(std::mem::take(&mut self.unfinished)) else {
                bail!("the server sent a commit that this release cannot read")
            };
            self.archive.append(&commit)?;
            next.last_commit = Some(Time::from_bits(commit.timestamp()));
        }
        self.unfinished.extend(reply.get_binary_generic("unfinished").into_iter().flatten());
        let settled = reply.get_timestamp("through").ok().map(Time::from);
        next.through = next.last_commit.into_iter().chain(settled).fold(next.through, Time::max);
        if next != self.manifest {
            next.archive_size = self.archive.sync()?;
            next.write(self.folder)?;
            self.manifest = next;
        }
        Ok(settled.is_some())
    }
}
