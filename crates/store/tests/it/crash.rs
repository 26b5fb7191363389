//! Stops the engine at random points, on a disk that loses, tears, reorders and fails writes.
//!
//! After each restart the store must equal the model at some commit, and that commit must be no older than the last
//! that was promised: the last acknowledged after `kill -9`, and the last synced after a power cut.

use fastrand::Rng;
use skink_store::fs::SimulatedDisk;
use skink_store::{Error, Store, TableId};

use crate::model::{Model, check, random_transaction, read_model};
use crate::support::{open, seeds};

/// The states that recovery may arrive at, oldest first.
struct History {
    since_sync: Vec<Model>,
    /// The result of a commit that failed in a way that leaves it open whether it was logged.
    in_doubt: Option<Model>,
    /// After `kill -9`, every acknowledged commit must be there.
    lost_power: bool,
}

impl History {
    fn latest(&self) -> &Model {
        self.since_sync.last().unwrap()
    }

    fn synced(&mut self) {
        self.since_sync.drain(..self.since_sync.len() - 1);
    }

    fn recovered(&mut self, found: Model) {
        let oldest = if self.lost_power { 0 } else { self.since_sync.len() - 1 };
        assert!(self.since_sync[oldest..].iter().chain(&self.in_doubt).any(|allowed| *allowed == found));
        self.in_doubt = None;
        self.lost_power = false;
        self.since_sync.push(found);
    }
}

fn run_until_stopped(store: &Store, disk: &SimulatedDisk, history: &mut History, random: &mut Rng) {
    for _ in 0..60 {
        let (next, committed) = random_transaction(store, history.latest(), random);
        match committed {
            Ok(()) => history.since_sync.push(next),
            Err(Error::Halted(_)) => return history.in_doubt = Some(next),
            Err(Error::Io { .. } | Error::DiskFull) => {}
            Err(error) => panic!("{error}"),
        }
        let durable = match random.u8(..100) {
            0..15 => store.sync(),
            15..25 => store.sync_and_seal(),
            25..35 => store.checkpoint(),
            35 => return store.close().map_or((), |()| history.synced()),
            36..40 => {
                check(&store.snapshot(), history.latest(), random);
                continue;
            }
            _ => continue,
        };
        if durable.is_ok() {
            history.synced();
        } else if disk.has_stopped() {
            return;
        }
    }
}

#[test]
fn no_promised_commit_is_lost_and_none_is_partial() {
    for seed in seeds(150) {
        println!("seed {seed}");
        let (disk, random) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let empty = Model::from([(TableId::CATALOG, Default::default())]);
        let mut history = History { since_sync: vec![empty], in_doubt: None, lost_power: false };
        for round in (0..6).rev() {
            let is_last = round == 0;
            let failure_rate = [0.0, 0.0, 0.005, 0.03][random.usize(..4)];
            if !is_last {
                disk.stop_after(random.u64(..[30, 300][usize::from(round % 3 != 2)]));
                disk.set_failure_rate(failure_rate);
            }
            let is_tight = !is_last && random.u8(..5) == 0;
            disk.set_capacity(if is_tight { disk.used() + random.usize(..150_000) } else { usize::MAX });
            match open(&disk) {
                Ok(store) => {
                    history.recovered(read_model(&store.snapshot()));
                    // With no room for its first checkpoint, a store serves what it has read and promises nothing.
                    if !is_tight && failure_rate == 0.0 {
                        history.synced();
                    }
                    check(&store.snapshot(), history.latest(), random);
                    run_until_stopped(&store, &disk, &mut history, random);
                }
                Err(Error::Io { .. } | Error::Halted(_) | Error::DiskFull) if !is_last => {}
                Err(error) => panic!("{error}"),
            }
            if random.u8(..3) == 0 {
                disk.restart_process();
            } else {
                disk.restart_machine();
                history.lost_power = true;
            }
        }
    }
}
