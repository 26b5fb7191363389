//! Rows by the hash of a key. It does not keep keys, so whoever finds a row must confirm that it matches.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use skink_query::Workspace;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::RowStore;
use crate::datum::compare::append_join_key;
use crate::{Datum, Result};

const END: u32 = u32::MAX;
const BYTES_PER_KEY: usize = 32;
/// Rows with a NULL in their key are kept under this.
const KEYLESS: u64 = 0;

pub struct HashTable {
    pub rows: RowStore,
    /// The first and the last row of each chain.
    chains: HashMap<u64, (u32, u32)>,
    next: Vec<u32>,
}

impl HashTable {
    pub fn new(width: usize, workspace: &Arc<Workspace>) -> Self {
        Self { rows: RowStore::new(width, workspace), chains: HashMap::default(), next: Vec::new() }
    }

    /// `None` if a part is NULL.
    pub fn hash(key: &[Datum]) -> Option<u64> {
        static SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));
        thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let hash = |bytes: &mut Vec<u8>| {
            bytes.clear();
            key.iter().for_each(|part| append_join_key(part, bytes));
            xxh3_64_with_seed(bytes, *SEED).max(KEYLESS + 1)
        };
        (!key.iter().any(Datum::is_null)).then(|| BUFFER.with_borrow_mut(hash))
    }

    pub fn insert(&mut self, hash: Option<u64>, row: impl IntoIterator<Item = Datum>) -> Result<()> {
        ensure!(self.next.len() < END as usize, LIMIT_EXCEEDED, "a hash table can hold at most {END} rows");
        let place = self.next.len() as u32;
        self.rows.push(row)?;
        self.next.push(END);
        let (first, last) = self.chains.entry(hash.unwrap_or(KEYLESS)).or_insert((place, place));
        if *first != place {
            self.next[std::mem::replace(last, place) as usize] = place;
        }
        self.rows.charge(size_of::<u32>() + if *first == place { BYTES_PER_KEY } else { 0 })
    }

    pub fn finish(self) -> Result<Self> {
        Ok(Self { rows: self.rows.finish()?, ..self })
    }

    /// The numbers of the rows, in the order in which they came.
    pub fn find(&self, hash: u64) -> impl Iterator<Item = usize> {
        let first = self.chains.get(&hash).map(|(first, _)| *first as usize);
        std::iter::successors(first, |place| {
            Some(self.next[*place]).filter(|next| *next != END).map(|next| next as usize)
        })
    }

    pub fn keyless(&self) -> impl Iterator<Item = usize> {
        self.find(KEYLESS)
    }
}
