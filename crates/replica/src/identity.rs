//! `replica.skink`: which node the folder is, and its vote.
//!
//! The file has two copies, 4 KiB apart, each `"SKINKREP" | version: u32 | size: u32 | JSON | CRC32C of all before it`.
//!
//! Invariant: the copies are written and synced one after the other, and a vote counts only when both are. So either is as
//! new as any vote that was given. A folder that may have lost a vote or an entry becomes a new node.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skink_store::fs::{File, FileSystem};

use crate::raft::{Ballot, NodeId};

const NAME: &str = "replica.skink";
const MAGIC: &[u8; 8] = b"SKINKREP";
const VERSION: u32 = 1;
const COPIES: [u64; 2] = [0, COPY_SIZE as u64];
const COPY_SIZE: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub node: NodeId,
    /// The set that it has first heard from. Once it has data, that says so too.
    pub set: Option<[u8; 12]>,
    pub vote: Option<Ballot>,
    /// Whether the store has ever held any of the set's data.
    pub has_joined: bool,
    /// How many members of the set have a vote, for when the data cannot be opened to tell.
    pub voters: usize,
    writes: u64,
}

pub struct IdentityFile {
    file: Arc<dyn File>,
    identity: Identity,
}

impl IdentityFile {
    /// `has_joined` is what the store says of itself.
    pub fn open(fs: &dyn FileSystem, has_joined: bool, may_have_lost_entries: bool) -> io::Result<Self> {
        let file = match fs.open(NAME) {
            Err(error) if error.kind() == ErrorKind::NotFound => fs.create(NAME)?,
            opened => opened?,
        };
        let copies = COPIES.into_iter().map(|offset| read(&*file, offset)).collect::<io::Result<Vec<_>>>()?;
        let stored = copies.into_iter().flatten().max_by_key(|identity| identity.writes);
        let trusted = stored.filter(|stored| !may_have_lost_entries && (has_joined || !stored.has_joined));
        if trusted.is_none() && has_joined {
            tracing::warn!(
                "This member may have lost votes or writes, so it has no vote until a majority of the others gives it one. \
                 If there is no such majority, start it with --leave-set"
            );
        }
        let new = || {
            let node = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
            let Identity { writes, voters, .. } = stored.unwrap_or_default();
            io::Result::Ok(Identity {
                node,
                writes,
                voters: if has_joined { voters } else { 0 },
                ..Identity::default()
            })
        };
        let mut opened = Self { file, identity: trusted.map_or_else(new, Ok)? };
        // This also mends a damaged copy.
        opened.change(|identity| identity.has_joined = has_joined)?;
        fs.sync_folder("").map(|()| opened)
    }

    pub fn get(&self) -> Identity {
        self.identity
    }

    pub fn change(&mut self, change: impl FnOnce(&mut Identity)) -> io::Result<()> {
        let mut identity = Identity { writes: self.identity.writes + 1, ..self.identity };
        change(&mut identity);
        let body = serde_json::to_vec(&identity)?;
        let mut copy = [&MAGIC[..], &VERSION.to_le_bytes(), &(body.len() as u32).to_le_bytes(), &body].concat();
        copy.extend(crc_fast::crc32_iscsi(&copy).to_le_bytes());
        copy.resize(COPY_SIZE, 0);
        COPIES.into_iter().try_for_each(|offset| self.file.write_at(&copy, offset).and_then(|()| self.file.sync()))?;
        self.identity = identity;
        Ok(())
    }
}

/// If the folder is a member's, and the others are a majority without it, makes it a new node and returns true. It has no vote
/// until it has caught up, so any of its data may then be given up.
pub fn give_up_vote(fs: &dyn FileSystem) -> io::Result<bool> {
    let Ok(file) = fs.open(NAME) else { return Ok(false) };
    let copies = COPIES.into_iter().map(|offset| read(&*file, offset)).collect::<io::Result<Vec<_>>>()?;
    let is_expendable =
        copies.into_iter().flatten().max_by_key(|identity| identity.writes).is_some_and(|known| known.voters >= 3);
    if is_expendable { IdentityFile::open(fs, true, true).map(|_| true) } else { Ok(false) }
}

/// `None` for a copy that is missing or damaged.
fn read(file: &dyn File, offset: u64) -> io::Result<Option<Identity>> {
    let mut copy = [0; COPY_SIZE];
    let number = |copy: &[u8], at: usize| Some(u32::from_le_bytes(*copy.get(at..)?.first_chunk()?));
    let intact = file.read_at(&mut copy, offset).ok().and_then(|()| {
        let whole = copy.get(..16 + number(&copy, 12)? as usize).filter(|whole| whole.starts_with(MAGIC))?;
        (number(&copy, whole.len())? == crc_fast::crc32_iscsi(whole)).then_some((number(&copy, 8)?, &whole[16..]))
    });
    match intact {
        Some((VERSION, body)) => Ok(serde_json::from_slice(body).ok()),
        Some((version, _)) => {
            Err(io::Error::other(format!("{NAME} has format version {version}: use a newer release")))
        }
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use skink_store::fs::SimulatedDisk;

    use super::*;

    fn voted() -> (SimulatedDisk, Identity) {
        let disk = SimulatedDisk::new(0);
        let mut file = IdentityFile::open(&disk, true, false).unwrap();
        file.change(|identity| identity.vote = Some(Ballot { term: 7, node: 3, is_committed: false })).unwrap();
        (disk, file.get())
    }

    fn damage(disk: &SimulatedDisk, offset: u64) {
        disk.open(NAME).unwrap().write_at(b"x", offset + 20).unwrap();
    }

    #[test]
    fn a_damaged_copy_costs_nothing_and_is_mended() {
        let (disk, before) = voted();
        for offset in COPIES {
            damage(&disk, offset);
            let after = IdentityFile::open(&disk, true, false).unwrap().get();
            assert_eq!((after.node, after.vote), (before.node, before.vote));
        }
    }

    #[test]
    fn a_folder_that_may_have_lost_something_is_a_new_node() {
        for (damaged, has_joined, lost_entries) in [(&COPIES[..], true, false), (&[], false, false), (&[], true, true)]
        {
            let (disk, before) = voted();
            damaged.iter().for_each(|&offset| damage(&disk, offset));
            let after = IdentityFile::open(&disk, has_joined, lost_entries).unwrap().get();
            assert!(after.node != before.node && after.vote.is_none());
        }
    }
}
