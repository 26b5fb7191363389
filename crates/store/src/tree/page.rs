//! A node of a tree: sorted entries, searched in the form in which they are stored.
//!
//! ```text
//! level: u8 | count: varint | size of the keys: varint | keys | values
//! key:  bytes shared with the key before: varint | suffix size: varint | value size + 1: varint | suffix
//! ```
//!
//! Leaves are level 0, and a value size of zero marks a tombstone. Every 16th key of a leaf is a *restart* that shares
//! nothing, so a search is binary over restarts and then linear. In an inner page every key is a restart and every
//! value a [`BlockRef`]; child *i* holds the keys from key *i* up to key *i* + 1, and child 0 all smaller ones too.
//!
//! Keys lie apart from values so that a search touches few cache lines, and so that each compresses among its like.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::SmallVec;

use super::columns::Columns;
use super::shortcut::Shortcut;
use crate::codec::{Put, Reader};
use crate::data::BlockRef;
use crate::prefetch::prefetch;
use crate::range::{compare_keys, head};

const LEAF_RESTART_SHIFT: u32 = 4;
const INLINE_RESTARTS: usize = 12;
/// So few that all of them, at about four bytes each, are worth fetching for the sake of one.
const FEW_KEYS: usize = 128;

/// Enough for most keys, so that putting one together seldom moves it.
const ROOM_FOR_KEY: usize = 64;

/// A scan asks for values this many bytes before it reads them. It skips about in each, which the CPU does not foresee.
const SCAN_LEAD: usize = 1536;

/// Invariant: `body` has passed [`Page::parse`], so its offsets are in bounds and its keys ascend.
pub struct Page {
    body: Vec<u8>,
    level: u8,
    count: usize,
    /// A leaf of documents has few, and with those inline a lookup touches one page of memory less.
    restarts: SmallVec<[Restart; INLINE_RESTARTS]>,
    /// What the keys of all restarts but the first start with.
    prefix: SmallVec<[u8; 24]>,
    /// One for each child.
    pub(super) shortcuts: Box<[Shortcut]>,
    pub(super) columns: Columns,
}

#[derive(Clone, Copy)]
struct Restart {
    at: Offsets,
    /// The eight bytes of the key after the page's prefix. They settle most comparisons without a look at the body.
    head: u64,
}

/// Where an entry's key and value start in the body.
#[derive(Clone, Copy, Default)]
struct Offsets {
    key: u32,
    value: u32,
}

/// Where a value is in its page. `None` is a tombstone.
pub type ValueSpan = Option<Range<usize>>;

struct Stored<'a> {
    shared: usize,
    suffix: &'a [u8],
    /// The body from the suffix on.
    onward: &'a [u8],
    value: ValueSpan,
}

impl Stored<'_> {
    /// Turns the key before this one into this one. Copying a fixed size and cutting it back spares most keys a call.
    #[inline(always)]
    fn complete(&self, key: &mut Vec<u8>) {
        key.truncate(self.shared);
        match self.onward.first_chunk::<16>().filter(|chunk| self.suffix.len() <= chunk.len()) {
            Some(chunk) => key.extend_from_slice(chunk),
            None => key.extend_from_slice(self.suffix),
        }
        key.truncate(self.shared + self.suffix.len());
    }
}

fn restart_shift(level: u8) -> u32 {
    if level == 0 { LEAF_RESTART_SHIFT } else { 0 }
}

pub fn is_restart(level: u8, index: usize) -> bool {
    index.trailing_zeros() >= restart_shift(level)
}

#[inline]
pub fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count();
    8 * words + a[8 * words..].iter().zip(&b[8 * words..]).take_while(|(a, b)| a == b).count()
}

/// Reads the entry at `at` and moves `at` to the next one.
#[inline(always)]
fn read_entry<'a>(body: &'a [u8], at: &mut Offsets) -> Option<Stored<'a>> {
    let ([shared, suffix_size, value_code], onward) = match *body.get(at.key as usize..)? {
        [shared @ ..0x80, suffix @ ..0x80, value @ ..0x80, ref onward @ ..] => {
            ([shared, suffix, value].map(usize::from), onward)
        }
        [shared @ ..0x80, suffix @ ..0x80, low, high @ ..0x80, ref onward @ ..] => {
            ([shared.into(), suffix.into(), usize::from(low & 0x7F) | usize::from(high) << 7], onward)
        }
        ref bytes => split_long_sizes(bytes)?,
    };
    let (suffix, value_start) = (onward.get(..suffix_size)?, at.value as usize);
    at.key = (body.len() - onward.len() + suffix_size) as u32;
    at.value = at.value.checked_add(value_code.saturating_sub(1).try_into().ok()?)?;
    Some(Stored { shared, suffix, onward, value: (value_code > 0).then_some(value_start..at.value as usize) })
}

