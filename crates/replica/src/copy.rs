//! Both ends of a copy, by which a member that the log cannot bring up to date gets the primary's data.
//!
//! Invariant: a member gives up its data only for an original whose last entry its own log lacks. Whatever it has
//! acknowledged is then either in the original, or was never committed.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use openraft::Snapshot;
use parking_lot::Mutex;
use skink_store::{EntryId, Membership, Original, Role, Stamp, Standing, Store};

use crate::net::{CopyEnd, Dialer, Reply, Request, unexpected};
use crate::node::Node;
use crate::raft::{Ballot, Roster, SnapshotData, meta_of};

/// How long a copy that has been broken off can be taken up again.
const KEPT_FOR: Duration = Duration::from_mins(10);

/// The original of the copies that are unfinished, with the time of its last use.
#[derive(Default)]
pub struct Lent(Mutex<Option<(Arc<Original>, Instant)>>);

impl Lent {
    pub fn get(&self) -> Option<Arc<Original>> {
        let mut lent = self.0.lock();
        lent.take_if(|(_, used)| used.elapsed() > KEPT_FOR);
        lent.as_ref().map(|(original, _)| Arc::clone(original))
    }

    fn keep(&self, original: &Arc<Original>) {
        original.protect();
        *self.0.lock() = Some((Arc::clone(original), Instant::now()));
    }

    pub fn release(&self) {
        *self.0.lock() = None;
    }
}

/// Returns the receiver's vote.
pub async fn send(node: &Node, dialer: &mut Dialer, vote: Ballot, original: Arc<Original>) -> io::Result<Ballot> {
    let (last, host) = (original.standing.last, dialer.host.clone());
    let total_bytes = original.tables.iter().map(|(_, totals)| totals.value_bytes.unsigned_abs()).sum();
    let mut place = match dialer.call(|| Request::BeginCopy { vote, last, total_bytes }).await? {
        Reply::CopyFrom(place) => place,
        Reply::HasVoted(vote) => return Ok(vote),
        _ => return Err(unexpected()),
    };
    tracing::info!(host, total_bytes, from_byte = place.bytes, "Sending a copy of the data");
    let (link, mut sending) = (dialer.link().await?, None);
    loop {
        node.lent.keep(&original);
        // The next part is read while the last is on its way.
        let (source, from) = (Arc::clone(&original), place.clone());
        let part = node.blocking(move |_| source.part(&from)).await;
        let part = part.inspect_err(|error| node.warn_once(format!("Cannot read the data for {host}: {error}")))?;
        if let Some(sent) = sending.take() {
            sent.await?;
        }
        let Some((bytes, next)) = part else { break };
        sending = Some(link.call(Request::Part { last, place: std::mem::replace(&mut place, next), bytes }));
    }
    let membership =
        original.standing.membership().map(|known| (known.since, known.bytes.to_vec())).ok_or_else(unexpected)?;
    let end = CopyEnd { vote, last, membership, tables: original.tables.clone(), next_table: original.next_table };
    let Reply::HasVoted(vote) = link.call(Request::EndCopy(Box::new(end))).await? else { return Err(unexpected()) };
    tracing::info!(host, "Sent the copy");
    node.contacts.note_progress(&host);
    node.lent.release();
    Ok(vote)
}

pub async fn begin(node: &Arc<Node>, vote: Ballot, last: Stamp, total_bytes: u64) -> io::Result<Reply> {
    if let Some(own) = node.identity().vote.filter(|own| own.term > vote.term) {
        return Ok(Reply::HasVoted(own));
    }
    let begin = move |store: &Store| {
        let place = (!has_entry(store, last.entry)).then(|| store.begin_copy(last)).transpose()?;
        store.sync().map(|()| place)
    };
    let Some(place) = node.without_raft(begin).await? else {
        return Ok(Reply::HasVoted(node.identity().vote.unwrap_or(vote)));
    };
    node.change_identity(|identity| identity.has_joined = true).await?;
    node.bytes_to_copy.store(total_bytes, Ordering::Relaxed);
    tracing::info!(total_bytes, from_byte = place.bytes, "Copying the primary's data");
    Ok(Reply::CopyFrom(place))
}

fn has_entry(store: &Store, wanted: EntryId) -> bool {
    let standing = store.standing();
    let is_pending =
        || store.recent_entries(wanted.index..wanted.index + 1, 1).iter().flatten().any(|entry| entry.id() == wanted);
    standing.membership().is_some() && (standing.last.entry.index >= wanted.index || is_pending())
}

pub async fn end(
    node: &Arc<Node>,
    CopyEnd { vote, last, membership: (since, bytes), tables, next_table }: CopyEnd,
) -> io::Result<Reply> {
    let now = node.store.standing();
    if now.last != last || !matches!(now.role, Role::Copying(Some(_))) {
        return Err(io::Error::other("another copy has begun"));
    }
    let checked = node.blocking(move |store| store.check_copy(&tables)).await;
    checked.inspect_err(|error| tracing::error!(%error, "The copy will be made again"))?;
    let standing = Standing { last, role: Role::Member(Membership { since, bytes: bytes.into() }) };
    let roster = standing.membership().map(|known| Roster::decode(&known.bytes)).transpose()?;
    let source = roster.and_then(|mut roster| roster.hosts.remove(&vote.node)).unwrap_or_default();
    node.with_host(move |host| host.note_copy(vote.node, source, last.timestamp, next_table)).await?;
    let snapshot = Snapshot { meta: meta_of(&standing)?, snapshot: SnapshotData::Copied { standing, next_table } };
    let response = node.raft()?.install_full_snapshot(vote.into(), snapshot).await.map_err(io::Error::other)?;
    tracing::info!("Copied the primary's data");
    node.read_config()?;
    if node.has_old_timers() {
        node.without_raft(|_| Ok(())).await?;
    }
    Ok(Reply::HasVoted(Ballot::from(&response.vote)))
}
