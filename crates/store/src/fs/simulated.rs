//! A disk in memory that loses, tears, reorders, corrupts and fails writes, all decided by one seed.
//!
//! It takes every liberty that the assumptions in [`super`] leave it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{File, FileSystem};

const SECTOR: usize = 512;
const PAGE: usize = 4096;

/// Clones share one disk.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<Disk>>);

struct Disk {
    random: Rng,
    files: Vec<Contents>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    /// Each entry is one atomic change to a folder: names to bind or to remove.
    unsynced_names: Vec<Vec<(String, Option<usize>)>>,
    changes_left: Option<u64>,
    failure_rate: f64,
    capacity: usize,
    /// How many more reads succeed, if not all.
    reads_left: Option<u64>,
    /// `None` until a test asks.
    requests: Option<Vec<Request>>,
}

/// What a reader asked of some file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Read(Range<u64>),
    ReadAhead(Range<u64>),
    ExpectRandomReads,
}

#[derive(Default)]
struct Contents {
    /// What the operating system's cache shows.
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    allocated_pages: Vec<bool>,
    /// Sectors that cannot be read until they are written.
    bad_sectors: BTreeSet<usize>,
}

enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
}

impl Change {
    fn apply(&self, image: &mut Vec<u8>) {
        match self {
            Change::Resize(size) => image.resize(*size, 0),
            Change::Write { offset, bytes } => {
                image.resize(image.len().max(offset + bytes.len()), 0);
                image[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

impl Contents {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.cached);
        if let Change::Write { offset, bytes } = &change {
            self.bad_sectors
                .retain(|sector| !(offset / SECTOR..(offset + bytes.len()).div_ceil(SECTOR)).contains(sector));
        }
        self.allocated_pages.resize(self.cached.len().div_ceil(PAGE), false);
        self.unsynced.push(change);
    }

    /// Persists each unsynced sector with the given chance. A later one without an earlier one is a reordering.
    fn persist(&mut self, chance: f64, random: &mut Rng) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write { mut offset, bytes } if chance < 1.0 => {
                    let (first, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
                    for sector in std::iter::once(first).chain(rest.chunks(SECTOR)) {
                        if random.f64() < chance {
                            Change::Write { offset, bytes: sector.to_vec() }.apply(&mut self.durable);
                        }
                        offset += sector.len();
                    }
                }
                _ if random.f64() < chance => change.apply(&mut self.durable),
                _ => {}
            }
        }
    }
}

impl Disk {
    /// Every change to the disk starts here. The error tells a fault (true) from a machine that has stopped (false).
    fn attempt(&mut self) -> Result<(), bool> {
        if let Some(left) = &mut self.changes_left {
            *left = left.checked_sub(1).ok_or(false)?;
        }
        if self.random.f64() < self.failure_rate { Err(true) } else { Ok(()) }
    }

    fn used(&self) -> usize {
        let pages = |&file: &usize| self.files[file].allocated_pages.iter().filter(|&&allocated| allocated).count();
        self.names.values().map(pages).sum::<usize>() * PAGE
    }

