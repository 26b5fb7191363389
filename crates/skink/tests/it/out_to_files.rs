//! `$out` to the operator's folder and buckets. Who may use it is in `privileges.txt`.

use std::fs;
use std::os::unix::fs::symlink;

use mongodb::bson::doc;

use crate::fake_s3::FakeS3;
use crate::harness::{Folder, Server};
use crate::raw::{Socket, at};
use crate::tools::skink;

const PARQUET: &str = "format: {name: 'parquet'}";
const SMALL_FILES: &str =
    "format: {name: 'parquet', maxFileSize: '4KB', maxRowGroupSize: '1KiB', columnCompression: 'gzip'}";

/// With the folder `out` and the bucket `lake`, and the numbers below 1,000 in `test.c`.
fn start(store: &FakeS3) -> (Server, Socket) {
    let folder = Folder::new();
    fs::create_dir(folder.path().join("out")).unwrap();
    let settings = format!("out:\n  folder: out\n  s3:\n    buckets: [pond, lake]\n    endpoint: {}\n", store.endpoint);
    fs::write(folder.path().join("mongod.conf"), settings).unwrap();
    let mut command = folder.command(&["--config", "mongod.conf"]);
    command
        .env("AWS_ACCESS_KEY_ID", "test-key")
        .env("AWS_SECRET_ACCESS_KEY", "test-secret")
        .env_remove("AWS_SESSION_TOKEN");
    let server = folder.start_with(command);
    server.collection("c").insert_many((0..1000).map(|number| doc! { "_id": number })).run().unwrap();
    let socket = Socket::to(&server);
    (server, socket)
}

/// The error's message, or nothing.
fn run(socket: &mut Socket, stages: &str) -> String {
    let reply = socket.run(&format!("{{aggregate: 'c', pipeline: [{stages}], cursor: {{}}}}"));
    if reply.contains("cursor") {
        assert_eq!((&*at(&reply, "cursor.id"), &*at(&reply, "cursor.firstBatch")), ("Long(0)", "[]"));
    }
    reply.get("errmsg").map(|message| message.as_str().unwrap().to_owned()).unwrap_or_default()
}

