//! `skink sql`, over both protocols.

use std::io::Write;
use std::process::{Command, Stdio};

use mongodb::bson::doc;

use super::wire::{Wire, startup};
use super::{port, start};
use crate::tls::with_certificates;

/// What it printed, or if it failed, what it said.
fn shell(uri: &str, arguments: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skink"));
    command.args(["sql", "--uri", uri]).args(arguments).env_remove("PGPASSWORD");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn both_protocols_print_the_same() {
    let server = start("");
    let rows = [doc! { "_id": -1, "s": "=1+1", "j": { "a": [1] }, "b": true }, doc! { "_id": 20, "s": "日本,\"x\"\n" }];
    server.collection("t").insert_many(rows).run().unwrap();
    for uri in
        [format!("mongodb://127.0.0.1:{}/test", server.port), format!("postgresql://127.0.0.1:{}/test", port(&server))]
    {
        let print = |format, query| shell(&uri, &["--format", format, query], "").unwrap();
        assert_eq!(
            print("table", "select _id, s from t"),
            " _id | s\n-----+------------\n  -1 | =1+1\n  20 | 日本,\"x\"\\n\n(2 rows)\n\n"
        );
        assert_eq!(
            print("csv", "select _id, s, b, '' as \"@e\" from t"),
            "_id,s,b,'@e\n-1,'=1+1,t,\"\"\n20,\"日本,\"\"x\"\"\n\",,\"\"\n"
        );
        let json = print("json", "select _id, s, j, b, s from t limit 1");
        assert_eq!(json, "{\"_id\":-1,\"s\":\"=1+1\",\"j\":{\"a\": [1]},\"b\":true,\"s_2\":\"=1+1\"}\n");
        assert_eq!(print("csv", "select * from generate_series(1, 3000)").lines().count(), 3001);

        let script =
            "begin;\ndelete from t; -- all;\nselect count(*) as n from t;\nrollback; select count(*) as n from t";
        assert_eq!(shell(&uri, &["--format", "json"], script).unwrap(), "{\"n\":0}\n{\"n\":2}\n");
        let complaint = shell(&uri, &[], "begin; delete from t;\nselect 'é',\n  nope(1); commit;").unwrap_err();
        assert!(complaint.ends_with("(SQLSTATE 42883)\nLINE 3:   nope(1)\n          ^\n"), "{complaint}");
        assert!(shell(&uri, &["begin; delete from t"], "").unwrap_err().contains("rolled back"));
        assert_eq!(print("csv", "update t set n = 1; select count(n) from t"), "count\n2\n");
    }
}

#[test]
fn a_bad_uri_is_explained_without_its_password() {
    let server = start("");
    for (uri, problem) in [
        ("mysql://127.0.0.1/test".to_owned(), "must start with"),
        (format!("mongodb://127.0.0.1:{}", server.port), "name a database"),
        ("postgres://u:hid/den@127.0.0.1/test".into(), "percent-encoded"),
        ("postgres://u:hidden@127.0.0.1/test?sslmode=maybe".into(), "sslmode"),
        (format!("postgres://u:hidden@127.0.0.1:{}/test?sslmode=require", port(&server)), "no TLS"),
    ] {
        let complaint = shell(&uri, &["select 1"], "").unwrap_err();
        assert!(complaint.contains(problem) && !complaint.contains("hid"), "{complaint}");
    }
}

#[test]
fn tls_and_passwords_are_those_of_the_main_port() {
    let flags = "--sql-port 0 --auth --tlsMode requireTLS --tlsCertificateKeyFile server.pem --tlsCAFile ca.pem --tlsCRLFile crl.pem";
    let server = with_certificates().start(&flags.split(' ').collect::<Vec<_>>());
    let folder = server.folder.path().display();
    let main = format!(
        "mongodb://127.0.0.1:{}/?tls=true&tlsCAFile={folder}/ca.pem&tlsCertificateKeyFile={folder}/good.pem",
        server.port
    );
    let admin = mongodb::sync::Client::with_uri_str(main).unwrap().database("admin");
    admin.run_command(doc! { "createUser": "root", "pwd": "p@ss", "roles": ["root"] }).run().unwrap();

    let attempt = |password: &str, options: String| {
        let uri = format!("postgres://root:{password}@127.0.0.1:{}/test?{options}", port(&server));
        shell(&uri, &["--format", "csv", "select current_user as u"], "")
    };
    let good = format!("sslcert={folder}/good.pem");
    assert_eq!(attempt("p%40ss", good.clone()).unwrap(), "u\nroot\n");
    assert_eq!(
        attempt("p%40ss", format!("{good}&sslmode=verify-full&sslrootcert={folder}/ca.pem")).unwrap(),
        "u\nroot\n"
    );
    assert!(attempt("wrong", good.clone()).unwrap_err().contains("28P01"));
    assert!(attempt("p%40ss", format!("{good}&sslmode=verify-full")).unwrap_err().contains("UnknownIssuer"));
    assert!(attempt("p%40ss", "sslmode=disable".into()).unwrap_err().contains("only TLS"));
    assert!(attempt("p%40ss", format!("sslcert={folder}/revoked.pem")).is_err());

    let early = [startup(1234 << 16 | 5679, ""), startup(3 << 16, "user\0root\0\0")].concat();
    assert_eq!(Wire::open(&server).exchange(&[&early]), "E(08P01) EOF");
}
