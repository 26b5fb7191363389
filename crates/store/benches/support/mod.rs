//! What the benchmarks share: tables to read, and a real folder whose data file is on a device of their own making.

use std::io;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use skink_store::fs::{File, FileSystem, OsFolder};
use skink_store::{DATA_FILE, Options, Store, TableId, TableKind};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// So small that nearly every read of a leaf misses the page cache.
pub fn small_cache() -> Options {
    Options { memory_budget: 8 << 20, ..Options::default() }
}

/// Under `target`, because the system's temporary folder may be in memory.
pub fn scratch() -> io::Result<tempfile::TempDir> {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Numbered entries, whose values compress to about half.
#[derive(Clone, Copy)]
pub struct Table {
    pub id: TableId,
    pub entries: u64,
    value_size: usize,
}

impl Table {
    pub fn load(store: &Store, kind: TableKind, entries: u64, value_size: usize) -> Result<Self> {
        let (mut transaction, random) = (store.begin(), &mut Rng::with_seed(1));
        let table = Self { id: transaction.create_table(kind), entries, value_size };
        for number in 0..entries {
            transaction.insert(table.id, &number.to_be_bytes(), &table.value(random));
            if number % 1000 == 999 {
                transaction.commit()?;
                transaction = store.begin();
            }
        }
        transaction.commit()?;
        store.checkpoint()?;
        Ok(table)
    }

    fn value(self, random: &mut Rng) -> Vec<u8> {
        let mut value = vec![b' '; self.value_size];
        value.chunks_mut(64).for_each(|field| field.iter_mut().take(40).for_each(|byte| *byte = random.u8(48..112)));
        value
    }

    pub fn read(self, store: &Store, number: u64) -> Result<()> {
        let size = store.snapshot().get(self.id, &number.to_be_bytes())?.map(|value| value.len());
        if size == Some(self.value_size) { Ok(()) } else { Err("an entry is missing".into()) }
    }

    /// Reads an entry and replaces it, as an update does.
    pub fn update(self, store: &Store, number: u64, random: &mut Rng) -> Result<()> {
        self.read(store, number)?;
        let mut transaction = store.begin();
        transaction.replace(self.id, &number.to_be_bytes(), self.value_size, &self.value(random));
        transaction.commit()?;
        Ok(())
    }
}

/// Stands between the store and a real file.
pub trait Device: Send + Sync + 'static {
    fn before_read(&self) {}
    fn before_write(&self) {}
    fn takes_advice(&self) -> bool {
        true
    }
}

pub struct FileOn<D> {
    pub device: Arc<D>,
    pub file: Arc<dyn File>,
}

/// Opens a folder that exists, with its data file on `device`.
pub fn open_on(device: impl Device, folder: &Path, options: Options) -> Result<Store> {
    Ok(Store::open(Arc::new(FolderOn { device: Arc::new(device), folder: OsFolder::new(folder)? }), options)?)
}

struct FolderOn<D> {
    device: Arc<D>,
    folder: OsFolder,
}

impl<D: Device> FileSystem for FolderOn<D> {
    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let file = self.folder.open(name)?;
        Ok(if name == DATA_FILE { Arc::new(FileOn { device: Arc::clone(&self.device), file }) } else { file })
    }

    fn lock(&self) -> skink_store::Result<Box<dyn Send + Sync>> {
        self.folder.lock()
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        self.folder.create(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.folder.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.folder.remove(name)
    }

    fn create_folder(&self, name: &str) -> io::Result<()> {
        self.folder.create_folder(name)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.folder.list(folder)
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        self.folder.sync_folder(folder)
    }
}

impl<D: Device> File for FileOn<D> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.device.before_read();
        self.file.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.device.before_write();
        self.file.write_at(bytes, offset)
    }

    fn expect_random_reads(&self) {
        if self.device.takes_advice() {
            self.file.expect_random_reads();
        }
    }

    fn read_ahead(&self, offset: u64, length: u64) {
        if self.device.takes_advice() {
            self.file.read_ahead(offset, length);
        }
    }

    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        self.file.allocate(offset, length)
    }

    fn deallocate(&self, offset: u64, length: u64) -> io::Result<()> {
        self.file.deallocate(offset, length)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.file.truncate(size)
    }
}
