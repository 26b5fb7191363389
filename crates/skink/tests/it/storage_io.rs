//! `--io` and the block cache, from their settings to their counters.

use std::fs;

use mongodb::bson::{Document, doc};

use crate::harness::{Folder, Server, contents, eventually};

fn storage_status(server: &Server) -> Document {
    let status = server.database().run_command(doc! { "serverStatus": 1 }).run().unwrap();
    status.get_document("skink").unwrap().clone()
}

fn cache_status(server: &Server) -> Document {
    storage_status(server).get_document("blockCache").unwrap().clone()
}

#[test]
fn a_mapped_server_with_a_block_cache_gives_the_same_documents_and_counts_its_work() {
    // More than the page cache holds.
    let documents: Vec<_> = (0..1000).map(|id| doc! { "_id": id, "text": format!("{id:05}").repeat(2000) }).collect();
    let server = Server::start(&[]);
    server.collection("c").insert_many(&documents).run().unwrap();
    let status = storage_status(&server);
    assert_eq!(status.get_document("dataFile").unwrap().get_str("io").unwrap(), "syscall");
    assert!(!status.contains_key("blockCache"));

    let folder = server.terminate();
    let settings = "storage: {io: mmap, cacheSize: 8MB, blockCache: {path: fast, size: 4MB, throttle: off}}";
    fs::write(folder.path().join("mongod.conf"), settings).unwrap();
    let server = folder.start(&["--config", "mongod.conf"]);
    let cache = eventually("the block cache has hits", || {
        assert_eq!(contents(&server.collection("c")), documents);
        Some(cache_status(&server)).filter(|cache| cache.get_i64("hits").unwrap() > 0)
    });
    let count = |name| cache.get_i64(name).unwrap();
    assert!(cache.get_bool("working").unwrap() && !cache.get_bool("throttled").unwrap());
    assert!(count("lookups") > count("hits") && count("inserted") >= count("blocks") && count("bytes") > 0);
    assert_eq!((count("configuredBytes"), count("failures")), (4 << 20, 0));
    let data_file = storage_status(&server).get_document("dataFile").unwrap().clone();
    assert!(data_file.get_str("io").unwrap() == "mmap" && data_file.get_i64("readAheadBytes").unwrap() > 0);

    let server = server.kill().start(&["--block-cache", "fast", "--block-cache-size", "2MB"]);
    assert_eq!(contents(&server.collection("c")), documents);
    let cache = cache_status(&server);
    assert!(
        cache.get_bool("working").unwrap() && cache.get_i64("bypassed").unwrap() > cache.get_i64("inserted").unwrap()
    );

    let server = server.terminate().start(&["--block-cache", "data/data.skink", "--block-cache-size", "2MB"]);
    assert_eq!(server.startup_log().matches("not a block cache").count(), 1, "{}", server.startup_log());
    assert_eq!(contents(&server.collection("c")), documents);
    assert!(!cache_status(&server).get_bool("working").unwrap());
}

#[test]
fn mistaken_settings_stop_the_start() {
    for (flags, cause) in [
        ("--io direct", "syscall or mmap"),
        ("--block-cache fast", "needs --block-cache-size"),
        ("--block-cache-size 1GB", "need --block-cache PATH"),
        ("--block-cache-throttle off", "need --block-cache PATH"),
        ("--block-cache fast --block-cache-size 1KB", "from 1MB to 8TB"),
        ("--block-cache fast --block-cache-size 9TB", "from 1MB to 8TB"),
        ("--block-cache fast --block-cache-size 1GB --block-cache-throttle 0", "from 1 to 100"),
        ("--block-cache fast --block-cache-size 1GB --block-cache-throttle 0.1", "from 1 to 100"),
    ] {
        let folder = Folder::new();
        let complaint = folder.failed_start(&flags.split(' ').collect::<Vec<_>>());
        assert!(complaint.contains(cause), "{flags}: {complaint}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
