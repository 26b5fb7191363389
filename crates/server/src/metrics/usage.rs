//! How many commands of each kind have run, and how long they took.

use skink_value::DocWriter;

use super::{Finished, Kind};

/// Each holds times twice as long as the one before, and the last all from about eighteen minutes up.
const BUCKETS: usize = 31;

/// As MongoDB divides latencies.
const CLASSES: [&str; 3] = ["reads", "writes", "commands"];

#[derive(Clone, Default)]
pub struct Usage {
    /// For each kind, a count and nanoseconds.
    totals: [(u64, u64); Kind::COUNT],
    histograms: [[u64; BUCKETS]; CLASSES.len()],
}

#[inline]
fn class_of(kind: Kind) -> usize {
    match kind {
        _ if kind.reads() => 0,
        _ if kind.writes() => 1,
        _ => 2,
    }
}

impl Usage {
    #[inline]
    pub(super) fn count(&mut self, Finished { kind, time, .. }: &Finished<'_>) {
        let (nanos, (count, total)) = (time.as_nanos() as u64, &mut self.totals[*kind as usize]);
        (*count, *total) = (*count + 1, total.wrapping_add(nanos));
        let bucket = (nanos / 1000).max(1).ilog2() as usize;
        self.histograms[class_of(*kind)][bucket.min(BUCKETS - 1)] += 1;
    }

    pub(super) fn add(&mut self, other: &Self) {
        for ((count, time), (more, longer)) in self.totals.iter_mut().zip(other.totals) {
            (*count, *time) = (*count + more, time.wrapping_add(longer));
        }
        let buckets = self.histograms.as_flattened_mut().iter_mut();
        buckets.zip(other.histograms.as_flattened()).for_each(|(sum, count)| *sum += count);
    }

    /// The number of commands of some kinds, and their time in microseconds.
    pub fn total(&self, is_wanted: impl Fn(Kind) -> bool) -> (i64, i64) {
        let wanted = Kind::ALL.into_iter().filter(|&kind| is_wanted(kind)).map(|kind| self.totals[kind as usize]);
        wanted.fold((0, 0), |(count, micros), (more, nanos)| (count + more as i64, micros + (nanos / 1000) as i64))
    }

    /// The fields of `opLatencies` and of `latencyStats`.
    pub fn write_latencies(&self, with_histograms: bool, output: &mut DocWriter<'_>) {
        for (class, name) in CLASSES.into_iter().enumerate() {
            let mut output = output.document(name);
            if with_histograms {
                let mut histogram = output.array("histogram");
                for (bucket, &count) in self.histograms[class].iter().enumerate().filter(|(_, count)| **count > 0) {
                    histogram.document().push("micros", (1_i64 << bucket) & !1).push("count", count as i64);
                }
            }
            let (count, micros) = self.total(|kind| class_of(kind) == class);
            output.push("latency", micros).push("ops", count);
        }
    }
}
