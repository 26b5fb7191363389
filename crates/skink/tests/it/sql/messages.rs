//! The order of messages, and what becomes of bad ones.

use std::io::{Read, Write};

use super::start;
use super::wire::{SYNC, Wire, bind, describe, execute, message, parse, query, run, startup};

#[test]
fn a_simple_query_is_one_transaction() {
    let server = start("");
    let mut wire = Wire::ready(&server);
    for (text, replies) in [
        (" ; -- nothing", "I Z(I)"),
        ("create table t (n int)", "C(CREATE TABLE) Z(I)"),
        ("insert into t values (1); select 1 / 0; insert into t values (2)", "C(INSERT 0 1) E(22012) Z(I)"),
        ("insert into t values (3); selec", "E(42601) Z(I)"),
        ("insert into t values (4); select n from t", "C(INSERT 0 1) T D(4) C(SELECT 1) Z(I)"),
        ("begin; delete from t", "C(BEGIN) C(DELETE 1) Z(T)"),
        ("selec", "E(42601) Z(E)"),
        ("select 1", "E(25P02) Z(E)"),
        ("commit", "C(ROLLBACK) Z(I)"),
        ("select n from t", "T D(4) C(SELECT 1) Z(I)"),
        ("begin; savepoint a; savepoint b; rollback to a", "C(BEGIN) C(SAVEPOINT) C(SAVEPOINT) C(ROLLBACK) Z(T)"),
        (
            "delete from t; savepoint c; rollback to c; release c",
            "C(DELETE 1) C(SAVEPOINT) C(ROLLBACK) C(RELEASE) Z(T)",
        ),
        ("rollback to a", "E(0A000) Z(E)"),
        (
            "rollback; begin; savepoint a; release a; release a",
            "C(ROLLBACK) C(BEGIN) C(SAVEPOINT) C(RELEASE) E(3B001) Z(E)",
        ),
        ("rollback", "C(ROLLBACK) Z(I)"),
        ("set application_name = 'report'", "C(SET) S(application_name=report) Z(I)"),
        ("discard all", "C(DISCARD ALL) S(application_name) Z(I)"),
    ] {
        assert_eq!(wire.exchange(&[&query(text)]), replies, "{text}");
    }
}

#[test]
fn an_error_skips_to_sync_and_undoes_its_batch() {
    let server = start("");
    let mut wire = Wire::ready(&server);
    wire.exchange(&[&query("create table t (n int)")]);
    let insert = run("insert into t values (1)");
    let replies = wire.exchange(&[&insert, &run("select 1 / (n - 1) from t"), &insert, &query("select 1"), SYNC]);
    assert_eq!(replies, "1 2 C(INSERT 0 1) 1 2 E(22012) Z(I)");
    assert_eq!(wire.exchange(&[&insert, &insert, SYNC]), "1 2 C(INSERT 0 1) 1 2 C(INSERT 0 1) Z(I)");
    assert_eq!(wire.exchange(&[&run("select count(*) from t"), &run(""), SYNC]), "1 2 D(2) C(SELECT 1) 1 2 I Z(I)");
}

#[test]
fn portals_are_suspended_and_run_once() {
    let server = start("");
    let mut wire = Wire::ready(&server);
    wire.exchange(&[&query("create table t (n int)")]);
    wire.exchange(&[&query("begin")]);
    let series = parse("s", "select * from generate_series(1, $1)", &[23]);
    let replies = wire.exchange(&[&series, &describe("Ss"), &bind("p", "s", false, &[b"3"]), &execute("p", 2), SYNC]);
    assert_eq!(replies, "1 t T 2 D(1) D(2) s Z(T)");
    assert_eq!(wire.exchange(&[&execute("p", 2), &execute("p", 0), SYNC]), "D(3) C(SELECT 1) C(SELECT 0) Z(T)");
    wire.exchange(&[&query("commit")]);
    assert_eq!(wire.exchange(&[&execute("p", 0), SYNC]), "E(34000) Z(I)");

    let insert =
        [parse("", "insert into t values (7) returning n", &[]), bind("", "", false, &[]), describe("P")].concat();
    assert_eq!(wire.exchange(&[&insert, SYNC]), "1 2 T Z(I)");
    assert_eq!(
        wire.exchange(&[&insert, &execute("", 0), &execute("", 0), SYNC]),
        "1 2 T D(7) C(INSERT 0 1) C(INSERT 0 1) Z(I)"
    );
    assert_eq!(wire.exchange(&[&query("select count(*) from t")]), "T D(1) C(SELECT 1) Z(I)");

    assert_eq!(wire.exchange(&[&series, SYNC]), "E(42P05) Z(I)");
    assert_eq!(wire.exchange(&[&query("DEALLOCATE s;")]), "C(DEALLOCATE) Z(I)");
    assert_eq!(wire.exchange(&[&series, &message(b'C', b"Ss\0"), &describe("Ss"), SYNC]), "1 3 E(26000) Z(I)");
}

