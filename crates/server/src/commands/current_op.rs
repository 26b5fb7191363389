//! `currentOp` and `killOp`.

use skink_db::internal::Cursor;
use skink_value::{DocBuf, DocWriter, MAX_DOCUMENT_SIZE, Number, Result, Value, error};

use crate::reports::current_op::{Scope, list};
use crate::request::{Call, Switch, Truth, arguments, is_generic};
use crate::security;

arguments! {
    struct Request {
        b"$all" => with_idle: Optional<Truth>,
        b"$ownOps" => only_own: Optional<Truth>,
    }
}

/// The fields that are not options are a filter.
pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    let is_option = |name: &[u8]| is_generic(name) || name == b"$all" || name == b"$ownOps";
    let filter: DocBuf = call.body.iter().skip(1).filter(|field| !is_option(field.name())).collect();
    let (all_users, idle_connections) = (!request.only_own.is_on(), request.with_idle.is_on());
    let entries = list(call, &Scope { all_users, idle_connections, idle_cursors: false, idle_sessions: true })?;
    let mut listing = reply.array("inprog");
    let mut matching = Cursor::over(entries, &filter)?;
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
    let may_kill_any = security::may_kill_any_operation(call);
    for peer in call.server.peers.all() {
        if let Some(running) = peer.running().filter(|running| running.id == id) {
            let is_allowed = may_kill_any || running.user == Some(call.client.identity);
            skink_value::ensure!(
                is_allowed,
                Unauthorized,
                "killing another user's operation needs the killop privilege"
            );
            peer.kill(id);
        }
    }
    reply.push("info", "attempting to kill op");
    Ok(())
}
