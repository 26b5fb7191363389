//! Damage to a server that stands alone, and the commands that find and repair it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use mongodb::bson::{Document, doc};
use mongodb::sync::Database;
use serde_json::Value;

use crate::harness::{Folder, Server, code, contents};
use crate::tools::{Tool, skink};

pub const PEOPLE: i32 = 4000;

/// So that each test decides what finds the damage.
pub const NO_SCRUBBER: [&str; 2] = ["--setParameter", "scrubMegabytesPerSecond=0"];

pub fn person(id: i32) -> Document {
    doc! { "_id": id, "name": "Turing", "badge": id * 7919 % 100_003, "about": { "motto": format!("{:x}", i64::from(id).pow(5)).repeat(6) } }
}

pub fn load(database: &Database) {
    database
        .run_command(doc! { "createIndexes": "people", "indexes": [{ "key": { "badge": 1 }, "name": "badge_1" }] })
        .run()
        .unwrap();
    database.collection("people").insert_many((0..PEOPLE).map(person)).run().unwrap();
}

pub fn blocks(folder: &Folder, within: &str) -> Vec<Value> {
    skink(folder, &["inspect", within, "--json"])
        .exits_with(0)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The leaf of `test.people` that is this many eighths along.
pub fn leaf(blocks: &[Value], index: Option<&str>, eighths: usize) -> Value {
    let like: Vec<_> = blocks
        .iter()
        .filter(|block| block["ns"] == "test.people" && block["kind"] == "leaf" && block["index"].as_str() == index)
        .collect();
    like[like.len() * eighths / 8].clone()
}

pub fn spoil(folder: &Path, block: &Value, edit: impl FnOnce(&mut [u8])) {
    let file =
        fs::OpenOptions::new().read(true).write(true).open(folder.join(block["file"].as_str().unwrap())).unwrap();
    let (offset, mut bytes) = (block["offset"].as_u64().unwrap(), vec![0; block["length"].as_u64().unwrap() as usize]);
    file.read_exact_at(&mut bytes, offset).unwrap();
    edit(&mut bytes);
    file.write_all_at(&bytes, offset).unwrap();
}

pub fn zero(bytes: &mut [u8]) {
    bytes.fill(0);
}

pub fn json(folder: &Folder, arguments: &[&str], code: i32) -> Value {
    serde_json::from_str(&skink(folder, &[arguments, &["--json"]].concat()).exits_with(code)).unwrap()
}

/// One field of each of a list's items, sorted.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let mut values: Vec<_> =
        list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or("-").to_owned()).collect();
    values.sort();
    values
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read =
        |path: PathBuf| if path.is_dir() { files(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() };
    fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

fn everyone() -> Vec<Document> {
    (0..PEOPLE).map(person).collect()
}

/// With a backup in `backup`.
fn stopped() -> Folder {
    let server = Server::start(&NO_SCRUBBER);
    load(&server.database());
    skink(&server.folder, &["backup", "--uri", &server.uri(), "backup"]).succeeds();
    server.terminate()
}

#[test]
fn check_names_the_damage_and_changes_nothing() {
    let folder = stopped();
    assert!(skink(&folder, &["check", "data"]).exits_with(0).starts_with("Clean: 4000 documents in 1 collection"));
    assert_eq!(json(&folder, &["check", "backup"], 0)["clean"], true);
    let all = blocks(&folder, "data");
    spoil(&folder.data(), &leaf(&all, None, 4), zero);
    spoil(&folder.data(), &leaf(&all, Some("badge_1"), 4), |bytes| bytes[20] ^= 1);
    spoil(&folder.data(), all.iter().find(|block| block["kind"] == "superblock").unwrap(), zero);
    spoil(&folder.path().join("backup"), &leaf(&blocks(&folder, "backup"), None, 2), zero);
    let before = files(folder.path());

    let report = json(&folder, &["check", "data"], 1);
    assert_eq!(each(&report["findings"], "code"), ["bad-checksum", "bad-superblock", "bit-flip"]);
    assert_eq!(each(&report["findings"], "index"), ["-", "-", "badge_1"]);
    let lost = report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == "bad-checksum").unwrap();
    let (after, ids) = (lost["range"]["after"]["_id"].as_i64().unwrap(), lost["ids"].as_array().unwrap());
    assert!(
        ids.iter().map(|id| id.as_i64().unwrap()).eq(after + 1..lost["range"]["before"]["_id"].as_i64().unwrap()),
        "{lost}"
    );
    assert!(skink(&folder, &["check", "data"]).exits_with(1).contains("bad-checksum in the documents of test.people"));
    assert_eq!(each(&json(&folder, &["check", "backup"], 1)["findings"], "ns"), ["-", "test.people"]);
    skink(&folder, &["repair", "data", "--dry-run", "--accept-loss"]).exits_with(1);
    assert!(files(folder.path()) == before);

    skink(&folder, &["check", "nowhere"]).fails_with("cannot read nowhere").exits_with(2);
    skink(&folder, &["check", "."]).fails_with("neither a data folder nor a backup").exits_with(2);
    let server = folder.start(&[]);
    skink(&server.folder, &["check", "data"]).fails_with("another process is using the folder").exits_with(2);
}

