//! Walks a range of a table in a snapshot: the memtables and runs laid over the base tree.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::overlay::Overlay;
use crate::tree::TreeCursor;
use crate::version::Version;
use crate::{Damage, Direction, KeyRange, Result, Sieve, Snapshot, TableId};

/// Starts before its first entry, and keeps its snapshot alive.
pub struct Cursor {
    version: Arc<Version>,
    range: KeyRange,
    direction: Direction,
    recent: Overlay,
    tree: TreeCursor,
    at: At,
    /// A lost range that the walk would enter. `range` stops short of it.
    lost: Option<Box<Damage>>,
}

/// Which side holds the current entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum At {
    Start,
    Tree,
    Recent,
    /// A recent write hides the tree's entry.
    Both,
    End,
}

impl Cursor {
    pub(crate) fn new(snapshot: &Snapshot, table: TableId, mut range: KeyRange, direction: Direction) -> Self {
        let tree = snapshot.tree(table);
        let mut lost = None;
        for (tree, gap) in tree.iter().flat_map(|tree| tree.lost.iter().map(move |gap| (tree, gap))) {
            if gap.keys.overlaps(&range) {
                match (direction, &gap.keys.end) {
                    (Direction::Forward, _) => range.end = Some(gap.keys.start.clone()),
                    (Direction::Backward, Some(end)) => range.start.clone_from(end),
                    (Direction::Backward, None) => range.end = Some(Vec::new()),
                }
                lost = Some(Box::new(tree.damage_of(gap)));
            }
        }
        let (root, runs) = tree.map_or((None, &[][..]), |tree| (tree.root, &tree.runs));
        Self {
            version: Arc::clone(&snapshot.version),
            recent: Overlay::new(snapshot.memtables(table), runs, table, &range, direction),
            tree: TreeCursor::new(table, root.filter(|_| range.ends_after(&range.start))),
            range,
            direction,
            at: At::Start,
            lost,
        }
    }

    /// Moves to the next entry, or returns false if there is none. After an error the cursor is of no further use.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.version.epoch.check()?;
        while self.at != At::End {
            let left = std::mem::replace(&mut self.at, At::End);
            if left != At::Tree {
                self.recent.advance(&self.version.pager)?;
            }
            if left != At::Recent {
                self.tree.advance(&self.range, self.direction, &self.version.pager)?;
            }
            let (at, (key, value)) = match (self.recent.entry(), self.tree.entry()) {
                (None, None) => break,
                (None, Some(stored)) => (At::Tree, stored),
                (Some(recent), None) => (At::Recent, recent),
                (Some(recent), Some(stored)) => match self.direction.order(recent.0, stored.0) {
                    Ordering::Less => (At::Recent, recent),
                    Ordering::Equal => (At::Both, recent),
                    Ordering::Greater => (At::Tree, stored),
                },
            };
            if self.range.reaches(key, self.direction) {
                self.at = at;
                if value.is_some() {
                    return Ok(true);
                }
            }
        }
        self.lost.as_deref().map_or(Ok(false), |damage| Err(damage.clone().into()))
    }

    /// Passes over some or none of the next entries that `sift` rules out, without reading them, and counts them. The next call
    /// must be to [`Self::advance`]. What `sift` has ruled out once, it must always.
    #[inline]
    pub fn skip(&mut self, sift: impl FnOnce(&mut Sieve<'_>)) -> u64 {
        if self.at != At::Tree || self.direction != Direction::Forward {
            return 0;
        }
        let end = || self.recent.entry().map(|(key, _)| key).into_iter().chain(self.range.end.as_deref()).min();
        self.tree.skip(end, sift)
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        self.entry().0
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        self.entry().1.unwrap_or_default()
    }

    #[inline]
    fn entry(&self) -> (&[u8], Option<&[u8]>) {
        if self.at == At::Tree { self.tree.entry() } else { self.recent.entry() }.unwrap_or_default()
    }
}
