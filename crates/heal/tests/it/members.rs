//! Members that disagree, and members as sources.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use fastrand::Rng;
use skink_heal::{Check, Method, Orders, SET_ASIDE};
use skink_store::fs::FileSystem;
use skink_store::integrity::{BlockKind, LogCure};
use skink_store::{EntryReader, TableId};
use skink_value::Doc;

use crate::set::Set;
use crate::site::{COLD, misspell};

fn set() -> Set {
    Set::with_people(200, &mut Rng::with_seed(0))
}

fn make_toring(set: &Set, member: usize) {
    let site = &set.members[member];
    let (key, mut value) = site.entries(site.table(0)).remove(77);
    misspell(&mut value);
    site.falsify(site.table(0), &key, Some(value));
}

#[test]
fn the_majority_wins_even_against_the_primary_and_the_loser_is_kept() {
    for wrong in [0, 2] {
        let set = set();
        make_toring(&set, wrong);
        set.members.iter().for_each(|member| member.scrub());
        assert_eq!(set.members[wrong].codes(), [""; 0], "no checksum shows it");
        set.db_check(Check::default());
        assert_eq!(set.mend(&Orders::default()), [""; 0]);
        set.assert_sound();
        let repair = set.members[wrong].healer.repairs().remove(0);
        let kept = set.members[wrong].disk.tamper(&repair.set_aside.unwrap(), |file| file.clone()).unwrap();
        let loser = Doc::validate(&kept).unwrap().get("document").unwrap().as_doc().unwrap();
        assert_eq!((repair.method, loser.get("name").unwrap().as_str()), (Method::Majority, Some("Toring")));
    }
}

#[test]
fn a_repair_keeps_its_record_when_the_others_fall_silent_before_it_is_verified() {
    for (silences, is_closed_at_once) in [(2, true), (usize::MAX, false)] {
        let mut set = set();
        make_toring(&set, 2);
        set.db_check(Check::default());
        let (disk, mut left) = (set.members[2].disk.clone(), 0..silences);
        let is_cut_off = move |_| !disk.list(SET_ASIDE).unwrap().is_empty() && left.next().is_some();
        *set.outage.lock().unwrap() = Some(Box::new(is_cut_off));
        set.members[2].healer.repair(&Orders::default(), &|| false);
        assert_eq!(set.members[2].codes().is_empty(), is_closed_at_once);

        *set.outage.lock().unwrap() = None;
        set.restart(2, COLD);
        assert_eq!(set.mend(&Orders::default()), [""; 0]);
        let repair = set.members[2].healer.repairs().remove(0);
        assert_eq!((repair.method, repair.set_aside.is_some()), (Method::Majority, true));
        set.assert_sound();
    }
}

#[test]
fn without_a_majority_nothing_changes_until_a_member_is_trusted() {
    let set = set();
    make_toring(&set, 1);
    set.db_check(Check::default());
    set.disconnect(2);
    assert_eq!(set.mend(&Orders::default()).len(), 1);
    assert!(set.members[1].readings().remove(0).unwrap() != set.model);
    set.mend(&Orders { trusted: Some("0".into()), ..Orders::default() });
    assert_eq!(set.members[1].methods(), [Method::Trusted]);
    set.assert_sound();
}

#[test]
fn a_copy_of_a_damaged_member_does_not_outvote_the_sound_one() {
    let mut set = set();
    make_toring(&set, 0);
    // Later than members that are set up together.
    let now = set.members[0].db.store().timestamp() + (60 << 32);
    set.copy_to(2);
    set.members[2].healer.note_copy(0, "0".into(), now, TableId(100));
    set.restart(2, COLD);
    set.db_check(Check::default());
    let left = set.mend(&Orders::default());
    assert!(left.len() == 1 && left[0].contains("independent"), "{left:?}");
    set.members[1].assert_holds(&set.model);
    assert_eq!(set.mend(&Orders { trusted: Some("1".into()), ..Orders::default() }), [""; 0]);
    set.assert_sound();
}

