//! Transactions under load, through crashes and against their limits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;

use mongodb::bson::{Document, doc};
use mongodb::change_stream::event::OperationType;
use mongodb::error::{Result, TRANSIENT_TRANSACTION_ERROR};
use mongodb::sync::{Client, ClientSession};
use rustix::process::Signal;

use crate::harness::{Server, code, contents, eventually};
use crate::raw::{Socket, at};

const ACCOUNTS: i32 = 8;
const OPENING_BALANCE: i32 = 100;
const SESSION: &str = "lsid: {id: BinData(4, 'AAAAAAAAAAAAAAAAAAAAAQ==')}";

/// Gives up soon after its server has gone.
fn impatient_client(server: &Server) -> Client {
    Client::with_uri_str(format!("mongodb://127.0.0.1:{}/?serverSelectionTimeoutMS=1500", server.port)).unwrap()
}

/// Reads both balances and writes new ones, so that a lost update would show in the total.
fn transfer(session: &mut ClientSession, number: i32) -> Result<()> {
    let bank = session.client().database("test");
    let accounts = bank.collection::<Document>("accounts");
    session.start_transaction().run()?;
    for (account, change) in [(number % ACCOUNTS, -7), ((number + 1 + number / ACCOUNTS % 3) % ACCOUNTS, 7)] {
        let balance = accounts
            .find_one(doc! { "_id": account })
            .session(&mut *session)
            .run()?
            .unwrap()
            .get_i32("balance")
            .unwrap();
        accounts
            .update_one(doc! { "_id": account }, doc! { "$set": { "balance": balance + change } })
            .session(&mut *session)
            .run()?;
    }
    bank.collection("ledger").insert_one(doc! { "_id": number }).session(&mut *session).run()?;
    session.commit_transaction().run()
}

fn total(session: &mut ClientSession) -> Result<i32> {
    let accounts = session.client().database("test").collection::<Document>("accounts");
    session.start_transaction().run()?;
    let mut cursor = accounts.find(doc! {}).batch_size(3).session(&mut *session).run()?;
    let total = cursor.iter(session).map(|account| Ok(account?.get_i32("balance").unwrap())).sum::<Result<i32>>()?;
    session.commit_transaction().run().map(|()| total)
}

