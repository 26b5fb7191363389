//! How a set forms, and how a member gets its data.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;
use rustix::process::{Pid, Signal, kill_process};

use super::client::{ANY_MEMBER, batch, code, number};
use super::set::Set;
use crate::harness::{Folder, Server, eventually};
use crate::raw::{Socket, at};

fn load(client: &Client, megabytes: i32) {
    let documents = (0..megabytes * 10).map(|number| doc! { "n": number, "text": "x".repeat(100_000) });
    client.database("test").collection::<Document>("c").insert_many(documents).run().unwrap();
}

#[test]
fn listed_members_form_a_set_around_the_one_that_has_data() {
    let mut set = Set::of(3);
    let alone = Server::start(&[]);
    load(&alone.client(), 1);
    Socket::to(&alone).run("{createIndexes: 'c', indexes: [{key: {n: 1}, name: 'n'}]}");
    set.folders[2] = Some(alone.kill());
    for (member, compressor) in ["snappy", "zlib", "zstd"].into_iter().enumerate() {
        set.add_flags(member, &format!("--members {} --compressor {compressor}", set.hosts.join(",")));
        set.start(member);
        if member == 0 {
            assert_eq!(code(&set.run(0, "{insert: 'c', documents: [{}]}")), 10107);
        }
    }
    set.await_equal();
    assert_eq!(batch(&set.ok(0, &format!("{{find: 'c', hint: 'n', {ANY_MEMBER}}}"))).len(), 10);
    assert!(set.ok(1, "{collStats: 'c'}").to_string().contains("zlib"));
}

#[test]
fn a_copy_shows_its_progress_and_goes_on_after_a_crash_while_writes_do() {
    let mut set = Set::started(3);
    load(&set.client(), 12);
    set.await_equal();
    *set.network.allowance.lock().unwrap() = Some(8 << 20);
    set.wipe(2);
    let progress = || number(set.status(0).get(2)?, "initialSyncStatus.approxTotalBytesCopied");
    let copied = eventually("much is copied", || progress().filter(|&bytes| bytes > 3 << 20));
    assert_eq!(code(&set.run(2, &format!("{{find: 'c', {ANY_MEMBER}}}"))), 13436);
    assert_eq!(at(&set.status(0)[2], "hasVote"), "false");
    set.ok(0, "{delete: 'c', deletes: [{q: {n: 3}, limit: 1}]}");

    set.stop(2, Server::kill);
    *set.network.allowance.lock().unwrap() = None;
    set.start(2);
    set.await_equal();
    let log = at(&set.ok(2, "{getLog: 'global', $db: 'admin'}"), "log");
    let resumed_at = log
        .split("from_byte")
        .nth(1)
        .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).find_map(|text| text.parse::<i64>().ok()));
    assert!(resumed_at >= Some(copied), "the copy began again: {log}");
}

#[test]
fn a_member_that_the_log_no_longer_reaches_is_sent_a_copy() {
    let mut set = Set::of(3);
    for member in 0..3 {
        set.add_flags(member, "--oplogSize 1");
        set.start(member);
    }
    set.initiate(&[""; 3], "electionTimeoutMillis: 2000");
    let time = at(&set.ok(0, "{insert: 'old', documents: [{}], writeConcern: {w: 3}}"), "operationTime");
    set.stop(2, Server::terminate);
    set.ok(0, "{drop: 'old'}");
    let watch = format!(
        "{{aggregate: 'c', pipeline: [{{$changeStream: {{startAtOperationTime: {time}}}}}], cursor: {{batchSize: 0}}}}"
    );
    eventually("the log is shortened", || {
        load(&set.client(), 3);
        set.ok(0, "{fsync: 1, $db: 'admin'}");
        (code(&set.run(0, &watch)) == 286).then_some(())
    });
    set.start(2);
    set.await_equal();
}

#[test]
fn a_wiped_member_cannot_elect_one_that_lacks_a_write() {
    let mut set = Set::configured(&[""; 3], "electionTimeoutMillis: 500");
    let primary = set.primary();
    let (holder, behind) = ((primary + 1) % 3, (primary + 2) % 3);
    set.stop(behind, Server::kill);
    set.client().database("test").collection("c").insert_one(doc! { "_id": 1 }).run().unwrap();
    set.stop(primary, Server::kill);
    set.wipe(holder);
    set.start(behind);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!([holder, behind].map(|member| code(&set.run(member, "{insert: 'c', documents: [{}]}"))), [10107; 2]);
    set.start(primary);
    set.await_equal();
    assert_eq!(batch(&set.ok(behind, &format!("{{find: 'c', {ANY_MEMBER}}}"))).len(), 1);
}

#[test]
fn a_spare_takes_the_place_of_a_member_that_stays_down() {
    let mut set = Set::of(4);
    (0..3).for_each(|member| set.start(member));
    set.initiate(&["", "", "tags: {site: 'b'}"], "electionTimeoutMillis: 2000");
    set.ok(0, "{insert: 'c', documents: [{}]}");
    set.add_flags(3, &format!("--spare --spare-after 3 --spare-host {} --members {}", set.hosts[3], set.hosts[1]));
    set.start(3);
    set.stop(2, Server::kill);
    assert_eq!(
        eventually("it is replaced", || Some(set.await_whole()).filter(|members| members.contains(&3))),
        [0, 1, 3]
    );
    assert_eq!(at(&set.run(3, "{hello: 1}"), "tags.site"), "\"b\"");
    set.stop(0, Server::kill);
    set.ok(set.primary(), "{insert: 'c', documents: [{}]}");
    set.start(2);
    eventually("it knows that it is out", || {
        (code(&set.run(2, &format!("{{find: 'c', {ANY_MEMBER}}}"))) == 13436).then_some(())
    });
}

#[test]
fn the_cluster_command_prints_a_uri_that_works_and_keeps_its_data() {
    let folder = Folder::new();
    for count in 1..=2 {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skink"));
        let mut cluster =
            command.current_dir(folder.path()).args(["cluster", "--port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
        let uri =
            BufReader::new(cluster.stdout.take().unwrap()).lines().next().and_then(Result::ok).unwrap_or_default();
        let counted = Client::with_uri_str(format!("{uri}&w=3")).and_then(|client| {
            let items = client.database("test").collection("c");
            items.insert_one(doc! {}).run().and_then(|_| items.count_documents(doc! {}).run())
        });
        kill_process(Pid::from_child(&cluster), Signal::TERM).unwrap();
        assert!(cluster.wait().unwrap().success());
        assert_eq!(counted.unwrap(), count);
    }
}
