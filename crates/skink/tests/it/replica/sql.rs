//! SQL on the members of a set.

use super::set::Set;
use crate::harness::eventually;
use crate::sql::{ask, connect};

#[test]
fn only_the_primary_writes_and_only_with_a_majority() {
    let mut set = Set::of(3);
    for member in 0..3 {
        set.add_flags(member, "--sql-port 0");
        set.start(member);
    }
    let [mut primary, mut secondary] = [0, 1].map(|member| connect(set.servers[member].as_ref().unwrap()));
    assert_eq!(ask(&mut primary, "select * from t"), "57P03");
    set.initiate(&["", "priority: 0", "priority: 0"], "electionTimeoutMillis: 2000");

    assert_eq!(ask(&mut primary, "create table t (n int)"), "");
    assert_eq!(ask(&mut primary, "insert into t values (1); insert into t values (2)"), "");
    assert_eq!(ask(&mut primary, "select sum(n), pg_is_in_recovery() from t"), "3|f");
    eventually("the secondary has it", || (ask(&mut secondary, "select sum(n) from t") == "3").then_some(()));
    assert_eq!(ask(&mut secondary, "begin; select sum(n), pg_is_in_recovery() from t; commit"), "3|t");
    assert_eq!(ask(&mut secondary, "delete from t"), "25006");

    set.isolate(0);
    assert_eq!(ask(&mut primary, "insert into t values (4)"), "40003");
    for unconfirmed in ["select sum(n) from t", "begin; select sum(n) from t; commit"] {
        let seen = ask(&mut primary, unconfirmed);
        assert!(matches!(&seen[..], "3" | "57P03" | "40001" | "57014"), "{seen}");
    }
}
