//! Signing in, and what each user may do.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use mongodb::bson::doc;
use mongodb::sync::Client;
use ring::{digest, hmac, pbkdf2};
use skink_value::notation::parse_document;
use skink_value::{Doc, DocBuf, Value};

use crate::harness::{Folder, Server};
use crate::raw::{Socket, at, body, frame, message, sequence};

fn code(reply: &Doc) -> String {
    reply.get("code").map_or("0".into(), |code| code.to_string())
}

/// Returns the server's challenge.
fn start_sign_in(socket: &mut Socket, user: &str, database: &str) -> String {
    let payload = BASE64.encode(format!("n,,n={user},r=nonce"));
    let options = "mechanism: 'SCRAM-SHA-256', options: {skipEmptyExchange: true}";
    let reply = socket.run(&format!("{{saslStart: 1, {options}, payload: '{payload}', $db: '{database}'}}"));
    let Some(Value::Binary { bytes, .. }) = reply.get("payload") else { panic!("{reply}") };
    String::from_utf8(bytes.to_vec()).unwrap()
}

fn finish_sign_in(socket: &mut Socket, user: &str, password: &str, challenge: &str) -> DocBuf {
    let [nonce, salt, iterations] = challenge.split(',').map(|part| &part[2..]).collect::<Vec<_>>()[..] else {
        panic!()
    };
    let (salt, mut salted) = (BASE64.decode(salt).unwrap(), [0; 32]);
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations.parse().unwrap(), &salt, password.as_bytes(), &mut salted);
    let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes());
    let (key, last) = (sign(&salted, "Client Key"), format!("c=biws,r={nonce}"));
    let mask =
        sign(digest::digest(&digest::SHA256, key.as_ref()).as_ref(), &format!("n={user},r=nonce,{challenge},{last}"));
    let proof: Vec<u8> = key.as_ref().iter().zip(mask.as_ref()).map(|(key, mask)| key ^ mask).collect();
    let payload = BASE64.encode(format!("{last},p={}", BASE64.encode(proof)));
    socket.run(&format!("{{saslContinue: 1, conversationId: 1, payload: '{payload}'}}"))
}

fn signed_in(server: &Server, user: &str) -> Socket {
    let mut socket = Socket::to(server);
    if user != "nobody" {
        let challenge = start_sign_in(&mut socket, user, if user == "root" { "admin" } else { "test" });
        assert_eq!(at(&finish_sign_in(&mut socket, user, "p", &challenge), "done"), "true");
    }
    socket
}

/// A server with the users root and reader, and a connection of root's.
fn with_users(server: Server) -> (Server, Socket) {
    Socket::to(&server).run("{createUser: 'root', pwd: 'p', roles: ['root'], $db: 'admin'}");
    let mut root = signed_in(&server, "root");
    assert_eq!(code(&root.run("{createUser: 'reader', pwd: 'p', roles: ['read']}")), "0");
    (server, root)
}

#[test]
fn users_may_do_what_their_roles_allow() {
    let server = Server::start(&["--auth"]);
    let (mut sockets, mut cursor) = (HashMap::new(), String::new());
    for line in
        include_str!("../scripts/privileges.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let [user, expected, rest] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (command, shown) = rest.split_once(" => ").unwrap_or((rest, ""));
        let reply =
            sockets.entry(user).or_insert_with(|| signed_in(&server, user)).run(&command.replace("CURSOR", &cursor));
        assert_eq!(code(&reply), expected, "{line}\n{reply}");
        if let Some((path, value)) = shown.split_once(' ') {
            assert_eq!(at(&reply, path).replace(' ', ""), value.replace(' ', ""), "{line}");
        }
        if command.starts_with("{find:") && expected == "0" {
            cursor = at(&reply, "cursor.id");
        }
    }
}

const OPEN_TO_ALL: &str = "buildInfo connectionStatus hello isMaster listCommands ping saslContinue saslStart";

/// These read, or reach only what is the caller's own.
const OPEN_TO_A_READER: &str = "abortTransaction aggregate collStats commitTransaction count dataSize dbHash dbStats distinct \
    endSessions explain filemd5 find getMore killCursors killOp killSessions listCollections listDatabases listIndexes logout \
    refreshSessions startSession whatsmyuri";

