//! What is asked of the disk before it is needed, and what is not.

use std::ops::Range;
use std::sync::Arc;

use skink_store::fs::{Request, SimulatedDisk};
use skink_store::{Direction, KeyRange, Options, Store, TableId};

use crate::support::*;

const ENTRIES: u32 = 8000;

struct Fixture {
    disk: SimulatedDisk,
    store: Store,
    table: TableId,
}

/// What some work asked of the disk.
#[derive(Default)]
struct Traffic {
    reads: usize,
    /// Those that an earlier piece of advice covered.
    foreseen: usize,
    advice: Vec<Range<u64>>,
    /// Advised and never read.
    wasted_bytes: usize,
}

impl Fixture {
    /// Has room for every page, and holds none yet.
    fn cold(prepare: impl FnOnce(&Store, TableId)) -> Self {
        let disk = SimulatedDisk::new(0);
        let open = || Store::open(Arc::new(disk.clone()), Options { memory_budget: 32 << 20, ..options() }).unwrap();
        let store = open();
        let table = create(&store, RECORDS);
        fill(&store, table, 0..ENTRIES).unwrap();
        store.checkpoint().unwrap();
        prepare(&store, table);
        store.close().unwrap();
        disk.take_requests();
        let store = open();
        assert!(disk.take_requests().contains(&Request::ExpectRandomReads));
        Self { disk, store, table }
    }

    fn watch(&self, work: impl FnOnce()) -> Traffic {
        self.disk.take_requests();
        work();
        let (mut traffic, mut unread) = (Traffic::default(), vec![false; 16 << 20]);
        for request in self.disk.take_requests() {
            match request {
                Request::Read(range) => {
                    let bytes = &mut unread[range.start as usize..range.end as usize];
                    traffic.reads += 1;
                    traffic.foreseen += usize::from(!bytes.contains(&false));
                    bytes.fill(false);
                }
                Request::ReadAhead(range) => {
                    unread[range.start as usize..range.end as usize].fill(true);
                    traffic.advice.push(range);
                }
                Request::ExpectRandomReads => {}
            }
        }
        let advised_end = traffic.advice.iter().map(|range| range.end as usize).max().unwrap_or(0);
        Traffic { wasted_bytes: unread[..advised_end].iter().filter(|&&is_unread| is_unread).count(), ..traffic }
    }

    fn scan(&self, numbers: Range<u32>, direction: Direction) -> Traffic {
        let range = KeyRange::new(key(numbers.start), key(numbers.end));
        self.watch(|| {
            let entries = scan(&self.store.snapshot(), self.table, range, direction).unwrap();
            assert_eq!(entries.into_iter().collect::<Entries>(), numbered(numbers));
        })
    }

    fn look_up(&self, numbers: impl Iterator<Item = u32>) -> Traffic {
        let snapshot = self.store.snapshot();
        let check = |number| assert_eq!(get(&snapshot, self.table, &key(number)).unwrap(), Some(value(number)));
        self.watch(|| numbers.for_each(check))
    }
}

fn scatter(store: &Store, table: TableId) {
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..20 {
        let mut transaction = store.begin();
        for number in (0..30).map(|_| random.u32(..ENTRIES)) {
            transaction.replace(table, &key(number), value(number).len(), &value(number));
        }
        transaction.commit().unwrap();
        store.checkpoint().unwrap();
    }
}

#[test]
fn a_scan_asks_ahead_for_exactly_the_leaves_of_its_range() {
    for direction in [Direction::Forward, Direction::Backward] {
        for is_scattered in [false, true] {
            let fixture = Fixture::cold(if is_scattered { scatter } else { |_: &Store, _| {} });
            let traffic = fixture.scan(1000..7000, direction);
            assert!(traffic.foreseen > traffic.reads * 8 / 10, "{} of {}", traffic.foreseen, traffic.reads);
            let longest = traffic.advice.iter().map(|range| range.end - range.start).max();
            assert!(is_scattered || longest > Some(1000), "neighbours are asked for together");
            assert_eq!(traffic.wasted_bytes, 0, "{direction:?}, scattered: {is_scattered}");
            assert!(fixture.store.figures().bytes_read_ahead > 250_000);
        }
    }
}

#[test]
fn cached_leaves_are_never_asked_for() {
    let fixture = Fixture::cold(|_, _| {});
    fixture.scan(2000..5000, Direction::Forward);
    let around = fixture.scan(0..ENTRIES, Direction::Backward);
    assert!(around.foreseen > 300 && around.wasted_bytes == 0);
    let again = fixture.scan(0..ENTRIES, Direction::Forward);
    assert!(again.reads == 0 && again.advice.is_empty());
}

#[test]
fn random_reads_and_short_ranges_read_nothing_ahead() {
    let (fixture, mut random) = (Fixture::cold(|_, _| {}), fastrand::Rng::with_seed(0));
    let points = fixture.look_up((0..200).map(|_| random.u32(..ENTRIES)));
    assert!(points.reads > 150 && points.advice.is_empty());
    for first in (0..50).map(|_| random.u32(..ENTRIES - 10)) {
        assert_eq!(fixture.scan(first..first + 10, Direction::Forward).advice, []);
    }
}

#[test]
fn a_scan_that_is_given_up_has_asked_for_little_more_than_it_read() {
    let fixture = Fixture::cold(|_, _| {});
    let mut cursor = fixture.store.snapshot().scan(fixture.table, KeyRange::default(), Direction::Forward);
    let traffic = fixture.watch(|| assert!((0..300).all(|_| cursor.advance().unwrap())));
    assert!((1..3 * 300 * value(0).len()).contains(&traffic.wasted_bytes), "{}", traffic.wasted_bytes);
}

#[test]
fn lookups_in_order_are_read_ahead_for_too() {
    let traffic = Fixture::cold(|_, _| {}).look_up(0..ENTRIES);
    assert!(traffic.foreseen > traffic.reads * 9 / 10, "{} of {}", traffic.foreseen, traffic.reads);
    assert!(traffic.advice.len() < traffic.reads / 20, "{} pieces of advice", traffic.advice.len());
}

#[test]
fn a_leaf_that_has_been_asked_for_is_not_asked_for_again() {
    let fixture = Fixture::cold(scatter);
    let ranges = [KeyRange::new(key(1000), key(2000)), KeyRange::new(key(2000), key(3000))];
    let asked = fixture.watch(|| fixture.store.snapshot().read_ahead(fixture.table, &ranges));
    let scan = fixture.scan(1000..3000, Direction::Forward);
    let bytes = |traffic: &Traffic| traffic.advice.iter().map(|range| range.end - range.start).sum::<u64>();
    assert!(scan.reads > 100 && bytes(&scan) < bytes(&asked) / 4, "{} after {}", bytes(&scan), bytes(&asked));
}
