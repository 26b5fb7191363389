//! Adds events up as they come, by file and by task.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hdrhistogram::Histogram;

use super::event::{Event, Op};
use super::ledger::{AccountId, Ledger};
use super::pattern::Pattern;
use super::saved::Ending;
use super::summary::{Access, FileSummary, OpSummary, Percentiles, Summary, TaskSummary, Totals, Transfers};

const OTHERS: &str = "(others)";

#[derive(Default)]
pub struct Tally {
    events: u64,
    files: Ledger<FileTally>,
    tasks: Ledger<TaskSummary>,
    /// Reused, so that finding a task's account allocates nothing.
    task_key: String,
    /// The last event's file, task, collection and index, and their accounts. Most events repeat them.
    latest: Option<([String; 4], Place)>,
}

/// The accounts that an event went to.
#[derive(Clone, Copy)]
pub struct Place {
    pub file: AccountId,
    pub task: AccountId,
}

impl Tally {
    pub fn add(&mut self, event: &Event) -> Place {
        let names = [&*event.file, &event.task, &event.collection, &event.index];
        let place = match &self.latest {
            Some((latest, place)) if latest.iter().zip(names).all(|(latest, name)| is_same(latest, name)) => *place,
            _ => {
                let place = self.find_accounts(event);
                let (latest, latest_place) = self.latest.get_or_insert((Default::default(), place));
                names.iter().zip(latest).for_each(|(name, latest)| (*name).clone_into(latest));
                *latest_place = place;
                place
            }
        };
        self.events += 1;
        self.files.account(place.file).add(event);
        self.tasks.account(place.task).ops.entry(event.op).or_default().add(event);
        place
    }

    fn find_accounts(&mut self, event: &Event) -> Place {
        let file = self.files.find(&event.file, |id| FileTally::new(id, &event.file));
        self.task_key.clear();
        self.task_key.extend([&event.task, "\0", &event.collection, "\0", &event.index]);
        let task = self.tasks.find(&self.task_key, |id| {
            let names = [&*event.task, &event.collection, &event.index];
            let [task, collection, index] =
                if id == AccountId::OVERFLOW { [OTHERS, "", ""] } else { names }.map(String::from);
            TaskSummary { id, task, collection, index, ops: BTreeMap::new() }
        });
        Place { file, task }
    }

    pub fn summarize(self, subject: &str, ending: Ending) -> Summary {
        let mut files: Vec<_> = self.files.into_accounts().into_iter().map(FileTally::summarize).collect();
        files.sort_by_key(|file| Reverse(file.count()));
        let mut tasks = self.tasks.into_accounts();
        if tasks.iter().all(|task| task.task.is_empty() && task.collection.is_empty()) {
            tasks.clear();
        }
        tasks.sort_by_key(|task| Reverse(task.count()));
        Summary { subject: subject.into(), events: self.events, ending, files, tasks }
    }
}

/// An empty string points at no memory, and the C library's vector comparison of one is far slower than any other.
fn is_same(a: &str, b: &str) -> bool {
    a.len() == b.len() && (a.is_empty() || a == b)
}

struct FileTally {
    id: AccountId,
    name: String,
    ops: BTreeMap<Op, OpTally>,
    transfers: Option<Transfers>,
}

#[derive(Default)]
struct OpTally {
    totals: Totals,
    latencies: Distribution,
    pattern: Pattern,
    seeks: Distribution,
}

impl FileTally {
    fn new(id: AccountId, name: &str) -> Self {
        let name = if id == AccountId::OVERFLOW { OTHERS } else { name };
        Self { id, name: name.into(), ops: BTreeMap::new(), transfers: None }
    }

    fn add(&mut self, event: &Event) {
        let op = self.ops.entry(event.op).or_default();
        op.totals.add(event);
        op.latencies.add(event.latency);
        // Offsets in different files have nothing to do with one another.
        if !event.is_transfer() || self.id == AccountId::OVERFLOW {
            return;
        }
        if let Some(seek) = op.pattern.add(event.offset, event.size) {
            op.seeks.add(seek);
        }
        let Transfers { count, offsets } =
            self.transfers.get_or_insert(Transfers { count: 0, offsets: event.offset..=event.offset });
        *count += 1;
        *offsets = event.offset.min(*offsets.start())..=event.offset.max(*offsets.end());
    }

    fn summarize(self) -> FileSummary {
        let ops = self.ops.into_iter().map(|(op, tally)| {
            let access = tally.pattern.verdict().map(|(verdict, sequential_share)| Access {
                verdict,
                sequential_share,
                seek: tally.seeks.percentiles(),
            });
            (op, OpSummary { totals: tally.totals, latency: tally.latencies.percentiles(), access })
        });
        FileSummary { id: self.id, file: self.name, ops: ops.collect(), transfers: self.transfers }
    }
}

/// Percentiles to within 1%, and the exact maximum.
struct Distribution {
    histogram: Histogram<u64>,
    max: u64,
}

impl Distribution {
    /// As far as a histogram grows.
    const LARGEST: u64 = u64::MAX / 4;

    fn add(&mut self, value: u64) {
        self.histogram.record(value.min(Self::LARGEST)).expect("the histogram grows to fit");
        self.max = self.max.max(value);
    }

    fn percentiles(&self) -> Percentiles {
        let [p50, p95, p99] = [0.5, 0.95, 0.99].map(|share| self.histogram.value_at_quantile(share).min(self.max));
        Percentiles { p50, p95, p99, max: self.max }
    }
}

impl Default for Distribution {
    fn default() -> Self {
        Self { histogram: Histogram::new(2).expect("two figures are allowed"), max: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_tasks_beyond_the_limit_are_still_counted() {
        let mut tally = Tally::default();
        for n in 0..1500 {
            let name = n.to_string();
            tally.add(&Event { file: (&name).into(), task: (&name).into(), size: 10, ..Event::default() });
        }
        let summary = tally.summarize("", Ending::default());
        assert_eq!((summary.files.len(), summary.tasks.len()), (1001, 1001));
        let (others, reads) = (&summary.files[0], &summary.files[0].ops[&Op::Read]);
        assert_eq!((&*others.file, reads.totals.bytes, reads.access.is_some()), (OTHERS, 5000, false));
        assert_eq!((&*summary.tasks[0].task, summary.tasks[0].count()), (OTHERS, 500));
    }

    #[test]
    fn percentiles_are_within_a_hundredth() {
        let mut distribution = Distribution::default();
        (1..1000).for_each(|n| distribution.add(n * 1000));
        distribution.add(u64::MAX);
        let Percentiles { p50, p95, p99, max } = distribution.percentiles();
        for (found, exact) in [(p50, 500_000), (p95, 950_000), (p99, 990_000)] {
            assert!(found.abs_diff(exact) <= exact / 100, "{found} for {exact}");
        }
        assert_eq!(max, u64::MAX);
    }
}
