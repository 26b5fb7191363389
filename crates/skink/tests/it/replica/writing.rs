//! What a write is promised, with and without a failover.

use mongodb::bson::{Document, doc};

use super::client::{ANY_MEMBER, batch, code, number, numbered};
use super::set::Set;
use crate::harness::{Server, eventually};
use crate::raw::at;

fn insert(id: i32, concern: &str) -> String {
    format!("{{insert: 'c', documents: [{{_id: {id}}}], writeConcern: {{{concern}}}}}")
}

#[test]
fn a_driver_writes_on_through_a_kill_and_a_shutdown() {
    let mut set = Set::started(3);
    let items = set.client().database("test").collection::<Document>("c");
    for (round, stop) in [Server::kill, Server::terminate].into_iter().enumerate() {
        items.insert_one(doc! { "round": round as i32 }).run().unwrap();
        let primary = set.primary();
        set.stop(primary, stop);
        items.insert_one(doc! { "round": round as i32 }).run().unwrap();
        set.start(primary);
        set.await_equal();
    }
    assert_eq!(items.count_documents(doc! {}).run().unwrap(), 4);
}

#[test]
fn a_retryable_increment_whose_reply_is_lost_is_applied_once() {
    let mut set = Set::started(3);
    let counters = set.client().database("test").collection::<Document>("c");
    counters.insert_one(doc! { "_id": 1, "n": 0 }).run().unwrap();
    *set.network.loses_reply_to.lock().unwrap() = Some("$inc");
    assert_eq!(counters.update_one(doc! {}, doc! { "$inc": { "n": 1 } }).run().unwrap().modified_count, 1);
    assert_eq!(*set.network.loses_reply_to.lock().unwrap(), None);

    let increment = format!("{{findAndModify: 'c', update: {{$inc: {{n: 1}}}}, new: true, {}}}", numbered(1, 1));
    *set.network.loses_reply_to.lock().unwrap() = Some("$inc");
    assert!(set.line(0).try_run(&increment).is_none());
    set.stop(0, Server::kill);
    assert_eq!(at(&set.ok(set.primary(), &increment), "value.n"), "2");
    assert_eq!(counters.find_one(doc! {}).run().unwrap().unwrap().get_i32("n").unwrap(), 2);
}

#[test]
fn a_commit_is_known_to_the_next_primary_and_an_open_transaction_is_not() {
    let mut set = Set::started(3);
    let part = |session| numbered(session, 1) + ", autocommit: false";
    let commit = |session| format!("{{commitTransaction: 1, {}, $db: 'admin'}}", part(session));
    set.ok(0, "{create: 'c'}");
    for session in [1, 2] {
        set.ok(
            0,
            &format!("{{insert: 'c', documents: [{{_id: {session}}}], {}, startTransaction: true}}", part(session)),
        );
    }
    set.ok(0, &commit(1));
    set.stop(0, Server::terminate);
    let primary = set.primary();
    assert_eq!([1, 2].map(|session| code(&set.run(primary, &commit(session)))), [0, 251]);
    assert_eq!(batch(&set.ok(primary, "{find: 'c'}")).len(), 1);
}

#[test]
fn a_primary_that_is_cut_off_shows_nothing_unconfirmed_and_steps_down() {
    let set = Set::started(3);
    set.ok(0, &insert(1, ""));
    set.isolate(0);
    let timed_out = set.run(0, &insert(2, "w: 1, wtimeout: 50"));
    assert_eq!(
        [at(&timed_out, "writeConcernError.code"), at(&timed_out, "writeConcernError.errInfo.wtimeout")],
        ["64", "true"]
    );
    assert_eq!(batch(&set.ok(0, &format!("{{find: 'c', {ANY_MEMBER}}}"))).len(), 1);
    // It would be a duplicate of a write that is never to be committed.
    assert_eq!(code(&set.run(0, &insert(2, ""))), 11602);
    assert_eq!(code(&set.run(0, &insert(3, ""))), 10107);

    set.ok(set.primary_among(1..3), &insert(4, ""));
    set.heal();
    set.await_equal();
    let ids: Vec<_> =
        batch(&set.ok(0, &format!("{{find: 'c', {ANY_MEMBER}}}"))).iter().map(|found| number(found, "_id")).collect();
    assert_eq!(ids, [Some(1), Some(4)]);
}

#[test]
fn a_primary_that_may_have_been_deposed_does_not_say_that_nothing_happened() {
    let commit = format!("{{commitTransaction: 1, {}, autocommit: false, $db: 'admin'}}", numbered(1, 1));
    for command in [&commit, "{delete: 'c', deletes: [{q: {}, limit: 1}]}"] {
        let set = Set::configured(&["", "priority: 0"], "");
        set.isolate(0);
        assert!([10107, 11602].contains(&code(&set.run(0, command))));
    }
}

#[test]
fn a_write_concern_counts_members_and_their_tags() {
    let modes = "electionTimeoutMillis: 2000, getLastErrorModes: {bothSites: {site: 2}}";
    let set = Set::configured(&["tags: {site: 'a'}", "tags: {site: 'a'}", "tags: {site: 'b'}"], modes);
    assert_eq!(
        [(1, "w: 3"), (2, "w: 'bothSites'"), (3, "w: 4"), (4, "w: 'nowhere'")]
            .map(|(id, w)| code(&set.run(0, &insert(id, w)))),
        [0, 0, 100, 79]
    );
    set.isolate(2);
    let concerns =
        [(5, "w: 2"), (6, "w: 'majority'"), (7, "w: 3, wtimeout: 100"), (8, "w: 'bothSites', wtimeout: 100")];
    assert_eq!(concerns.map(|(id, concern)| code(&set.run(0, &insert(id, concern)))), [0, 0, 64, 64]);
    assert_eq!(code(&set.run(1, &insert(9, ""))), 10107);
}

#[test]
fn record_ids_and_caps_carry_on_from_one_primary_to_the_next_and_back() {
    let set = Set::started(3);
    set.ok(0, "{create: 'c', capped: true, size: 10000, max: 3}");
    for id in 0..6 {
        let primary = set.primary();
        set.ok(primary, &insert(2 * id, ""));
        set.ok(primary, &insert(2 * id + 1, ""));
        set.ok(primary, "{replSetStepDown: 10, $db: 'admin'}");
        eventually("it may stand again", || {
            (code(&set.run(primary, "{replSetFreeze: 0, $db: 'admin'}")) == 0).then_some(())
        });
    }
    let ids: Vec<_> =
        batch(&set.ok(set.primary(), "{find: 'c'}")).iter().filter_map(|found| number(found, "_id")).collect();
    assert_eq!(ids, [9, 10, 11]);
    set.await_equal();
}

#[test]
fn the_local_database_and_the_profile_stay_with_each_member() {
    let set = Set::started(2);
    set.ok(0, &insert(1, "w: 2"));
    set.ok(1, "{insert: 'notes', documents: [{}], $db: 'local'}");
    set.ok(1, "{profile: 2}");
    let count = |member, collection, database| {
        batch(&set.ok(member, &format!("{{find: '{collection}', $db: '{database}', {ANY_MEMBER}}}"))).len()
    };
    set.await_equal();
    assert_eq!([count(0, "notes", "local"), count(1, "notes", "local"), count(0, "system.profile", "test")], [0, 1, 0]);
    assert!(count(1, "system.profile", "test") > 0);
    assert_eq!(count(1, "system.replset", "local"), 1);
}
