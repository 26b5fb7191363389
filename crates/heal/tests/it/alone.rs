//! What a server with no other member can repair, and what it does about the rest.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fastrand::Rng;
use skink_db::internal::{Find, Interrupt};
use skink_heal::{Method, Orders, Supply};
use skink_store::integrity::{BlockKind, Depth, Scrub};
use skink_store::{Error, LogReader, TableId, Totals};
use skink_value::{Code, Namespace, Value};

use crate::site::{COLD, Model, Site, WARM, namespace};

fn ids(listed: &skink_value::Array) -> Vec<i32> {
    listed.iter().map(|id| id.as_number().unwrap().to_exact_i64().unwrap() as i32).collect()
}

#[test]
fn one_flipped_bit_costs_a_read_nothing_and_is_rewritten() {
    let (site, model) = Site::with_people(300);
    let leaf = site.block(BlockKind::Leaf, Some(site.table(0)));
    site.spoil(&leaf, leaf.offset, |bytes| bytes[bytes.len() / 3] ^= 16);
    site.assert_holds(&model);
    site.healer.mend_due();
    let [repair] = &site.healer.repairs()[..] else { panic!("{:?}", site.healer.repairs()) };
    let found = &repair.finding;
    assert_eq!(
        (found.code.name(), found.found_by.name(), repair.method, repair.bytes),
        ("bit-flip", "read", Method::Bit, leaf.length)
    );
    assert_eq!((found.namespace.as_deref(), found.index.as_deref()), (Some("test.people"), None));
    assert!(!site.blocks().contains(&leaf));
}

#[test]
fn what_has_a_twin_is_repaired_from_it() {
    let (mut site, model) = Site::with_people(300);
    let twinned = [
        (BlockKind::Inner, Some(site.table(0))),
        (BlockKind::Catalog, Some(TableId::CATALOG)),
        (BlockKind::Manifest, None),
        (BlockKind::Superblock, None),
    ];
    for (kind, table) in twinned {
        for (hits_twin, is_while_stopped) in [(false, false), (true, false), (false, true)] {
            site = site.restarted(WARM);
            let (block, before) = (site.block(kind, table), site.methods().len());
            site.spoil(&block, if hits_twin { block.twins[0] } else { block.offset }, <[u8]>::reverse);
            if is_while_stopped {
                site = Site::open(&site.disk.clone(), false, WARM);
            }
            site.assert_holds(&model);
            site.scrub();
            assert_eq!((&site.methods()[before..], site.codes()), (&[Method::Twin][..], vec![]), "{kind:?}");
        }
    }
}

#[test]
fn an_index_is_rebuilt_even_without_its_root_and_no_space_leaks() {
    let (site, model) = Site::with_people(600);
    let root = site.blocks().into_iter().find(|block| block.table == Some(site.table(2))).unwrap();
    [root.offset, root.twins[0]].into_iter().for_each(|copy| site.spoil(&root, copy, |bytes| bytes.fill(7)));
    site.zero(&site.block(BlockKind::Leaf, Some(site.table(1))));
    site.scrub();
    assert_eq!((site.methods(), site.codes()), (vec![Method::Documents; 3], vec![]));
    site.assert_holds(&model);

    let reachable: u64 = site
        .blocks()
        .iter()
        .filter(|block| block.kind != BlockKind::Log)
        .map(|block| block.length * (1 + block.twins.len() as u64))
        .sum();
    let (image, mut live, mut offset) = (site.db.store().image().unwrap(), 0, 0);
    while let Some((start, bytes)) = image.read(offset, 1 << 20).unwrap() {
        (live, offset) = (live + bytes.len() as u64, start + bytes.len() as u64);
    }
    assert!(live.abs_diff(reachable) < 2000, "{live} bytes are kept for {reachable}");
}