#[cold]
fn split_long_sizes(bytes: &[u8]) -> Option<([usize; 3], &[u8])> {
    let mut reader = Reader(bytes);
    Some(([reader.length()?, reader.length()?, reader.length()?], reader.0))
}

impl Page {
    /// `shared` is how much of the key before each entry's key may be left out.
    pub fn encode<'a>(
        level: u8,
        entries: impl ExactSizeIterator<Item = (usize, &'a [u8], Option<usize>)>,
        values: &[u8],
    ) -> Vec<u8> {
        let (count, mut keys) = (entries.len(), Vec::with_capacity(entries.len() * 16));
        for (index, (shared, key, value_size)) in entries.enumerate() {
            let shared = if is_restart(level, index) { 0 } else { shared };
            keys.put_varint(shared as u64);
            keys.put_varint((key.len() - shared) as u64);
            keys.put_varint(value_size.map_or(0, |size| size as u64 + 1));
            keys.extend_from_slice(&key[shared..]);
        }
        let mut body = Vec::with_capacity(keys.len() + values.len() + 10);
        body.push(level);
        body.put_varint(count as u64);
        body.put_bytes(&keys);
        body.extend_from_slice(values);
        body
    }

    /// Checks the whole structure, which guards against faults that came before the checksum.
    pub fn parse(body: Vec<u8>) -> Option<Self> {
        let mut reader = Reader(&body);
        let (level, count, keys_size) = (reader.u8()?, reader.length()?, reader.length()?);
        let keys_start = u32::try_from(body.len() - reader.0.len()).ok()?;
        let values_start = keys_start.checked_add(keys_size.try_into().ok()?)?;
        let mut at = Offsets { key: keys_start, value: values_start };
        let (mut restarts, mut key) = (Vec::new(), Vec::new());
        for index in 0..count {
            let restart = is_restart(level, index);
            restarts.extend(restart.then_some(at));
            let entry = read_entry(&body, &mut at)?;
            let replaced = key.get(entry.shared..)?;
            // A shared length is either zero or as long as it can be, in which case the next byte decides.
            let ascends = match entry.shared {
                0 => index == 0 || compare_keys(replaced, entry.suffix).is_lt(),
                _ => !restart && replaced.first() < entry.suffix.first(),
            };
            if !ascends || (level > 0 && entry.value.as_ref()?.len() != BlockRef::ENCODED_SIZE) {
                return None;
            }
            entry.complete(&mut key);
        }
        let complete = count > 0 && at.key == values_start && at.value as usize == body.len();
        if !complete {
            return None;
        }
        let key_at = |mut at| read_entry(&body, &mut at).map_or(&[][..], |entry| entry.suffix);
        let (low, high) = (key_at(restarts[1.min(restarts.len() - 1)]), key_at(restarts[restarts.len() - 1]));
        let prefix = SmallVec::from_slice(&low[..common_prefix(low, high)]);
        let with_head = |at| Restart { at, head: head(key_at(at).get(prefix.len()..).unwrap_or_default()) };
        let restarts = SmallVec::from_slice(&Vec::from_iter(restarts.into_iter().map(with_head)));
        let shortcuts = (0..if level > 0 { count } else { 0 }).map(|_| Shortcut::default()).collect();
        Some(Self { body, level, count, restarts, prefix, shortcuts, columns: Columns::default() })
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub fn values_start(&self) -> usize {
        self.restarts[0].at.value as usize
    }

    pub fn level(&self) -> u8 {
        self.level
    }

    /// In all the leaves beneath it, or in itself if it is one.
    pub fn entries(&self) -> u64 {
        match self.level {
            0 => self.count as u64,
            _ => (0..self.count).fold(0, |sum: u64, index| sum.saturating_add(self.child(index).entries)),
        }
    }

    /// A key that leads to this page from its tree's root.
    pub fn inner_key(&self) -> &[u8] {
        self.separator(self.restarts.len() - 1)
    }

    /// Visits a leaf's keys and values, but not its tombstones.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], &[u8])) {
        let mut slot = Slot::default();
        slot.move_to(self, 0);
        loop {
            slot.value.clone().inspect(|span| visit(&slot.key, self.value(span.clone())));
            if !slot.step(self) {
                return;
            }
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Allocators round a size up, to one of four for each power of two.
    pub fn memory(&self) -> usize {
        let allocated = |size: usize| size.next_multiple_of((size.next_power_of_two() / 8).max(16));
        let restarts = if self.restarts.spilled() { size_of_val(&*self.restarts) } else { 0 };
        [size_of::<Self>() + 16, self.body.capacity(), restarts, size_of_val(&*self.shortcuts)]
            .map(allocated)
            .iter()
            .sum::<usize>()
            + Columns::memory(self)
    }

    #[inline]
    pub fn value(&self, span: Range<usize>) -> &[u8] {
        &self.body[span]
    }

    #[inline(always)]
    fn entry(&self, at: &mut Offsets) -> Stored<'_> {
        read_entry(&self.body, at).expect("`parse` has read every entry")
    }

    /// The last restart whose key is not above `key`, or else the first. In an inner page, that is the child for `key`.
    #[inline]
    pub fn restart_for(&self, key: &[u8]) -> usize {
        let (start, rest) = key.split_at(key.len().min(self.prefix.len()));
        let (candidates, head) = (&self.restarts[1..], head(rest));
        match compare_keys(start, &self.prefix) {
            Ordering::Less => 0,
            Ordering::Greater => candidates.len(),
            Ordering::Equal => {
                let below = candidates.partition_point(|restart| restart.head < head);
                let is_tied = candidates.get(below).is_some_and(|restart| restart.head == head);
                below + if is_tied { self.count_ties_through(&candidates[below..], head, key) } else { 0 }
            }
        }
    }

    /// How many of the first restarts have this head, and a key that is not above `key`.
    #[inline(never)]
    fn count_ties_through(&self, restarts: &[Restart], head: u64, key: &[u8]) -> usize {
        restarts.partition_point(|restart| {
            restart.head == head && compare_keys(self.entry(&mut { restart.at }).suffix, key).is_le()
        })
    }

    /// For a scan that enters this leaf: asks for what [`Slot::step`] will not, the first values or large ones' starts.
    pub fn prefetch_values(&self) {
        let mut at = self.restarts[0].at;
        if self.body.len() / self.count < SCAN_LEAD {
            return prefetch(self.body.as_ptr().wrapping_add(at.value as usize), SCAN_LEAD);
        }
        for _ in 0..self.count {
            prefetch(self.body.as_ptr().wrapping_add(at.value as usize), 128);
            self.entry(&mut at);
        }
    }

    /// For a scan that will read only these entries.
    pub fn prefetch_wanted(&self, is_wanted: &[bool]) {
        let groups = self.restarts.iter().zip(is_wanted.chunks(1 << LEAF_RESTART_SHIFT));
        for (&Restart { mut at, .. }, group) in groups {
            for &is_wanted in &group[..group.iter().rposition(|&is_wanted| is_wanted).map_or(0, |last| last + 1)] {
                if let Some(span) = self.entry(&mut at).value.filter(|_| is_wanted) {
                    prefetch(self.body.as_ptr().wrapping_add(span.start), span.len().min(384));
                }
            }
        }
    }

    #[inline]
    pub fn prefetch_restarts(&self) {
        prefetch(self.restarts.as_ptr(), size_of_val(&*self.restarts).min(512));
    }

    /// Asks for a restart's keys and its first value. The others' values are mostly in the same page of memory.
    #[inline]
    pub fn prefetch_from(&self, restart: usize) {
        let Offsets { key, value } = self.restarts[restart].at;
        prefetch(self.body.as_ptr().wrapping_add(key as usize), 128);
        prefetch(self.body.as_ptr().wrapping_add(value as usize), 1);
    }

    /// The lower bound of an inner page's child.
    pub fn separator(&self, index: usize) -> &[u8] {
        self.entry(&mut { self.restarts[index].at }).suffix
    }

    #[inline]
    pub fn child(&self, index: usize) -> BlockRef {
        let mut reader = Reader(&self.body[self.restarts[index].at.value as usize..]);
        BlockRef::decode(&mut reader).expect("`parse` has checked the size of every pointer")
    }

    /// The index of the first entry not below `key`, and its value if it is `key`'s own.
    pub fn search(&self, key: &[u8]) -> (usize, Option<ValueSpan>) {
        // Asked for together, these cost one wait instead of one for each step of the search.
        self.prefetch_restarts();
        prefetch(self.body.as_ptr(), if self.count <= FEW_KEYS { 4 * self.count } else { 0 });
        let restart = self.restart_for(key);
        prefetch(self.body.as_ptr().wrapping_add(self.restarts[restart].at.key as usize), 320);
        self.search_from(restart, key)
    }

    /// The same, given [`Self::restart_for`] the key.
    #[inline]
    pub fn search_from(&self, restart: usize, key: &[u8]) -> (usize, Option<ValueSpan>) {
        let (mut at, first) = (self.restarts[restart].at, restart << restart_shift(self.level));
        let end = self.count.min(first + (1 << restart_shift(self.level)));
        // How much of `key` the previous entry matched. No key needs to be put together to be compared.
        let mut matched = 0;
        for index in first..end {
            let entry = self.entry(&mut at);
            if entry.shared > matched {
                continue;
            }
            let wanted = &key[entry.shared..];
            if entry.suffix.first() < wanted.first() {
                matched = entry.shared;
                continue;
            }
            let common = common_prefix(entry.suffix, wanted);
            match entry.suffix.get(common).cmp(&wanted.get(common)) {
                Ordering::Less => matched = entry.shared + common,
                Ordering::Equal => return (index, Some(entry.value)),
                Ordering::Greater => return (index, None),
            }
        }
        (end, None)
    }
}

/// An entry of a page, with its key put together. It is meaningful only with the page that last moved it.
#[derive(Default)]
pub struct Slot {
    pub index: usize,
    pub key: Vec<u8>,
    pub value: ValueSpan,
    next: Offsets,
}

impl Slot {
    pub fn move_to(&mut self, page: &Page, index: usize) {
        let restart = index >> restart_shift(page.level);
        self.next = page.restarts[restart].at;
        self.key.reserve(ROOM_FOR_KEY.saturating_sub(self.key.len()));
        (restart << restart_shift(page.level)..index + 1).for_each(|_| self.read(page));
        self.index = index;
    }