/// For the commands whose needs depend on their fields. The others are sent with a collection's name alone.
const SAMPLES: &[(&str, &str)] = &[
    ("_mergeAuthzCollections", "1, db: ''"),
    ("bulkWrite", "1, ops: [{insert: 0, document: {}}], nsInfo: [{ns: 'test.c'}]"),
    ("dataSize", "'test.c'"),
    ("grantPrivilegesToRole", "'r', privileges: [{resource: {db: 'test', collection: ''}, actions: ['insert']}]"),
    ("grantRolesToRole", "'r', roles: ['read']"),
    ("grantRolesToUser", "'reader', roles: ['readWrite']"),
    ("profile", "2"),
    ("renameCollection", "'test.c', to: 'test.d'"),
    ("revokePrivilegesFromRole", "'r', privileges: [{resource: {db: 'test', collection: ''}, actions: ['insert']}]"),
    ("revokeRolesFromRole", "'r', roles: ['read']"),
    ("revokeRolesFromUser", "'reader', roles: ['read']"),
    ("sql", "'delete from c'"),
    ("updateUser", "'reader', pwd: 'q'"),
];

/// A new command fails this until it declares a need, and one that a reader meets until it is listed above.
#[test]
fn every_command_is_closed_unless_it_is_known_to_be_open() {
    let (server, _root) = with_users(Server::start(&["--auth"]));
    let (mut nobody, mut reader) = (signed_in(&server, "nobody"), signed_in(&server, "reader"));
    let listing = nobody.run("{listCommands: 1}");
    let mut surprises = Vec::new();
    for entry in listing.get("commands").and_then(Value::as_doc).unwrap() {
        let (name, is_admin) = (entry.keyword(), entry.value().as_doc().unwrap().get("adminOnly").unwrap().is_truthy());
        let fields = SAMPLES.iter().find(|sample| sample.0 == name).map_or("'c'", |sample| sample.1);
        let command = format!("{{{name}: {fields}, $db: '{}'}}", if is_admin { "admin" } else { "test" });
        let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
        for (socket, is_open) in
            [(&mut nobody, is_in(OPEN_TO_ALL)), (&mut reader, is_in(OPEN_TO_ALL) || is_in(OPEN_TO_A_READER))]
        {
            let reply = socket.run(&command);
            if (code(&reply) != "13") != is_open || reply.to_string().contains("does not say what it needs") {
                surprises.push(format!("{command} got {reply}"));
            }
        }
        if name == "logout" {
            reader = signed_in(&server, "reader");
        }
    }
    assert!(surprises.is_empty(), "{surprises:#?}");
}

#[test]
fn the_check_reads_what_the_command_will() {
    let (server, mut root) = with_users(Server::start(&["--auth"]));
    root.run("{createRole: 'r', roles: [], privileges: [{resource: {db: 'test', collection: 'c'}, actions: ['find', 'update']}]}");
    root.run("{createUser: 'clerk', pwd: 'p', roles: ['r']}");
    let mut clerk = signed_in(&server, "clerk");
    for twice in [
        "{find: 'c', find: 'd'}",
        "{find: 'c', $db: 'test', $db: 'other'}",
        "{aggregate: 'c', pipeline: [], pipeline: [{$unionWith: 'd'}], cursor: {}}",
        "{aggregate: 'c', pipeline: [{$lookup: {from: 'c', from: 'd', pipeline: [], as: 'a'}}], cursor: {}}",
        "{aggregate: 'c', pipeline: [{$merge: {into: {coll: 'c', coll: 'd'}, whenNotMatched: 'discard'}}], cursor: {}}",
        "{update: 'c', updates: [{q: {}, u: {}, upsert: false, upsert: true}]}",
    ] {
        assert_eq!(code(&clerk.run(twice)), "40413", "{twice}");
    }
    assert_eq!(code(&clerk.run("{explain: {find: 'c', $db: 'other'}}")), "73");

    let beside = |name, document| sequence(name, parse_document(document).unwrap().as_bytes());
    for sections in [
        [body("{update: 'c'}"), beside("updates", "{q: {}, u: {}, upsert: true}"), vec![]],
        [body("{aggregate: 'c', cursor: {}}"), beside("pipeline", "{$unionWith: 'd'}"), vec![]],
        [
            body("{bulkWrite: 1, $db: 'admin'}"),
            beside("ops", "{update: 0, filter: {}, updateMods: {}}"),
            beside("nsInfo", "{ns: 'test.d'}"),
        ],
    ] {
        assert_eq!(code(&clerk.send(&message(0, &sections.concat())).receive().body), "13");
    }
}

