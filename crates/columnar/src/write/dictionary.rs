//! The distinct values of a column chunk, for as long as listing them saves space.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::hybrid::append_indexes;
use super::values::split;
use crate::words::is_same;

const LARGEST: usize = 1 << 20;

#[derive(Default)]
pub struct Dictionary {
    /// The values, as their page has them.
    pub plain: Vec<u8>,
    pub len: u32,
    /// Where each is in `plain`, and its index.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
    indexes: Vec<u32>,
}

impl Dictionary {
    pub fn clear(&mut self) {
        self.plain.clear();
        self.table.clear();
        self.len = 0;
    }

    /// Appends `count` values to `page` as indexes, or returns false, after which it takes no more until it is cleared.
    pub fn encode(&mut self, values: &[u8], count: usize, width: Option<usize>, page: &mut Vec<u8>) -> bool {
        let (size_before, len_before) = (self.plain.len(), self.len);
        self.indexes.clear();
        // Each closure gets its own copy of the code. With a constant width, hashing and comparing a number take no loop.
        let fits = match width {
            Some(4) => self.index(values, count, || Some(4)),
            Some(8) => self.index(values, count, || Some(8)),
            None => self.index(values, count, || None),
            other => self.index(values, count, || other),
        };
        let bits = (u32::BITS - self.len.saturating_sub(1).leading_zeros()).max(1);
        let pays = fits && self.plain.len() - size_before + count * bits as usize / 8 < values.len();
        if pays {
            append_indexes(page, &self.indexes, bits);
        } else {
            self.plain.truncate(size_before);
            self.len = len_before;
        }
        pays
    }

    #[inline(always)]
    fn stored(&self, start: u32, size: usize) -> &[u8] {
        self.plain.get(start as usize..start as usize + size).unwrap_or_default()
    }

    fn index(&mut self, values: &[u8], count: usize, width: impl Fn() -> Option<usize>) -> bool {
        // If hardly any of the first eighth repeat, there are several times more distinct values than a page has room for.
        let trial = if self.len == 0 { (count / 8).max(128) } else { usize::MAX };
        let hash = |value: &[u8]| {
            let mut hasher = self.hasher.build_hasher();
            hasher.write(value);
            hasher.finish()
        };
        for value in split(values, width()) {
            let code = hash(value);
            let found = self.table.find(code, |&(start, _)| is_same(self.stored(start, value.len()), value));
            let index = match found {
                Some(&(_, index)) => index,
                None => {
                    let is_hopeless = self.len as usize == trial && self.indexes.len() - trial <= trial / 100;
                    if is_hopeless || self.plain.len() + value.len() > LARGEST {
                        return false;
                    }
                    let stored = |start: u32| split(&self.plain[start as usize..], width()).next().unwrap_or_default();
                    self.table
                        .insert_unique(code, (self.plain.len() as u32, self.len), |&(start, _)| hash(stored(start)));
                    self.plain.extend_from_slice(value);
                    self.len += 1;
                    self.len - 1
                }
            };
            self.indexes.push(index);
        }
        true
    }
}