#[test]
fn check_replays_a_crashed_folder_only_in_a_scratch_copy() {
    let server = Server::start(&[]);
    load(&server.database());
    let folder = server.kill();
    let before = files(folder.path());
    assert_eq!(json(&folder, &["check", "data"], 0)["documents"], PEOPLE);
    assert!(files(folder.path()) == before);
}

#[test]
fn reads_succeed_through_damage_that_needs_no_other_copy() {
    let folder = stopped();
    let all = blocks(&folder, "data");
    spoil(&folder.data(), &leaf(&all, None, 4), |bytes| bytes[99] ^= 32);
    spoil(&folder.data(), &leaf(&all, Some("_id_"), 4), zero);
    spoil(&folder.data(), &leaf(&all, Some("badge_1"), 4), zero);
    spoil(&folder.data(), all.iter().find(|block| block["kind"] == "inner").unwrap(), zero);
    spoil(&folder.data(), all.iter().find(|block| block["kind"] == "catalog").unwrap(), zero);
    let server = folder.start(&[&NO_SCRUBBER[..], &["--setParameter", "repairWaitMillis=60000"]].concat());
    assert!(contents(&server.collection("people")) == everyone());

    let admin = server.client().database("admin");
    assert!(admin.run_command(doc! { "scrub": 1 }).run().unwrap().get_bool("healthy").unwrap());
    let report = json(&server.folder, &["health", "--uri", &server.uri()], 0);
    assert_eq!(each(&report["repairs"], "method"), ["bit", "documents", "documents", "twin", "twin"]);
    assert!(report["repairs"].as_array().unwrap().iter().all(|repair| repair["bytesMoved"].as_u64().unwrap() > 0));
    assert_eq!(report["members"][0]["scrub"]["coverage"], 1.0);

    let status = admin.run_command(doc! { "serverStatus": 1 }).run().unwrap();
    let health = status.get_document("skink").unwrap().get_document("health").unwrap();
    assert_eq!(health.get_document("found").unwrap(), &doc! { "bit-flip": 1_i64, "bad-checksum": 4_i64 });
    let log = admin.run_command(doc! { "getLog": "global" }).run().unwrap().to_string();
    assert!(log.matches("Found damage").count() == 5 && !log.contains("Turing"), "{log}");
    let entries = server.client().database("local").collection::<Document>("system.healthlog");
    assert_eq!(entries.count_documents(doc! { "severity": "error", "operation": "finding" }).run().unwrap(), 5);
    skink(&server.terminate(), &["check", "data"]).exits_with(0);
}

#[test]
fn validate_repairs_only_its_own_collection() {
    let server = Server::start(&NO_SCRUBBER);
    load(&server.database());
    server.collection("pets").insert_one(doc! { "_id": 1 }).run().unwrap();
    let folder = server.terminate();
    let all = blocks(&folder, "data");
    spoil(&folder.data(), &leaf(&all, Some("badge_1"), 4), zero);
    spoil(
        &folder.data(),
        all.iter().find(|block| block["ns"] == "test.pets" && block["index"] == "_id_").unwrap(),
        zero,
    );
    let server = folder.start(&[&NO_SCRUBBER[..], &["--setParameter", "autoRepair=false"]].concat());
    server.client().database("admin").run_command(doc! { "scrub": 1 }).run().unwrap();

    let reply = server.database().run_command(doc! { "validate": "pets", "repair": true }).run().unwrap();
    assert!(reply.get_bool("valid").unwrap() && reply.get_bool("repaired").unwrap(), "{reply}");
    let report = json(&server.folder, &["health", "--uri", &server.uri()], 1);
    assert_eq!(each(&report["repairs"], "ns"), ["test.pets"]);
    assert_eq!(each(&report["findings"], "ns"), ["test.people"]);
}

