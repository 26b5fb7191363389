//! The layout of a skip list's nodes and versions in an arena. All of the memtable's pointer arithmetic is here.
//!
//! Invariants, on which every `unsafe` below rests:
//! - A [`Node`] or [`Version`] points into an arena that outlives `'a`.
//! - It is fully written before a `Release` store makes it reachable, and is reached by `Acquire` loads.
//! - After that only its atomic fields change, and only to point at others in the same arena.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::arena::Arena;
use crate::TableId;
use crate::prefetch::prefetch;

/// Followed by `height` links, and then by the key.
#[repr(C)]
pub struct NodeHeader {
    table: TableId,
    newest: AtomicPtr<VersionHeader>,
    previous: AtomicPtr<NodeHeader>,
    next_in_chain: AtomicPtr<NodeHeader>,
    /// A node that a walk will soon come to, if one is known. It is only ever prefetched.
    herald: AtomicPtr<NodeHeader>,
    key_size: u32,
    height: u32,
}

/// Followed by the value. Packed, so that most values of an index fit in its last word.
#[repr(C, packed(4))]
pub struct VersionHeader {
    position: u64,
    older: *mut VersionHeader,
    /// Or [`TOMBSTONE`].
    value_size: u32,
}

const TOMBSTONE: u32 = u32::MAX;

/// A key, with its place in the list and its versions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Node<'a>(NonNull<NodeHeader>, PhantomData<&'a NodeHeader>);

/// The start of a hash chain. All zeros is an empty one.
pub struct Link<'a>(AtomicPtr<NodeHeader>, PhantomData<Node<'a>>);

impl<'a> Link<'a> {
    #[inline]
    pub fn get(&self) -> Option<Node<'a>> {
        Node::load(&self.0)
    }
}

/// What a key held from one position on.
#[derive(Clone, Copy)]
pub struct Version<'a>(NonNull<VersionHeader>, PhantomData<&'a VersionHeader>);

// SAFETY: both are shared references to data that is immutable but for its atomics.
unsafe impl Send for Node<'_> {}
// SAFETY: as above.
unsafe impl Sync for Node<'_> {}
// SAFETY: as above.
unsafe impl Send for Version<'_> {}
// SAFETY: as above.
unsafe impl Sync for Version<'_> {}
// SAFETY: an arena owns its chunks, and hands out only pointers.
unsafe impl Send for Arena {}

impl<'a> Node<'a> {
    /// A node with no links and no versions.
    ///
    /// # Safety
    /// `arena` must outlive `'a`, and the node may be linked only with others of that arena.
    pub unsafe fn new(arena: &mut Arena, table: TableId, key: &[u8], height: usize) -> Self {
        let key_size = key.len().try_into().expect("a transaction refuses longer keys");
        let links_size = height * size_of::<AtomicPtr<NodeHeader>>();
        let header = arena.allocate(size_of::<NodeHeader>() + links_size + key.len()).cast::<NodeHeader>();
        let (newest, previous, next_in_chain, herald) = Default::default();
        // SAFETY: the piece is aligned and has room for the header, the links and the key. Zeroed links are null.
        unsafe {
            header.write(NodeHeader {
                table,
                newest,
                previous,
                next_in_chain,
                herald,
                key_size,
                height: height as u32,
            });
            let links = header.add(1).cast::<u8>();
            links.write_bytes(0, links_size);
            ptr::copy_nonoverlapping(key.as_ptr(), links.add(links_size).as_ptr(), key.len());
        }
        Self(header, PhantomData)
    }