#[test]
fn validate_names_each_wrong_entry_and_the_healer_puts_them_right() {
    let (site, model) = Site::with_people(100);
    let entries = site.entries(site.table(2));
    site.falsify(site.table(2), &entries[5].0, None);
    site.falsify(
        site.table(2),
        &[&entries[6].0[..entries[6].0.len() - 3], &[2, 0xFF, 0xF9]].concat(),
        Some(Vec::new()),
    );
    site.db.store().correct_totals(site.table(0), Totals { entries: 3, ..Totals::default() }).unwrap();

    let (found, _) = site.healer.validate(&namespace(), &mut |_| Ok(())).unwrap();
    let index = &found.indexes[1];
    let fifth = model
        .values()
        .find(|person| person.get("badge").unwrap().is_identical(index.missing.1[0].fields.get("badge").unwrap()))
        .unwrap();
    assert!(index.missing.1[0].document.id.as_ref().unwrap().get().is_identical(fifth.get("_id").unwrap()));
    assert_eq!(
        (index.missing.0, index.extra.0, found.indexes[0].is_valid(), found.errors.len()),
        (1, 1, true, 3),
        "{:?}",
        found.errors
    );
    assert_eq!(site.codes(), ["index-mismatch", "count-mismatch"]);
    site.healer.mend_due();
    assert_eq!(site.methods(), [Method::Recount, Method::Documents]);
    site.restarted(COLD).assert_holds(&model);
}

#[test]
fn a_read_that_meets_a_dangling_entry_has_the_collection_validated() {
    let (site, mut model) = Site::with_people(100);
    site.falsify(site.table(0), &site.entries(site.table(0))[7].0, None);
    assert_eq!(site.readings().remove(1).unwrap_err().code(), Code::DataCorruptionDetected);
    site.healer.repair(&Orders::default(), &|| true);
    model.remove(&7);
    site.assert_holds(&model);
}

/// Returns the `_id`s in the leaf.
fn lose_a_leaf(site: &Site) -> Vec<i32> {
    site.zero(&site.block(BlockKind::Leaf, Some(site.table(0))));
    site.scrub();
    assert_eq!(site.codes(), ["bad-checksum"]);
    ids(&site.healer.plan(&Orders::default()).steps[0].lost.listed)
}

#[test]
fn documents_with_no_other_copy_are_listed_and_dropped_only_on_request() {
    let (site, mut model) = Site::with_people(300);
    let lost = lose_a_leaf(&site);
    assert!((2..20).contains(&lost.len()), "{lost:?}");
    let found = site.db.validate(&namespace(), &Interrupt::default()).unwrap();
    assert_eq!((found.corrupt.len(), found.records as usize), (lost.len(), 300 - lost.len()));
    assert!(found.corrupt[0].id.as_ref().unwrap().get().is_identical(Value::Int32(lost[0])));

    site.healer.repair(&Orders::default(), &|| true);
    let site = site.restarted(WARM);
    assert_eq!(site.codes(), ["bad-checksum"], "it is remembered");
    site.healer.repair(&Orders { accepts_loss: true, ..Orders::default() }, &|| true);
    model.retain(|id, _| !lost.contains(id));
    assert_eq!((site.codes(), site.methods()[0]), (vec![], Method::Dropped));
    site.assert_holds(&model);
}

#[test]
fn a_backup_brings_back_neither_the_deleted_nor_what_it_never_had() {
    let (site, mut model) = Site::with_people(299);
    let (table, backup) = (site.table(0), site.db.store().snapshot());
    let contents = backup.salvage(table, &Default::default(), usize::MAX).unwrap();
    drop(backup);
    site.run(|db, operation| {
        db.delete(
            operation,
            skink_db::internal::Delete { filter: &skink_value::doc! { "_id": 297 }, ..Default::default() },
        )
    })
    .unwrap();
    model.remove(&297);
    site.add_people(299..300, &mut model, &mut Rng::with_seed(2));
    let site = site.restarted(COLD);
    site.blocks()
        .iter()
        .filter(|block| (block.kind, block.table) == (BlockKind::Leaf, Some(table)))
        .rev()
        .take(2)
        .for_each(|leaf| site.zero(leaf));
    site.scrub();

    let supply = Supply { table, uuid: Some(site.anatomy().uuid()), salvage: contents };
    let stranger = Orders { backup: Some(vec![Supply { uuid: Some([0; 16]), ..supply.clone() }]), ..Orders::default() };
    assert_eq!(site.healer.plan(&stranger).steps[0].from_backup, 0);
    let orders = Orders { backup: Some(vec![supply]), ..Orders::default() };
    let step = site.healer.plan(&orders).steps.remove(0);
    assert_eq!((step.method, ids(&step.lost.listed), step.from_backup > 2), (None, vec![299], true));
    site.healer.repair(&orders, &|| true);
    let by_id = |id| site.find(&namespace(), Find { filter: &skink_value::doc! { "_id": id }, ..Find::default() });
    assert_eq!((by_id(298).unwrap(), by_id(297).unwrap()), (vec![model[&298].clone()], vec![]));
    assert_eq!(by_id(299).unwrap_err().code(), Code::DataCorruptionDetected);

    site.healer.repair(&Orders { accepts_loss: true, ..orders }, &|| true);
    model.remove(&299);
    site.assert_holds(&model);
}

