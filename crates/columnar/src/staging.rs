//! Makes output files in a folder under hidden names, and gives them their own only when all are whole.
//!
//! Invariants: every name is relative to the open folder, and no link is followed, so nothing outside it is touched.
//! If this is dropped before it has published, it leaves nothing.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, fsync, openat, renameat, statat, unlinkat};
use rustix::io::Errno;
use skink_value::{Result, ensure};

use crate::Destination;
use crate::error::Doing;

pub struct Staging {
    folder: OwnedFd,
    name: OsString,
    is_numbered: bool,
    hidden: Vec<String>,
}

impl Staging {
    /// For one file called `name`, or if `is_numbered` for several: `a.parquet` gives `a.1.parquet` and so on.
    pub fn new(folder: OwnedFd, name: &OsStr, is_numbered: bool) -> Result<Self> {
        let staging = Self { folder, name: name.into(), is_numbered, hidden: Vec::new() };
        staging.has_file(&staging.name_of(1))?;
        Ok(staging)
    }

    /// Replaces the files of an earlier output of this name, those with higher numbers too. Returns the names.
    pub fn publish(mut self) -> Result<Vec<OsString>> {
        let names: Vec<_> = (1..=self.hidden.len()).map(|number| self.name_of(number)).collect();
        names.iter().try_for_each(|name| self.has_file(name).map(drop))?;
        for (hidden, name) in self.hidden.iter().zip(&names) {
            renameat(&self.folder, hidden, &self.folder, name).doing(&format!("create {}", name.display()))?;
        }
        self.hidden.clear();
        let later = (names.len() + 1..).map(|number| self.name_of(number));
        for stale in later.take_while(|name| self.is_numbered && matches!(self.has_file(name), Ok(true))) {
            unlinkat(&self.folder, &stale, AtFlags::empty()).doing(&format!("remove the old {}", stale.display()))?;
        }
        fsync(&self.folder).doing("sync the folder")?;
        Ok(names)
    }

    fn name_of(&self, number: usize) -> OsString {
        if !self.is_numbered {
            return self.name.clone();
        }
        let name = Path::new(&self.name);
        let mut numbered = name.file_stem().unwrap_or_default().to_owned();
        numbered.push(format!(".{number}"));
        Path::new(&numbered).with_added_extension(name.extension().unwrap_or_default()).into()
    }

    /// Fails if something other than a file has the name.
    fn has_file(&self, name: &OsStr) -> Result<bool> {
        let about = match statat(&self.folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(false),
            other => other.doing(&format!("create {}", name.display()))?,
        };
        let is_file = FileType::from_raw_mode(about.st_mode).is_file();
        ensure!(
            is_file,
            IllegalOperation,
            "{} is a folder, a link or a device, and will not be replaced",
            name.display()
        );
        Ok(true)
    }
}

impl Destination for Staging {
    fn create(&mut self) -> Result<File> {
        let name = format!(".skink-{:016x}.partial", fastrand::u64(..));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = openat(&self.folder, &name, flags, Mode::from_raw_mode(0o666)).doing("create the output")?;
        self.hidden.push(name);
        Ok(file.into())
    }

    fn complete(&mut self, file: File) -> Result<()> {
        file.sync_all().doing("sync the output")
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.hidden.iter().for_each(|name| _ = unlinkat(&self.folder, name, AtFlags::empty()));
    }
}
