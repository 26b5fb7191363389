//! Faults of every kind, in every kind of block and in the log, on a set that is being written to.
//!
//! Each seed injects 25, so `SKINK_SEEDS=40` is a thousand. At least one member is left sound in each round.

use std::collections::BTreeMap;

use fastrand::Rng;
use skink_heal::{Check, Orders};
use skink_store::integrity::BlockKind;
use skink_store::{EntryReader, LogReader};
use skink_value::Code;

use crate::set::Set;
use crate::site::{COLD, Site, WARM, misspell, seeds};

const FAULTS_PER_SEED: usize = 25;
const PEOPLE: i32 = 300;
const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    FlippedBit,
    ZeroedSector,
    GarbledSector,
    LostWrite,
    MisdirectedWrite,
    ReadError,
    FlipInCache,
    FlipBeforeChecksum,
}

const ON_DISK: [Fault; 6] = [
    Fault::FlippedBit,
    Fault::ZeroedSector,
    Fault::GarbledSector,
    Fault::LostWrite,
    Fault::MisdirectedWrite,
    Fault::ReadError,
];

/// `earlier` is what `data.skink` held before the last writes. Returns the kind of block that was hit.
fn damage_disk(site: &Site, fault: Fault, earlier: &[u8], random: &mut Rng) -> BlockKind {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    site.blocks()
        .into_iter()
        .filter(|block| block.length > 0)
        .for_each(|block| by_kind.entry(block.kind.name()).or_default().push(block));
    // Leaves are most of any real file.
    let kind = if random.u8(..3) == 0 { "leaf" } else { random.choice(by_kind.keys()).unwrap() };
    let block = random.choice(&by_kind[kind]).unwrap();
    let copy = *random.choice(&[&[block.offset], &block.twins[..]].concat()).unwrap() as usize;
    let at = copy + random.usize(..block.length as usize);
    let edit = |file: &mut Vec<u8>| {
        let sector = at / SECTOR * SECTOR..file.len().min((at / SECTOR + 1) * SECTOR);
        match fault {
            Fault::FlippedBit => file[at] ^= 1 << random.u8(..8),
            Fault::ZeroedSector => file[sector].fill(0),
            Fault::GarbledSector => random.fill(&mut file[sector]),
            Fault::LostWrite if block.kind == BlockKind::Log => file[sector].fill(0),
            Fault::LostWrite => {
                (copy..copy + block.length as usize).for_each(|at| file[at] = earlier.get(at).copied().unwrap_or(0))
            }
            _ => {
                let from = random.usize(..file.len() / SECTOR) * SECTOR;
                file.copy_within(from..from + sector.len(), sector.start);
            }
        }
    };
    match fault {
        Fault::ReadError => site.disk.spoil_sector(&block.file, at as u64).unwrap(),
        _ => site.disk.tamper(&block.file, edit).unwrap(),
    }
    block.kind
}

fn damage_memory(site: &Site, fault: Fault, random: &mut Rng) {
    let (place, store) = (if fault == Fault::FlipInCache { 0 } else { random.usize(..3) }, site.db.store());
    let table = site.table(place);
    site.db.checkpoint().unwrap();
    let (key, mut value) = random.choice(site.entries(table)).unwrap();
    match (fault, place, random.u8(..4)) {
        (Fault::FlipInCache, ..) => _ = store.tamper_with_cache(table, &key, misspell),
        (_, _, 0) => site.falsify(table, &key, None),
        (_, 0, 1) => {
            misspell(&mut value);
            site.falsify(table, &key, Some(value));
        }
        (_, 0, _) => {
            let bit = random.usize(..8 * value.len());
            value[bit / 8] ^= 1 << (bit % 8);
            site.falsify(table, &key, Some(value));
        }
        _ => {
            let mut moved = key.clone();
            moved.insert(1, 0x7F);
            site.falsify(table, &key, None);
            site.falsify(table, &moved, Some(value));
        }
    }
}

/// Damage may refuse a write, but one that is refused changes nothing.
fn write(set: &mut Set, count: usize, random: &mut Rng) {
    for _ in 0..count {
        if let Err(error) = set.members[0].write(0..PEOPLE, &mut set.model, random) {
            let lacks_memory = error.message().starts_with("cannot make a checkpoint");
            assert!(error.code() == Code::DataCorruptionDetected || lacks_memory, "{error}");
        }
        set.replicate();
    }
}