#[test]
fn drivers_sign_in_with_either_mechanism() {
    let (server, mut root) = with_users(Server::start(&["--auth"]));
    for user in [
        "'old', pwd: 'p', mechanisms: ['SCRAM-SHA-1']",
        "'prepared', pwd: 'I\u{AD}X'",
        "'a=b,c', pwd: 'p'",
        "'near', pwd: 'p', authenticationRestrictions: [{clientSource: ['10.0.0.1']}, {serverAddress: ['127.0.0.0/8']}]",
        "'far', pwd: 'p', authenticationRestrictions: [{clientSource: ['10.0.0.0/8']}]",
    ] {
        assert_eq!(code(&root.run(&format!("{{createUser: {user}, roles: ['read']}}"))), "0");
    }
    let server = server.kill().start(&["--auth"]);
    signed_in(&server, "a=3Db=2Cc");
    for (login, options, is_let_in) in [
        ("reader:p", "", true),
        ("reader:p", "?authMechanism=SCRAM-SHA-1", true),
        ("old:p", "", true),
        ("prepared:IX", "", true),
        ("near:p", "", true),
        ("far:p", "", false),
        ("old:p", "?authMechanism=SCRAM-SHA-256", false),
        ("reader:q", "", false),
        ("ghost:p", "", false),
    ] {
        let client =
            Client::with_uri_str(format!("mongodb://{login}@127.0.0.1:{}/test{options}", server.port)).unwrap();
        let outcome = client.database("test").run_command(doc! { "find": "c" }).run();
        assert_eq!(outcome.is_ok(), is_let_in, "{login}{options}: {outcome:?}");
    }
}

#[test]
fn a_stranger_learns_nothing_and_can_send_little() {
    let (server, mut root) = with_users(Server::start(&["--auth"]));
    let mut socket = Socket::to(&server);
    let [real, unknown, again] = ["reader", "ghost", "ghost"].map(|user| {
        let offered =
            at(&socket.run(&format!("{{hello: 1, saslSupportedMechs: 'test.{user}'}}")), "saslSupportedMechs");
        let challenge = start_sign_in(&mut socket, user, "test");
        let refusal = finish_sign_in(&mut socket, user, "wrong", &challenge).to_string();
        ((offered, challenge.len(), refusal), challenge.split_once(',').unwrap().1.to_owned())
    });
    assert_eq!((&real.0, &unknown.1), (&unknown.0, &again.1));

    let large = message(0, &body(&format!("{{ping: 1, comment: '{}'}}", "x".repeat(20_000))));
    let claim = [&2013_i32.to_le_bytes()[..], &40_000_000_i32.to_le_bytes(), &[3]].concat();
    assert_eq!(code(&socket.send(&large).receive().body), "13");
    assert_eq!(code(&socket.send(&frame(2012, &claim)).receive().body), "13");
    assert_eq!(code(&socket.run("{ping: 1}")), "0");
    assert_eq!(code(&root.send(&large).receive().body), "0");
}

#[test]
fn the_idlest_stranger_makes_room_for_a_new_connection() {
    let server = Server::start(&["--auth", "--maxConns", "3"]);
    let mut first = Socket::to(&server);
    first.run("{createUser: 'root', pwd: 'p', roles: ['root'], $db: 'admin'}");
    let (mut root, mut idle) = (signed_in(&server, "root"), Socket::to(&server));
    idle.run("{ping: 1}");
    first.run("{ping: 1}");

    let _second = signed_in(&server, "root");
    assert!(idle.is_closed());
    assert_eq!(code(&first.run("{ping: 1}")), "0");
    let _third = signed_in(&server, "root");
    assert!(first.is_closed() && Socket::to(&server).is_closed());
    assert_eq!(code(&root.run("{find: 'c'}")), "0");
}

#[test]
fn a_speculative_sign_in_needs_a_valid_database() {
    let server = Server::start(&["--auth"]);
    let start = format!("saslStart: 1, mechanism: 'SCRAM-SHA-256', payload: '{}'", BASE64.encode("n,,n=b,r=nonce"));
    for (database, is_answered) in [("test", true), ("test.a", false)] {
        let hello = format!("{{hello: 1, speculativeAuthenticate: {{{start}, db: '{database}'}}}}");
        let reply = Socket::to(&server).run(&hello);
        assert_eq!((&*code(&reply), reply.contains("speculativeAuthenticate")), ("0", is_answered), "{reply}");
    }
}

