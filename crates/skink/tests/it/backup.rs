//! `skink backup` and `skink restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;

use crate::harness::{Folder, Server, contents, eventually, lasting_port};
use crate::tools::{Outcome, Tool, skink};

const ACCOUNTS: i32 = 50;

fn restore(work: &Folder, flags: &[&str]) -> (Outcome, Folder) {
    let folder = Folder::new();
    let data = folder.data();
    (skink(work, &[&["restore", "backup", "--dbpath", data.to_str().unwrap()], flags].concat()), folder)
}

fn restored(work: &Folder, flags: &[&str]) -> Server {
    let (outcome, folder) = restore(work, flags);
    outcome.succeeds();
    folder.start(&[])
}

fn follow(work: &Folder, server: &Server) -> Tool {
    Tool::start(work, &["backup", "--uri", &server.uri(), "backup", "--follow"])
}

fn transfer(client: &Client, number: i32) {
    let (database, mut session) = (client.database("test"), client.start_session().run().unwrap());
    // This runs it again if it meets the index being published.
    let outcome = session.start_transaction().and_run(|session| {
        for (account, change) in [(number % ACCOUNTS, -number), (number * 7 % ACCOUNTS, number)] {
            let (accounts, update) =
                (database.collection::<Document>("accounts"), doc! { "$inc": { "balance": change } });
            accounts.update_one(doc! { "_id": account }, update).session(&mut *session).run()?;
        }
        database.collection("ledger").insert_one(doc! { "_id": number }).session(session).run()
    });
    outcome.unwrap();
}

/// Checks the total, and returns how many transfers there have been.
fn audit(server: &Server) -> usize {
    let accounts = contents(&server.collection("accounts"));
    assert_eq!(accounts.iter().map(|account| account.get_i32("balance").unwrap()).sum::<i32>(), 100 * ACCOUNTS);
    assert_eq!(
        server.database().run_command(doc! { "validate": "accounts" }).run().unwrap().get_bool("valid").ok(),
        Some(true)
    );
    contents(&server.collection("ledger")).len()
}

#[test]
fn a_backup_under_load_restores_to_the_right_total_at_any_time() {
    let (server, work) = (Server::start(&[]), Folder::new());
    let accounts = (0..ACCOUNTS).map(|id| doc! { "_id": id, "balance": 100 });
    server.collection("accounts").insert_many(accounts).run().unwrap();
    server.database().create_collection("ledger").run().unwrap();
    let (client, done, stop) = (server.client(), AtomicI32::new(0), AtomicBool::new(false));
    let more_transfers = || {
        let enough = done.load(Ordering::Relaxed) + 30;
        eventually("transfers go on", || (done.load(Ordering::Relaxed) >= enough).then_some(()));
    };
    let mut changes = server.collection("ledger").watch().run().unwrap();
    let (tool, before) = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(Ordering::Relaxed) && done.load(Ordering::Relaxed) < 20_000 {
                transfer(&client, done.load(Ordering::Relaxed));
                if done.fetch_add(1, Ordering::Relaxed) % 10 == 0 {
                    client.database("admin").run_command(doc! { "fsync": 1 }).run().unwrap();
                }
            }
        });
        more_transfers();
        let mut tool = follow(&work, &server);
        tool.wait_for("Archiving", 1);
        let before = done.load(Ordering::Relaxed) as usize;
        let index = doc! { "createIndexes": "accounts", "indexes": [{ "key": { "balance": 1 }, "name": "balance" }] };
        server.database().run_command(index).run().unwrap();
        more_transfers();
        stop.store(true, Ordering::Relaxed);
        (tool, before)
    });
    tool.terminate().succeeds();

    let all = done.into_inner() as usize;
    let latest = restored(&work, &[]);
    assert_eq!(audit(&latest), all);
    assert_eq!(latest.collection("accounts").list_index_names().run().unwrap(), ["_id_", "balance"]);
    let times: Vec<_> = changes.by_ref().take(all).map(|event| event.unwrap().cluster_time.unwrap()).collect();
    for count in [before + 2, before + 20] {
        let time = format!("{}:{}", times[count - 1].time, times[count - 1].increment);
        assert_eq!(audit(&restored(&work, &["--to", &time])), count);
    }
    for time in ["2001-01-01T00:00:00Z", "4000000000:1"] {
        restore(&work, &["--to", time]).0.fails_with("the backup covers");
    }
}

#[test]
fn an_image_outlasts_the_checkpoints_that_replace_its_blocks() {
    let server = Server::start(&[]);
    let (admin, items) = (server.client().database("admin"), server.collection("items"));
    items
        .insert_many((0..2000).map(|id| doc! { "_id": id, "text": format!("{:x}", id * 7919).repeat(40) }))
        .run()
        .unwrap();
    let id = admin.run_command(doc! { "skinkBeginBackup": 1 }).run().unwrap().get_i64("id").unwrap();
    let read =
        || admin.run_command(doc! { "skinkReadBackup": id, "offset": 0 }).run().map(|mut reply| reply.remove("pieces"));
    let before = read().unwrap();
    for round in 0..4 {
        items.update_many(doc! {}, doc! { "$set": { "round": round } }).run().unwrap();
        admin.run_command(doc! { "fsync": 1 }).run().unwrap();
    }
    assert!(before.is_some() && read().unwrap() == before);
    admin.run_command(doc! { "skinkEndBackup": id }).run().unwrap();
    assert!(read().is_err());
}

