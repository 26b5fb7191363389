//! Walks a range of a table in a snapshot: the memtables and runs laid over the base tree.

use std::cmp::Ordering;

use crate::overlay::Overlay;
use crate::tree::{Tree, TreeCursor};
use crate::{Damage, Direction, KeyRange, KeyRanges, Result, Sieve, Snapshot, TableId};

/// Starts before its first entry, and keeps its snapshot alive.
pub struct Walk {
    pub snapshot: Snapshot,
    range: KeyRange,
    pub direction: Direction,
    recent: Overlay,
    tree: TreeCursor,
    at: At,
    /// Where it was before its last move.
    left: At,
    /// The key that it was on then, if that was not the tree's and the move could fail.
    passed: Vec<u8>,
    lost: Option<Box<Lost>>,
}

/// A lost range that the walk would enter. Its own range stops short of that.
struct Lost {
    damage: Damage,
    whole_range: KeyRange,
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

impl Walk {
    pub fn new(snapshot: Snapshot, table: TableId, mut range: KeyRange, direction: Direction) -> Self {
        let tree = snapshot.tree(table);
        let lost = tree.filter(|tree| !tree.lost.is_empty()).and_then(|tree| stop_short(tree, &mut range, direction));
        let (root, runs) = tree.map_or((None, &[][..]), |tree| (tree.root, &tree.runs));
        Self {
            recent: Overlay::new(snapshot.memtables(table), runs, table, &range, direction),
            tree: TreeCursor::new(table, root.filter(|_| range.ends_after(&range.start))),
            snapshot,
            range,
            direction,
            at: At::Start,
            left: At::Start,
            passed: Vec::new(),
            lost,
        }
    }

    /// After an error, the keys that it had not come to.
    pub fn remaining(&self) -> KeyRange {
        let mut rest = self.lost.as_ref().map_or(&self.range, |lost| &lost.whole_range).clone();
        let last = match self.left {
            At::Start => return rest,
            At::Tree | At::Both => self.tree.last_key(),
            At::Recent => &self.passed,
            At::End => {
                let covered = KeyRanges::from(self.range.clone());
                return KeyRanges::from(rest.clone()).without(&covered).first().cloned().unwrap_or(rest);
            }
        };
        match self.direction {
            Direction::Forward => rest.start = [last, &[0]].concat(),
            Direction::Backward => rest.end = Some(last.into()),
        }
        rest
    }

    /// Moves to the next entry, or returns false if there is none. After an error it is of no further use.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.snapshot.version.epoch.check()?;
        while self.at != At::End {
            let left = std::mem::replace(&mut self.at, At::End);
            self.left = left;
            if left != At::Tree {
                if left == At::Recent && self.recent.has_runs() {
                    self.recent.entry().unwrap_or_default().0.clone_into(&mut self.passed);
                }
                self.recent.advance(&self.snapshot.version.pager)?;
            }
            if left != At::Recent {
                self.tree.advance(&self.range, self.direction, &self.snapshot.version.pager)?;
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
        self.left = At::End;
        self.lost.as_deref().map_or(Ok(false), |lost| Err(lost.damage.clone().into()))
    }

    /// See [`crate::Cursor::peek`].
    pub fn peek(&self, mut visit: impl FnMut(&[u8], &[u8]) -> bool) {
        if self.at == At::Tree && self.direction == Direction::Forward {
            self.tree.peek(|key, value| self.range.ends_after(key) && visit(key, value));
        }
    }

    /// See [`crate::Cursor::skip`].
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

    #[inline(always)]
    fn entry(&self) -> (&[u8], Option<&[u8]>) {
        if self.at == At::Tree { self.tree.entry() } else { self.recent.entry() }.unwrap_or_default()
    }
}

/// Ends `range` where a walk would first enter a lost range, if it would.
#[cold]
fn stop_short(tree: &Tree, range: &mut KeyRange, direction: Direction) -> Option<Box<Lost>> {
    let (whole_range, mut damage) = (range.clone(), None);
    for (lost, gap) in tree.lost.iter().flat_map(|lost| lost.keys.iter().map(move |gap| (lost, gap))) {
        if gap.overlaps(range) {
            match (direction, &gap.end) {
                (Direction::Forward, _) => range.end = Some(gap.start.clone()),
                (Direction::Backward, Some(end)) => range.start.clone_from(end),
                (Direction::Backward, None) => range.end = Some(Vec::new()),
            }
            damage = Some(tree.damage_of(lost, gap));
        }
    }
    damage.map(|damage| Box::new(Lost { damage, whole_range }))
}
