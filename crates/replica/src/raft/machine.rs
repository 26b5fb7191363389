//! Raft's state machine is the store too. An entry is in the memtable once it is logged, so applying only publishes it.

use std::io;
use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{RaftSnapshotBuilder, Snapshot, SnapshotMeta, StoredMembership};
use skink_store::{Original, Standing, TableId};

use super::{Types, decode_membership, optional_log_id};
use crate::node::Node;

#[derive(Clone)]
pub struct Machine(pub Arc<Node>);

pub enum SnapshotData {
    ToSend(Arc<Original>),
    /// The store holds all of it, and is yet to be told so.
    Copied {
        standing: Standing,
        next_table: TableId,
    },
}

pub fn meta_of(standing: &Standing) -> io::Result<SnapshotMetaOf<Types>> {
    let Some(membership) = standing.membership() else { return Ok(SnapshotMeta::default()) };
    let last_membership =
        StoredMembership::new(optional_log_id(membership.since), decode_membership(&membership.bytes)?);
    Ok(SnapshotMeta { last_log_id: optional_log_id(standing.last.entry), last_membership })
}

fn snapshot_of(original: Arc<Original>) -> io::Result<SnapshotOf<Types, SnapshotData>> {
    Ok(Snapshot { meta: meta_of(&original.standing)?, snapshot: SnapshotData::ToSend(original) })
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, SnapshotData>> {
        snapshot_of(Arc::new(self.0.store.original()))
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        meta_of(&self.0.store.standing()).map(|meta| (meta.last_log_id, meta.last_membership))
    }

    async fn apply<S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send>(
        &mut self,
        mut entries: S,
    ) -> io::Result<()> {
        let (mut last, mut responders) = (0, Vec::new());
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            last = entry.log_id.index();
            responders.extend(responder);
        }
        self.0.store.commit_through(last);
        responders.into_iter().for_each(|responder| responder.send(()));
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, data: SnapshotData) -> io::Result<()> {
        let SnapshotData::Copied { standing, next_table } = data else {
            return Err(io::Error::other("nothing has been copied"));
        };
        self.0.blocking(move |store| store.finish_copy(&standing, next_table)).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, SnapshotData>>> {
        let original = self.0.lent.get().unwrap_or_else(|| Arc::new(self.0.store.original()));
        original.standing.membership().is_some().then(|| snapshot_of(original)).transpose()
    }
}
