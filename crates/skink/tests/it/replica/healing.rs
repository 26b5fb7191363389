//! Members that are damaged, and how the set repairs them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;
use serde_json::Value;
use skink_db::internal::{Db, Options, OsFolder};
use skink_store::integrity::Patch;
use skink_store::{Direction, KeyRange};
use skink_value::Namespace;

use super::set::Set;
use crate::harness::{Folder, Server, contents, eventually};
use crate::integrity::{NO_SCRUBBER, PEOPLE, blocks, each, json, leaf, load, person, spoil, zero};
use crate::tools::skink;

fn loaded() -> Set {
    let mut set = Set::of(3);
    for member in 0..3 {
        set.add_flags(member, &format!("{} --setParameter repairWaitMillis=60000", NO_SCRUBBER.join(" ")));
        set.start(member);
    }
    set.initiate(&[""; 3], "electionTimeoutMillis: 2000");
    load(&set.client().database("test"));
    set.await_equal();
    set
}

fn direct(set: &Set, member: usize) -> Client {
    Client::with_uri_str(format!("mongodb://{}/?directConnection=true&readPreference=nearest", set.hosts[member]))
        .unwrap()
}

fn health(set: &Set) -> Value {
    eventually("no damage is left", || {
        let outcome = skink(&Folder::new(), &["health", "--uri", &set.uri(), "--json"]);
        outcome.is_success.then(|| serde_json::from_str(&outcome.stdout).unwrap())
    })
}

fn health_log(set: &Set, member: usize, filter: Document) -> Vec<Document> {
    let log = direct(set, member).database("local").collection::<Document>("system.healthlog");
    log.find(filter).run().unwrap().map(Result::unwrap).collect()
}

fn copies_made(report: &Value) -> usize {
    report["members"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|member| each(&member["lineage"], "copied"))
        .filter(|what| what == "everything")
        .count()
}

/// Runs `work` while documents are replaced at random. Returns what the collection should then hold.
fn under_writes(set: &Set, work: impl FnOnce()) -> Vec<Document> {
    let (is_done, people) = (AtomicBool::new(false), set.client().database("test").collection::<Document>("people"));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut model, mut random): (BTreeMap<_, _>, _) =
                ((0..PEOPLE).map(|id| (id, person(id))).collect(), fastrand::Rng::with_seed(1));
            for round in (0..).take_while(|&round| round < 200 || !is_done.load(Ordering::Relaxed)) {
                let id = random.i32(0..PEOPLE + 200);
                let new = doc! { "_id": id, "badge": random.i32(0..100_000), "round": round };
                people.replace_one(doc! { "_id": id }, &new).upsert(true).run().unwrap();
                model.insert(id, new);
            }
            model.into_values().collect()
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
        writer.join().unwrap()
    })
}

#[test]
fn different_blocks_are_damaged_on_all_three_under_writes_and_nobody_resyncs() {
    let mut set = loaded();
    [2, 1, 0].into_iter().for_each(|member| set.stop(member, Server::terminate));
    for (member, folder) in set.folders.iter().flatten().enumerate() {
        let all = blocks(folder, "data");
        for (index, eighths) in
            [(None, 1 + 2 * member), (None, 2 + 2 * member), (Some("_id_"), 2 * member), (Some("badge_1"), 3 * member)]
        {
            spoil(&folder.data(), &leaf(&all, index, eighths), zero);
        }
    }
    (0..3).for_each(|member| set.start(member));
    set.await_whole();
    let expected = under_writes(&set, || {
        for member in 0..3 {
            assert!(contents(&direct(&set, member).database("test").collection("people")).len() >= PEOPLE as usize);
            set.ok(member, "{scrub: 1, $db: 'admin'}");
        }
    });
    let report = health(&set);
    set.await_equal();
    (0..3)
        .for_each(|member| assert!(contents(&direct(&set, member).database("test").collection("people")) == expected));
    assert_eq!(copies_made(&report), 2, "only those that formed the set");
    let methods = each(&report["repairs"], "method");
    // An index comes from a member too, while some of the documents cannot be read.
    assert!(
        methods.len() == 12 && methods.iter().all(|method| method == "member" || method == "documents"),
        "{report}"
    );
    assert!(
        report["repairs"].as_array().unwrap().iter().all(|repair| repair["bytesMoved"].as_u64().unwrap() < 200_000)
    );
}

#[test]
fn db_check_raises_no_false_alarm_under_writes() {
    let set = loaded();
    under_writes(&set, || (0..3).for_each(|_| _ = set.ok(0, "{dbCheck: 'people', maxDocsPerBatch: 300}")));
    for member in 0..3 {
        eventually("the member has checked it all", || {
            (health_log(&set, member, doc! { "operation": "dbCheckStop" }).len() == 3).then_some(())
        });
        assert_eq!(health_log(&set, member, doc! { "severity": { "$ne": "info" } }), []);
        let batches = health_log(&set, member, doc! { "operation": "dbCheckBatch", "msg": "dbCheck batch consistent" });
        let counts: Vec<_> =
            batches.iter().map(|batch| batch.get_document("data").unwrap().get_i64("count").unwrap()).collect();
        assert!(
            counts.iter().sum::<i64>() >= 3 * i64::from(PEOPLE) && counts.iter().all(|&count| count <= 300),
            "{counts:?}"
        );
        assert!(!health_log(&set, member, doc! { "data.indexName": "badge_1" }).is_empty());
    }
    for (command, code) in [
        ("{dbCheck: 'nobody'}", 26),
        ("{dbCheck: 1, $db: 'local'}", 73),
        ("{dbCheck: 'people', secondaryIndex: 'x'}", 27),
    ] {
        assert_eq!(super::client::code(&set.run(0, command)), code, "{command}");
    }
    assert_eq!(super::client::code(&set.run(1, "{dbCheck: 'people'}")), 10107);
}