#[test]
fn transfers_keep_their_total_through_crashes_and_a_resumed_stream_sees_each_once() {
    let mut server = Server::start(&[]);
    server
        .collection("accounts")
        .insert_many((0..ACCOUNTS).map(|id| doc! { "_id": id, "balance": OPENING_BALANCE }))
        .run()
        .unwrap();
    server.database().create_collection("ledger").run().unwrap();
    let mut token = server.database().watch().run().unwrap().resume_token();
    let (next, acknowledged, mut events) = (AtomicI32::new(0), Mutex::new(BTreeSet::new()), Vec::new());

    for round in 1..=4 {
        let client = impatient_client(&server);
        client.database("admin").run_command(doc! { "ping": 1 }).run().unwrap();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let mut session = client.start_session().run().unwrap();
                    loop {
                        let number = next.fetch_add(1, Ordering::Relaxed);
                        match transfer(&mut session, number) {
                            Ok(()) => _ = acknowledged.lock().unwrap().insert(number),
                            Err(error)
                                if error.contains_label(TRANSIENT_TRANSACTION_ERROR)
                                    && error.to_string().contains("WriteConflict") =>
                            {
                                _ = session.abort_transaction().run();
                            }
                            Err(_) => return,
                        }
                    }
                });
            }
            scope.spawn(|| {
                let mut session = client.start_session().run().unwrap();
                while let Ok(total) = total(&mut session) {
                    assert_eq!(total, ACCOUNTS * OPENING_BALANCE);
                }
            });
            scope.spawn(|| {
                let Ok(mut stream) = client.database("test").watch().resume_after(token.clone()).batch_size(2).run()
                else {
                    return;
                };
                while let Some(Ok(event)) = stream.next() {
                    token = Some(event.id.clone());
                    events.push(event);
                }
            });
            eventually("transfers commit", || (acknowledged.lock().unwrap().len() >= 60 * round).then_some(()));
            if round == 2 {
                client.database("admin").run_command(doc! { "fsync": 1 }).run().unwrap();
            }
            server.signal(Signal::KILL);
        });
        server = server.kill().start(&[]);
    }

    let ledger: BTreeSet<i32> =
        contents(&server.collection("ledger")).iter().map(|entry| entry.get_i32("_id").unwrap()).collect();
    assert!(ledger.is_superset(&acknowledged.lock().unwrap()));
    let mut stream = server.database().watch().resume_after(token).run().unwrap();
    events.extend((events.len()..3 * ledger.len()).map(|_| stream.next().unwrap().unwrap()));
    assert!(stream.next_if_any().unwrap().is_none());

    // Played back in order, the events pass only through states that add up, and end in the one that is stored.
    let mut balances: BTreeMap<i32, i32> = (0..ACCOUNTS).map(|id| (id, OPENING_BALANCE)).collect();
    let mut seen = BTreeSet::new();
    assert!(events.chunks(3).is_sorted_by(|a, b| a[0].cluster_time < b[0].cluster_time));
    for [from, to, entry] in events.as_chunks().0 {
        for update in [from, to] {
            let balance = update.update_description.as_ref().unwrap().updated_fields.get_i32("balance").unwrap();
            balances.insert(update.document_key.as_ref().unwrap().get_i32("_id").unwrap(), balance);
        }
        assert_eq!((&entry.operation_type, entry.cluster_time), (&OperationType::Insert, from.cluster_time));
        assert!(seen.insert(entry.document_key.as_ref().unwrap().get_i32("_id").unwrap()));
        assert_eq!(balances.values().sum::<i32>(), ACCOUNTS * OPENING_BALANCE);
    }
    assert_eq!(seen, ledger);
    let expected: Vec<_> = balances.iter().map(|(id, balance)| doc! { "_id": id, "balance": balance }).collect();
    assert_eq!(contents(&server.collection("accounts")), expected);
}

#[test]
fn a_commit_or_a_write_that_is_sent_again_after_a_crash_takes_effect_once() {
    let server = Server::start(&[]);
    let increment = "findAndModify: 'c', query: {_id: 1}, update: {$inc: {n: 1}}, upsert: true, new: true";
    let write = format!("{{{increment}, lsid: {{id: BinData(4, 'AAAAAAAAAAAAAAAAAAAAAg==')}}, txnNumber: Long(5)}}");
    let commit = |number| {
        format!("{{commitTransaction: 1, {SESSION}, txnNumber: Long({number}), autocommit: false, $db: 'admin'}}")
    };
    let start = |number| {
        format!("{{{increment}, {SESSION}, txnNumber: Long({number}), autocommit: false, startTransaction: true}}")
    };
    let mut socket = Socket::to(&server);
    for command in [&write, &start(1), &commit(1), &start(2)] {
        assert_eq!(at(&socket.run(command), "ok"), "1.0");
    }

    let server = server.kill().start(&[]);
    let mut socket = Socket::to(&server);
    assert_eq!(at(&socket.run(&write), "value.n"), "1");
    assert_eq!(at(&socket.run(&commit(1)), "ok"), "1.0");
    assert_eq!(at(&socket.run(&commit(2)), "codeName"), "\"NoSuchTransaction\"");
    assert_eq!(contents(&server.collection("c")), [doc! { "_id": 1, "n": 2 }]);
}

#[test]
fn a_plain_write_waits_for_a_transaction_that_runs_out_of_time() {
    let server = Server::start(&["--setParameter", "transactionLifetimeLimitSeconds=1"]);
    let (items, mut session) = (server.collection("c"), Socket::to(&server));
    items.insert_one(doc! { "_id": 1, "n": 0 }).run().unwrap();
    let part = format!("{SESSION}, txnNumber: Long(1), autocommit: false");
    session.run(&format!("{{findAndModify: 'c', update: {{$inc: {{n: 100}}}}, {part}, startTransaction: true}}"));
    items.update_one(doc! {}, doc! { "$inc": { "n": 1 } }).run().unwrap();
    let refusal = session.run(&format!("{{commitTransaction: 1, {part}, $db: 'admin'}}"));
    assert!(at(&refusal, "errmsg").contains("transactionLifetimeLimitSeconds"), "{refusal}");
    assert_eq!(contents(&items), [doc! { "_id": 1, "n": 1 }]);
}

