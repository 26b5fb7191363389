//! The server's side of traces and profiles: what it says that each read, write and sample was for.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use mongodb::bson::{Bson, Document, doc};
use mongodb::sync::Database;

use crate::harness::{Server, code, contents, eventually};

fn run(database: &Database, command: Document) -> Document {
    database.run_command(command).run().unwrap()
}

fn documents(reply: &Document, name: &str) -> Vec<Document> {
    reply.get_array(name).unwrap().iter().map(|item| item.as_document().unwrap().clone()).collect()
}

/// Each event as its source with its numbers.
fn unpack(reply: &Document) -> Vec<Document> {
    let (sources, packed) = (documents(reply, "sources"), reply.get_binary_generic("events").unwrap());
    let event = |bytes: &[u8]| {
        let mut numbers = bytes.chunks(8).map(|number| i64::from_le_bytes(number.try_into().unwrap()));
        let mut event = sources[numbers.next().unwrap() as usize].clone();
        event.extend(["at", "latency", "offset", "size"].map(|name| (name.into(), numbers.next().unwrap().into())));
        event
    };
    packed.chunks(40).map(event).collect()
}

fn trace(server: &Server, files: &[&str], work: impl FnOnce()) -> Vec<Document> {
    let admin = server.client().database("admin");
    let id = run(&admin, doc! { "skinkBeginTrace": 1, "files": files }).get_i64("trace").unwrap();
    let (mut events, is_done) = (Vec::new(), AtomicBool::new(false));
    let mut read = || {
        let reply = run(&admin, doc! { "skinkReadTrace": id });
        assert_eq!(reply.get_i64("lost").unwrap(), 0);
        events.extend(unpack(&reply));
        reply.get_bool("more").unwrap()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                read();
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    run(&admin, doc! { "skinkEndTrace": id });
    while read() {}
    assert_eq!(code(&admin.run_command(doc! { "skinkReadTrace": id }).run().unwrap_err()), 43);
    events
}

/// Each kind of event once, as `op file task collection index`, with a file's name cut at its first digit.
fn kinds(events: &[Document]) -> BTreeSet<String> {
    let kind = |event: &Document| {
        let parts = ["op", "file", "task", "collection", "index"].map(|name| event.get_str(name).ok());
        let parts = parts.into_iter().flatten().map(|part| part.split(|c: char| c.is_ascii_digit()).next().unwrap());
        parts.collect::<Vec<_>>().join(" ")
    };
    events.iter().map(kind).collect()
}

fn fill(server: &Server, name: &str, count: i32) {
    let mut random = fastrand::Rng::with_seed(1);
    let text = |_| std::iter::repeat_with(|| random.alphanumeric()).take(1000).collect::<String>();
    let documents = (0..count).zip((0..).map(text)).map(|(id, text)| doc! { "_id": id, "k": id % 7, "text": text });
    server.collection(name).insert_many(documents).run().unwrap();
}

#[test]
fn a_trace_names_the_task_and_the_collection_of_reads_and_writes() {
    let server = Server::start(&[]);
    let written = trace(&server, &[], || {
        fill(&server, "big", 4500);
        run(&server.client().database("admin"), doc! { "fsync": 1 });
    });
    let seen = kinds(&written);
    for wanted in
        ["write journal/ insert test.big", "write data.skink checkpoint test.big", "sync data.skink checkpoint"]
    {
        assert!(seen.contains(wanted), "{wanted} is not among {seen:#?}");
    }

    let server = server.terminate().start(&["--cache-size", "8MB", "--setParameter", "scrubMegabytesPerSecond=0"]);
    let read = trace(&server, &["data.", "spill"], || {
        server.collection("big").find_one(doc! { "_id": 700 }).run().unwrap().unwrap();
        assert_eq!(server.collection("big").aggregate([doc! { "$sort": { "text": 1 } }]).run().unwrap().count(), 4500);
        run(&server.client().database("admin"), doc! { "scrub": 1 });
    });
    let seen = kinds(&read);
    for wanted in [
        "read data.skink find test.big _id_",
        "read data.skink find test.big",
        "read data.skink aggregate test.big",
        "readahead data.skink aggregate test.big",
        "write spill- aggregate",
        "read spill- aggregate",
        "read data.skink scrub test.big",
    ] {
        assert!(seen.contains(wanted), "{wanted} is not among {seen:#?}");
    }
    assert!(!seen.iter().any(|kind| kind.contains("journal")), "{seen:#?}");
    assert!(read.iter().all(|event| event.get_i64("latency").unwrap() > 0 && !event.contains_key("failed")));
}

#[test]
fn reads_through_a_mapping_are_traced_and_marked() {
    let server = Server::start(&[]);
    fill(&server, "c", 1000);
    let server = server.terminate().start(&["--io", "mmap", "--cache-size", "8MB"]);
    let events = trace(&server, &["data.skink"], || assert_eq!(contents(&server.collection("c")).len(), 1000));
    assert!(
        events.iter().any(|event| event.get_bool("mapped").is_ok() && event.get_str("op").unwrap() == "read"),
        "{events:?}"
    );
}

#[test]
fn one_trace_runs_at_a_time_and_bad_requests_are_refused() {
    let server = Server::start(&[]);
    let admin = server.client().database("admin");
    let refusal = |command| code(&admin.run_command(command).run().unwrap_err());
    assert_eq!(refusal(doc! { "skinkBeginTrace": 1, "files": vec!["x"; 65] }), 2);
    assert_eq!(refusal(doc! { "skinkBeginTrace": 1, "files": [1] }), 14);
    assert_eq!(refusal(doc! { "skinkProfile": 1, "millis": 60_001 }), 2);
    let id = run(&admin, doc! { "skinkBeginTrace": 1 }).get_i64("trace").unwrap();
    assert_eq!(refusal(doc! { "skinkBeginTrace": 1 }), 117);
    assert_eq!(refusal(doc! { "skinkEndTrace": id ^ 1 }), 43);
    eventually("the abandoned trace ends", || admin.run_command(doc! { "skinkBeginTrace": 1 }).run().ok());
}

#[test]
fn a_profile_follows_a_request_to_the_workers_and_a_checkpoint_to_the_compressors() {
    let server = Server::start(&[]);
    fill(&server, "c", 5000);
    let (admin, collection) = (server.client().database("admin"), server.collection("c"));
    let is_done = AtomicBool::new(false);
    let mut wanted = vec![("crew", "aggregate COLLSCAN"), ("crew", "aggregate $group"), ("crew", "checkpoint")];
    if std::thread::available_parallelism().unwrap().get() > 1 {
        wanted.extend([("worker", "aggregate"), ("compress", "checkpoint merge compress")]);
    }
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let filter = doc! { "$match": { "text": { "$not": { "$regex": "[0-9]{20}" } } } };
            let group = doc! { "$group": { "_id": "$k", "n": { "$sum": { "$strLenCP": { "$toUpper": "$text" } } } } };
            for round in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                (0..3).for_each(|_| {
                    assert_eq!(collection.aggregate([filter.clone(), group.clone()]).run().unwrap().count(), 7)
                });
                collection.update_many(doc! { "k": 0 }, doc! { "$set": { "round": round } }).run().unwrap();
                run(&admin, doc! { "fsync": 1 });
            }
        });
        let watch = std::panic::AssertUnwindSafe(|| {
            eventually("every kind of sample has been seen", || {
                for sample in documents(&run(&admin, doc! { "skinkProfile": 1, "millis": 300 }), "samples") {
                    let tags: Vec<_> = sample.get_array("tags").unwrap().iter().filter_map(Bson::as_str).collect();
                    let (thread, tags) = (sample.get_str("thread").unwrap(), tags.join(" "));
                    wanted.retain(|(its_thread, its_tags)| {
                        !(thread.starts_with(its_thread) && tags.starts_with(its_tags))
                    });
                }
                wanted.is_empty().then_some(())
            })
        });
        let outcome = std::panic::catch_unwind(watch);
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    let status = run(&admin, doc! { "serverStatus": 1 });
    assert!(status.get_document("extra_info").unwrap().get_i64("user_time_us").unwrap() > 0);
}