/// As a fault in memory would have: before the checksum was taken.
fn misspell(folder: &Folder, place: usize) {
    let db = Db::open_untouched(Arc::new(OsFolder::new(&folder.data()).unwrap()), Options::default()).unwrap();
    let (store, namespace) = (db.store(), Namespace::parse("test.people").unwrap());
    let table = db.anatomy(&store.snapshot(), &namespace).unwrap().records();
    let mut cursor = store.snapshot().scan(table, KeyRange::default(), Direction::Forward);
    (0..=place).for_each(|_| assert!(cursor.advance().unwrap()));
    let (keys, mut value) = (KeyRange::only(cursor.key()), cursor.value().to_vec());
    let name = value.windows(6).position(|word| word == b"Turing").unwrap();
    value[name + 1] = b'o';
    store
        .restore(
            &store.watch(table, keys.clone().into()),
            Patch { entries: vec![(keys.start.clone(), value)], keys: keys.into() },
        )
        .unwrap();
    db.close().unwrap();
}

#[test]
fn a_scheduled_check_narrows_a_difference_to_its_field_and_the_majority_wins() {
    let mut set = loaded();
    set.stop(2, Server::terminate);
    misspell(set.folders[2].as_ref().unwrap(), 1234);
    set.start(2);
    set.await_whole();
    set.ok(0, "{setParameter: 1, dbCheckIntervalSecs: 1, $db: 'admin'}");
    let difference =
        eventually("it is narrowed", || health_log(&set, 2, doc! { "operation": "dbCheckDifference" }).pop());
    let data = difference.get_document("data").unwrap();
    assert_eq!(
        (data.get_document("idKey").unwrap(), data.get("fields").unwrap()),
        (&doc! { "_id": 1234 }, &vec!["name"].into())
    );
    assert!(!health_log(&set, 2, doc! { "msg": "dbCheck batch inconsistent", "severity": "error" }).is_empty());

    let report = health(&set);
    assert_eq!(report["repairs"][0]["method"], "majority", "{report}");
    let kept = std::fs::read(
        set.servers[2].as_ref().unwrap().folder.data().join(report["repairs"][0]["setAside"].as_str().unwrap()),
    )
    .unwrap();
    assert_eq!(
        Document::from_reader(&kept[..]).unwrap().get_document("document").unwrap().get_str("name").unwrap(),
        "Toring"
    );
    set.await_equal();
}

#[test]
fn without_a_majority_it_waits_for_a_member_to_be_trusted() {
    let mut set = loaded();
    set.stop(2, Server::terminate);
    misspell(set.folders[2].as_ref().unwrap(), 7);
    set.start(2);
    set.await_whole();
    set.stop(1, Server::terminate);
    set.ok(0, "{dbCheck: 'people', minKey: 5, maxKey: 10}");
    let (work, uri) = (Folder::new(), format!("mongodb://{}/?directConnection=true", set.hosts[2]));
    eventually("it is found", || (skink(&work, &["health", "--uri", &uri]).code == Some(1)).then_some(()));
    assert_eq!(each(&json(&work, &["health", "--uri", &uri], 1)["findings"], "code"), ["members-disagree"]);
    assert!(skink(&work, &["repair", "--uri", &uri]).exits_with(1).contains("--trust"));
    skink(&work, &["repair", "--uri", &uri, "--trust", "nobody:1"]).fails_with("is not a member");
    assert!(
        skink(&work, &["repair", "--uri", &uri, "--trust", &set.hosts[0]])
            .exits_with(0)
            .contains("repaired by trusted")
    );
    set.start(1);
    set.await_equal();
}

#[test]
fn a_member_that_cannot_open_its_folder_resyncs() {
    let mut set = loaded();
    set.stop(2, Server::terminate);
    let data = set.folders[2].as_ref().unwrap().data();
    spoil(&data, &serde_json::json!({ "file": "data.skink", "offset": 0, "length": 140_000 }), zero);
    set.start(2);
    set.await_equal();
    let report = health(&set);
    assert_eq!(
        (each(&report["repairs"], "code"), each(&report["repairs"], "method")),
        (vec!["unreadable-folder".into()], vec!["resync".into()])
    );
    let aside = std::fs::read_dir(data.join("set-aside")).unwrap().next().unwrap().unwrap();
    assert!(aside.path().join("data.skink").exists());
}

#[test]
fn a_member_whose_journal_is_damaged_gets_only_the_rest_of_the_log() {
    let mut set = loaded();
    set.ok(0, "{insert: 'people', documents: [{_id: -1}], writeConcern: {w: 3}}");
    set.stop(2, Server::kill);
    let journal = set.folders[2].as_ref().unwrap().data().join("journal");
    let has_people = |path: &std::path::PathBuf| std::fs::read(path).unwrap().windows(6).any(|word| word == b"Turing");
    let segment = std::fs::read_dir(&journal).unwrap().map(|entry| entry.unwrap().path()).find(has_people).unwrap();
    spoil(&journal, &serde_json::json!({ "file": segment, "offset": 50_000, "length": 512 }), zero);
    set.start(2);
    set.await_equal();
    let report = health(&set);
    assert_eq!((each(&report["repairs"], "code"), copies_made(&report)), (vec!["bad-log-record".into()], 2));
}
