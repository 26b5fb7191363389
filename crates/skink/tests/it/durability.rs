//! What survives `kill -9`, a damaged file and a full disk, and which folders are refused.

use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use mongodb::IndexModel;
use mongodb::bson::{Document, doc};
use mongodb::sync::{Client, Collection};

use crate::harness::{Folder, Server, code, contents, eventually};

const DATA_CORRUPTION_DETECTED: i32 = 301;
const OUT_OF_DISK_SPACE: i32 = 14031;
const UNCOMPRESSED: [&str; 2] = ["--compressor", "none"];

fn item(id: i32) -> Document {
    doc! { "_id": id, "rank": -id, "text": format!("<item {id}>{}", "-".repeat(1000)) }
}

fn load(collection: &Collection<Document>, ids: std::ops::Range<i32>) {
    collection.insert_many(ids.map(item)).run().unwrap();
}

#[test]
fn every_acknowledged_write_survives_kill_9() {
    const WRITERS: i32 = 4;
    // The smallest cache, so that the kills fall among checkpoints.
    let flags = ["--cache-size", "8MiB"];
    let mut server = Server::start(&flags);
    server.collection("items").create_index(IndexModel::builder().keys(doc! { "rank": 1 }).build()).run().unwrap();
    let mut acknowledged = Vec::new();
    let next_id = &AtomicI32::new(0);
    for round in 1..=3 {
        let impatient = format!("mongodb://127.0.0.1:{}/?serverSelectionTimeoutMS=1000", server.port);
        let items = &Client::with_uri_str(impatient).unwrap().database("test").collection::<Document>("items");
        let folder = std::thread::scope(|threads| {
            let write = move || {
                let ids = std::iter::repeat_with(|| next_id.fetch_add(1, Ordering::Relaxed));
                ids.take_while(|&id| items.insert_one(item(id)).run().is_ok()).collect::<Vec<i32>>()
            };
            let writers: Vec<_> = (0..WRITERS).map(|_| threads.spawn(write)).collect();
            eventually("enough is written", || (next_id.load(Ordering::Relaxed) > round * 1500).then_some(()));
            let folder = server.kill();
            acknowledged.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
            folder
        });
        server = folder.start(&flags);

        let stored = contents(&server.collection("items"));
        let ids: Vec<i32> = stored.iter().map(|document| document.get_i32("_id").unwrap()).collect();
        assert!(acknowledged.iter().all(|id| ids.binary_search(id).is_ok()));
        assert!(ids.len() <= acknowledged.len() + (round * WRITERS) as usize);
        assert!(stored.iter().zip(&ids).all(|(document, &id)| *document == item(id)));
        let report = server.database().run_command(doc! { "validate": "items" }).run().unwrap();
        assert_eq!((report.get_bool("valid").unwrap(), report.get_i32("nIndexes").unwrap()), (true, 2), "{report}");
    }
}

#[test]
fn the_journal_is_needed_after_a_crash_and_not_after_a_clean_shutdown() {
    let server = Server::start(&[]);
    load(&server.collection("items"), 0..100);
    let folder = server.terminate();
    std::fs::remove_dir_all(folder.data().join("journal")).unwrap();

    let server = folder.start(&[]);
    assert_eq!(contents(&server.collection("items")).len(), 100);
    load(&server.collection("items"), 100..200);
    let folder = server.kill();
    std::fs::remove_dir_all(folder.data().join("journal")).unwrap();
    let refusal = folder.failed_start(&[]);
    assert!(refusal.contains("journal") && refusal.contains("missing"), "{refusal}");

    assert_eq!(contents(&folder.start(&["--accept-journal-loss"]).collection("items")).len(), 100);
}

#[test]
fn a_second_process_and_a_folder_of_mongodbs_are_refused() {
    let server = Server::start(&[]);
    assert!(server.folder.failed_start(&[]).contains("another process"));
    load(&server.collection("items"), 0..1);

    let folder = Folder::new();
    std::fs::create_dir(folder.data()).unwrap();
    std::fs::write(folder.data().join("WiredTiger"), "").unwrap();
    assert!(folder.failed_start(&[]).contains("mongodump"));
}

#[test]
fn a_damaged_block_fails_only_the_operations_that_need_it() {
    let server = Server::start(&UNCOMPRESSED);
    load(&server.collection("items"), 0..1000);
    load(&server.collection("others"), 2000..2100);
    let folder = server.terminate();
    let path = folder.data().join("data.skink");
    let mut bytes = std::fs::read(&path).unwrap();
    let at = bytes.windows(10).position(|window| window == b"<item 500>").unwrap();
    bytes[at + 100] ^= 3;
    std::fs::write(&path, bytes).unwrap();

    let server = folder.start(&UNCOMPRESSED);
    let items = server.collection("items");
    for error in [
        items.find_one(doc! { "_id": 500 }).run().unwrap_err(),
        items.find_one(doc! { "text": "absent" }).run().unwrap_err(),
        items.delete_one(doc! { "_id": 500 }).run().unwrap_err(),
    ] {
        assert_eq!(code(&error), DATA_CORRUPTION_DETECTED);
        assert!(error.to_string().contains("checksum") && error.to_string().contains("test.items"), "{error}");
    }
    assert_eq!(items.find_one(doc! { "_id": 400 }).run().unwrap(), Some(item(400)));
    load(&items, 1000..1100);
    assert_eq!(contents(&server.collection("others")).len(), 100);
    server.terminate();
}

/// A limit on the size of files stands in for the disk: it needs no privileges, and fails the same calls.
#[test]
fn on_a_full_disk_reads_go_on_and_writes_resume_when_there_is_room() {
    let folder = Folder::new();
    let skink = folder.command(&UNCOMPRESSED);
    let mut limited = Command::new("sh");
    limited.current_dir(folder.path()).args(["-c", r#"ulimit -f 16384 && exec "$0" "$@""#]);
    limited.arg(skink.get_program()).args(skink.get_args());
    let server = folder.start_with(limited);
    let (items, ballast) = (server.collection("items"), server.collection("ballast"));
    load(&ballast, 0..2000);

    let insert = |batch: i32| items.insert_many((batch * 100..(batch + 1) * 100).map(item)).run().err();
    let error = (0..1000).find_map(insert).unwrap();
    assert_eq!(code(&error), OUT_OF_DISK_SPACE, "{error}");
    let stored = contents(&items).len() as i32;
    assert!(stored > 1000);

    ballast.drop().run().unwrap();
    load(&items, stored..stored + 1000);
    let server = server.kill().start(&[]);
    assert!(contents(&server.collection("items")).into_iter().eq((0..stored + 1000).map(item)));
}
