//! Where a store stands in a replica set's history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::TableId;
use crate::codec::{Put, Reader};

/// Names an entry of a replica set's log, the same on every member. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EntryId {
    pub term: u64,
    pub index: u64,
}

/// A commit's timestamp, and which entry it is if it is one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub timestamp: u64,
    pub entry: EntryId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The last commit. During a copy, that of the store which is being copied.
    pub last: Stamp,
    pub role: Role,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Its contents are its own.
    #[default]
    Alone,
    /// It holds part of another member's contents. With no place yet, it may still hold part of its old ones.
    Copying(Option<CopyPlace>),
    Member(Membership),
}

/// Where a copy goes on from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyPlace {
    pub table: TableId,
    pub key: Vec<u8>,
    /// Of the values before it.
    pub bytes: u64,
}

/// Who the members are. The store gives the bytes no meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    pub since: EntryId,
    pub bytes: Arc<[u8]>,
}

impl EntryId {
    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        out.put_u64(self.term);
        out.put_u64(self.index);
    }

    #[inline]
    pub(crate) fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        Some(Self { term: reader.u64()?, index: reader.u64()? })
    }
}

impl Stamp {
    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        out.put_u64(self.timestamp);
        self.entry.encode(out);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        Some(Self { timestamp: reader.u64()?, entry: EntryId::decode(reader)? })
    }
}

impl Standing {
    pub fn is_copying(&self) -> bool {
        matches!(self.role, Role::Copying(_))
    }

    pub fn membership(&self) -> Option<&Membership> {
        if let Role::Member(membership) = &self.role { Some(membership) } else { None }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.last.encode(out);
        match &self.role {
            Role::Alone => out.push(0),
            Role::Copying(None) => out.push(1),
            Role::Copying(Some(CopyPlace { table, key, bytes })) => {
                out.push(2);
                out.put_varint(table.0);
                out.put_bytes(key);
                out.put_varint(*bytes);
            }
            Role::Member(Membership { since, bytes }) => {
                out.push(3);
                since.encode(out);
                out.put_bytes(bytes);
            }
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Option<Self> {
        let last = Stamp::decode(reader)?;
        let role = match reader.u8()? {
            0 => Role::Alone,
            1 => Role::Copying(None),
            2 => {
                let (table, key) = (TableId(reader.varint()?), reader.bytes()?.to_vec());
                Role::Copying(Some(CopyPlace { table, key, bytes: reader.varint()? }))
            }
            3 => Role::Member(Membership { since: EntryId::decode(reader)?, bytes: reader.bytes()?.into() }),
            _ => return None,
        };
        Some(Self { last, role })
    }
}
