//! The root of everything: where the last checkpoint's manifest is, and where the log goes on from.
//!
//! Invariants:
//! - Copies are written and synced one at a time, so a crash can spoil at most one.
//! - Nothing that an older superblock refers to is reused until every copy is newer. So whichever valid copy is the
//!   newest, recovery from it loses nothing, and a damaged copy never rolls the database back.

use std::io;

use super::{BlockRef, Extent, PAGE};
use crate::codec::{Put, Reader, crc32c};
use crate::fs::File;
use crate::integrity::Symptom;
use crate::log::{LogStart, Salt};
use crate::{Error, Position, Result};

/// The version of `data.skink` and the journal, and of everything stored in them.
pub const FORMAT_VERSION: u32 = 1;

const MAGIC: &[u8; 8] = b"SKINKDB\0";
const OFFSETS: [u64; 3] = [0, 64 * 1024, 128 * 1024];
const CHECKED_BYTES: usize = PAGE as usize - 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Superblock {
    /// Counts checkpoints.
    pub generation: u64,
    /// The last log record that the trees include.
    pub position: Position,
    /// Where later records are. After a clean shutdown there are none, and the journal is not needed.
    pub log: Option<LogStart>,
    pub timestamp: u64,
    /// `None` in a new store.
    pub manifest: Option<BlockRef>,
}

impl Superblock {
    pub const NEW: Self = Self { generation: 0, position: Position(0), log: None, timestamp: 0, manifest: None };

    pub fn extents() -> impl Iterator<Item = Extent> {
        OFFSETS.into_iter().map(|offset| offset..offset + PAGE)
    }

    /// Reads the newest valid copy, and brings the others up to date.
    pub fn recover(file: &dyn File) -> Result<Self> {
        let pages = OFFSETS.map(|offset| {
            let mut page = vec![0; PAGE as usize];
            file.read_at(&mut page, offset).map(|()| page).unwrap_or_default()
        });
        let copies = pages.each_ref().map(|page| Self::decode(page));
        let newest = copies.into_iter().flatten().max_by_key(|copy| copy.generation);
        // A version that fails its checksum may just be damage, so it counts only if there is nothing better.
        let credible = pages.iter().filter(|page| newest.is_none() || passes_checksum(page));
        let version = credible.filter_map(|page| version_of(page)).max();
        let newest = match (newest, version) {
            (_, Some(version)) if version > FORMAT_VERSION => return Err(Error::NewerFormat(version)),
            (Some(newest), _) => newest,
            (None, Some(_)) => return Err(Error::Unreadable("every copy of its superblock is damaged".into())),
            (None, None) => {
                return Err(Error::Unreadable("it is not a Skink file, or its start was overwritten".into()));
            }
        };
        if copies.iter().any(|&copy| copy != Some(newest)) {
            tracing::warn!("a copy of the superblock is damaged or out of date; rewriting it");
            // The good copies go last. They are rewritten too, as their own syncs may be what failed.
            let mut order = [0, 1, 2];
            order.sort_by_key(|&copy| copies[copy] == Some(newest));
            newest
                .write_to(file, order.map(|copy| OFFSETS[copy]))
                .map_err(|source| Error::Io { action: "rewrite the superblock", source })?;
        }
        Ok(newest)
    }

    /// The copies that are not valid, or are older than `generation`, and what is wrong with each.
    pub fn damaged_copies(file: &dyn File, generation: u64) -> Vec<(Extent, Symptom)> {
        let mut page = vec![0; PAGE as usize];
        let check = |copy: Extent| match file.read_at(&mut page, copy.start) {
            Ok(()) if Self::decode(&page).is_some_and(|found| found.generation >= generation) => None,
            Ok(()) => Some((copy, Symptom::BadChecksum)),
            Err(_) => Some((copy, Symptom::ReadError)),
        };
        Self::extents().filter_map(check).collect()
    }

    pub fn publish(&self, file: &dyn File) -> io::Result<()> {
        self.write_to(file, OFFSETS)
    }

    /// Fills a file that nothing can find yet, so one sync will do.
    pub fn initialise(file: &dyn File) -> io::Result<()> {
        let page = Self::NEW.encode();
        // The pages between the copies are free, and small gaps are taken to be allocated.
        file.allocate(0, OFFSETS[2])?;
        OFFSETS.into_iter().try_for_each(|offset| file.write_at(&page, offset))?;
        file.sync()
    }

    fn write_to(&self, file: &dyn File, offsets: [u64; 3]) -> io::Result<()> {
        let page = self.encode();
        offsets.into_iter().try_for_each(|offset| file.write_at(&page, offset).and_then(|()| file.sync()))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut page = MAGIC.to_vec();
        page.put_u32(FORMAT_VERSION);
        page.put_u64(self.generation);
        page.put_u64(self.position.0);
        page.put_u64(self.timestamp);
        page.push(self.log.is_some().into());
        if let Some(log) = self.log {
            page.put_u32(log.salt.0);
            page.put_u64(log.segment);
            page.put_u64(log.offset);
        }
        page.push(self.manifest.is_some().into());
        if let Some(manifest) = self.manifest {
            manifest.encode(&mut page);
        }
        page.resize(CHECKED_BYTES, 0);
        page.put_u32(crc32c(&page));
        page
    }

    fn decode(page: &[u8]) -> Option<Self> {
        if !passes_checksum(page) || version_of(page)? != FORMAT_VERSION {
            return None;
        }
        let mut reader = Reader(&page[MAGIC.len() + 4..]);
        Some(Self {
            generation: reader.u64()?,
            position: Position(reader.u64()?),
            timestamp: reader.u64()?,
            log: match reader.u8()? {
                0 => None,
                _ => Some(LogStart { salt: Salt(reader.u32()?), segment: reader.u64()?, offset: reader.u64()? }),
            },
            manifest: match reader.u8()? {
                0 => None,
                _ => Some(BlockRef::decode(&mut reader)?),
            },
        })
    }
}

fn version_of(page: &[u8]) -> Option<u32> {
    Reader(page.strip_prefix(MAGIC)?).u32()
}

fn passes_checksum(page: &[u8]) -> bool {
    page.split_at_checked(CHECKED_BYTES).is_some_and(|(checked, crc)| Reader(crc).u32() == Some(crc32c(checked)))
}
