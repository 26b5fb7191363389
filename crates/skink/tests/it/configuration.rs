//! Flags and `mongod.conf`.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Folder, Process, Server, announced_port, eventually};
use crate::raw::{Socket, at};

fn with_file(text: &str) -> Folder {
    let folder = Folder::new();
    fs::write(folder.path().join("mongod.conf"), text).unwrap();
    folder
}

#[test]
fn a_mongod_conf_is_read_and_flags_beat_it() {
    let folder = with_file(
        "storage:\n  dbPath: kept\n  journal: {enabled: true}\n  wiredTiger:\n    engineConfig: {cacheSizeGB: 0.25}\n    \
         collectionConfig: {blockCompressor: zlib}\nnet: {bindIp: localhost, tls: {mode: disabled}}\nreplication:\n",
    );
    let server =
        folder.start(&["-f", "mongod.conf", "--wiredTigerCollectionBlockCompressor", "snappy", "--syncdelay=5"]);
    assert!(server.folder.path().join("kept").is_dir());
    assert!(server.startup_log().contains(r#""cache_size":268435456"#), "{}", server.startup_log());

    let mut socket = Socket::to(&server);
    socket.run("{create: 'c'}");
    assert!(at(&socket.run("{collStats: 'c'}"), "wiredTiger.creationString").contains("snappy"));
    let warnings = at(&socket.run("{getLog: 'startupWarnings', $db: 'admin'}"), "log");
    assert!(warnings.contains("storage.journal.enabled") && warnings.contains("--syncdelay"), "{warnings}");
}

#[test]
fn sizes_take_units() {
    for (size, bytes) in [("64MB", 64_u64 << 20), ("1.5GB", 3 << 29), ("1GiB", 1 << 30)] {
        let server = Server::start(&["--cache-size", size]);
        assert!(server.startup_log().contains(&format!(r#""cache_size":{bytes},"#)), "{}", server.startup_log());
    }
}

#[test]
fn what_is_unsafe_or_mistaken_stops_the_start() {
    for (flags, file, cause) in [
        ("--transitionToAuth", "", "authentication"),
        ("--shardsvr", "", "sharding"),
        ("--tlsMode requireTLS", "", "--tlsCertificateKeyFile"),
        ("--tlsMode on", "", "'on'"),
        ("--tlsCAFile mongod.conf", "", "--tlsMode"),
        ("--tlsMode requireTLS --tlsCertificateKeyFile mongod.conf", "", "not a PEM file"),
        ("--tlsCertificateKeyFilePassword x", "", "keys with a password"),
        ("--tlsAllowInvalidCertificates", "", "TLS"),
        ("--setParameter authenticationMechanisms=PLAIN", "", "authenticationMechanisms"),
        ("--fork", "", "background"),
        ("--bind_ip_all", "", "--noauth"),
        ("--dbpth x", "", "--dbpth"),
        ("--cache-size lots", "", "not a size"),
        ("--cache-size 1KB", "", "8MB"),
        ("--compressor rar", "", "rar"),
        ("--logpath missing/log", "", "missing/log"),
        ("--noauth", "security: {authorization: enabled}", "authentication"),
        ("", "security: {keyFile: key}", "key file key cannot be read"),
        ("", "storage: {engine: inMemory}", "inMemory"),
        ("", "storage: {dbpath: x}", "unknown setting 'storage.dbpath'"),
        ("", "dbpath=x", "YAML"),
    ] {
        let folder = with_file(file);
        let flags: Vec<_> = flags.split_whitespace().chain(["--config", "mongod.conf"]).collect();
        let complaint = folder.failed_start(&flags);
        assert!(complaint.contains(cause), "{flags:?} {file}: {complaint}");
        assert!(!folder.data().exists());
    }
}

#[test]
fn a_log_file_is_set_aside_or_appended_to() {
    let folder = Folder::new();
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap_or_default();
    fs::write(folder.path().join("log"), "earlier\n").unwrap();
    for (flags, starts) in [(&[][..], 1), (&["--logappend"], 2)] {
        let mut process =
            Process::spawn(folder.command(&[&["--logpath", "log", "--pidfilepath", "pid"], flags].concat()));
        eventually("the log says so", || {
            (read("log").lines().filter_map(announced_port).count() == starts).then_some(())
        });
        assert!(read("pid").trim().parse::<u32>().is_ok());
        process.signal(Signal::INT);
        assert!(process.wait().success());
    }
    assert!(read("log").lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    let mut names = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(read(&names.find(|name| name.starts_with("log.")).unwrap()), "earlier\n");
}
