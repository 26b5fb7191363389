//! What `--from` and `--accept-loss` must not do.

use fastrand::Rng;
use skink_db::internal::{Find, Interrupt, Operation, Update};
use skink_heal::{Method, Orders, Supply};
use skink_store::TableId;
use skink_value::{Doc, Namespace, Value, doc};

use crate::set::Set;
use crate::site::{COLD, Model, Site, WARM, misspell, namespace};

fn accept_loss() -> Orders {
    Orders { accepts_loss: true, ..Orders::default() }
}

fn from(backup: &Supply) -> Orders {
    Orders { backup: Some(vec![backup.clone()]), ..Orders::default() }
}

/// Both the plan and the attempt give the reason, and the damage stays.
#[track_caller]
fn assert_refuses(site: &Site, orders: &Orders, reason: &str) {
    let step = site.healer.plan(orders).steps.remove(0);
    assert!(step.method.is_none() && step.obstacle.as_ref().unwrap().contains(reason), "{:?}", step.obstacle);
    site.healer.repair(orders, &|| false);
    let obstacles: Vec<_> = site.healer.findings().into_iter().filter_map(|finding| finding.obstacle).collect();
    assert!(obstacles.iter().any(|obstacle| obstacle.contains(reason)), "{obstacles:?}");
}

#[test]
fn orders_wait_for_a_silent_member() {
    for (is_malformed, silent) in [(false, 1..3), (false, 2..3), (true, 1..3), (true, 2..3)] {
        let mut set = Set::with_people(100, &mut Rng::with_seed(0));
        let table = set.members[0].table(0);
        let (backup, (key, mut value)) = (set.members[0].backup_of(table), set.members[0].entries(table).remove(50));
        *value.last_mut().unwrap() = 9;
        for member in 0..silent.start {
            set.restart(member, COLD);
            match is_malformed {
                true => set.members[member].falsify(table, &key, Some(value.clone())),
                false => set.members[member].lose_leaf_of(table, &key),
            }
            set.members[member].healer.survey(&mut |_| Ok(())).unwrap();
        }
        silent.clone().for_each(|member| set.disconnect(member));
        for orders in [accept_loss(), from(&backup)] {
            assert_refuses(&set.members[0], &orders, "2: connection refused): wait for it, or remove it from the set");
        }
        silent.for_each(|member| set.connect(member));
        assert_eq!(set.mend(&accept_loss()), [""; 0]);
        set.assert_sound();
    }
}

#[test]
fn orders_wait_for_a_dispute_to_be_decided() {
    let mut set = Set::with_people(100, &mut Rng::with_seed(0));
    let table = set.members[0].table(0);
    let (key, mut value) = set.members[0].entries(table).remove(50);
    misspell(&mut value);
    set.members[1].falsify(table, &key, Some(value));
    set.restart(0, COLD);
    set.members[0].lose_leaf_of(table, &key);
    set.members[0].healer.survey(&mut |_| Ok(())).unwrap();
    assert_refuses(&set.members[0], &accept_loss(), "--trust");
    assert_eq!(set.mend(&Orders { trusted: Some("2".into()), ..accept_loss() }), [""; 0]);
    set.assert_sound();
}

#[test]
fn what_no_member_has_is_given_up_but_for_the_writes_that_one_still_holds() {
    let (mut set, random) = (Set::with_people(100, &mut Rng::with_seed(0)), &mut Rng::with_seed(1));
    let table = set.members[0].table(0);
    let key = set.members[0].entries(table).remove(50).0;
    (0..3).for_each(|member| set.restart(member, COLD));
    set.members[0].write(50..51, &mut set.model, random).unwrap();
    set.replicate();
    // The other members have that write only in memory, above their damage.
    set.members[0].db.checkpoint().unwrap();
    for member in &set.members {
        member.lose_leaf_of(table, &key);
        member.healer.survey(&mut |_| Ok(())).unwrap();
    }
    let lost = set.members[0].healer.plan(&accept_loss()).steps.remove(0).lost;
    set.members.iter().for_each(|member| member.healer.repair(&accept_loss(), &|| true));
    assert_eq!(set.members[0].methods()[0], Method::Dropped);
    let left = set.members[0].readings().remove(0).unwrap();
    assert!(lost.count > 0 && left[&50] == set.model[&50]);
    assert_eq!(left.len() as u64 + lost.count, 100);
    set.model.retain(|id, _| left.contains_key(id));
    set.assert_sound();
}

fn without_catalog_leaf(site: Site) -> Site {
    let site = site.restarted(COLD);
    site.lose_leaf_of(TableId::CATALOG, namespace().as_str().as_bytes());
    let site = site.restarted(WARM);
    site.scrub();
    site
}

#[test]
fn the_catalog_is_not_given_up_while_documents_depend_on_it() {
    let (site, model) = Site::with_people(100);
    let index = doc! { "key": doc! { "name": 1 }, "name": "name_1" };
    site.run(|db, operation| db.create_indexes(operation, &[&index], false)).unwrap();
    let backup = site.backup_of(TableId::CATALOG);
    site.db.drop_indexes(&namespace(), Value::String("name_1".into())).unwrap();
    let site = without_catalog_leaf(site);
    assert_refuses(&site, &accept_loss(), "would destroy 100 documents in 1 of the collections");

    let site = site.restarted(WARM);
    assert_eq!(site.healer.plan(&from(&backup)).steps[0].method, Some(Method::Backup));
    site.healer.repair(&from(&backup), &|| true);
    assert_eq!((site.codes(), site.anatomy().tables().len()), (vec![], 3));
    site.restarted(COLD).assert_holds(&model);
}

