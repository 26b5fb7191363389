//! A folder that this process alone is writing to. What it creates is private to its owner.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Context, Result, bail};

pub struct Folder {
    pub path: PathBuf,
    /// Holds the lock that a server would take too.
    handle: File,
    /// The folders that were made for it, innermost first.
    created: Vec<PathBuf>,
}

impl Folder {
    /// Creates it if need be.
    pub fn claim(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let created: Vec<PathBuf> = path.ancestors().take_while(|folder| !folder.exists()).map(Into::into).collect();
        DirBuilder::new().recursive(true).mode(0o700).create(&path).context("cannot create the folder")?;
        created.iter().filter_map(|folder| folder.parent()).try_for_each(|parent| File::open(parent)?.sync_all())?;
        let handle = File::open(&path)?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path, handle, created }),
            Err(TryLockError::WouldBlock) => bail!("another process is using the folder"),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// What is in it, besides what a new file system has.
    pub fn names(&self) -> Result<Vec<OsString>> {
        let names: Vec<_> = fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name())).collect::<Result<_>>()?;
        Ok(names.into_iter().filter(|name| name != "lost+found").collect())
    }

    /// Opens a file, which is created if need be, and cuts it to `size`.
    pub fn open(&self, name: impl AsRef<Path>, size: u64) -> Result<File> {
        let path = self.path.join(name);
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path);
        file.and_then(|file| file.set_len(size).map(|()| file)).context(path.display())
    }

    /// Returns when the new name will survive power loss.
    pub fn rename(&self, from: impl AsRef<Path>, to: &str) -> Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))?;
        self.sync()
    }

    pub fn sync(&self) -> Result<()> {
        Ok(self.handle.sync_all()?)
    }
}

impl Drop for Folder {
    /// A folder that was made in vain goes again. Only an empty one can be removed.
    fn drop(&mut self) {
        _ = self.created.iter().try_for_each(fs::remove_dir);
    }
}
