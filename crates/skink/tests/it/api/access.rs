//! Who may reach the HTTP port, and what each may do there.

use std::net::TcpListener;

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;
use serde_json::{Value, json};

use super::{Api, PREFIX, column};
use crate::harness::{Folder, PATIENCE, Server, lasting_port};
use crate::tls::with_certificates;

/// With the users `root` and `reader`, whose passwords are their names, and a pet.
fn guarded() -> (Server, Client) {
    let server = Server::start(&["--auth"]);
    let create = |client: &Client, user: &str, roles: &[&str]| {
        client.database("admin").run_command(doc! { "createUser": user, "pwd": user, "roles": roles }).run().unwrap()
    };
    create(&server.client(), "root", &["root"]);
    let root = Client::with_uri_str(server.uri().replace("://", "://root:root@")).unwrap();
    create(&root, "reader", &["readAnyDatabase"]);
    root.database("hidden_base").collection("hidden_pets").insert_one(doc! { "_id": 1, "name": "Rex" }).run().unwrap();
    let index = doc! { "createIndexes": "hidden_pets", "indexes": [{ "key": { "name": 1 }, "name": "name_1" }] };
    root.database("hidden_base").run_command(index).run().unwrap();
    (server, root)
}

/// Every operation of the API, as its id, its method, a path and a body that would do something.
fn operations(root: &Api) -> Vec<(String, String, String, Value)> {
    let pet = column(&root.get("databases/hidden_base/collections/hidden_pets/documents")["items"], "id").remove(0);
    let (spec, mut all) = (root.get("/openapi.json"), Vec::new());
    for (path, methods) in spec["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let name = operation["operationId"].as_str().unwrap();
            let body = match name {
                "createCollection" => json!({ "name": "new" }),
                "createIndex" => json!({ "key": "{age: 1}" }),
                "createDocument" | "replaceDocument" => json!({ "text": "{name: 'Tom'}" }),
                "runQuery" | "explainQuery" => {
                    json!({ "language": "mongodb", "text": "db.hidden_pets.deleteMany({})" })
                }
                "translateQuery" => json!({ "from": "shell", "to": "go", "text": "{}" }),
                "runRepair" => json!({ "dryRun": false, "acceptLoss": true }),
                "createSession" => json!({ "user": "root", "password": "wrong" }),
                _ => Value::Null,
            };
            assert_eq!(body.is_null(), operation["requestBody"].is_null(), "{name} needs a body in this test");
            let path = path
                .replace("{database}", "hidden_base")
                .replace("{collection}", "hidden_pets")
                .replace("{index}", "name_1");
            let path = path
                .replace("{id}", if name == "killOperation" { "1" } else { &pet })
                .replace("/export", "/export?format=csv");
            all.push((name.into(), method.to_uppercase(), path, body));
        }
    }
    all
}

#[test]
fn an_anonymous_caller_sees_nothing_but_counters() {
    let (server, _) = guarded();
    let (nobody, root) = (Api::of(&server), Api::of(&server).signed_in("root", "root"));
    let all = operations(&root);
    assert!(all.len() > 30);
    for (name, method, path, body) in all {
        let response = nobody.send(&method, &path, &body);
        assert!(response.status == 401 && response.head.contains("www-authenticate"), "{name}: {response:?}");
    }
    for path in ["/metrics", "/healthz", "/readyz", "/openapi.json"] {
        let response = nobody.fetch(path);
        assert!(response.status == 200 && !response.text().contains("hidden_"), "{path}: {}", response.text());
    }
    let sample = r#"skink_collection_documents{database="hidden_base",collection="hidden_pets"} 1"#;
    assert!(root.fetch("/metrics").text().contains(sample));

    // What one request has proved does not outlast it, though its connection does.
    let last = nobody.with("Connection", "close").request("GET", "databases", &Value::Null);
    let both = String::from_utf8(root.exchange(&(root.request("GET", "databases", &Value::Null) + &last))).unwrap();
    assert!(both.starts_with("HTTP/1.1 200") && both.contains("HTTP/1.1 401"), "{both}");
}

