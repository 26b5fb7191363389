//! Being the primary: taking the store's lead once Raft has given it, and giving it up.
//!
//! Invariant: clients are let in only after the term's first entry is committed, and while a majority answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use openraft::async_runtime::WatchReceiver;
use openraft::{Instant as _, RaftMetrics, ServerState};
use parking_lot::Mutex;
use skink_store::Lead;
use skink_value::{Result, bail, ensure, error};

use crate::handle::StepDown;
use crate::node::Node;
use crate::raft::{NodeId, Types, entry_id};

const POLL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Leadership {
    /// Held to begin or end a lead.
    changing: tokio::sync::Mutex<()>,
    /// The lead that clients are let into, and its term.
    open: Mutex<Option<(Lead, u64)>>,
    /// The term that it has given up, and when.
    yielded: Mutex<Option<(u64, Instant)>>,
    frozen_until: Mutex<Option<Instant>>,
}

impl Leadership {
    pub fn open(&self) -> Option<(Lead, u64)> {
        *self.open.lock()
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen_until.lock().is_some_and(|until| Instant::now() < until)
    }

    pub fn freeze(&self, time: Duration) {
        *self.frozen_until.lock() = Instant::now().checked_add(time);
    }
}

impl Node {
    pub fn metrics(&self) -> Option<RaftMetrics<Types>> {
        self.raft().ok().map(|raft| raft.metrics().borrow_watched().clone())
    }

    /// Makes the store's lead follow Raft's.
    pub async fn follow_leadership(self: &Arc<Self>) {
        let Ok(_alone) = self.leadership.changing.try_lock() else { return };
        let metrics = self.metrics().filter(|metrics| metrics.state == ServerState::Leader);
        let is_only_voter =
            |metrics: &RaftMetrics<Types>| metrics.membership_config.voter_ids().all(|voter| voter == self.id);
        let has_majority = |metrics: &&RaftMetrics<Types>| {
            is_only_voter(metrics)
                || metrics.last_quorum_acked.is_some_and(|acked| acked.elapsed() < 2 * self.election_timeout())
        };
        let (term, yielded) = (
            metrics.as_ref().filter(has_majority).map(|metrics| metrics.current_term),
            *self.leadership.yielded.lock(),
        );
        if let Some((lead, _)) =
            self.leadership.open().filter(|&(lead, open)| term != Some(open) || lead != self.store.lead())
        {
            if metrics.is_some() && lead == self.store.lead() {
                tracing::warn!("Stepping down, because no majority answers");
            }
            self.close_lead();
        }
        if let Some((_, when)) =
            yielded.filter(|(yielded, _)| metrics.is_some_and(|metrics| metrics.current_term == *yielded))
        {
            // The heir has not taken over. Raft has no other way to stop leading.
            if when.elapsed() > self.election_timeout() {
                _ = self.without_raft(|_| Ok(())).await;
            }
        } else if let Some(term) = term.filter(|_| self.leadership.open().is_none()) {
            self.open_lead(term).await;
        }
    }

    /// A voter that may not be primary can still be the only one left with the latest entries, and then nobody else can win.
    /// It has itself elected, brings another up to date, and hands over.
    pub fn must_stand_in(&self) -> bool {
        let is_leaderless =
            self.heard_from_leader.lock().is_none_or(|heard| heard.elapsed() > 2 * self.election_timeout());
        let best =
            self.contacts.reports().into_values().filter(|report| report.may_stand).map(|report| report.logged).max();
        is_leaderless
            && self.store.standing().membership().is_some()
            && best.is_some_and(|best| best < self.store.last_sequenced().entry)
    }

    async fn open_lead(self: &Arc<Self>, term: u64) {
        let last = self.store.standing().last;
        if last.entry.term != term || last != self.store.last_sequenced() {
            return;
        }
        self.publish_view();
        if !self.may_stand() {
            if let Some((heir, raft)) = self.heir(None, true).zip(self.raft().ok()) {
                *self.leadership.yielded.lock() = Some((term, Instant::now()));
                _ = raft.trigger().transfer_leader(heir).await;
            }
            return;
        }
        _ = self.with_host(|host| host.await_writers()).await;
        let proposed = self.proposed.clone();
        if let Ok(lead) = self.store.begin_lead(term, Arc::new(move || proposed.send_replace(()))) {
            _ = self.with_host(|host| host.prepare_to_lead()).await;
            *self.leadership.open.lock() = Some((lead, term));
        }
    }

    fn close_lead(&self) {
        *self.leadership.open.lock() = None;
        self.store.end_lead();
        self.lent.release();
        self.publish_view();
        self.host.get().inspect(|host| host.has_stepped_down());
    }

    /// Stops taking writes, waits for another member to have them all, and has that one elected at once.
    pub async fn step_down(
        self: &Arc<Self>,
        StepDown { freeze, patience, is_forced }: StepDown,
        preferred: Option<NodeId>,
    ) -> Result<()> {
        let _alone = self.leadership.changing.lock().await;
        let (lead, term) =
            self.leadership.open().ok_or_else(|| error!(NotWritablePrimary, "not primary, so it cannot step down"))?;
        let deadline = Instant::now() + patience;
        self.contacts.refresh(self).await;
        // Writes are stopped only for a member that could take over.
        while self.heir(preferred, false).is_none() && Instant::now() < deadline && !is_forced {
            tokio::time::sleep(POLL).await;
        }
        let nobody = "no secondary that can be primary has caught up";
        ensure!(
            is_forced || self.heir(preferred, false).is_some(),
            ExceededTimeLimit,
            "{nobody}. Use force: true to step down anyway"
        );

        *self.leadership.open.lock() = None;
        self.publish_view();
        self.store.stop_proposing();
        let deadline = deadline.max(Instant::now() + self.election_timeout() / 4);
        let heir = loop {
            match self.heir(preferred, true) {
                None if Instant::now() < deadline
                    && self.store.lead() == lead
                    && self.heir(preferred, false).is_some() =>
                {
                    tokio::time::sleep(POLL).await
                }
                heir => break heir,
            }
        };
        self.close_lead();
        if heir.is_none() && !is_forced {
            bail!(ExceededTimeLimit, "{nobody}");
        }
        tracing::info!("Stepped down");
        self.leadership.freeze(freeze);
        *self.leadership.yielded.lock() = Some((term, Instant::now()));
        if let Ok(raft) = self.raft() {
            raft.runtime_config().elect(self.may_stand());
            match heir {
                Some(heir) => _ = raft.trigger().transfer_leader(heir).await,
                None => _ = self.without_raft(|_| Ok(())).await,
            }
        }
        Ok(())
    }

    /// The voter with the highest priority that may stand, and if `is_ready`, has every entry.
    pub fn heir(&self, preferred: Option<NodeId>, is_ready: bool) -> Option<NodeId> {
        let (metrics, config, roster) = (self.metrics()?, self.config()?, self.roster()?);
        let (last, matched) = (self.store.last_sequenced().entry, metrics.replication?);
        let has_all = |node| {
            self.store.standing().last.entry == last
                && matched.get(&node).is_some_and(|id| entry_id(id.as_ref()) == last)
        };
        let candidates = self.contacts.reports().into_iter().filter_map(|(host, report)| {
            let is_fit = report.node != self.id && report.may_stand && roster.has_voter(report.node);
            let is_wanted =
                preferred.is_none_or(|preferred| preferred == report.node) && (!is_ready || has_all(report.node));
            Some((
                config.member(&host).filter(|member| member.is_electable() && is_fit && is_wanted)?.priority,
                report.node,
            ))
        });
        candidates.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, node)| node)
    }
}