#[test]
fn a_new_password_fails_a_sign_in_that_is_under_way() {
    let (server, mut root) = with_users(Server::start(&["--auth"]));
    let mut socket = Socket::to(&server);
    let challenge = start_sign_in(&mut socket, "reader", "test");
    assert_eq!(code(&root.run("{updateUser: 'reader', pwd: 'q'}")), "0");
    assert_eq!(code(&finish_sign_in(&mut socket, "reader", "p", &challenge)), "18");
    let challenge = start_sign_in(&mut socket, "reader", "test");
    assert_eq!(code(&finish_sign_in(&mut socket, "reader", "q", &challenge)), "0");
}

#[test]
fn a_restore_revokes_only_the_roles_that_it_drops() {
    let server = Server::start(&[]);
    let mut socket = Socket::to(&server);
    for command in [
        "{createRole: 'kept', roles: [], privileges: []}",
        "{createRole: 'gone', roles: [], privileges: []}",
        "{createRole: 'heir', roles: [{role: 'kept', db: 'test'}, {role: 'gone', db: 'test'}], privileges: [], $db: 'admin'}",
        "{createUser: 'u', pwd: 'p', roles: ['kept', 'gone']}",
        "{insert: 'temproles', documents: [{_id: 'test.kept', role: 'kept', db: 'test', roles: [], privileges: []}], $db: 'admin'}",
        "{_mergeAuthzCollections: 1, tempRolesCollection: 'admin.temproles', db: 'test', drop: true, $db: 'admin'}",
    ] {
        assert_eq!(code(&socket.run(command)), "0", "{command}");
    }
    for holders in ["system.users", "system.roles"] {
        let held = socket.run(&format!("{{distinct: '{holders}', key: 'roles.role', $db: 'admin'}}"));
        assert_eq!(at(&held, "values").replace(' ', ""), r#"["kept"]"#, "{holders}");
    }
}

#[test]
fn refusals_fill_neither_the_profile_nor_the_log() {
    let (server, mut root) = with_users(Server::start(&["--auth"]));
    let mut reader = signed_in(&server, "reader");
    root.run("{profile: 2}");
    assert_eq!(code(&reader.run("{drop: 'c'}")), "13");
    assert_eq!(code(&reader.run("{find: 'c'}")), "0");
    assert_eq!(at(&root.run("{count: 'system.profile', query: {user: 'reader@test'}}"), "n"), "1");

    (0..3).for_each(|_| assert_ne!(code(&reader.send(&message(0, &[9; 8])).receive().body), "0"));
    let log = at(&root.run("{getLog: 'global', $db: 'admin'}"), "log");
    assert_eq!(log.matches("Refused a message").count(), 1, "{log}");
}

#[test]
fn secrets_stay_out_of_the_log_and_files_are_private() {
    let folder = Folder::new();
    let key = folder.path().join("key");
    fs::write(&key, "abcdefgh").unwrap();
    fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(folder.failed_start(&["--keyFile", "key"]).contains("chmod 600"));
    fs::set_permissions(&key, fs::Permissions::from_mode(0o600)).unwrap();

    let (server, mut root) = with_users(folder.start(&["--keyFile", "key", "--verbose", "--slowms", "0"]));
    let mut seen = String::new();
    for socket in [&mut root, &mut Socket::to(&server)] {
        for command in ["createUser: 'u', roles: []", "createUser: 'u', roles: []", "updateUser: 'u'", "createUsr: 'u'"]
        {
            seen += &socket.run(&format!("{{{command}, pwd: 'hunter2'}}")).to_string();
        }
    }
    let change = "{$set: {credentials: 'hunter2'}}";
    let modify = format!("findAndModify: 'system.users', query: {{user: 'ghost'}}, update: {change}");
    let update = format!("update: 'system.users', updates: [{{q: {{}}, u: {change}}}]");
    for command in [format!("explain: {{{modify}}}"), format!("explain: {{{update}}}"), modify] {
        root.run(&format!("{{{command}, $db: 'admin'}}"));
    }
    assert!(seen.contains("requires authentication"), "a key file implies --auth");
    seen += &root.run("{getLog: 'global', $db: 'admin'}").to_string();
    assert!(seen.contains("Signed in") && !seen.contains("hunter2") && !seen.contains("payload"), "{seen}");
    assert_private(&server.folder.data());
}

fn assert_private(path: &Path) {
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    fs::read_dir(path).into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
}