#[test]
fn a_malformed_document_is_found_by_a_scrub_and_set_aside_when_given_up() {
    let (site, mut model) = Site::with_people(50);
    let (key, mut value) = site.entries(site.table(0)).remove(9);
    *value.last_mut().unwrap() = 9;
    site.falsify(site.table(0), &key, Some(value.clone()));
    site.scrub();
    assert_eq!(site.codes(), ["bad-document"]);
    site.healer.repair(&Orders { accepts_loss: true, ..Orders::default() }, &|| true);
    model.remove(&9);
    site.assert_holds(&model);
    let kept = site.disk.tamper(site.healer.repairs()[0].set_aside.as_ref().unwrap(), |file| file.clone()).unwrap();
    assert!(kept.windows(value.len()).any(|bytes| bytes == value));
}

#[test]
fn a_range_that_was_given_up_for_read_errors_comes_back_with_the_device() {
    let (site, mut model): (Site, Model) = Site::with_people(300);
    let leaf = site.block(BlockKind::Leaf, Some(site.table(0)));
    let mut sound = Vec::new();
    site.spoil(&leaf, leaf.offset, |bytes| sound = bytes.to_vec());
    let random = &mut Rng::with_seed(3);
    (0..200).for_each(|_| site.write(0..300, &mut model, random).unwrap());
    let disk = site.disk.clone();
    drop(site);
    disk.tamper("data.skink", |file| file[leaf.offset as usize..][..sound.len()].fill(0)).unwrap();
    let site = Site::open(&disk, false, COLD);
    site.db.store().compact(&|| true).unwrap();
    site.scrub();
    assert_eq!(site.codes(), ["lost-range"]);
    site.spoil(&leaf, leaf.offset, |bytes| bytes.copy_from_slice(&sound));
    site.scrub();
    assert_eq!((site.codes(), site.methods()), (vec![], vec![Method::Reread]));
    site.assert_holds(&model);
}

#[test]
fn a_damaged_log_is_corrected_or_else_its_history_ends_there() {
    let (site, mut model) = Site::with_people(10);
    let (store, random) = (site.db.store(), &mut Rng::with_seed(4));
    let start = store.timestamp();
    (0..12).for_each(|id| site.add_people(100 + id..101 + id, &mut model, random));
    let commits = |after| {
        let mut reader = LogReader::after(after);
        std::iter::from_fn(|| store.read_log(&mut reader).transpose())
            .map(|commit| commit.map(|commit| commit.timestamp()))
            .take(12)
            .collect::<Result<Vec<_>, _>>()
    };
    let (all, segment) = (commits(start).unwrap(), site.blocks().pop().unwrap());
    site.spoil(&segment, 0, |bytes| bytes[500] ^= 1);
    site.scrub();
    assert_eq!((site.methods(), commits(start).unwrap()), (vec![Method::Bit], all.clone()));

    site.spoil(&segment, 0, |bytes| bytes[500..540].fill(3));
    assert!(matches!(commits(start), Err(Error::HistoryDamaged)));
    site.scrub();
    assert_eq!((site.methods(), site.codes()), (vec![Method::Bit, Method::Checkpoint], vec![]));
    assert!(matches!(commits(start), Err(Error::HistoryLost)));
    assert_eq!(commits(all[6]).unwrap()[..5], all[7..]);
}