/// Every commit that the log claims to keep can be read, and is the same on all who have it.
fn check_logs(set: &Set) {
    let mut known = BTreeMap::new();
    for store in set.members.iter().map(|member| member.db.store()) {
        let (first, last) = (store.last_forgotten_entry().index + 1, store.standing().last.entry.index);
        let mut reader = LogReader::after(store.history().0);
        while let Some(commit) = store.read_log(&mut reader).unwrap() {
            assert!(
                *known.entry(commit.timestamp()).or_insert_with(|| commit.as_bytes().to_vec()) == commit.as_bytes()
            );
        }
        let entries = store.read_entries(&mut EntryReader::default(), first..last + 1, usize::MAX).unwrap();
        assert_eq!(entries.len() as u64, last + 1 - first);
    }
}

#[test]
fn no_fault_gives_a_wrong_answer_and_every_one_is_repaired() {
    let (mut injected, mut hit, mut methods) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for seed in seeds(6) {
        let random = &mut Rng::with_seed(seed);
        let (mut set, mut left) = (Set::with_people(PEOPLE, random), FAULTS_PER_SEED);
        while left > 0 {
            let earlier: Vec<_> = set
                .members
                .iter()
                .map(|member| member.disk.tamper("data.skink", |file| file.clone()).unwrap())
                .collect();
            for _ in 0..random.usize(1..4) {
                write(&mut set, random.usize(1..25), random);
                set.checkpoint();
            }
            let (first, is_in_memory) = (random.usize(..3), random.u8(..5) == 0);
            let victims = &[first, (first + 1) % 3][..if is_in_memory { 1 } else { random.usize(1..=2).min(left) }];
            for &victim in victims {
                if random.bool() {
                    set.restart(victim, if is_in_memory || random.bool() { WARM } else { COLD });
                }
            }
            for &victim in victims {
                let fault = *random
                    .choice(if is_in_memory { &[Fault::FlipInCache, Fault::FlipBeforeChecksum][..] } else { &ON_DISK })
                    .unwrap();
                eprintln!("seed {seed}: {fault:?} on member {victim}");
                *injected.entry(fault).or_insert(0) += 1;
                left -= 1;
                if is_in_memory {
                    damage_memory(&set.members[victim], fault, random);
                } else {
                    *hit.entry(damage_disk(&set.members[victim], fault, &earlier[victim], random).name())
                        .or_insert(0) += 1;
                }
            }

            if is_in_memory {
                set.db_check(Check { batch_entries: 100, ..Check::default() });
            } else {
                write(&mut set, random.usize(..20), random);
                // A checkpoint that meets a read error fails, and one that meets other damage goes on without the block.
                victims.iter().filter(|_| random.bool()).for_each(|&victim| _ = set.members[victim].db.checkpoint());
                for reading in set.members.iter().flat_map(Site::readings) {
                    match reading {
                        Ok(found) => assert!(found == set.model, "a wrong answer"),
                        Err(error) => assert_eq!(error.code(), Code::DataCorruptionDetected, "{error}"),
                    }
                }
            }

            let before: Vec<_> = set
                .members
                .iter()
                .map(|member| member.healer.repairs().last().map_or(0, |last| last.finding.id))
                .collect();
            set.members.iter().for_each(|member| _ = member.healer.survey(&mut |_| Ok(())).unwrap());
            assert_eq!(set.mend(&Orders::default()), [""; 0]);
            set.assert_sound();
            check_logs(&set);
            for (member, before) in set.members.iter().zip(before) {
                let new = member.healer.repairs().into_iter().filter(|repair| repair.finding.id > before);
                new.for_each(|repair| *methods.entry(repair.method.name()).or_insert(0) += 1);
            }
        }
        (0..3).for_each(|member| set.restart(member, COLD));
        set.assert_sound();
    }
    eprintln!("faults: {injected:?}\nblocks: {hit:?}\nrepairs: {methods:?}");
    if seeds(6).count() >= 6 {
        assert_eq!((injected.len(), hit.len()), (8, 7));
        for method in ["bit", "twin", "memory", "reread", "documents", "member", "majority"] {
            assert!(methods.contains_key(method), "nothing was repaired by {method}");
        }
    }
}
