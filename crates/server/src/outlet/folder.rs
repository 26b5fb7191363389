//! Finds a client's path within the operator's folder.
//!
//! Invariant: each step opens one name within the folder before it, and follows no link. So no change that is made
//! to the tree meanwhile can lead a step outside.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags, fsync, mkdirat, open, openat};
use rustix::io::Errno;
use skink_columnar::Staging;
use skink_value::{Result, error};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// `name` is as [`super::Request`] promises. Missing folders are made.
pub fn stage(root: &Path, name: &str) -> Result<Staging> {
    let mut parts = name.split('/');
    let file = format!("{}.parquet", parts.next_back().unwrap_or_default());
    let folder = open(root, FOLDER, Mode::empty()).and_then(|root| parts.try_fold(root, enter));
    let folder = folder.map_err(|cause| match cause {
        Errno::LOOP | Errno::NOTDIR => error!(IllegalOperation, "the path '{name}' leads through a link or a file"),
        other => error!(OperationFailed, "cannot open the folder for '{name}': {}", io::Error::from(other)),
    })?;
    Staging::new(folder, file.as_ref(), true)
}

fn enter(folder: OwnedFd, name: &str) -> Result<OwnedFd, Errno> {
    match mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
        Err(Errno::EXIST) => {}
        made => made.and_then(|()| fsync(&folder))?,
    }
    openat(&folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty())
}