#[test]
fn a_source_whose_indexes_contradict_a_document_is_not_believed() {
    let mut set = set();
    let (table, (key, mut value)) =
        (set.members[1].table(0), set.members[1].entries(set.members[1].table(0)).remove(77));
    let badge = value.windows(6).position(|word| word == b"badge\0").unwrap() + 6;
    value[badge] ^= 1;
    set.members[1].falsify(table, &key, Some(value));
    set.restart(0, COLD);
    let leaves =
        set.members[0].blocks().into_iter().filter(|block| (block.kind, block.table) == (BlockKind::Leaf, Some(table)));
    set.members[0].zero(&{ leaves }.find(|leaf| leaf.keys.contains(&key)).unwrap());
    set.members[0].healer.survey(&mut |_| Ok(())).unwrap();

    set.disconnect(2);
    set.members[0].healer.repair(&Orders::default(), &|| false);
    assert_eq!(set.members[0].codes().len(), 1, "one document is still unknown");
    set.connect(2);
    assert_eq!(set.mend(&Orders::default()), [""; 0]);
    set.assert_sound();
}

#[test]
fn different_parts_of_one_range_come_from_different_members() {
    let mut set = set();
    (0..3).for_each(|member| set.restart(member, COLD));
    let table = set.members[0].table(0);
    for (member, site) in set.members.iter().enumerate() {
        let blocks: Vec<_> = site.blocks().into_iter().filter(|block| block.table == Some(table)).collect();
        let leaves = blocks.iter().filter(|block| block.kind == BlockKind::Leaf);
        match member {
            0 => [blocks[0].offset, blocks[0].twins[0]]
                .into_iter()
                .for_each(|copy| site.spoil(&blocks[0], copy, |bytes| bytes.fill(0))),
            _ => leaves.skip(member).step_by(2).for_each(|leaf| site.zero(leaf)),
        }
        site.healer.survey(&mut |_| Ok(())).unwrap();
    }
    assert_eq!(set.mend(&Orders::default()), [""; 0]);
    set.assert_sound();
}

#[test]
fn a_catalog_that_has_lost_both_copies_comes_from_a_member() {
    let mut set = set();
    set.restart(1, COLD);
    let leaf = set.members[1].block(BlockKind::Catalog, Some(TableId::CATALOG));
    [leaf.offset, leaf.twins[0]].into_iter().for_each(|copy| set.members[1].spoil(&leaf, copy, |bytes| bytes.fill(0)));
    set.members[1].scrub();
    assert_eq!(set.members[1].methods(), [Method::Member; 2]);
    set.assert_sound();
}

fn set_with_history() -> Set {
    let (mut set, random) = (set(), &mut Rng::with_seed(1));
    for _ in 0..150 {
        set.members[0].write(0..200, &mut set.model, random).unwrap();
        set.replicate();
    }
    set
}

#[test]
fn checkpoints_go_on_while_log_records_are_fetched() {
    let set = set_with_history();
    let (site, store) = (&set.members[1], set.members[1].db.store());
    let segment = site.blocks().into_iter().filter(|block| block.kind == BlockKind::Log).nth_back(1).unwrap();
    site.spoil(&segment, 0, |bytes| bytes[segment.length as usize / 2..][..512].fill(0));
    let mut source = |indexes| {
        let ((done, outcome), store) = (mpsc::channel(), Arc::clone(store));
        std::thread::spawn(move || done.send(store.checkpoint()));
        outcome.recv_timeout(Duration::from_secs(30)).expect("the checkpoint is held up").unwrap();
        set.members[0].db.store().read_entries(&mut EntryReader::default(), indexes, usize::MAX).ok()
    };
    let flaw = store.examine_log(&segment.file).remove(0);
    assert_eq!(store.mend_log(&flaw, &mut source, false).unwrap(), Some(LogCure::Fetched));
    set.assert_sound();
}

#[test]
fn a_log_record_comes_from_a_member_and_the_history_stays() {
    let set = set_with_history();
    let (site, store) = (&set.members[1], set.members[1].db.store());
    let segments: Vec<_> = site.blocks().into_iter().filter(|block| block.kind == BlockKind::Log).collect();
    let (segment, floor) = (&segments[segments.len() - 2], store.history().0);
    for start in [0, segment.length as usize / 2, segment.length as usize - 512] {
        site.spoil(segment, 0, |bytes| bytes[start..][..512].fill(0));
        site.scrub();
    }
    assert_eq!((site.methods(), store.history().0), (vec![Method::Member; 3], floor));
    set.assert_sound();
}