#[test]
fn documents_of_no_known_collection_are_not_given_up() {
    let (site, _) = Site::with_people(100);
    let (table, key) = (site.table(0), site.entries(site.table(0)).remove(50).0);
    site.lose_leaf_of(table, &key);
    let site = without_catalog_leaf(site);
    site.healer.repair(&accept_loss(), &|| true);
    let step = site.healer.plan(&accept_loss()).steps.pop().unwrap();
    assert!(step.obstacle.unwrap().contains("repair the catalog first"));
    assert!(site.db.store().snapshot().get(table, &key).is_err());
}

fn set_badge(site: &Site, model: &mut Model, id: i32, badge: Value<'_>) {
    let (filter, new) = (doc! { "_id": id }, doc! { "_id": id, "badge": badge });
    site.run(|db, operation| db.update(operation, Update::new(&filter, Value::Document(&new)))).unwrap();
    model.insert(id, new);
}

#[test]
fn a_backup_gives_no_second_name_to_a_renamed_collection() {
    let (site, _) = Site::with_people(100);
    // Enough to put the old name and the new one in different leaves.
    for name in (0..20).flat_map(|number| [format!("test.b{number}"), format!("test.z{number}")]) {
        let (name, interrupt) = (Namespace::parse(&name).unwrap(), Interrupt::default());
        site.db.create_collection(Operation::new(&name, &interrupt), &doc! {}).unwrap();
    }
    let (backup, renamed) = (site.backup_of(TableId::CATALOG), Namespace::parse("test.a").unwrap());
    site.db.rename_collection(&namespace(), &renamed, false).unwrap();
    let site = without_catalog_leaf(site);
    site.healer.repair(&Orders { accepts_loss: true, ..from(&backup) }, &|| true);
    assert_eq!((site.codes(), site.db.collections(Some("test")).unwrap().len()), (vec![], 41));
    assert_eq!(site.db.drop_collection(&namespace()).unwrap(), None);
    assert_eq!(site.find(&renamed, Find::default()).unwrap().len(), 100);
}

#[test]
fn a_collection_from_a_backup_learns_of_later_arrays() {
    let (site, mut model) = Site::with_people(100);
    let (backup, badges) = (site.backup_of(TableId::CATALOG), skink_value::ArrayBuf::from_iter([1, 2]));
    set_badge(&site, &mut model, 7, Value::Array(&badges));
    let site = without_catalog_leaf(site);
    site.healer.repair(&from(&backup), &|| true);
    site.assert_holds(&model);
}

fn require_unique_badges(site: &Site) {
    site.db.drop_indexes(&namespace(), Value::String("badge_1".into())).unwrap();
    let index = doc! { "key": doc! { "badge": 1 }, "name": "badge_1", "unique": true };
    site.run(|db, operation| db.create_indexes(operation, &[&index], false)).unwrap();
}

#[test]
fn a_document_from_a_backup_never_breaks_a_unique_index() {
    // The key that 50 had is now another document's, in a sound or a damaged index; or its neighbour in the backup had it too.
    for (is_taken, is_index_damaged) in [(true, false), (true, true), (false, false)] {
        let (site, mut model) = Site::with_people(100);
        let (table, mut keys) = (site.table(0), site.entries(site.table(0)));
        set_badge(&site, &mut model, 50, Value::Int32(-1));
        if !is_taken {
            set_badge(&site, &mut model, 49, Value::Int32(-1));
        }
        let (backup, mut later) = (site.backup_of(table), model.clone());
        set_badge(&site, &mut later, 50, Value::Int32(-2));
        match is_taken {
            true => set_badge(&site, &mut model, 5, Value::Int32(-1)),
            false => set_badge(&site, &mut later, 49, Value::Int32(-3)),
        }
        require_unique_badges(&site);
        let site = site.restarted(WARM);
        if is_index_damaged {
            site.lose_leaf_of(site.table(2), &[]);
        }
        keys.drain(49..51).for_each(|(key, _)| site.lose_leaf_of(table, &key));
        site.scrub();

        let step = site.healer.plan(&from(&backup)).steps.remove(0);
        assert_eq!((step.method, step.lost.count, step.conflicting.count), (None, 1, 1));
        assert!(step.conflicting.listed.iter().next().unwrap().is_identical(Value::Int32(50)));
        site.healer.repair(&Orders { accepts_loss: true, ..from(&backup) }, &|| true);
        let given_up = model.remove(&50).unwrap();
        assert_eq!(site.codes(), [""; 0]);
        site.assert_holds(&model);
        let file = site.healer.repairs().into_iter().find_map(|repair| repair.set_aside).unwrap();
        let kept = site.disk.tamper(&file, |file| file.clone()).unwrap();
        assert!(Doc::validate(&kept).unwrap().get("document").unwrap().is_identical(Value::Document(&given_up)));
    }
}