#[test]
fn a_bad_message_is_an_error_and_the_connection_goes_on() {
    let server = start("");
    let mut wire = Wire::ready(&server);
    let given =
        |oid, is_binary, value: &[u8]| [parse("", "select $1", &[oid]), bind("", "", is_binary, &[value])].concat();
    let words = |words: &[i32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    let portals: Vec<u8> = (0..=100).flat_map(|number| bind(&format!("p{number}"), "", false, &[])).collect();
    for (bad, state) in [
        (message(b'P', b"\0select 1"), "08P01"),
        (message(b'P', b"\0select 1\0\xff\xff"), "08P01"),
        (message(b'P', b"\0select '\xff'\0\0\0"), "22021"),
        (message(b'D', b"X\0"), "08P01"),
        (message(b'P', &vec![b' '; 48_000_001]), "54000"),
        (parse("", "select 1; select 2", &[]), "42601"),
        (parse("", "select $1", &[600]), "0A000"),
        ([parse("", "select $1", &[]), bind("", "", false, &[])].concat(), "08P01"),
        ([parse("", "select 1", &[]), portals].concat(), "54000"),
        (given(23, false, b"x"), "22P02"),
        (given(23, true, b"\0\0\0"), "22P03"),
        (given(1114, true, &i64::MAX.to_be_bytes()), "22008"),
        (given(1700, true, &words(&[1 << 16, 0, -1])), "22P03"),
        (given(1007, false, b"{1,"), "22P02"),
        (given(1007, false, "{".repeat(10_000).as_bytes()), "22P02"),
        (given(1007, true, &words(&[1, 0, 23, i32::MAX, 1])), "08P01"),
        (given(1007, true, &words(&[i32::MAX, 0, 23])), "22P03"),
    ] {
        let replies = wire.exchange(&[&bad, SYNC]);
        assert!(
            replies.ends_with(&format!("E({state}) Z(I)")),
            "{replies} for {}",
            bad[..bad.len().min(60)].escape_ascii()
        );
    }
    assert_eq!(
        wire.exchange(&[&given(1007, false, b"{{1, NULL},{ 3,\"4\"}}"), &execute("", 0), SYNC]),
        "1 2 D([[1, null], [3, 4]]) C(SELECT 1) Z(I)"
    );
}

#[test]
fn mutated_messages_never_meet_a_fault() {
    let server = start("");
    let (mut wire, mut random) = (Wire::ready(&server), fastrand::Rng::with_seed(8));
    let oids = [0, 16, 17, 20, 21, 23, 25, 700, 701, 1007, 1009, 1082, 1083, 1114, 1186, 1231, 1700, 2950, 3802];
    for _ in 0..2000 {
        let length = random.choice([0, 1, 2, 4, 8, 8, 10, 16, 24]).unwrap();
        let value: Vec<u8> = (0..length).map(|_| random.choice(*b"\0\0\0\x01\x7f\x80\xff{}\",1").unwrap()).collect();
        let mut bound = bind("", "", random.bool(), &[&value]);
        let (place, byte) = (random.usize(5..2 * bound.len()), random.u8(..));
        bound.get_mut(place).into_iter().for_each(|old| *old = byte);
        let parsed = parse("", "select $1", &[random.choice(oids).unwrap()]);
        let replies = wire.exchange(&[&parsed, &bound, &describe("P"), &execute("", 0), SYNC]);
        assert!(replies.ends_with("Z(I)") && !replies.contains("XX000"), "{replies} for {}", bound.escape_ascii());
    }
}

#[test]
fn what_cannot_be_framed_or_begun_ends_the_connection() {
    let server = start("--setParameter stalledConnectionTimeoutMillis=1000");
    let mut silent = Wire::open(&server);
    for bad in [&b"Q\0\0\0\x03"[..], b"Q\xff\xff\xff\xff", b"?\0\0\0\x04"] {
        assert_eq!(Wire::ready(&server).exchange(&[bad]), "E(08P01) EOF");
    }
    for (bad, state) in [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "08P01"),
        (startup(2 << 16, ""), "0A000"),
        (startup(3 << 16, "database\0test\0\0"), "28000"),
        (startup(3 << 16, "user\0u\0database\0a.b\0\0"), "3D000"),
        (startup(3 << 16, "user\0u\0client_encoding\0LATIN1\0\0"), "22023"),
        (startup(3 << 16, "user\0u\0options\0-c work_mem=1GB\0\0"), "42704"),
    ] {
        let replies = Wire::open(&server).exchange(&[&bad]);
        assert!(replies.ends_with(&format!("E({state}) EOF")), "{replies}");
    }
    assert_eq!(silent.receive(), "EOF");
}

#[test]
fn a_newer_client_is_told_what_the_server_lacks() {
    let server = start("");
    let (mut wire, mut answer) = (Wire::open(&server), [0]);
    for encryption in [5680, 5679] {
        wire.0.write_all(&startup(1234 << 16 | encryption, "")).unwrap();
        wire.0.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"N");
    }
    let replies = wire.exchange(&[&startup(3 << 16 | 2, "user\0u\0_pq_.new\0on\0TimeZone\0Asia/Tokyo\0\0")]);
    assert!(replies.starts_with("v R K") && replies.ends_with("S(TimeZone=UTC) Z(I)"), "{replies}");
}