#[test]
fn a_read_only_user_changes_nothing() {
    let (server, client) = guarded();
    let (root, reader) = (Api::of(&server).signed_in("root", "root"), Api::of(&server).signed_in("reader", "reader"));
    let state = || {
        let hashes =
            ["admin", "hidden_base"].map(|name| client.database(name).run_command(doc! { "dbHash": 1 }).run().unwrap());
        let indexes =
            client.database("hidden_base").collection::<Document>("hidden_pets").list_index_names().run().unwrap();
        (
            hashes.map(|hash| hash.get_document("collections").unwrap().clone()),
            indexes,
            client.list_database_names().run().unwrap(),
        )
    };
    let before = state();
    for (name, method, path, body) in operations(&root) {
        let status = reader.send(&method, &path, &body).status;
        match (&*name, &*method) {
            ("createSession", _) => assert_eq!(status, 401),
            ("deleteSession", _) => assert_eq!(status, 400),
            // There is no such operation, and a user may stop its own.
            ("killOperation", _) => assert_eq!(status, 204),
            (
                "listDocuments" | "getDocument" | "getSchema" | "listIndexes" | "exportDocuments" | "translateQuery",
                _,
            ) => {
                assert_eq!(status, 200, "{name}")
            }
            (_, "GET") => assert!([200, 403].contains(&status), "{name}: {status}"),
            _ => assert_eq!(status, 403, "{name}"),
        }
    }
    for (language, text) in [
        ("mongodb", "db.hidden_pets.aggregate([{$out: 'copy'}])"),
        ("mongodb", "db.hidden_pets.updateMany({}, {$set: {a: 1}})"),
        ("mongodb", "{findAndModify: 'hidden_pets', remove: true}"),
        ("mongodb", "db.adminCommand({grantRolesToUser: 'reader', roles: ['root']})"),
        ("mongodb", "db.adminCommand({shutdown: 1})"),
        ("sql", "DELETE FROM hidden_pets"),
        ("sql", "SELECT 1; DROP TABLE hidden_pets"),
    ] {
        let response =
            reader.send("POST", "databases/hidden_base/queries", &json!({ "language": language, "text": text }));
        assert_eq!(response.status, 403, "{text}: {}", response.text());
    }
    assert_eq!(state(), before);
}

#[test]
fn a_session_lasts_until_it_is_ended_or_its_password_is_changed() {
    let (server, root) = guarded();
    let nobody = Api::of(&server);
    let create = doc! { "createUser": "a.b@c", "pwd": "é:x", "roles": ["read"], "mechanisms": ["SCRAM-SHA-1"] };
    root.database("test").run_command(create).run().unwrap();
    let sign_in = || {
        let session =
            nobody.send("POST", "sessions", &json!({ "user": "a.b@c", "password": "é:x", "database": "test" })).is(201);
        nobody.with("Authorization", &format!("Bearer {}", session["token"].as_str().unwrap()))
    };
    let (first, second) = (sign_in(), sign_in());
    assert_eq!(
        first.get("sessions/current"),
        json!({ "user": "a.b@c", "database": "test", "roles": ["read@test"], "requiresAuth": true })
    );
    assert_eq!(first.get("databases")["items"], json!([]));
    first.fetch("databases/hidden_base/collections/hidden_pets/documents").fails(403, "not authorized");
    nobody.signed_in("a.b@c", "é:x").fetch("databases").fails(401, "Authentication failed.");
    nobody.signed_in("a.b@c", "é:x").with("Skink-Auth-Source", "test").get("databases");

    first.send("DELETE", "sessions/current", &Value::Null).is(204);
    first.fetch("databases").fails(401, "the session has ended");
    second.get("databases");
    root.database("test").run_command(doc! { "updateUser": "a.b@c", "pwd": "new" }).run().unwrap();
    second.fetch("databases").fails(401, "Authentication failed.");

    let elsewhere = doc! { "updateUser": "reader", "authenticationRestrictions": [{ "clientSource": ["10.0.0.0/8"] }] };
    root.database("admin").run_command(elsewhere).run().unwrap();
    nobody
        .send("POST", "sessions", &json!({ "user": "reader", "password": "reader" }))
        .fails(401, "Authentication failed.");
    nobody.with("Authorization", "Digest x").fetch("databases").fails(401, "Basic or Bearer");
    nobody.with("Content-Length", "20000").send("POST", "sessions", &Value::Null).fails(413, "16384 bytes");
}

