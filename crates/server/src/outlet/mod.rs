//! `$out` to Parquet files, in the folder or the buckets that the operator has named.
//!
//! Invariants: a client chooses only a name within those, and never a host. The whole pipeline has run before any
//! file appears, and a failure takes back the files that it has written.

mod folder;
mod request;
mod s3;
mod settings;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use request::{Place, Request};
pub use settings::{Outlets, Settings};
use skink_columnar::Writer;
use skink_db::internal::{Cursor, Interrupt};
use skink_value::Result;

use crate::request::Call;

/// Each takes memory beyond the cache's, so the others wait.
const MOST_AT_ONCE: usize = 2;

/// Results are taken this many bytes at a time, so that no snapshot is held for long.
const BATCH_SIZE: usize = 1 << 20;

pub fn write(call: &Call<'_>, request: Request<'_>, results: &mut Cursor) -> Result<()> {
    let (config, interrupt) = (&call.server.config, call.interrupt());
    let _turn = Turn::wait(&config.outlets.running, interrupt)?;
    let mut writer = Writer::new(request.options, &config.dbpath)?;
    let mut has_more = true;
    while has_more {
        let (mut size, mut pushed) = (0, Ok(()));
        has_more = results.next_batch(call.db(), interrupt, usize::MAX, &mut |document| {
            let is_taken = size < BATCH_SIZE && pushed.is_ok();
            if is_taken {
                size += document.size();
                pushed = writer.push(document);
            }
            is_taken
        })?;
        pushed.and(interrupt.check())?;
    }
    let progress = &mut |_| interrupt.check();
    match request.place {
        Place::Folder(root) => {
            let mut staging = folder::stage(root, request.name)?;
            writer.finish(&mut staging, progress)?;
            staging.publish().map(drop)
        }
        Place::Bucket(store, bucket) => {
            let mut upload = s3::Upload::new(store, bucket, request.name, &config.dbpath, interrupt);
            writer.finish(&mut upload, progress).inspect_err(|_| upload.take_back())?;
            upload.remove_stale()
        }
    }
}

struct Turn<'a>(&'a AtomicUsize);

impl<'a> Turn<'a> {
    fn wait(running: &'a AtomicUsize, interrupt: &Interrupt) -> Result<Self> {
        let join = |count| (count < MOST_AT_ONCE).then_some(count + 1);
        while running.try_update(Ordering::Relaxed, Ordering::Relaxed, join).is_err() {
            interrupt.check()?;
            std::thread::sleep(Interrupt::LONGEST_WAIT);
        }
        Ok(Self(running))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
