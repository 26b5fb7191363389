//! Makes a data folder from a backup.
//!
//! Invariants: the backup is only read. The data file is built in a folder of its own, and moves to where a server
//! would find it only when it is whole and checked.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use skink_db::internal::{Coded, Interrupt, OsFolder, Restoration};

use super::archive::Reader;
use super::{Folder, Manifest, Time, check, image};
use crate::console::{bytes_bar, say};
use crate::error::{Context, Result, bail, ensure};

/// Restores the state at `to`, or the latest that the backup has. Setting `stop` abandons it.
pub fn restore(backup: &Path, dbpath: &Path, to: Option<Time>, stop: &Arc<AtomicBool>) -> Result<()> {
    let (name, interrupt) = (backup.display(), Interrupt::on_shutdown(Arc::clone(stop)));
    let Some(manifest) = Manifest::read(backup).context(&name)? else {
        ensure!(!backup.join(image::UNFINISHED).exists(), "{name} holds a backup that was never finished");
        bail!("{name} is not a backup: it has no backup.json");
    };
    let (first, last) = (manifest.image_time, manifest.through);
    let time = to.unwrap_or(last);
    ensure!((first..=last).contains(&time), "the backup covers {first} to {last}, and {time} is outside that");

    let folder = Folder::claim(dbpath).context(dbpath.display())?;
    ensure!(!folder.path.canonicalize()?.starts_with(backup.canonicalize()?), "--dbpath must be outside the backup");
    ensure!(folder.names()?.is_empty(), "{} is not empty: restore into an empty or a new folder", dbpath.display());
    let staging = tempfile::Builder::new().prefix("unfinished-restore-").tempdir_in(&folder.path)?;
    let data_file = staging.path().join(Restoration::DATA_FILE);
    let build = || {
        let mut copy = folder.open(&data_file, 0)?;
        image::extract(backup, &manifest, &mut copy, &interrupt)?;
        copy.sync_all()?;
        let restoration = Restoration::open(Arc::new(OsFolder::new(staging.path()).coded()?))?;
        replay(backup, &manifest, time, &restoration, &interrupt)?;
        restoration.finish()?;
        image::verify(&data_file, &interrupt)
    };
    let verified = build().context(format_args!("nothing was restored from {name}"))?;
    folder.rename(&data_file, Restoration::DATA_FILE)?;
    staging.close()?;
    say(format_args!("Restored and verified {}, as of {time}.", image::describe(&verified)));
    Ok(())
}

pub(super) fn replay(
    backup: &Path,
    manifest: &Manifest,
    to: Time,
    restoration: &Restoration,
    interrupt: &Interrupt,
) -> Result<()> {
    let mut reached = manifest.image_time;
    if reached == to {
        return Ok(());
    }
    let (mut archive, bar) = (Reader::open(backup, manifest)?, bytes_bar("Replaying", Some(manifest.archive_size)));
    while reached < to {
        check(interrupt)?;
        let commit = match archive.next() {
            Ok(Some(commit)) if Time::from_bits(commit.timestamp()) <= to => commit,
            Ok(_) => break,
            Err(error) => bail!("{error}. With --to, it can be restored up to {reached}"),
        };
        restoration.replay(&commit)?;
        reached = Time::from_bits(commit.timestamp());
        bar.set_position(archive.offset);
    }
    Ok(())
}
