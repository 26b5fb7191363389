//! A walk that outlasts damage: it waits for the range to be repaired, reads that from the repaired tree, and goes on.

use crate::walk::Walk;
use crate::{Damage, Direction, Error, KeyRange, KeyRanges, Result, Sieve, Snapshot, TableId};

/// Starts before its first entry, and keeps its snapshot alive.
pub struct Cursor {
    walk: Walk,
    detour: Option<Box<Detour>>,
}

/// What is left after the current walk, once there has been damage.
struct Detour {
    snapshot: Snapshot,
    table: TableId,
    /// The next is last.
    stretches: Vec<Stretch>,
    /// The current walk is of a range that has been rescued once already.
    is_rescued: bool,
}

enum Stretch {
    Sound(KeyRange),
    Damaged(KeyRange, Box<Damage>),
}

impl Cursor {
    pub(crate) fn new(snapshot: &Snapshot, table: TableId, range: KeyRange, direction: Direction) -> Self {
        Self { walk: Walk::new(snapshot.clone(), table, range, direction), detour: None }
    }

    /// Moves to the next entry, or returns false if there is none. After an error the cursor is of no further use.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        match self.walk.advance() {
            Ok(true) => Ok(true),
            Ok(false) if self.detour.is_none() => Ok(false),
            outcome => self.go_around(outcome),
        }
    }

    #[cold]
    fn go_around(&mut self, mut outcome: Result<bool>) -> Result<bool> {
        loop {
            match outcome {
                Ok(false) => {}
                Err(Error::Damaged(damage)) => self.plan_detour(damage)?,
                outcome => return outcome,
            }
            let Some(detour) = &mut self.detour else { return Ok(false) };
            let Some(stretch) = detour.stretches.pop() else { return Ok(false) };
            detour.is_rescued = matches!(stretch, Stretch::Damaged(..));
            let (snapshot, range) = match stretch {
                Stretch::Sound(range) => (detour.snapshot.clone(), range),
                Stretch::Damaged(range, damage) => (detour.snapshot.rescue(&range, damage)?, range),
            };
            self.walk = Walk::new(snapshot, detour.table, range, self.walk.direction);
            outcome = self.walk.advance();
        }
    }

    fn plan_detour(&mut self, damage: Box<Damage>) -> Result<()> {
        let rest = KeyRanges::from(self.walk.remaining());
        let detour = self.detour.get_or_insert_with(|| {
            let (snapshot, table) = (self.walk.snapshot.clone(), damage.table);
            Box::new(Detour { snapshot, table, stretches: Vec::new(), is_rescued: false })
        });
        let Some(damaged) = rest.within(&damage.keys).first().filter(|_| !detour.is_rescued).cloned() else {
            return Err(Error::Damaged(damage));
        };
        let sound = rest.without(&damaged.clone().into());
        let (below, above): (Vec<_>, Vec<_>) = sound.into_iter().partition(|range| range.start < damaged.start);
        let (later, sooner) = if self.walk.direction == Direction::Forward { (above, below) } else { (below, above) };
        detour.stretches.extend(later.into_iter().map(Stretch::Sound));
        detour.stretches.push(Stretch::Damaged(damaged, damage));
        detour.stretches.extend(sooner.into_iter().map(Stretch::Sound));
        Ok(())
    }

    /// Passes over some or none of the next entries that `sift` rules out, without reading them, and counts them. The next call
    /// must be to [`Self::advance`]. What `sift` has ruled out once, it must always.
    #[inline]
    pub fn skip(&mut self, sift: impl FnOnce(&mut Sieve<'_>)) -> u64 {
        self.walk.skip(sift)
    }

    /// Visits some or none of the entries that are likely to come next, until `visit` returns false. It is only a hint.
    pub fn peek(&self, visit: impl FnMut(&[u8], &[u8]) -> bool) {
        self.walk.peek(visit);
    }

    /// See [`Snapshot::suspect`].
    pub fn suspect(&self, table: TableId) {
        self.walk.snapshot.suspect(table);
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        self.walk.key()
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        self.walk.value()
    }
}
