//! A real folder that notes where its data file is read.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use skink_store::fs::{File, FileSystem, OsFolder};

pub const DATA_FILE: &str = "data.skink";

/// The offset of each read, in order.
pub type Reads = Arc<Mutex<Vec<u64>>>;

pub struct RecordingFolder {
    pub folder: OsFolder,
    pub reads: Reads,
}

impl FileSystem for RecordingFolder {
    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let file = self.folder.open(name)?;
        Ok(if name == DATA_FILE { Arc::new(RecordingFile { file, reads: Arc::clone(&self.reads) }) } else { file })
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

struct RecordingFile {
    file: Arc<dyn File>,
    reads: Reads,
}

impl File for RecordingFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.reads.lock().push(offset);
        self.file.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_at(bytes, offset)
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

    fn expect_random_reads(&self) {
        self.file.expect_random_reads();
    }

    fn read_ahead(&self, offset: u64, length: u64) {
        self.file.read_ahead(offset, length);
    }
}
