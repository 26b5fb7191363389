//! Two members' stores, with the test in the place of consensus: entries are shipped, committed and cut at random, through
//! checkpoints, crashes and copies.

use std::sync::Arc;

use fastrand::Rng;
use skink_store::fs::SimulatedDisk;
use skink_store::{
    Compressor, EntryId, EntryReader, Error, LogReader, Options, Retention, Role, Stamp, Store, TableId, TableKind,
};

use crate::model::{Model, check, random_transaction, read_model};
use crate::support::{RECORDS, create, fill, key, numbered, open, options, remove, seeds, value};

struct Member {
    disk: SimulatedDisk,
    store: Store,
}

fn open_member(disk: &SimulatedDisk, compressor: Compressor) -> Store {
    let retention = Retention { bytes: 200 << 10, ..Retention::default() };
    Store::open(Arc::new(disk.clone()), Options { member: Some(compressor), retention, ..options() }).unwrap()
}

impl Member {
    fn new(seed: u64, compressor: Compressor) -> Self {
        let disk = SimulatedDisk::new(seed);
        Self { store: open_member(&disk, compressor), disk }
    }

    fn restart(&mut self, random: &mut Rng) {
        match random.u8(..3) {
            0 => self.store.close().unwrap(),
            1 => self.disk.restart_process(),
            _ => self.disk.restart_machine(),
        }
        self.store = open_member(&self.disk, Compressor::Lz4);
    }

    fn last(&self) -> u64 {
        self.store.last_sequenced().entry.index
    }
}

struct Pair {
    leader: Member,
    follower: Member,
    /// The leader's log from index 1 on, with what each entry leaves.
    log: Vec<(Stamp, Model)>,
}

impl Pair {
    fn found(seed: u64, random: &mut Rng) -> Self {
        let leader = Member::new(seed, Compressor::Zstd);
        leader.store.found(EntryId { term: 1, index: 1 }, b"members", (b"set", b"settings")).unwrap();
        let log = vec![(leader.store.standing().last, read_model(&leader.store.snapshot()))];
        let mut pair = Self { leader, follower: Member::new(!seed, Compressor::Lz4), log };
        pair.copy(random);
        pair.open_term();
        pair
    }

    fn open_term(&mut self) {
        let (last, model) = self.log.last().unwrap().clone();
        let term = last.entry.term + 1;
        self.leader.store.open_term(EntryId { term, index: last.entry.index + 1 }).unwrap();
        self.log.push((self.leader.store.last_sequenced(), model));
        self.ship(u64::MAX);
        self.leader.store.commit_through(self.leader.last());
        self.leader.store.begin_lead(term, Arc::new(|| {})).unwrap();
    }

    fn ship(&mut self, most: u64) {
        let (mut reader, end) =
            (EntryReader::default(), self.leader.last().min(self.follower.last().saturating_add(most)) + 1);
        while self.follower.last() + 1 < end {
            let entries = self.leader.store.entries(&mut reader, self.follower.last() + 1..end, 5000).unwrap();
            entries.iter().for_each(|entry| self.follower.store.receive(entry).unwrap());
        }
        [&self.leader, &self.follower].iter().for_each(|member| member.store.sync().unwrap());
    }

    /// What the follower lacks is undone.
    fn fail_over(&mut self) {
        self.leader.store.cut_after(self.follower.last()).unwrap();
        self.log.truncate(self.follower.last() as usize);
        std::mem::swap(&mut self.leader, &mut self.follower);
        self.open_term();
    }

    fn copy(&mut self, random: &mut Rng) {
        let original = self.leader.store.original();
        let last = original.standing.last;
        let mut place = self.follower.store.begin_copy(last).unwrap();
        while let Some((part, next)) = original.part(&place).unwrap() {
            assert_eq!(self.follower.store.copies_made(), None);
            self.follower.store.take_part(last, &place, &part).unwrap();
            place = next;
            if random.u8(..4) == 0 {
                self.follower.store.sync().unwrap();
                self.follower.restart(random);
                assert_eq!(self.follower.store.begin_copy(last).unwrap(), place, "the copy did not go on where it was");
            }
        }
        self.follower.store.check_copy(&original.tables).unwrap();
        self.follower.store.finish_copy(&original.standing, original.next_table).unwrap();
    }

    fn check(&self, random: &mut Rng) {
        for Member { store, .. } in [&self.leader, &self.follower] {
            for (snapshot, stamp) in
                [(store.snapshot(), store.standing().last), (store.latest(), store.last_sequenced())]
            {
                let (expected, model) = &self.log[stamp.entry.index as usize - 1];
                assert_eq!((&stamp, &read_model(&snapshot)), (expected, model));
                check(&snapshot, model, random);
            }
            let (floor, committed) = (store.history().0.max(self.log[0].0.timestamp), store.timestamp());
            let mut reader = LogReader::after(floor);
            let read = std::iter::from_fn(|| store.read_log(&mut reader).unwrap()).map(|commit| commit.stamp());
            let stamps = self.log.iter().map(|(stamp, _)| *stamp);
            assert!(read.eq(stamps.filter(|stamp| (floor + 1..=committed).contains(&stamp.timestamp))));
            let forgotten = store.last_forgotten_entry();
            assert_eq!(forgotten, self.log[forgotten.index as usize - 1].0.entry);
            let first = random.u64(forgotten.index..=store.last_sequenced().entry.index) as usize;
            let entry = store.entries(&mut EntryReader::default(), first as u64 + 1..u64::MAX, 1).unwrap();
            assert!(entry.iter().all(|entry| entry.stamp() == self.log[first].0));
        }
    }
}