#[test]
fn documents_with_no_other_copy_wait_for_a_backup() {
    let folder = stopped();
    spoil(&folder.data(), &leaf(&blocks(&folder, "data"), None, 4), zero);
    let server = folder.start(&[]);
    let (uri, people) = (server.uri(), server.collection("people"));
    assert_eq!(code(&people.count_documents(doc! { "name": "Turing" }).run().unwrap_err()), 301);
    assert_eq!(people.find_one(doc! { "_id": 1 }).run().unwrap(), Some(person(1)));
    assert!(
        skink(&server.folder, &["health", "--uri", &uri])
            .exits_with(1)
            .contains("open: bad-checksum in the documents of test.people")
    );

    let found = server.database().run_command(doc! { "validate": "people" }).run().unwrap();
    let corrupt = found.get_array("corruptRecords").unwrap();
    let id = corrupt[0].as_document().unwrap().get_document("idKey").unwrap().get_i32("_id").unwrap();
    assert_eq!(
        (found.get_bool("valid").unwrap(), found.get_i32("nrecords").unwrap() as usize),
        (false, 4000 - corrupt.len())
    );
    let plan = skink(&server.folder, &["repair", "--uri", &uri]).exits_with(1);
    assert!(
        plan.contains(&format!("{} documents cannot be recovered:\n      {{\"_id\":{id}}}", corrupt.len())),
        "{plan}"
    );

    let plan = skink(&server.folder, &["repair", "--uri", &uri, "--from", "backup", "--dry-run"]).exits_with(1);
    assert!(plan.contains("repair by backup") && plan.contains("nothing was changed"), "{plan}");
    assert_eq!(code(&people.find_one(doc! { "_id": id }).run().unwrap_err()), 301);
    skink(&server.folder, &["repair", "--uri", &uri, "--from", "backup"]).exits_with(0);
    assert!(contents(&people) == everyone());
    assert_eq!(each(&json(&server.folder, &["health", "--uri", &uri], 0)["repairs"], "method"), ["backup"]);
}

#[test]
fn a_backup_that_is_being_followed_gives_its_latest_documents() {
    let server = Server::start(&NO_SCRUBBER);
    let (work, people) = (Folder::new(), server.collection("people"));
    let mut follower = Tool::start(&work, &["backup", "--uri", &server.uri(), "backup", "--follow"]);
    follower.wait_for("Archiving", 1);
    load(&server.database());
    people.update_many(doc! {}, doc! { "$set": { "name": "Hopper" } }).run().unwrap();
    let expected = contents(&people);
    skink(&work, &["check", "backup"]).exits_with(0);
    follower.terminate().succeeds();

    let folder = server.terminate();
    spoil(&folder.data(), &leaf(&blocks(&folder, "data"), None, 3), zero);
    skink(&work, &["repair", folder.data().to_str().unwrap(), "--from", "backup"]).exits_with(0);
    assert!(contents(&folder.start(&[]).collection("people")) == expected);
}

#[test]
fn a_stopped_folder_is_repaired_from_a_backup_or_by_giving_documents_up() {
    let folder = stopped();
    spoil(&folder.data(), &leaf(&blocks(&folder, "data"), None, 2), zero);
    skink(&folder, &["repair", "data", "--from", "backup"]).exits_with(0);
    assert_eq!(json(&folder, &["check", "data"], 0)["documents"], PEOPLE);

    spoil(&folder.data(), &leaf(&blocks(&folder, "data"), None, 6), zero);
    let lost = json(&folder, &["check", "data"], 1)["findings"][0]["ids"].as_array().unwrap().clone();
    skink(&folder, &["repair", "data"]).exits_with(1);
    skink(&folder, &["repair", "--dbpath", "data", "--accept-loss"]).exits_with(0);
    skink(&folder, &["check", "data"]).exits_with(0);
    let left: Vec<_> = (0..PEOPLE).filter(|&id| !lost.contains(&id.into())).map(person).collect();
    assert!(contents(&folder.start(&[]).collection("people")) == left);
}

#[test]
fn the_drill_passes() {
    let said = skink(&Folder::new(), &["drill"]).exits_with(0);
    assert!(said.contains("repaired by majority") && said.contains("The drill passed"), "{said}");
}