#[test]
fn the_archive_goes_on_across_restarts_of_either_side_and_only_on_its_own_server() {
    let port = lasting_port().to_string();
    let (server, work) = (Server::start(&["--port", &port]), Folder::new());
    let add = |server: &Server, id: i32, size| {
        server.collection("items").insert_one(doc! { "_id": id, "text": "x".repeat(size) }).run().unwrap()
    };
    let mut tool = follow(&work, &server);
    tool.wait_for("Archiving", 1);
    follow(&work, &server).finish().fails_with("another process");
    add(&server, 1, 9 << 20);
    let server = server.kill().start(&["--port", &port]);
    add(&server, 2, 1);
    tool.terminate().succeeds();

    let earlier = Folder::new();
    let folder = server.terminate();
    assert!(
        std::process::Command::new("cp").arg("-r").arg(folder.data()).arg(earlier.data()).status().unwrap().success()
    );
    let server = folder.start(&[]);
    add(&server, 3, 1);
    let archive = work.path().join("backup/archive");
    fs::write(&archive, [fs::read(&archive).unwrap(), b"a torn append".to_vec()].concat()).unwrap();
    let mut tool = follow(&work, &server);
    tool.wait_for("Archiving", 1);
    tool.terminate().succeeds();

    let copy = restored(&work, &[]);
    assert!(contents(&copy.collection("items")) == contents(&server.collection("items")));
    follow(&work, &copy).finish().fails_with("another server");
    follow(&work, &earlier.start(&[])).finish().fails_with("put back to an earlier state");

    add(&server, 4, 1);
    let folder = server.terminate();
    fs::remove_dir_all(folder.data().join("journal")).unwrap();
    follow(&work, &folder.start(&[])).finish().fails_with("no longer goes back");
}

#[test]
fn told_to_stop_it_catches_up_with_a_restarted_server_and_does_not_wait_for_one_that_is_gone() {
    let port = lasting_port().to_string();
    let (server, work) = (Server::start(&["--port", &port]), Folder::new());
    let mut tool = follow(&work, &server);
    tool.wait_for("Archiving", 1);
    let (outcome, server) = tool.terminate_unaware(|| {
        let server = server.kill().start(&["--port", &port]);
        server.collection("items").insert_one(doc! { "_id": 1 }).run().unwrap();
        server
    });
    outcome.succeeds();
    assert_eq!(contents(&restored(&work, &[]).collection("items")), [doc! { "_id": 1 }]);

    let impatient = format!("mongodb://127.0.0.1:{port}/?serverSelectionTimeoutMS=3000");
    let mut tool = Tool::start(&work, &["backup", "--uri", &impatient, "backup", "--follow"]);
    tool.wait_for("Archiving", 1);
    tool.terminate_unaware(|| server.kill()).0.fails_with("is sound up to");
}

fn flip_bit(path: &Path, place: impl Fn(&[u8]) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let place = place(&bytes);
    bytes[place] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn damage_is_found_in_a_backup_and_on_the_server() {
    let (server, work) = (Server::start(&[]), Folder::new());
    server.collection("items").insert_one(doc! { "text": "Jackdaws love" }).run().unwrap();
    let mut tool = follow(&work, &server);
    tool.wait_for("Archiving", 1);
    server.collection("other").insert_one(doc! {}).run().unwrap();
    tool.terminate().succeeds();
    for name in ["image", "archive", "backup.json"] {
        let path = work.path().join("backup").join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
        flip_bit(&path, |bytes| bytes.len() / 2);
        let (outcome, folder) = restore(&work, &[]);
        outcome.fails_with("damaged");
        assert!(!folder.data().exists());
        flip_bit(&path, |bytes| bytes.len() / 2);
    }
    restore(&work, &[]).0.succeeds();

    let folder = server.terminate();
    for word in [b"Jack", b"love"] {
        flip_bit(&folder.data().join("data.skink"), |bytes| bytes.windows(4).position(|part| part == word).unwrap());
    }
    let server = folder.start(&[]);
    skink(&work, &["backup", "--uri", &server.uri(), "second"]).fails_with("the documents of test.items");
    assert!(!work.path().join("second").exists());
}

#[test]
fn nothing_is_written_over_and_half_a_backup_is_none() {
    let (server, work) = (Server::start(&[]), Folder::new());
    let backup = |name| skink(&work, &["backup", "--uri", &server.uri(), name]);
    fs::create_dir(work.path().join("backup")).unwrap();
    fs::write(work.path().join("backup/image.unfinished"), "half").unwrap();
    restore(&work, &[]).0.fails_with("never finished");
    backup("backup").succeeds();
    backup("backup").fails_with("holds a backup already");
    backup(".").fails_with("is not empty");
    skink(&work, &["restore", "backup", "--dbpath", "."]).fails_with("is not empty");
    skink(&work, &["restore", "backup", "--dbpath", "backup/data"]).fails_with("outside the backup");
    assert_eq!(contents(&restored(&work, &[]).collection("items")), []);
}