    #[inline]
    fn header(self) -> &'a NodeHeader {
        // SAFETY: see the module's invariants.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn links(self) -> &'a [AtomicPtr<NodeHeader>] {
        // SAFETY: `new` put this many links after the header.
        unsafe { slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.header().height as usize) }
    }

    #[inline]
    fn load(link: &AtomicPtr<NodeHeader>) -> Option<Self> {
        NonNull::new(link.load(Ordering::Acquire)).map(|header| Self(header, PhantomData))
    }

    #[inline]
    pub fn table(self) -> TableId {
        self.header().table
    }

    #[inline]
    pub fn key(self) -> &'a [u8] {
        let NodeHeader { key_size, height, .. } = *self.header();
        // SAFETY: `new` put the key after the header and the links.
        unsafe {
            let key = self.0.add(1).cast::<AtomicPtr<NodeHeader>>().add(height as usize);
            slice::from_raw_parts(key.cast().as_ptr(), key_size as usize)
        }
    }

    #[inline]
    pub fn next(self, level: usize) -> Option<Self> {
        Self::load(&self.links()[level])
    }

    #[inline]
    pub fn height(self) -> usize {
        self.header().height as usize
    }

    #[inline]
    pub fn next_in_chain(self) -> Option<Self> {
        Self::load(&self.header().next_in_chain)
    }

    /// Makes `self` the first of a hash chain. Only one thread at a time may do so.
    #[inline]
    pub fn push_onto_chain(self, first: &Link<'a>) {
        self.header().next_in_chain.store(first.0.load(Ordering::Relaxed), Ordering::Relaxed);
        first.0.store(self.0.as_ptr(), Ordering::Release);
    }

    #[inline]
    pub fn prefetch(self) {
        prefetch(self.0.as_ptr(), 128);
    }

    /// Starts to load nodes that a walk from this one will come to. With no herald, the higher links see furthest.
    #[inline]
    pub fn prefetch_ahead(self) {
        match self.header().herald.load(Ordering::Relaxed) {
            herald if herald.is_null() => {
                self.links().iter().for_each(|link| prefetch(link.load(Ordering::Relaxed), 256))
            }
            herald => prefetch(herald, 192),
        }
    }

    /// Says that a walk forward from this node will soon come to `later`.
    #[inline]
    pub fn foretell(self, later: Self) {
        self.header().herald.store(later.0.as_ptr(), Ordering::Relaxed);
    }

    /// It may skip a node that is being inserted, which no snapshot can see yet.
    #[inline]
    pub fn previous(self) -> Option<Self> {
        Self::load(&self.header().previous)
    }

    /// Puts `self` after `before` at one level. Only one thread at a time may link.
    #[inline]
    pub fn link_after(self, before: Self, level: usize) {
        let after = before.links()[level].load(Ordering::Relaxed);
        self.links()[level].store(after, Ordering::Relaxed);
        if level == 0 {
            self.header().previous.store(before.0.as_ptr(), Ordering::Relaxed);
        }
        before.links()[level].store(self.0.as_ptr(), Ordering::Release);
        if level == 0
            && let Some(after) = self.next(0)
        {
            after.header().previous.store(self.0.as_ptr(), Ordering::Release);
        }
    }

    /// Adds a version whose value is these parts one after another, or a tombstone.
    ///
    /// # Safety
    /// `arena` must be the node's own.
    #[inline]
    pub unsafe fn push_version<const PARTS: usize>(
        self,
        arena: &mut Arena,
        position: u64,
        value: Option<[&[u8]; PARTS]>,
    ) {
        let parts = value.unwrap_or([&[]; PARTS]);
        let size: usize = parts.iter().map(|part| part.len()).sum();
        let value_size = value.map_or(TOMBSTONE, |_| size.try_into().expect("a transaction refuses longer values"));
        let older = self.header().newest.load(Ordering::Relaxed);
        let header = arena.allocate(size_of::<VersionHeader>() + size).cast::<VersionHeader>();
        // SAFETY: the piece is aligned and has room for the header and the value.
        unsafe {
            header.write(VersionHeader { position, older, value_size });
            let mut end = header.add(1).cast::<u8>();
            for part in parts {
                ptr::copy_nonoverlapping(part.as_ptr(), end.as_ptr(), part.len());
                end = end.add(part.len());
            }
        }
        self.header().newest.store(header.as_ptr(), Ordering::Release);
    }

    /// The newest version that is not after `position`.
    #[inline]
    pub fn version_at(self, position: u64) -> Option<Version<'a>> {
        let mut next = self.header().newest.load(Ordering::Acquire);
        loop {
            let version = Version(NonNull::new(next)?, PhantomData);
            if version.position() <= position {
                return Some(version);
            }
            next = version.header().older;
        }
    }
}

impl<'a> Version<'a> {
    #[inline]
    fn header(self) -> &'a VersionHeader {
        // SAFETY: see the module's invariants.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn position(self) -> u64 {
        self.header().position
    }

    /// `None` for a tombstone.
    #[inline]
    pub fn value(self) -> Option<&'a [u8]> {
        let size = self.header().value_size;
        // SAFETY: `push_version` put the value after the header.
        (size != TOMBSTONE).then(|| unsafe { slice::from_raw_parts(self.0.add(1).cast().as_ptr(), size as usize) })
    }
}
