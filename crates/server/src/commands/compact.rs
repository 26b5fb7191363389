//! `compact`. All collections share one file, so it is that which shrinks, whichever is named.

use skink_value::{DocWriter, Result, ensure};

use crate::reply::count;
use crate::request::{Call, Switch, Truth, arguments};

arguments! {
    struct Request {
        b"dryRun" => dry_run: Optional<Truth>,
        b"freeSpaceTargetMB" => least_mebibytes: Optional<u64>,
        b"force" => _even_on_a_primary: Optional<Truth>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    let (db, namespace) = (call.db(), call.namespace()?);
    ensure!(db.collection(&namespace)?.is_some(), NamespaceNotFound, "the collection {namespace} does not exist");
    let spare = db.storage_report()?.spare_bytes;
    let is_worth_it = request.least_mebibytes.is_none_or(|least| spare >> 20 >= least);
    if request.dry_run.is_on() {
        reply.push("estimatedBytesFreed", count(if is_worth_it { spare } else { 0 }));
    } else {
        reply.push("bytesFreed", count(if is_worth_it { db.compact(call.interrupt())? } else { 0 }));
    }
    Ok(())
}
