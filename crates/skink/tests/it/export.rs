//! `skink export` and `skink convert`, and importing what they write.

use std::fs::{self, File};
use std::io::Write;

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{DateTime, Document, doc};

use crate::harness::{Folder, Server, contents, eventually};
use crate::tools::{Tool, skink};

fn names(folder: &Folder) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn order(number: i32) -> Document {
    let mut order =
        doc! { "_id": number, "by": ObjectId::new(), "at": DateTime::now(), "items": [{ "n": 5_i64 }, [], "gift"] };
    order.extend((number % 2 == 0).then(|| ("note".into(), "even".into())));
    order
}

#[test]
fn a_collection_comes_back_from_each_exact_format() {
    let (server, folder) = (Server::start(&[]), Folder::new());
    let (uri, orders) = (server.uri(), Vec::from_iter((0..500).map(order)));
    server.collection("orders").insert_many(&orders).run().unwrap();
    for format in ["parquet", "jsonl", "bson"] {
        let file = format!("orders.{format}");
        let outcome = skink(&folder, &["export", "--uri", &uri, "test.orders", &file]).succeeds();
        assert!(outcome.stderr.contains(&format!("Wrote 500 documents to {file}")), "{}", outcome.stderr);
        skink(&folder, &["import", "--uri", &uri, &format!("test.{format}"), &file]).succeeds();
        assert_eq!(contents(&server.collection(format)), orders, "{format}");
    }
    assert_eq!(names(&folder), ["orders.bson", "orders.jsonl", "orders.parquet"]);

    let piped = File::open(folder.path().join("orders.parquet")).unwrap();
    let outcome =
        Tool::start_reading(&folder, &["convert", "-", "-", "--to", "json"], piped.into()).finish().succeeds();
    assert_eq!(outcome.stdout, fs::read_to_string(folder.path().join("orders.jsonl")).unwrap());
}

#[test]
fn a_pipeline_and_the_options_of_parquet_are_followed() {
    let (server, folder) = (Server::start(&[]), Folder::new());
    server.collection("orders").insert_many((0..500).map(order)).run().unwrap();
    let uri = server.uri();
    let export = |rest: &[&str]| skink(&folder, &[&["export", "--uri", &uri, "test.orders"], rest].concat());
    let pipeline = r#"[{"$match": {"_id": {"$lt": 2}}}, {"$project": {"_id": 0, "n": {"$cond": ["$_id", 0.5, 3]}}}]"#;
    export(&["few.parquet", "--pipeline", pipeline, "--widen-numbers", "--compression", "zstd"]).succeeds();
    assert_eq!(skink(&folder, &["convert", "few.parquet", "-", "--to", "json"]).stdout, "{\"n\":3.0}\n{\"n\":0.5}\n");

    export(&["part.parquet", "--max-file-size", "8KB"]).succeeds();
    let parts: Vec<_> = names(&folder).into_iter().filter(|name| name.starts_with("part.")).collect();
    assert!(parts.len() > 1 && parts.iter().all(|name| fs::metadata(folder.path().join(name)).unwrap().len() <= 8000));
    let parts = parts.iter().map(String::as_str);
    skink(&folder, &Vec::from_iter(["import", "--uri", &uri, "test.parts"].into_iter().chain(parts))).succeeds();
    assert_eq!(contents(&server.collection("parts")), contents(&server.collection("orders")));

    export(&["a.csv", "--compression", "gzip"]).fails_with("only for Parquet");
    export(&["a.txt"]).fails_with("--to");
    export(&["a.csv", "--pipeline", r#"[{"$out": "orders"}]"#]).fails_with("$out cannot be part of an export");
    export(&["a.csv", "--pipeline", r#"{"$limit": 1}"#]).fails_with("write a JSON array");
    export(&["nowhere/a.csv"]).fails_with("cannot open its folder");
    skink(&folder, &["export", "--uri", &uri, "test.odrers", "a.csv"]).fails_with("there is no collection test.odrers");
}

#[test]
fn a_failure_leaves_the_folder_as_it_was() {
    let (server, folder) = (Server::start(&[]), Folder::new());
    server.collection("orders").insert_many((0..500).map(order)).run().unwrap();
    fs::write(folder.path().join("bad.json"), "{\"a\": 1}\n{\"a\": oops}\n{\"a\": 3}\n").unwrap();
    let fails_late = r#"[{"$set": {"x": {"$divide": [1, {"$subtract": ["$_id", 400]}]}}}]"#;
    for file in ["old.parquet", "old.jsonl", "old.csv"] {
        fs::write(folder.path().join(file), "before").unwrap();
        skink(&folder, &["export", "--uri", &server.uri(), "test.orders", file, "--pipeline", fails_late])
            .fails_with("zero");
        skink(&folder, &["convert", "bad.json", file]).fails_with("bad.json, line 2");
        assert_eq!(fs::read_to_string(folder.path().join(file)).unwrap(), "before");
    }
    skink(&folder, &["convert", "old.parquet", "new.json"]).fails_with("old.parquet: cannot read it as Parquet");
    assert_eq!(names(&folder), ["bad.json", "old.csv", "old.jsonl", "old.parquet"]);
}

#[test]
fn a_signal_leaves_no_file() {
    let (folder, (input, mut feed)) = (Folder::new(), std::io::pipe().unwrap());
    let tool = Tool::start_reading(&folder, &["convert", "--format", "json", "-", "out.jsonl"], input.into());
    std::thread::spawn(move || while feed.write_all(b"{\"a\": 1}\n").is_ok() {});
    eventually("it has begun to write", || names(&folder).pop());
    tool.terminate().fails_with("stopped");
    assert_eq!(names(&folder), [""; 0]);
}

#[test]
fn a_table_has_every_column_and_no_formula() {
    let folder = Folder::new();
    let lines = r#"{"name": "=1+1", "n": -5, "at": {"$date": "2024-02-29T12:00:00Z"}, "in": {"city": "a \"b\",\nc"}}
        {"n": 2.0, "@late": [1, {"x": null}], "name": " -2", "in": {"city": null}}"#;
    fs::write(folder.path().join("in.json"), lines).unwrap();
    let expected = [
        r#""name","n","at","in.city","'@late""#,
        "\"'=1+1\",-5,2024-02-29T12:00:00Z,\"a \"\"b\"\",\nc\",",
        r#""' -2",2.0,,,"[1,{""x"":null}]""#,
        "",
    ];
    assert_eq!(skink(&folder, &["convert", "in.json", "-", "--to", "csv"]).succeeds().stdout, expected.join("\r\n"));
    fs::write(folder.path().join("in.json"), r#"{"a": {"b": 1}, "a.b": 2}"#).unwrap();
    skink(&folder, &["convert", "in.json", "out.tsv"]).fails_with("both go in the column 'a.b'");
}
