//! A folder that can be opened, recovered and even repaired without a byte of it changing.
//!
//! Invariant: its own files are only ever opened to be read. What is written goes, page by page, to temporary files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{File, FileSystem, OsFolder};
use crate::data::PAGE;
use crate::error::IoContext;
use crate::{Error, Result};

pub struct Scratch {
    folder: OsFolder,
    locks: bool,
    /// The files that have been used. `None` is one that has been removed.
    files: Mutex<BTreeMap<String, Option<Arc<Overlaid>>>>,
}

struct Overlaid {
    original: Option<fs::File>,
    state: Mutex<Changes>,
}

struct Changes {
    size: u64,
    /// How much of the original no truncation has cut off.
    original_size: u64,
    pages: BTreeSet<u64>,
    /// Sparse, with each of those pages at its own offset.
    file: Option<fs::File>,
}

impl Scratch {
    pub fn over(folder: &Path) -> Self {
        Self { folder: OsFolder::existing(folder), locks: true, files: Mutex::default() }
    }

    /// For a folder whose writer only ever adds to what is read.
    #[must_use]
    pub fn without_locking(self) -> Self {
        Self { locks: false, ..self }
    }

    /// Has a file of the folder appear under another name, or a file from elsewhere appear in it.
    pub fn link(&self, name: &str, file: fs::File) -> io::Result<()> {
        self.files.lock().insert(name.into(), Some(Overlaid::new(Some(file))?));
        Ok(())
    }

    fn find(&self, name: &str) -> io::Result<Arc<Overlaid>> {
        let mut files = self.files.lock();
        if let Some(known) = files.get(name) {
            return known.clone().ok_or_else(|| ErrorKind::NotFound.into());
        }
        let path = self.folder.path_of(name);
        // Merely opening a pipe would wait for ever.
        if !fs::metadata(&path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = Overlaid::new(Some(fs::File::open(path)?))?;
        files.insert(name.into(), Some(Arc::clone(&file)));
        Ok(file)
    }
}

impl FileSystem for Scratch {
    /// Keeps a server out, but not another reader.
    fn lock(&self) -> Result<Box<dyn Send + Sync>> {
        let folder = fs::File::open(self.folder.path_of("")).to("open the folder")?;
        match self.locks.then(|| folder.try_lock_shared()) {
            Some(Err(TryLockError::WouldBlock)) => Err(Error::Locked { process: None }),
            _ => Ok(Box::new(folder)),
        }
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(self.find(name)?)
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let file = Overlaid::new(None)?;
        self.files.lock().insert(name.into(), Some(Arc::clone(&file)));
        Ok(file)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let file = self.find(from)?;
        self.files.lock().extend([(from.into(), None), (to.into(), Some(file))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.files.lock().insert(name.into(), None);
        Ok(())
    }

    fn create_folder(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names: BTreeSet<String> = self.folder.list(folder)?.into_iter().collect();
        for (path, file) in self.files.lock().iter() {
            match (path.rsplit_once('/').unwrap_or(("", path)), file) {
                ((parent, _), _) if parent != folder => {}
                ((_, name), Some(_)) => _ = names.insert(name.into()),
                ((_, name), None) => _ = names.remove(name),
            }
        }
        Ok(names.into_iter().collect())
    }

    fn sync_folder(&self, _: &str) -> io::Result<()> {
        Ok(())
    }
}

/// The parts of `length` bytes at `offset` that each lie within one page: their offsets, and their places in the buffer.
fn by_page(offset: u64, length: usize) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let part = move |done: usize| {
        let at = offset + done as u64;
        (done < length).then(|| (at, done..length.min(done + (PAGE - at % PAGE) as usize)))
    };
    std::iter::successors(part(0), move |(_, last)| part(last.end))
}

impl Overlaid {
    fn new(original: Option<fs::File>) -> io::Result<Arc<Self>> {
        let size = original.as_ref().map_or(Ok(0), File::size)?;
        let state = Mutex::new(Changes { size, original_size: size, pages: BTreeSet::new(), file: None });
        Ok(Arc::new(Self { original, state }))
    }

    /// What lies past the end of the original reads as zeros.
    fn read_original(&self, changes: &Changes, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let (held, rest) =
            buffer.split_at_mut(changes.original_size.saturating_sub(offset).min(buffer.len() as u64) as usize);
        rest.fill(0);
        self.original.as_ref().map_or(Ok(()), |file| file.read_at(held, offset))
    }
}

impl File for Overlaid {
    fn size(&self) -> io::Result<u64> {
        Ok(self.state.lock().size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let changes = self.state.lock();
        let end = offset
            .checked_add(buffer.len() as u64)
            .filter(|&end| end <= changes.size)
            .ok_or(ErrorKind::UnexpectedEof)?;
        let Some(file) =
            changes.file.as_ref().filter(|_| changes.pages.range(offset / PAGE..end.div_ceil(PAGE)).next().is_some())
        else {
            return self.read_original(&changes, buffer, offset);
        };
        by_page(offset, buffer.len()).try_for_each(|(at, part)| match changes.pages.contains(&(at / PAGE)) {
            true => file.read_at(&mut buffer[part], at),
            false => self.read_original(&changes, &mut buffer[part], at),
        })
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut changes = self.state.lock();
        let file = changes.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let written = by_page(offset, bytes.len()).try_for_each(|(at, part)| {
            if changes.pages.insert(at / PAGE) && part.len() < PAGE as usize {
                let mut page = [0; PAGE as usize];
                self.read_original(&changes, &mut page, at / PAGE * PAGE)?;
                file.write_at(&page, at / PAGE * PAGE)?;
            }
            file.write_at(&bytes[part], at)
        });
        (changes.file, changes.size) = (Some(file), changes.size.max(offset + bytes.len() as u64));
        written
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        let mut changes = self.state.lock();
        changes.size = changes.size.max(offset.saturating_add(length));
        Ok(())
    }

    fn deallocate(&self, _: u64, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut changes = self.state.lock();
        (changes.size, changes.original_size) = (size, changes.original_size.min(size));
        changes.pages.split_off(&size.div_ceil(PAGE));
        Ok(())
    }
}
