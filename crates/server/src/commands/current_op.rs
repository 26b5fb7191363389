//! `currentOp` and `killOp`.

use skink_db::Cursor;
use skink_value::{DocBuf, DocWriter, MAX_DOCUMENT_SIZE, Number, Result, Value, error};

use crate::reports::current_op::list;
use crate::request::{Call, Switch, Truth, arguments, is_generic};

arguments! {
    struct Request {
        b"$all" => with_idle: Optional<Truth>,
        b"$ownOps" => _only_own: Optional<Truth>,
    }
}

/// The fields that are not options are a filter.
pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    let is_option = |name: &[u8]| is_generic(name) || name == b"$all" || name == b"$ownOps";
    let filter: DocBuf = call.body.iter().skip(1).filter(|field| !is_option(field.name())).collect();
    let mut listing = reply.array("inprog");
    let mut matching = Cursor::over(list(call, request.with_idle.is_on()), &filter)?;
    let is_cut_short = matching.next_batch(call.db(), call.interrupt(), usize::MAX, &mut |entry| {
        listing.size() + entry.size() < MAX_DOCUMENT_SIZE && !listing.push(entry).is_empty()
    })?;
    skink_value::ensure!(!is_cut_short, BSONObjectTooLarge, "too many operations for one reply: use $currentOp");
    Ok(())
}

arguments! {
    struct Kill<'a> {
        b"op" => operation: Required<Value<'a>>,
    }
}

pub fn kill(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let Kill { operation } = call.parse()?;
    let id = operation.as_number().and_then(Number::to_exact_i64).and_then(|id| i32::try_from(id).ok());
    let id = id.ok_or_else(|| error!(TypeMismatch, "'op' must be an operation's id, not {operation}"))?;
    call.server.peers.all().iter().for_each(|peer| peer.kill(id));
    reply.push("info", "attempting to kill op");
    Ok(())
}
