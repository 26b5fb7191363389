//! The commands that start, keep, end and kill sessions, and those that end a transaction.

use foldhash::HashSet;
use skink_value::{Doc, DocWriter, Error, Result, Value, error};

use crate::request::{Arguments, Call, List, Session, Uuid, arguments};
use crate::sessions::{SessionId, TIMEOUT_MINUTES, Turn};

pub fn start(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let id = Uuid::random()?;
    call.server.sessions.touch(SessionId { id, user: call.client.identity })?;
    reply.document("id").push("id", id.value());
    reply.push("timeoutMinutes", TIMEOUT_MINUTES);
    Ok(())
}

pub fn refresh(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    named(call)?.into_iter().try_for_each(|session| call.server.sessions.touch(session))
}

pub fn end(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.server.end_sessions(&named(call)?);
    Ok(())
}

/// Reaches only the caller's own sessions: those named, or all.
pub fn kill(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.required_subject::<Value<'_>>()?;
    let sessions = named(call)?;
    kill_where(call, |session| {
        if sessions.is_empty() { session.user == call.client.identity } else { sessions.contains(&session) }
    });
    Ok(())
}

pub fn kill_all(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let users = crate::reports::identities(call.required_subject()?)?;
    kill_where(call, |session| users.is_empty() || users.contains(&session.user));
    Ok(())
}

arguments! {
    struct Pattern<'a> {
        b"lsid" => session: Optional<Session<'a>>,
    }
}

pub fn kill_by_pattern(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let read = |pattern: &Doc| match Pattern::from_document("pattern", pattern) {
        Ok(pattern) => Ok(pattern.session.map(|session| session.id)),
        Err(_) if ["uid", "users", "roles"].iter().any(|name| pattern.contains(name)) => {
            Err(Error::unsupported("patterns of sessions other than by lsid"))
        }
        Err(error) => Err(error),
    };
    let ids: HashSet<Option<Uuid>> =
        call.required_subject::<List<'_, &Doc>>()?.iter().map(read).collect::<Result<_>>()?;
    kill_where(call, |session| ids.is_empty() || ids.contains(&None) || ids.contains(&Some(session.id)));
    Ok(())
}

pub(super) fn kill_where(call: &Call<'_>, is_chosen: impl Fn(SessionId) -> bool) {
    for peer in call.server.peers.all().iter().filter(|peer| peer.id != call.client.peer.id) {
        peer.running()
            .filter(|running| running.session.is_some_and(&is_chosen))
            .inspect(|running| peer.kill(running.id));
    }
    call.server.interrupt_sessions(is_chosen);
}

fn named(call: &mut Call<'_>) -> Result<HashSet<SessionId>> {
    call.parse::<()>()?;
    if call.subject::<Value<'_>>()?.is_nullish() {
        return Ok(HashSet::default());
    }
    let user = call.client.identity;
    Ok(call.subject::<List<'_, Session<'_>>>()?.iter().map(|session| SessionId { id: session.id, user }).collect())
}

arguments! {
    struct Ending<'a> {
        b"recoveryToken" => _names_a_shard: Optional<&'a Doc>,
    }
}

pub fn commit_transaction(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    turn(call)?.commit()
}

pub fn abort_transaction(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    turn(call)?.abort()
}

fn turn<'c, 'a>(call: &'c mut Call<'a>) -> Result<&'c mut Turn<'a>> {
    call.parse::<Ending<'_>>()?;
    let name = call.command.name;
    call.turn.as_mut().ok_or_else(|| error!(125, "{name} must be run within a transaction"))
}
