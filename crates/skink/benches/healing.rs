//! What repairs and scrubs cost. `SKINK=path` chooses another build for the first.
//!
//! - A repair: three members hold 1 GB of documents that hardly compress. One leaf is zeroed on a stopped secondary, which then
//!   starts and is asked for a document in that leaf. The time is the client's, for that one read, and the bytes are all that the
//!   other members sent. It is done five times.
//! - A scrub: in this process, and all on one core, two threads read and update at random among 400 MB of cached documents, one
//!   write in twenty. Turns of two seconds alternate between no scrubber and one at its default rate that never rests.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;
use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_setaffinity};
use serde_json::Value;
use skink_db::internal::{Db, Find, Insert, Interrupt, Operation, Options, OsFolder, Update};
use skink_heal::{Healer, Settings};
use skink_value::{Doc, DocBuf, Namespace};
use tempfile::TempDir;

fn filler() -> String {
    (0..980).map(|_| fastrand::alphanumeric()).collect()
}

struct Member(Child);

impl Drop for Member {
    fn drop(&mut self) {
        _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        _ = self.0.wait();
    }
}

fn wait_until(mut is_done: impl FnMut() -> Option<bool>) {
    while is_done() != Some(true) {
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn json(skink: &str, arguments: &[&str], folder: &Path) -> Vec<Value> {
    let output = Command::new(skink).args(arguments).arg(folder).arg("--json").output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn repairs(skink: &str) {
    const DOCUMENTS: i32 = 1_000_000;
    let (root, listeners) =
        (TempDir::new().unwrap(), [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap()));
    let ports = listeners.map(|listener| listener.local_addr().unwrap().port().to_string());
    let hosts = ports.each_ref().map(|port| format!("127.0.0.1:{port}"));
    let start = |member: usize| {
        let mut command = Command::new(skink);
        command.args(["serve", "--replSet", "rs0", "--members", &hosts.join(","), "--port", &ports[member]]);
        command.args(["--setParameter", "scrubMegabytesPerSecond=0", "--dbpath"]).arg(root.path().join(&ports[member]));
        Some(Member(command.stdout(Stdio::null()).spawn().unwrap()))
    };
    let mut members = [0, 1, 2].map(start);
    let set = Client::with_uri_str(format!("mongodb://{}/?replicaSet=rs0&w=3", hosts.join(","))).unwrap();
    let items = set.database("bench").collection::<Document>("items");
    for first in (0..DOCUMENTS).step_by(5000) {
        items.insert_many((first..first + 5000).map(|id| doc! { "_id": id, "text": filler() })).run().unwrap();
    }

    let primary =
        set.database("admin").run_command(doc! { "hello": 1 }).run().unwrap().get_str("me").unwrap().to_owned();
    let victim = hosts.iter().position(|host| *host != primary).unwrap();
    let folder = root.path().join(&ports[victim]);
    for turn in 1..=5 {
        members[victim] = None;
        let is_leaf =
            |block: &Value| block["kind"] == "leaf" && block["ns"] == "bench.items" && block["index"].is_null();
        let leaves: Vec<_> = json(skink, &["inspect"], &folder).into_iter().filter(is_leaf).collect();
        let [offset, length] = ["offset", "length"].map(|name| leaves[leaves.len() * turn / 6][name].as_u64().unwrap());
        let file = std::fs::OpenOptions::new().write(true).open(folder.join("data.skink")).unwrap();
        file.write_all_at(&vec![0; length as usize], offset).and_then(|()| file.sync_all()).unwrap();
        let id = json(skink, &["check"], &folder)[0]["findings"][0]["ids"][0].as_i64().unwrap() as i32;

        members[victim] = start(victim);
        let member = Client::with_uri_str(format!("mongodb://{}/?directConnection=true", hosts[victim])).unwrap();
        let admin = member.database("admin");
        wait_until(|| Some(admin.run_command(doc! { "hello": 1 }).run().ok()?.contains_key("primary")));
        let began = Instant::now();
        let found =
            member.database("bench").collection::<Document>("items").find_one(doc! { "_id": id }).run().unwrap();
        let took = began.elapsed();
        assert_eq!(found, items.find_one(doc! { "_id": id }).run().unwrap());
        let report = || admin.run_command(doc! { "skinkHealth": 1 }).run().unwrap();
        wait_until(|| report().get_bool("healthy").ok());
        let repair = report().get_array("repairs").unwrap().last().unwrap().as_document().unwrap().clone();
        let [bytes, millis] = ["bytesMoved", "millis"].map(|name| repair.get_i64(name).unwrap());
        println!(
            "a leaf of {length} bytes among {}: the read took {took:.1?}, and the repair {millis} ms and {bytes} bytes",
            leaves.len()
        );
    }
}

fn scrubs() {
    const DOCUMENTS: i32 = 400_000;
    const TURN: Duration = Duration::from_secs(2);
    let mut one_core = CpuSet::new();
    one_core.set(0);
    sched_setaffinity(None, &one_core).unwrap();
    let (folder, namespace, settings) =
        (TempDir::new().unwrap(), Namespace::parse("bench.items").unwrap(), Arc::<Settings>::default());
    let db = Db::open(folder.path(), Options { cache_size: 2 << 30, ..Options::default() }).unwrap();
    for first in (0..DOCUMENTS).step_by(1000) {
        let batch: Vec<DocBuf> =
            (first..first + 1000).map(|id| skink_value::doc! { "_id": id, "n": 0, "text": filler() }).collect();
        let documents: Vec<&Doc> = batch.iter().map(|document| &**document).collect();
        db.insert(
            Operation::new(&namespace, &Interrupt::default()),
            Insert { documents: &documents, ..Insert::default() },
        );
    }
    db.checkpoint().unwrap();
    let work = || {
        let (interrupt, began, change) =
            (Interrupt::default(), Instant::now(), skink_value::doc! { "$inc": skink_value::doc! { "n": 1 } });
        let step = |count: &u64| {
            let (operation, filter) =
                (Operation::new(&namespace, &interrupt), skink_value::doc! { "_id": fastrand::i32(0..DOCUMENTS) });
            if count.is_multiple_of(20) {
                db.update(operation, Update::new(&filter, skink_value::Value::Document(&change))).unwrap();
            } else {
                let mut cursor = db.find(operation, Find { filter: &filter, ..Find::default() }).unwrap();
                cursor.next_batch(&db, &interrupt, 1, &mut |_| true).unwrap();
            }
            began.elapsed() < TURN
        };
        (0..).take_while(step).count()
    };
    let turn = || {
        std::thread::scope(|scope| [scope.spawn(work), scope.spawn(work)].map(|thread| thread.join().unwrap()))
            .iter()
            .sum::<usize>()
    };

    let rate = settings.scrub_mebibytes_per_second.swap(0, Relaxed);
    settings.scrub_interval_seconds.store(1, Relaxed);
    let healer = Healer::new(&db, None, Arc::new(OsFolder::new(folder.path()).unwrap()), Arc::clone(&settings));
    healer.start().unwrap();
    let bytes_read = || {
        let counters = std::fs::read_to_string("/proc/self/io").unwrap();
        counters.lines().find_map(|line| line.strip_prefix("read_bytes: ")?.parse::<u64>().ok()).unwrap()
    };
    let (mut ratios, mut scrubbed) = (Vec::new(), 0);
    for _ in 0..15 {
        let [without, with] = [0, rate].map(|rate| {
            settings.scrub_mebibytes_per_second.store(rate, Relaxed);
            db.checkpoint().unwrap();
            turn();
            let (before, operations) = (bytes_read(), turn());
            scrubbed += bytes_read() - before;
            operations as f64
        });
        ratios.push(with / without);
    }
    healer.stop();
    ratios.sort_by(f64::total_cmp);
    let rate = scrubbed as f64 / (15.0 * TURN.as_secs_f64()) / f64::from(1 << 20);
    println!(
        "throughput beside a scrub of {rate:.1} MiB/s: {:.3} of that without (quartiles {:.3} and {:.3})",
        ratios[7], ratios[3], ratios[11]
    );
}

fn main() {
    repairs(&std::env::var("SKINK").unwrap_or_else(|_| env!("CARGO_BIN_EXE_skink").into()));
    scrubs();
}