#[test]
fn recovery_corrects_any_one_bit_of_a_record() {
    let (site, mut model) = Site::with_people(1);
    (1..4).for_each(|id| site.add_people(id..id + 1, &mut model, &mut Rng::with_seed(5)));
    site.db.store().sync_and_seal().unwrap();
    let segment = site.blocks().pop().unwrap();
    let files = ["data.skink", &segment.file].map(|name| (name, site.disk.tamper(name, |file| file.clone()).unwrap()));
    for bit in (0..256).chain((256..8 * segment.length as usize).step_by(97)) {
        let disk = skink_store::fs::SimulatedDisk::new(0);
        files.iter().for_each(|(name, bytes)| {
            skink_store::fs::FileSystem::create(&disk, name).unwrap().write_at(bytes, 0).unwrap()
        });
        disk.tamper(&segment.file, |file| file[bit / 8] ^= 1 << (bit % 8)).unwrap();
        assert!(Site::open(&disk, false, WARM).readings().remove(0).unwrap() == model, "bit {bit}");
    }
}

#[test]
fn reports_hold_no_data_and_the_health_log_has_each_step() {
    let (site, model) = Site::with_people(300);
    site.zero(&site.block(BlockKind::Leaf, Some(site.table(2))));
    site.scrub();
    let site = site.restarted(WARM);
    let lost = lose_a_leaf(&site);
    let report = site.healer.report().to_string();
    assert!(
        !report.contains("Turing") && !report.contains(&model[&lost[0]].get("badge").unwrap().to_string()),
        "{report}"
    );
    let log = site.find(&Namespace::parse("local.system.healthlog").unwrap(), Find::default()).unwrap();
    let steps: Vec<_> =
        log.iter().map(|entry| format!("{} {}", entry.get("severity").unwrap(), entry.get("msg").unwrap())).collect();
    assert_eq!(
        steps.join("\n").replace(['"', '\''], ""),
        "error found damage: bad-checksum\ninfo repaired: documents\nerror found damage: bad-checksum\nwarning not repaired yet"
    );
}

#[test]
fn with_repairs_switched_off_it_only_reports() {
    let (site, model) = Site::with_people(300);
    site.settings.repairs_unasked.store(false, Relaxed);
    site.zero(&site.block(BlockKind::Leaf, Some(site.table(2))));
    site.scrub();
    assert_eq!((site.codes(), site.methods()), (vec!["bad-checksum"], vec![]));
    site.healer.repair(&Orders::default(), &|| true);
    site.assert_holds(&model);
}

#[test]
fn a_scrub_reads_in_file_order_and_goes_on_from_its_place() {
    let (site, _) = Site::with_people(600);
    let copies: Vec<u64> = site
        .blocks()
        .iter()
        .filter(|block| block.table.is_some())
        .flat_map(|block| [&[block.offset], &block.twins[..]].concat())
        .collect();
    let middle = { copies.clone() }.select_nth_unstable(copies.len() / 2).1.to_owned();
    let mut scrub = Scrub::from(middle);
    scrub.step(site.db.store(), Depth::Checksums).unwrap();
    site.disk.take_requests();
    let checked: u64 =
        std::iter::from_fn(|| scrub.step(site.db.store(), Depth::Checksums)).map(|step| step.blocks).sum();
    assert_eq!(checked as usize, copies.iter().filter(|&&offset| offset >= middle).count());
    let reads: Vec<_> = site.disk.take_requests().into_iter().map(|request| format!("{request:?}")).collect();
    assert!(reads.len() < 5 && reads[0].starts_with(&format!("Read({middle}..")), "{reads:?}");
}

#[test]
fn the_background_finds_and_repairs_with_nobody_asking() {
    let (site, model) = Site::with_people(300);
    site.zero(&site.block(BlockKind::Leaf, Some(site.table(1))));
    site.healer.start().unwrap();
    let deadline = Instant::now() + Duration::from_mins(1);
    while site.methods().is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(site.healer.repairs()[0].finding.found_by.name(), "scrub");
    site.restarted(COLD).assert_holds(&model);
}