#[test]
fn another_site_can_neither_read_nor_write() {
    let server = Server::start(&["--http-names", "db.example"]);
    let (api, port) = (Api::of(&server), server.http_port());
    for host in ["localhost", "DB.example:443", "[::1]:1", "192.0.2.1"] {
        api.with("Host", host).get("status");
    }
    for host in ["other.example", "localhost.other.example", "localhost@other.example", ""] {
        api.with("Host", host).fetch("/metrics").fails(403, "--http-names");
    }
    let insert = |api: Api| api.query("mongodb", "db.c.insertOne({})");
    for origin in
        ["http://other.example", "null", "http://127.0.0.1:1", &format!("http://127.0.0.1:{port}.other.example")]
    {
        insert(api.with("Origin", origin)).fails(403, "other sites");
    }
    insert(api.with("Sec-Fetch-Site", "cross-site")).fails(403, "other sites");
    insert(api.with("Content-Type", "text/plain")).fails(415, "application/json");
    assert_eq!(api.get("databases")["items"], json!([]));
    let response = insert(api.with("Origin", &format!("http://127.0.0.1:{port}")));
    assert!(
        response.status == 200
            && response.head.contains("frame-ancestors 'none'")
            && !response.head.contains("access-control")
    );
}

#[test]
fn bad_requests_are_told_why() {
    let server = Server::start(&[]);
    let api = Api::of(&server);
    api.fetch("/api/2020-01-01/status").fails(404, PREFIX);
    api.send("PUT", "status", &Value::Null).fails(405, "Not Allowed");
    api.fetch("databases?pagesize=1").fails(400, "unknown field `pagesize`");
    api.fetch("databases?pageSize=0").fails(400, "from 1 to 1000");
    api.fetch("databases?pageToken=!").fails(400, "pageToken");
    api.fetch("databases/a%00b/collections").fails(400, "");
    api.fetch("databases/%FF/collections").fails(400, "UTF-8");
    api.send("POST", "databases/test/queries", &json!({ "language": "cobol", "text": "" })).fails(400, "cobol");
    api.with("Content-Length", "16777217")
        .send("POST", "databases/test/queries", &Value::Null)
        .fails(413, "16777216 bytes");
    api.query("mongodb", &format!("db.c.find({})", "[".repeat(100_000))).fails(400, "nested deeper");
    api.query("mongodb", &format!("{}1{}", "{\"a\":".repeat(5000), "}".repeat(5000))).fails(400, "");
    assert!(String::from_utf8(api.exchange("\0\0\0\r\n\r\n")).unwrap().starts_with("HTTP/1.1 400"));
    api.get("status");
}

#[test]
fn it_has_the_servers_tls() {
    let server = with_certificates().start(&["--tlsMode", "requireTLS", "--tlsCertificateKeyFile", "server.pem"]);
    Api::of(&server).fetch("status").fails(400, "https://");
    let authority =
        ureq::tls::Certificate::from_pem(&std::fs::read(server.folder.path().join("ca.pem")).unwrap()).unwrap();
    let tls = ureq::tls::TlsConfig::builder().root_certs([authority].into());
    let tls = tls.unversioned_rustls_crypto_provider(skink_server::tls_provider()).build();
    let agent =
        ureq::Agent::config_builder().tls_config(tls).proxy(None).timeout_global(Some(PATIENCE)).build().new_agent();
    let mut response = agent.get(format!("https://127.0.0.1:{}/healthz", server.http_port())).call().unwrap();
    assert!(response.body_mut().read_to_string().unwrap().contains("\"healthy\":true"));
}

#[test]
fn its_port_is_1000_above_the_servers_and_only_one_that_was_asked_for_is_needed() {
    let port = lasting_port();
    let taken = TcpListener::bind(("127.0.0.1", port + 1000)).unwrap();
    let server = Server::start(&["--port", &port.to_string()]);
    assert!(server.startup_log().contains("Going on without the web console"), "{}", server.startup_log());
    server.database().run_command(doc! { "ping": 1 }).run().unwrap();
    let folder = server.terminate();
    assert!(folder.failed_start(&["--http-port", &(port + 1000).to_string()]).contains("choose another --http-port"));
    drop(taken);
    let server = folder.start(&["--port", &port.to_string()]);
    assert_eq!(server.http_port(), port + 1000);

    assert!(!Server::start(&["--http-port", "off"]).startup_log().contains("http_port"));
    assert!(Folder::new().failed_start(&["--http-bind", "0.0.0.0"]).contains("Authentication is off"));
    assert!(Folder::new().failed_start(&["--http-names", "*"]).contains("not a host name"));
}