fn ids_in(folder: &Folder, file: &str) -> Vec<i32> {
    let lines = skink(folder, &["convert", file, "-", "--to", "csv"]).succeeds().stdout;
    lines.lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

#[test]
fn results_go_to_files_in_the_folder() {
    let (server, mut socket) = start(&FakeS3::start());
    let out = format!("{{$out: {{file: {{filename: 'daily/ids', {SMALL_FILES}}}}}}}");
    let explained = socket.run(&format!("{{aggregate: 'c', pipeline: [{out}], explain: true}}"));
    assert!(explained.to_string().contains("daily/ids"), "{explained}");
    assert!(!server.folder.path().join("out/daily").exists());

    assert_eq!(run(&mut socket, &out), "");
    let count = || fs::read_dir(server.folder.path().join("out/daily")).unwrap().count();
    let ids = |count| (1..=count).flat_map(|number| ids_in(&server.folder, &format!("out/daily/ids.{number}.parquet")));
    assert!(count() > 1 && ids(count()).eq(0..1000));

    let fails_late = "{$set: {x: {$divide: [1, {$subtract: ['$_id', 900]}]}}}";
    assert!(run(&mut socket, &format!("{fails_late}, {out}")).contains("zero"));
    assert!(ids(count()).eq(0..1000));
    assert_eq!(run(&mut socket, &format!("{{$limit: 3}}, {out}")), "");
    assert!(count() == 1 && ids(1).eq(0..3));
}

#[test]
fn no_name_leads_out_of_the_folder() {
    let (server, mut socket) = start(&FakeS3::start());
    let (out, outside) = (server.folder.path().join("out"), server.folder.path().join("outside"));
    fs::create_dir(&outside).unwrap();
    symlink(&outside, out.join("door")).unwrap();
    symlink(outside.join("target"), out.join("trap.1.parquet")).unwrap();
    let absolute = format!("{}/x", outside.display());
    let unfit = ["../outside/x", "a/../../outside/x", &absolute, "", "a//b", "a/", ".parquet", "a\\\\b", "a\\u0000b"];
    let cases = unfit.map(|name| (name, "must be a relative path"));
    for (name, expected) in cases.into_iter().chain([("door/x", "through a link"), ("trap", "a link")]) {
        let message = run(&mut socket, &format!("{{$out: {{file: {{filename: '{name}', {PARQUET}}}}}}}"));
        assert!(message.contains(expected), "{name}: {message}");
    }
    assert_eq!((fs::read_dir(outside).unwrap().count(), fs::read_dir(out).unwrap().count()), (0, 2));
}

#[test]
fn what_is_not_allowed_or_not_built_is_refused_by_name() {
    let store = FakeS3::start();
    let (_server, mut socket) = start(&store);
    for (target, expected) in [
        ("s3: {bucket: 'other', filename: 'x', PARQUET}", "--out-s3-buckets"),
        ("s3: {bucket: 'lake', filename: '../other/x', PARQUET}", "must be a relative path"),
        ("s3: {bucket: 'lake', region: 'eu-west-1', filename: 'x', PARQUET}", "are in 'us-east-1'"),
        ("s3: {bucket: 'lake', endpoint: 'x', filename: 'x', PARQUET}", "'$out.s3.endpoint' is an unknown field"),
        ("s3: {bucket: 'lake', filename: 'x', format: {name: 'parquet', maxFileSize: '6GiB'}}", "at most 5GiB"),
        ("s3: {filename: 'x', PARQUET}", "bucket"),
        ("s3: {bucket: 'lake', filename: 'x', PARQUET}, file: {}", "either"),
        ("file: {filename: 'x', PARQUET}, coll: 'c'", "unknown field"),
        ("file: {filename: {$concat: ['a']}, PARQUET}", "an expression"),
        ("file: {filename: 'x', errorMode: 'continue', PARQUET}", "errorMode"),
        ("file: {filename: 'x', format: {name: 'csv'}}", "the format 'csv'"),
        ("file: {filename: 'x', format: {name: 'parquet', maxFileSize: 'huge'}}", "not a size"),
        ("file: {filename: 'x', format: {name: 'parquet', columnCompression: 'lzo'}}", "snappy"),
        ("file: {filename: 'x', PARQUET}}}, {$match: {", "must be the last stage"),
    ] {
        let message = run(&mut socket, &format!("{{$out: {{{}}}}}", target.replace("PARQUET", PARQUET)));
        assert!(message.contains(expected), "{target}: {message}");
    }
    assert!(store.state().objects.is_empty());
    let unset = Server::start(&[]);
    assert!(
        run(&mut Socket::to(&unset), &format!("{{$out: {{file: {{filename: 'x', {PARQUET}}}}}}}"))
            .contains("--out-folder")
    );
}

#[test]
fn results_go_to_a_bucket_whole_or_not_at_all() {
    let store = FakeS3::start();
    let (server, mut socket) = start(&store);
    let out = format!("{{$out: {{s3: {{bucket: 'lake', filename: 'a b?/ids.parquet', {SMALL_FILES}}}}}}}");
    store.state().answers = vec![403, 200];
    let message = run(&mut socket, &out);
    assert_eq!(message, "cannot write s3://lake/a b?/ids.2.parquet: the store answered 403 Forbidden (AccessDenied)");
    assert!(store.state().objects.is_empty());

    store.state().answers = vec![503, 500];
    assert_eq!(run(&mut socket, &out), "");
    let objects = store.state().objects.clone();
    let ids = (1..=objects.len()).flat_map(|number| {
        fs::write(server.folder.path().join("got.parquet"), &objects[&format!("/lake/a%20b%3F/ids.{number}.parquet")])
            .unwrap();
        ids_in(&server.folder, "got.parquet")
    });
    assert!(objects.len() > 1 && ids.eq(0..1000));

    assert_eq!(run(&mut socket, &format!("{{$limit: 3}}, {out}")), "");
    assert_eq!(Vec::from_iter(store.state().objects.keys()), ["/lake/a%20b%3F/ids.1.parquet"]);
}

#[test]
fn settings_that_cannot_work_stop_the_start() {
    let folder = Folder::new();
    assert!(folder.failed_start(&["--out-folder", "missing"]).contains("missing is not a folder"));
    assert!(folder.failed_start(&["--out-s3-buckets", "lake"]).contains("--out-s3-endpoint"));
    let with = |buckets, endpoint| folder.failed_start(&["--out-s3-buckets", buckets, "--out-s3-endpoint", endpoint]);
    assert!(with("lake", "localhost:9000").contains("must be a URL"));
    assert!(with("lake/x", "http://127.0.0.1").contains("not the name of a bucket"));
}
