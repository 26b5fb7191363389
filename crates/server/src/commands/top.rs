//! `top`. Skink takes no locks on collections: `readLock` and `writeLock` are the reads and the writes.

use skink_value::{DocWriter, Result};

use crate::metrics::Kind;
use crate::request::Call;

type Test = fn(Kind) -> bool;

const COLUMNS: [(&str, Test); 9] = [
    ("total", |_| true),
    ("readLock", Kind::reads),
    ("writeLock", Kind::writes),
    ("queries", |kind| kind == Kind::Find),
    ("getmore", |kind| kind == Kind::GetMore),
    ("insert", |kind| kind == Kind::Insert),
    ("update", |kind| kind == Kind::Update),
    ("remove", |kind| kind == Kind::Delete),
    ("commands", |kind| kind.name() == "command"),
];

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let collections = call.db().collections(None)?;
    let existing: foldhash::HashSet<_> = collections.iter().map(|found| found.namespace.as_str().as_bytes()).collect();
    let usages = call.server.peers.with_namespaces(|namespaces| {
        namespaces.0.retain(|name, _| existing.contains(&name[..]));
        namespaces.0.clone()
    });
    let mut totals = reply.document("totals");
    totals.push("note", "all times in microseconds");
    for (name, usage) in usages {
        let mut row = totals.document(name);
        for (column, is_wanted) in COLUMNS {
            let (count, micros) = usage.total(is_wanted);
            row.document(column).push("time", micros).push("count", count);
        }
    }
    Ok(())
}