    /// Visits the keys and values that follow, but not the tombstones, until `visit` returns false.
    #[inline]
    pub fn peek(&self, page: &Page, mut visit: impl FnMut(&[u8], &[u8]) -> bool) {
        let (mut at, mut key) = (self.next, Vec::with_capacity(ROOM_FOR_KEY));
        key.extend_from_slice(&self.key);
        for _ in self.index + 1..page.count {
            let entry = page.entry(&mut at);
            entry.complete(&mut key);
            if entry.value.is_some_and(|span| !visit(&key, page.value(span))) {
                return;
            }
        }
    }

    /// Returns false, and stays, at the last entry.
    #[inline]
    pub fn step(&mut self, page: &Page) -> bool {
        let more = self.index + 1 < page.count;
        if more {
            self.index += 1;
            self.read(page);
            let size = self.value.as_ref().map(Range::len).filter(|&size| size < SCAN_LEAD).unwrap_or(0).min(512);
            prefetch(page.body.as_ptr().wrapping_add(self.next.value as usize + SCAN_LEAD), size);
        }
        more
    }

    /// Moves on so that the next step is to `index`, which may be the page's count. Until then it is on no entry.
    #[inline]
    pub fn skip_until(&mut self, page: &Page, index: usize) {
        let restart = index >> restart_shift(page.level);
        if index < page.count {
            if restart > self.index >> restart_shift(page.level) {
                (self.next, self.index) = (page.restarts[restart].at, (restart << restart_shift(page.level)) - 1);
            }
            (self.index + 1..index).for_each(|_| self.read(page));
        }
        self.index = index - 1;
    }

    #[inline(always)]
    fn read(&mut self, page: &Page) {
        let entry = page.entry(&mut self.next);
        entry.complete(&mut self.key);
        self.value = entry.value;
    }
}