#[test]
fn a_transaction_that_is_too_large_fails_and_leaves_room_for_the_next() {
    let server = Server::start(&["--cache-size", "64MB"]);
    let client = server.client();
    let (items, mut session) = (client.database("test").collection("c"), client.start_session().run().unwrap());
    for (count, outcome) in [(9, Err(388)), (7, Ok(()))] {
        session.start_transaction().run().unwrap();
        let insert = |_| items.insert_one(doc! { "text": "x".repeat(8 << 20) }).session(&mut session).run().map(drop);
        assert_eq!((0..count).try_for_each(insert).map_err(|error| code(&error)), outcome);
        session.abort_transaction().run().unwrap();
    }
}

#[test]
fn an_index_build_waits_for_a_transaction_that_has_claimed_its_collection_without_stopping_others() {
    let server = Server::start(&[]);
    let (mut session, mut builder) = (Socket::to(&server), Socket::to(&server));
    session.run("{createIndexes: 'c', indexes: [{key: {tags: 1}, name: 'tags'}]}");
    let part = format!("{SESSION}, txnNumber: Long(1), autocommit: false");
    // The first array in an index changes the collection's entry in the catalog.
    session.run(&format!("{{insert: 'c', documents: [{{tags: [1, 2], n: 1}}], {part}, startTransaction: true}}"));
    thread::scope(|scope| {
        let build = scope.spawn(|| builder.run("{createIndexes: 'c', indexes: [{key: {n: 1}, name: 'n'}]}"));
        (0..50).for_each(|_| _ = server.collection("c").insert_one(doc! { "n": 1 }).run().unwrap());
        assert_eq!(at(&session.run(&format!("{{commitTransaction: 1, {part}, $db: 'admin'}}")), "ok"), "1.0");
        assert_eq!(at(&build.join().unwrap(), "ok"), "1.0");
    });
    assert_eq!(at(&session.run("{count: 'c', query: {n: 1}, hint: 'n'}"), "n"), "51");
}

#[test]
fn a_set_of_one_serves_snapshot_reads_and_remembers_its_name() {
    let server = Server::start(&["--replSet", "rs0"]);
    let config = format!("{{_id: 'rs0', members: [{{_id: 0, host: '127.0.0.1:{}'}}]}}", server.port);
    Socket::to(&server).run(&format!("{{replSetInitiate: {config}, $db: 'admin'}}"));
    let client = Client::with_uri_str(format!("{}&replicaSet=rs0", server.uri())).unwrap();
    let (items, mut session) =
        (client.database("test").collection("c"), client.start_session().snapshot(true).run().unwrap());
    for id in 0..3 {
        items.insert_one(doc! { "_id": id }).run().unwrap();
        assert_eq!(items.count_documents(doc! {}).session(&mut session).run().unwrap(), 1);
        client.database("admin").run_command(doc! { "fsync": 1 }).run().unwrap();
    }
    drop((items, session, client));

    let folder = server.kill();
    assert!(folder.failed_start(&["--replSet", "other"]).contains("belongs to the replica set 'rs0'"));
    let server = folder.start(&["--replSet", "rs0"]);
    let hello = || Socket::to(&server).run("{hello: 1}");
    assert_eq!(at(&hello(), "setName"), "\"rs0\"");
    crate::harness::eventually("it is the primary", || (at(&hello(), "isWritablePrimary") == "true").then_some(()));
}

#[test]
fn a_driver_that_would_refuse_transactions_is_told_of_a_router() {
    let server = Server::start(&[]);
    let hello = |driver| Socket::to(&server).run(&format!("{{hello: 1, client: {{driver: {{name: '{driver}'}}}}}}"));
    assert_eq!(at(&hello("mongo-csharp-driver"), "msg"), "\"isdbgrid\"");
    assert!(!hello("PyMongo").contains("msg"));
}