#[test]
fn readers_see_only_what_is_committed_and_what_is_cut_leaves_no_trace() {
    for seed in seeds(25) {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let mut pair = Pair::found(seed, random);
        for _ in 0..200 {
            let shipped = pair.follower.last();
            let member = if random.bool() { &pair.leader } else { &pair.follower };
            match random.u8(..100) {
                0..40 => {
                    let (model, outcome) = random_transaction(&pair.leader.store, &pair.log.last().unwrap().1, random);
                    outcome.unwrap();
                    if pair.leader.last() > pair.log.len() as u64 {
                        pair.log.push((pair.leader.store.last_sequenced(), model));
                    }
                }
                40..55 => pair.ship(random.u64(1..8)),
                55..72 => member.store.commit_through(shipped - random.u64(..2)),
                72..82 => {
                    let is_pending = member.store.standing().last != member.store.last_sequenced();
                    member.store.pin_entries_after(
                        member
                            .store
                            .expendable_entries()
                            .min(shipped)
                            .min(pair.follower.store.standing().last.entry.index),
                    );
                    assert_eq!(matches!(member.store.checkpoint(), Err(Error::Unconfirmed)), is_pending);
                }
                82..86 => pair.fail_over(),
                86..89 => {
                    pair.follower.restart(random);
                    assert_eq!(pair.follower.last(), shipped, "an entry that was synced is gone");
                }
                89..92 => {
                    pair.leader.restart(random);
                    pair.fail_over();
                }
                92 => {
                    pair.leader.store.commit_through(shipped);
                    pair.copy(random);
                }
                _ => pair.check(random),
            }
        }
        pair.check(random);
    }
}

#[test]
fn a_cut_keeps_earlier_bulk_loads_with_their_changes_and_undoes_later_ones() {
    let mut pair = Pair::found(0, &mut Rng::with_seed(0));
    let table = create(&pair.leader.store, RECORDS);
    let load = |store: &Store, numbers: std::ops::Range<u32>| {
        let mut transaction = store.begin();
        numbers.for_each(|number| transaction.insert(table, &key(number), &value(number)));
        transaction.commit().unwrap();
    };
    load(&pair.leader.store, 0..40);
    remove(&pair.leader.store, table, 7).unwrap();
    pair.ship(u64::MAX);
    let store = &pair.leader.store;
    load(store, 40..80);
    remove(store, table, 8).unwrap();

    store.cut_after(pair.follower.last()).unwrap();
    assert_eq!(read_model(&store.latest())[&table], numbered((0..7).chain(8..40)));
}

#[test]
fn a_transaction_commits_only_in_the_lead_that_it_began_in() {
    let mut pair = Pair::found(0, &mut Rng::with_seed(0));
    let (mut transaction, lead) = (pair.leader.store.begin(), pair.leader.store.lead());
    transaction.insert(TableId::CATALOG, b"key", b"value");
    create(&pair.leader.store, RECORDS);
    pair.fail_over();
    pair.fail_over();
    assert!(matches!(transaction.commit(), Err(Error::NotLeading)));
    assert!(matches!(pair.leader.store.await_confirmation(lead), Err(Error::Unconfirmed)));
}

#[test]
fn each_member_puts_its_own_compressor_in_the_place_of_a_default() {
    let mut pair = Pair::found(0, &mut Rng::with_seed(0));
    let kinds = [TableKind::DefaultRecords(Compressor::Zstd), TableKind::Records(Compressor::Zlib)];
    let tables = kinds.map(|kind| create(&pair.leader.store, kind));
    pair.ship(2);
    let compressors = tables.map(|table| pair.follower.store.latest().kind(table).and_then(TableKind::compressor));
    assert_eq!(compressors, [Some(Compressor::Lz4), Some(Compressor::Zlib)]);
}

#[test]
fn a_member_opens_alone_only_when_told_to_and_then_keeps_all_that_it_has_logged() {
    let Pair { leader: Member { disk, store }, .. } = Pair::found(0, &mut Rng::with_seed(0));
    let table = create(&store, RECORDS);
    fill(&store, table, 0..50).unwrap();
    drop(store);
    assert!(matches!(open(&disk), Err(Error::IsMember)));
    drop(Store::open(Arc::new(disk.clone()), Options { leaves_set: true, ..options() }).unwrap());
    let store = open(&disk).unwrap();
    assert_eq!((store.standing().role, &read_model(&store.snapshot())[&table]), (Role::Alone, &numbered(0..50)));
}