    /// Holes take memory here, so a file cannot be much longer than the disk.
    fn check_length(&self, length: usize) -> io::Result<()> {
        let longest = self.capacity.saturating_mul(4).clamp(16 << 20, 1 << 31);
        if length <= longest { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
    }

    fn allocate(&mut self, file: usize, offset: usize, length: usize) -> io::Result<()> {
        self.check_length(offset.saturating_add(length))?;
        let pages = offset / PAGE..(offset + length).div_ceil(PAGE);
        let new = pages.clone().filter(|&page| self.files[file].allocated_pages.get(page) != Some(&true)).count();
        if new > 0 && self.capacity < usize::MAX && self.used() + new * PAGE > self.capacity {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let contents = &mut self.files[file];
        if contents.cached.len() < offset + length {
            contents.change(Change::Resize(offset + length));
        }
        contents.allocated_pages[pages].fill(true);
        Ok(())
    }

    fn rebind(&mut self, change: Vec<(String, Option<usize>)>) {
        bind(&mut self.names, &change);
        self.unsynced_names.push(change);
    }

    fn record(&mut self, request: Request) {
        if let Some(requests) = &mut self.requests {
            requests.push(request);
        }
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

fn bind(names: &mut BTreeMap<String, usize>, change: &[(String, Option<usize>)]) {
    for (name, file) in change {
        match file {
            Some(file) => names.insert(name.clone(), *file),
            None => names.remove(name),
        };
    }
}

fn split_folder(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

fn failure() -> io::Error {
    io::Error::other("simulated failure")
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Disk {
            random: Rng::with_seed(seed),
            files: Vec::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            changes_left: None,
            failure_rate: 0.0,
            capacity: usize::MAX,
            reads_left: None,
            requests: None,
        })))
    }

    /// Stops the process after this many more changes: the rest fail without effect.
    pub fn stop_after(&self, changes: u64) {
        self.0.lock().changes_left = Some(changes);
    }

    pub fn has_stopped(&self) -> bool {
        self.0.lock().changes_left == Some(0)
    }

    /// The chance that any one write, sync or other change fails.
    pub fn set_failure_rate(&self, chance: f64) {
        self.0.lock().failure_rate = chance;
    }

    pub fn set_fails_reads(&self, fails: bool) {
        self.0.lock().reads_left = fails.then_some(0);
    }

    pub fn fail_reads_after(&self, reads: u64) {
        self.0.lock().reads_left = Some(reads);
    }

    pub fn set_capacity(&self, bytes: usize) {
        self.0.lock().capacity = bytes;
    }

    /// The requests since the last call. They are recorded from the first call on.
    pub fn take_requests(&self) -> Vec<Request> {
        self.0.lock().requests.replace(Vec::new()).unwrap_or_default()
    }

    /// The disk space that files take up.
    pub fn used(&self) -> usize {
        self.0.lock().used()
    }

    /// As after `kill -9`: the operating system still has all that was written. Faults are switched off.
    pub fn restart_process(&self) {
        let mut disk = self.0.lock();
        (disk.changes_left, disk.failure_rate) = (None, 0.0);
    }

    /// As after a power cut: whatever was not synced may or may not be there. Faults are switched off.
    pub fn restart_machine(&self) {
        self.restart_process();
        let disk = &mut *self.0.lock();
        let chance = [0.0, 0.5, 0.9, 0.99][disk.random.usize(..4)];
        for change in disk.unsynced_names.drain(..) {
            if disk.random.f64() < chance {
                bind(&mut disk.durable_names, &change);
            }
        }
        disk.names = disk.durable_names.clone();
        for &file in disk.names.values() {
            let contents = &mut disk.files[file];
            contents.persist(chance, &mut disk.random);
            contents.cached = contents.durable.clone();
            contents.allocated_pages.resize(contents.cached.len().div_ceil(PAGE), true);
        }
    }

    /// Reads or changes a file behind the engine's back, as rot or an operator would.
    pub fn tamper<T>(&self, name: &str, edit: impl FnOnce(&mut Vec<u8>) -> T) -> io::Result<T> {
        let mut disk = self.0.lock();
        let file = disk.find(name)?;
        let contents = &mut disk.files[file];
        let result = edit(&mut contents.cached);
        contents.durable = contents.cached.clone();
        contents.unsynced.clear();
        Ok(result)
    }

    /// Makes reads of the sector that holds a byte fail, until it is written.
    pub fn spoil_sector(&self, name: &str, offset: u64) -> io::Result<()> {
        let mut disk = self.0.lock();
        let file = disk.find(name)?;
        disk.files[file].bad_sectors.insert(offset as usize / SECTOR);
        Ok(())
    }

    fn attempt(&self) -> io::Result<MutexGuard<'_, Disk>> {
        let mut disk = self.0.lock();
        disk.attempt().map_err(|_| failure())?;
        Ok(disk)
    }
}

impl FileSystem for SimulatedDisk {
    fn lock(&self) -> crate::Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(SimulatedFile { disk: self.clone(), file: self.0.lock().find(name)? }))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let mut disk = self.attempt()?;
        let file = disk.files.len();
        disk.files.push(Contents::default());
        disk.rebind(vec![(name.to_owned(), Some(file))]);
        Ok(Arc::new(SimulatedFile { disk: self.clone(), file }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut disk = self.attempt()?;
        let file = disk.find(from)?;
        disk.rebind(vec![(from.to_owned(), None), (to.to_owned(), Some(file))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut disk = self.attempt()?;
        disk.find(name)?;
        disk.rebind(vec![(name.to_owned(), None)]);
        Ok(())
    }

    fn create_folder(&self, _name: &str) -> io::Result<()> {
        self.attempt().map(drop)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let disk = self.0.lock();
        let within = disk.names.keys().map(|name| split_folder(name)).filter(|(parent, _)| *parent == folder);
        Ok(within.map(|(_, name)| name.to_owned()).collect())
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        let disk = &mut *self.attempt()?;
        for change in disk.unsynced_names.extract_if(.., |change| split_folder(&change[0].0).0 == folder) {
            bind(&mut disk.durable_names, &change);
        }
        Ok(())
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    file: usize,
}

impl File for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.0.lock().files[self.file].cached.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut disk = self.disk.0.lock();
        disk.record(Request::Read(offset..offset.saturating_add(buffer.len() as u64)));
        let sectors = offset as usize / SECTOR..(offset as usize).saturating_add(buffer.len()).div_ceil(SECTOR);
        if let Some(left) = &mut disk.reads_left {
            *left = left.checked_sub(1).ok_or_else(failure)?;
        }
        if disk.files[self.file].bad_sectors.range(sectors).next().is_some() {
            return Err(failure());
        }
        let bytes = disk.files[self.file].cached.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut disk = self.disk.0.lock();
        let outcome = disk.attempt();
        let written = match outcome {
            Ok(()) => bytes,
            Err(true) => &bytes[..disk.random.usize(..=bytes.len())],
            Err(false) => return Err(failure()),
        };
        disk.allocate(self.file, offset as usize, written.len())?;
        disk.files[self.file].change(Change::Write { offset: offset as usize, bytes: written.to_vec() });
        // A copy-on-write file system runs out of room even where space was set aside.
        outcome.map_err(|_| if disk.random.bool() { failure() } else { io::ErrorKind::StorageFull.into() })
    }

    fn sync(&self) -> io::Result<()> {
        let disk = &mut *self.disk.0.lock();
        let outcome = disk.attempt();
        match outcome {
            Ok(()) => disk.files[self.file].persist(1.0, &mut disk.random),
            // Like Linux, go on showing the pages that were not written, and never try them again.
            Err(true) => disk.files[self.file].persist(0.5, &mut disk.random),
            Err(false) => {}
        }
        outcome.map_err(|_| failure())
    }

    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        self.disk.attempt()?.allocate(self.file, offset as usize, length as usize)
    }

    fn deallocate(&self, offset: u64, length: u64) -> io::Result<()> {
        let contents = &mut self.disk.attempt()?.files[self.file];
        // Punching a hole never makes a file longer.
        let (offset, length) =
            (offset as usize, contents.cached.len().saturating_sub(offset as usize).min(length as usize));
        if length < PAGE {
            return Ok(());
        }
        contents.change(Change::Write { offset, bytes: vec![0; length] });
        contents.allocated_pages[offset.div_ceil(PAGE)..(offset + length) / PAGE].fill(false);
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut disk = self.disk.attempt()?;
        disk.check_length(size as usize)?;
        disk.files[self.file].change(Change::Resize(size as usize));
        Ok(())
    }

    fn expect_random_reads(&self) {
        self.disk.0.lock().record(Request::ExpectRandomReads);
    }

    fn read_ahead(&self, offset: u64, length: u64) {
        self.disk.0.lock().record(Request::ReadAhead(offset..offset.saturating_add(length)));
    }
}
