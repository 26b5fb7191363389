//! Keeps the cache from changing much more often than it is asked, because its device's writes slow its reads.

/// Both counts are halved whenever the lookups reach this, so the ratio is that of the last few thousand. Neither a
/// long quiet spell nor the drop of a large table is remembered for long.
const WINDOW: u64 = 4096;

pub struct Throttle {
    most_percent: Option<u8>,
    lookups: u64,
    /// Blocks inserted and blocks removed.
    changes: u64,
}

impl Throttle {
    pub fn new(most_percent: Option<u8>) -> Self {
        Self { most_percent, lookups: 0, changes: 0 }
    }

    pub fn note_lookup(&mut self) {
        self.lookups += 1;
        if self.lookups == WINDOW {
            (self.lookups, self.changes) = (WINDOW / 2, self.changes / 2);
        }
    }

    pub fn note_changes(&mut self, blocks: u64) {
        self.changes += blocks;
    }

    pub fn is_paused(&self) -> bool {
        self.most_percent.is_some_and(|percent| 100 * self.changes > u64::from(percent) * self.lookups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `lookups` misses are admitted.
    fn admitted(throttle: &mut Throttle, lookups: u64) -> u64 {
        let miss = |_| {
            throttle.note_lookup();
            let changes = u64::from(!throttle.is_paused());
            throttle.note_changes(changes);
            changes
        };
        (0..lookups).map(miss).sum()
    }

    #[test]
    fn the_ratio_is_that_of_recent_work() {
        let mut throttle = Throttle::new(Some(10));
        (0..1_000_000).for_each(|_| throttle.note_lookup());
        assert!((1000..1500).contains(&admitted(&mut throttle, 10_000)));
        throttle.note_changes(1_000_000);
        assert_eq!(admitted(&mut throttle, 10_000), 0);
        assert!(admitted(&mut throttle, 20_000) > 0);
        assert_eq!(admitted(&mut Throttle::new(None), 10_000), 10_000);
    }
}
