//! Tells sequential access from random.
//!
//! The distance from one request to the next cannot: two threads that each read in order jump with every request. So requests
//! are gathered into *runs*, many of which may be under way at once, as a system's readahead or a drive's firmware would gather
//! them. A request is sequential if its run grows long. Chance puts two random requests side by side often, but seldom eight.

use std::hint::select_unpredictable;

use serde::Serialize;

/// How many runs are followed. The one that has waited longest makes way for a new one.
const OPEN_RUNS: usize = 32;

/// The most that a run may skip. It is Linux's default readahead, so a smaller gap is usually fetched anyway.
const MAX_GAP: u64 = 128 << 10;

const LONG_RUN: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Sequential,
    Mixed,
    Random,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sequential => "sequential",
            Self::Mixed => "mixed",
            Self::Random => "random",
        }
    }
}

#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    end: u64,
}

struct Run {
    last: Extent,
    /// Both until its second request.
    may_go_forward: bool,
    may_go_backward: bool,
    length: u64,
}

impl Run {
    /// The gap that `next` would leave, if it can continue this run. It may overlap, as when a log rewrites its last block.
    /// If it cannot, more than [`MAX_GAP`].
    ///
    /// It has no branch: every request is tried on every run, and no CPU could predict the outcomes.
    fn gap_to(&self, next: Extent) -> u64 {
        let gap = next.start.saturating_sub(self.last.end).max(self.last.start.saturating_sub(next.end));
        let is_its_way = select_unpredictable(self.is_behind(next), self.may_go_forward, self.may_go_backward);
        select_unpredictable(is_its_way, gap, u64::MAX).min(MAX_GAP + 1)
    }

    fn is_behind(&self, next: Extent) -> bool {
        next.start >= self.last.start
    }
}

/// Of the reads of one file, or of its writes.
#[derive(Default)]
pub struct Pattern {
    /// The latest is last.
    runs: Vec<Run>,
    requests: u64,
    sequential: u64,
}

impl Pattern {
    /// Returns the distance from the end of the request before.
    pub fn add(&mut self, offset: u64, size: u64) -> Option<u64> {
        let next = Extent { start: offset, end: offset.saturating_add(size) };
        let seek = self.runs.last().map(|latest| latest.last.end.abs_diff(offset));
        // One number orders the runs by their gaps, and then from the latest back.
        let ranks = self.runs.iter().rev().enumerate().map(|(age, run)| run.gap_to(next) as usize * OPEN_RUNS + age);
        let run = match ranks.min().filter(|rank| rank / OPEN_RUNS <= MAX_GAP as usize) {
            Some(rank) => {
                let run = self.runs.remove(self.runs.len() - 1 - rank % OPEN_RUNS);
                let is_forward = run.is_behind(next);
                Run { last: next, may_go_forward: is_forward, may_go_backward: !is_forward, length: run.length + 1 }
            }
            None => Run { last: next, may_go_forward: true, may_go_backward: true, length: 1 },
        };
        self.requests += 1;
        self.sequential += match run.length {
            ..LONG_RUN => 0,
            LONG_RUN => LONG_RUN,
            _ => 1,
        };
        if self.runs.len() == OPEN_RUNS {
            self.runs.remove(0);
        }
        self.runs.push(run);
        seek
    }

    /// With the share of requests that are sequential. `None` if there are too few to make a long run.
    pub fn verdict(&self) -> Option<(Verdict, f64)> {
        let share = self.sequential as f64 / self.requests as f64;
        let verdict = match share {
            0.8.. => Verdict::Sequential,
            ..=0.2 => Verdict::Random,
            _ => Verdict::Mixed,
        };
        (self.requests >= LONG_RUN).then_some((verdict, share))
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    const PAGE: u64 = 4096;

    fn verdict(size: u64, offsets: impl IntoIterator<Item = u64>) -> Option<Verdict> {
        let mut pattern = Pattern::default();
        offsets.into_iter().for_each(|offset| _ = pattern.add(offset, size));
        pattern.verdict().map(|(verdict, _)| verdict)
    }

    #[test]
    fn one_stream_is_sequential_in_either_direction_and_over_small_gaps() {
        assert_eq!(verdict(PAGE, (0..8).map(|n| n * PAGE)), Some(Sequential));
        assert_eq!(verdict(PAGE, (0..1000).rev().map(|n| n * PAGE)), Some(Sequential));
        assert_eq!(verdict(PAGE, (0..1000).map(|n| n / 3 * PAGE)), Some(Sequential));
        assert_eq!(verdict(PAGE, (0..1000).map(|n| n * (PAGE + MAX_GAP))), Some(Sequential));
        assert_eq!(verdict(PAGE, (0..1000).map(|n| n * (PAGE + MAX_GAP + 1))), Some(Random));
        assert_eq!(verdict(PAGE, (0..7).map(|n| n * PAGE)), None);
    }

    #[test]
    fn interleaved_streams_are_sequential() {
        let mut random = fastrand::Rng::with_seed(1);
        for streams in [2, 8, 32] {
            let mut ends: Vec<u64> = (0..streams).map(|stream| stream << 30).collect();
            let offsets = (0..5000).map(|_| {
                let end = &mut ends[random.usize(..streams as usize)];
                *end += PAGE * random.u64(1..5);
                *end
            });
            assert_eq!(verdict(PAGE, offsets), Some(Sequential), "{streams} streams");
        }
    }

    #[test]
    fn chance_does_not_pass_for_order_even_in_a_small_file() {
        let mut random = fastrand::Rng::with_seed(2);
        for (size, file_size) in [(PAGE, 8 << 20), (32 << 10, 8 << 20), (PAGE, 1 << 40)] {
            let offsets = (0..5000).map(|_| random.u64(..file_size / size) * size);
            assert_eq!(verdict(size, offsets), Some(Random), "{size} bytes at a time of {file_size}");
        }
    }

    #[test]
    fn a_scan_among_lookups_is_mixed() {
        let mut random = fastrand::Rng::with_seed(3);
        let offsets = (0..5000).map(|n| if random.bool() { n * PAGE } else { random.u64(..1 << 34) });
        assert_eq!(verdict(PAGE, offsets), Some(Mixed));
    }

    #[test]
    fn a_seek_is_measured_from_the_end_of_the_request_before() {
        let mut pattern = Pattern::default();
        let seeks = [100, 110, 1_000_000, 0, u64::MAX].map(|offset| pattern.add(offset, 10));
        assert_eq!(seeks, [None, Some(0), Some(999_880), Some(1_000_010), Some(u64::MAX - 10)]);
    }
}
