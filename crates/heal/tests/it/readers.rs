//! A read that meets damage waits for the repair, and sees exactly its own snapshot whatever has been written since.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use skink_db::internal::Interrupt;
use skink_store::integrity::{BlockKind, Patch};
use skink_store::{Direction, Error, KeyRange, Snapshot, TableId};

use crate::set::Set;
use crate::site::{COLD, Site, seeds};

fn read(snapshot: &Snapshot, table: TableId, range: &KeyRange, direction: Direction) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut cursor = snapshot.scan(table, range.clone(), direction);
    std::iter::from_fn(|| cursor.advance().unwrap().then(|| (cursor.key().to_vec(), cursor.value().to_vec()))).collect()
}

fn serve(site: &Site) {
    site.settings.scrub_mebibytes_per_second.store(0, Relaxed);
    site.settings.repair_wait_millis.store(60_000, Relaxed);
    site.healer.start().unwrap();
}

#[test]
fn a_snapshot_reads_the_same_across_damage_and_later_writes() {
    for seed in seeds(40) {
        let random = &mut Rng::with_seed(seed);
        let mut set = Set::with_people(300, random);
        let write = |set: &mut Set, count: usize, random: &mut Rng| {
            (0..count).for_each(|_| set.members[0].write(0..330, &mut set.model, random).unwrap());
            set.replicate();
        };
        for _ in 0..random.usize(..4) {
            write(&mut set, 12, random);
            set.checkpoint();
        }
        set.restart(1, COLD);
        write(&mut set, random.usize(..30), random);
        let (table, snapshot) = (set.members[1].table(random.usize(..3)), set.members[1].db.store().snapshot());
        let all = read(&snapshot, table, &KeyRange::default(), Direction::Forward);
        let (from, to) = (random.usize(..all.len() / 3), random.usize(2 * all.len() / 3..all.len()));
        let range = KeyRange::new(&*all[from].0, &*all[to].0);

        let leaves: Vec<_> = set.members[1]
            .blocks()
            .into_iter()
            .filter(|block| (block.kind, block.table) == (BlockKind::Leaf, Some(table)))
            .collect();
        (0..random.usize(1..5)).for_each(|_| set.members[1].zero(random.choice(&leaves).unwrap()));
        write(&mut set, random.usize(..2) * 100, random);
        serve(&set.members[1]);
        let mut ways = [0, 1, 2];
        random.shuffle(&mut ways);
        for way in ways {
            let is_right = match way {
                0 => read(&snapshot, table, &range, Direction::Forward) == all[from..to],
                1 => read(&snapshot, table, &range, Direction::Backward).iter().eq(all[from..to].iter().rev()),
                _ => all.iter().all(|(key, value)| snapshot.get(table, key).unwrap().as_deref() == Some(value)),
            };
            assert!(is_right, "seed {seed}, way {way}");
        }
        set.members[1].scrub();
        set.members[1].healer.stop();
        set.assert_sound();
    }
}

#[test]
fn a_scan_crosses_a_range_that_a_checkpoint_has_recorded_as_lost() {
    for direction in [Direction::Forward, Direction::Backward] {
        let random = &mut Rng::with_seed(0);
        let mut set = Set::with_people(100, random);
        set.restart(1, COLD);
        let table = set.members[1].table(0);
        set.members[1].zero(&set.members[1].block(BlockKind::Leaf, Some(table)));
        (0..200).for_each(|_| set.members[0].write(0..100, &mut set.model, random).unwrap());
        set.replicate();
        set.checkpoint();
        let expected = read(&set.members[0].db.store().snapshot(), table, &KeyRange::default(), direction);
        serve(&set.members[1]);
        assert!(read(&set.members[1].db.store().snapshot(), table, &KeyRange::default(), direction) == expected);
        set.members[1].healer.stop();
        assert_eq!(set.members[1].healer.repairs()[0].finding.code.name(), "lost-range");
    }
}

#[test]
fn a_patch_does_not_undo_the_writes_that_checkpoints_took_in_meanwhile() {
    let ((site, mut model), random) = (Site::with_people(200), &mut Rng::with_seed(0));
    let (store, table, keys) = (site.db.store(), site.table(2), skink_store::KeyRanges::all());
    let (watch, entries) = (store.watch(table, keys.clone()), site.entries(table));
    for _ in 0..3 {
        site.db.checkpoint().unwrap();
        (0..40).for_each(|_| site.write(0..220, &mut model, random).unwrap());
    }
    store.restore(&watch, Patch { keys, entries }).unwrap();
    site.restarted(COLD).assert_holds(&model);
}

#[test]
fn working_out_an_old_range_stops_with_the_reader() {
    let ((site, mut model), random) = (Site::with_people(200), &mut Rng::with_seed(0));
    let site = site.restarted(COLD);
    let (table, snapshot) = (site.table(1), site.db.store().snapshot());
    snapshot.protect();
    let (key, value) = site.entries(table).remove(100);
    site.lose_leaf_of(table, &key);
    site.scrub();
    while model.contains_key(&100) {
        site.write(100..101, &mut model, random).unwrap();
    }
    site.db.checkpoint().unwrap();

    let get = || snapshot.get(table, &key).map(|found| found.unwrap().to_vec());
    site.settings.repair_wait_millis.store(0, Relaxed);
    assert!(matches!(get(), Err(Error::SnapshotTooOld)));
    site.settings.repair_wait_millis.store(60_000, Relaxed);
    let mut interrupt = Interrupt::default();
    interrupt.attach_to_thread();
    interrupt.watch().kill();
    assert!(matches!(get(), Err(Error::SnapshotTooOld)));
    interrupt.watch().reset();
    assert_eq!(get().unwrap(), value);
}
