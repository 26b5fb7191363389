//! Physical backups: an `image` of the data file, an `archive` of the commits since, and a `manifest` of both.
//!
//! Invariant: a backup is what its manifest says, and the manifest says nothing that is not synced and checked.

mod archive;
mod folder;
mod follow;
mod image;
mod manifest;
mod restore;
mod shelved;
mod time;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use folder::Folder;
use manifest::Manifest;
pub use restore::restore;
pub use shelved::Shelved;
use skink_db::internal::Interrupt;
pub use time::Time;

use crate::client::connect;
use crate::error::{Context, Result, bail, ensure};

/// Takes a backup, and if `follows` archives the log until `stop` is set.
pub fn backup(uri: &str, destination: &Path, follows: bool, stop: &Arc<AtomicBool>) -> Result<()> {
    let (admin, name) = (connect(uri)?.database("admin"), destination.display());
    let folder = Folder::claim(destination).context(&name)?;
    let manifest = match Manifest::read(destination).context(&name)? {
        Some(manifest) if follows => manifest,
        Some(_) => bail!("{name} holds a backup already: choose another folder, or pass --follow to add to this one"),
        None => {
            let is_ours = folder.names()?.iter().all(|name| name == image::UNFINISHED || name == manifest::UNFINISHED);
            ensure!(is_ours, "{name} is not empty, and is not a backup: choose an empty or a new folder");
            image::take(&admin, &folder, follows, &Interrupt::on_shutdown(Arc::clone(stop)))
                .inspect_err(|_| _ = std::fs::remove_file(destination.join(image::UNFINISHED)))
                .context("no backup was made")?
        }
    };
    image::settle(&folder).context(&name)?;
    if follows { follow::follow(&admin, &folder, manifest, stop) } else { Ok(()) }
}

/// Fails once the user has asked to stop.
fn check(interrupt: &Interrupt) -> Result<()> {
    ensure!(interrupt.check().is_ok(), "interrupted");
    Ok(())
}
