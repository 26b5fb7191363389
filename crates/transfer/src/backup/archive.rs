//! The archive: the commits since the image, in order. This is a stored format: see `docs/backup.md`.
//!
//! ```text
//! size: u64 | XXH3-64 of the commit, seeded with the record's offset: u64 | commit
//! ```
//!
//! The manifest says how much of the file counts. So a torn append is never read, and any fault before that is damage.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use skink_db::internal::Logged;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Folder, Manifest};
use crate::error::{Context, Error, Result, ensure};

const FILE: &str = "archive";
const HEADER_SIZE: u64 = 16;

pub struct Appender {
    file: BufWriter<File>,
    size: u64,
}

impl Appender {
    /// Cuts off what the manifest does not vouch for.
    pub fn open(folder: &Folder, manifest: &Manifest) -> Result<Self> {
        check_size(&folder.path, manifest)?;
        let mut file = folder.open(FILE, manifest.archive_size)?;
        folder.sync()?;
        Ok(Self { size: file.seek(SeekFrom::End(0))?, file: BufWriter::with_capacity(1 << 20, file) })
    }

    pub fn append(&mut self, commit: &Logged) -> Result<()> {
        let bytes = commit.as_bytes();
        let (size, hash) = (bytes.len() as u64, xxh3_64_with_seed(bytes, self.size));
        for part in [&size.to_le_bytes(), &hash.to_le_bytes(), bytes] {
            self.file.write_all(part).context("cannot write the archive")?;
        }
        self.size += HEADER_SIZE + size;
        Ok(())
    }

    /// Returns the size that is now durable.
    pub fn sync(&mut self) -> Result<u64> {
        self.file.flush().and_then(|()| self.file.get_ref().sync_data()).context("cannot sync the archive")?;
        Ok(self.size)
    }
}

fn check_size(folder: &Path, manifest: &Manifest) -> Result<()> {
    let (size, expected) = (folder.join(FILE).metadata().map_or(0, |file| file.len()), manifest.archive_size);
    ensure!(size >= expected, "its archive is damaged: it has {size} bytes, and should have {expected}");
    Ok(())
}

pub struct Reader {
    /// `None` if the log was never archived.
    file: Option<BufReader<File>>,
    pub offset: u64,
    end: u64,
}

impl Reader {
    pub fn open(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let file = (manifest.archive_size > 0).then(|| File::open(folder.join(FILE))).transpose();
        Ok(Self {
            file: file.context("cannot open its archive")?.map(BufReader::new),
            offset: 0,
            end: manifest.archive_size,
        })
    }

    pub fn next(&mut self) -> Result<Option<Logged>> {
        let Some(file) = self.file.as_mut().filter(|_| self.offset < self.end) else { return Ok(None) };
        let damaged = || Error::new(format_args!("its archive is damaged or cut short at byte {}", self.offset));
        let mut read = |buffer: &mut [u8]| match file.read_exact(buffer) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(damaged()),
            outcome => outcome.context("cannot read its archive"),
        };
        let mut header = [[0; 8]; 2];
        read(header.as_flattened_mut())?;
        let [size, hash] = header.map(u64::from_le_bytes);
        if size.saturating_add(HEADER_SIZE) > self.end - self.offset {
            return Err(damaged());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).map_err(|_| damaged())?;
        bytes.resize(size as usize, 0);
        read(&mut bytes)?;
        let is_sound = xxh3_64_with_seed(&bytes, self.offset) == hash;
        let commit = is_sound.then(|| Logged::new(bytes)).flatten().ok_or_else(damaged)?;
        self.offset += HEADER_SIZE + size;
        Ok(Some(commit))
    }
}
