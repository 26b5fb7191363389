//! Looks after a member, a round at a time: keeps Raft running, says what the member is, and on the primary, looks after
//! the set.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use openraft::RaftMetrics;
use openraft::async_runtime::WatchReceiver;
use skink_store::{Lead, Role};

use crate::config::{Member, SetConfig};
use crate::forming;
use crate::handle::StepDown;
use crate::node::Node;
use crate::raft::{NodeId, Types, entry_id};
use crate::reconcile::{self, Present};
use crate::view::{State, View};

const ROUND: Duration = Duration::from_millis(100);

/// While the member's part in the set is changing.
const HASTY_ROUND: Duration = Duration::from_millis(5);

/// An idle primary logs the time this often, by which drivers tell how stale a secondary is.
const IDLE_ENTRY_INTERVAL: Duration = Duration::from_secs(10);

/// A member that is catching up keeps the log from being shortened, unless it has made no progress for this long.
const LONGEST_STANDSTILL: Duration = Duration::from_mins(1);

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(node: Arc<Node>) {
    let mut supervisor = Supervisor {
        node,
        last_restart: None,
        last_errand: Instant::now(),
        last_entry: (0, Instant::now()),
        purged: 0,
    };
    while !supervisor.node.is_stopping() {
        supervisor.round().await;
        let node = &supervisor.node;
        let is_elected =
            node.raft().is_ok_and(|raft| raft.is_leader()) && node.leadership.open().is_none() && node.may_stand();
        let Ok(raft) = node.raft() else {
            tokio::time::sleep(ROUND).await;
            continue;
        };
        let (mut metrics, end) =
            (raft.server_metrics(), tokio::time::Instant::now() + if is_elected { HASTY_ROUND } else { ROUND });
        let part = |metrics: &openraft::metrics::RaftServerMetrics<Types>| (metrics.state, metrics.vote);
        let before = part(&metrics.borrow_watched());
        while part(&metrics.borrow_watched()) == before && tokio::time::Instant::now() < end {
            if let Ok(Err(_)) = tokio::time::timeout_at(end, metrics.changed()).await {
                tokio::time::sleep_until(end).await;
            }
        }
    }
}

struct Supervisor {
    node: Arc<Node>,
    last_restart: Option<Instant>,
    /// Of those that run beside the rounds.
    last_errand: Instant,
    /// Its index, and when it was first seen.
    last_entry: (u64, Instant),
    purged: u64,
}

impl Supervisor {
    async fn round(&mut self) {
        let node = &Arc::clone(&self.node);
        self.keep_raft_running().await;
        node.follow_leadership().await;
        node.publish_view();
        node.contacts.keep(node, node.hosts_to_ask());
        node.remember_set().await;
        let (view, Ok(raft), Some(metrics)) = (Arc::clone(&node.views.get()), node.raft(), node.metrics()) else {
            return;
        };
        raft.runtime_config().elect(node.may_stand() || node.must_stand_in());
        if view.state == State::Startup && node.set_id().is_none() && node.settings.spare.is_none() {
            forming::form_unasked(node).await;
        }
        let is_only_voter = metrics.membership_config.voter_ids().eq([node.id]);
        if is_only_voter && node.may_stand() && !raft.is_leader() && self.is_time_for_errand() {
            _ = raft.trigger().elect(false).await;
        }
        if let (State::Primary, Some(config)) = (view.state, &view.config) {
            self.keep_time(view.lead);
            reconcile(node, view.lead, config, &metrics);
            self.replace_lost_member(config);
            self.yield_to_higher_priority(config, view.me(), &metrics);
        }
        let expendable = node.store.expendable_entries().min(needed_from(node, &metrics));
        if expendable > entry_id(metrics.purged.as_ref()).index {
            // Raft purges only what it has a snapshot of, and builds that in the background. A later round finishes this.
            if entry_id(metrics.snapshot.as_ref()).index < expendable {
                _ = raft.trigger().snapshot().await;
            } else if std::mem::replace(&mut self.purged, expendable) != expendable {
                _ = raft.trigger().purge_log(expendable).await;
            }
        }
    }

    async fn keep_raft_running(&mut self) {
        let node = &self.node;
        // A panic leaves no trace in the metrics.
        let failure = match node.raft() {
            Ok(raft) => tokio::time::timeout(ROUND, raft.with_raft_state(|_| ()))
                .await
                .ok()
                .and_then(Result::err)
                .filter(|_| node.is_running(&raft)),
            Err(_) => None,
        };
        if (failure.is_some() || node.has_old_timers() || node.is_halted())
            && self.last_restart.is_none_or(|last| last.elapsed() >= RETRY_INTERVAL)
        {
            failure
                .inspect(|error| node.warn_once(format!("Consensus has stopped, and will be started again: {error}")));
            (self.last_restart, self.purged) = (Some(Instant::now()), 0);
            if let Err(error) = node.without_raft(|_| Ok(())).await {
                node.warn_once(format!("This member cannot take part in the set: {error}"));
            }
            self.last_errand = Instant::now() - RETRY_INTERVAL;
        }
    }

    fn is_time_for_errand(&mut self) -> bool {
        let is_time = self.last_errand.elapsed() >= RETRY_INTERVAL;
        if is_time {
            self.last_errand = Instant::now();
        }
        is_time
    }

    fn keep_time(&mut self, lead: Lead) {
        let index = self.node.store.last_sequenced().entry.index;
        if index != self.last_entry.0 {
            self.last_entry = (index, Instant::now());
        } else if self.last_entry.1.elapsed() >= IDLE_ENTRY_INTERVAL {
            _ = self.node.store.propose(lead, None);
        }
    }

    fn replace_lost_member(&mut self, config: &SetConfig) {
        let node = Arc::clone(&self.node);
        for (spare, patience) in node.contacts.offers().into_iter().filter(|(spare, _)| config.member(spare).is_none())
        {
            let is_lost = |member: &Member| {
                node.contacts
                    .get(&member.host)
                    .is_some_and(|contact| contact.report.is_err() && contact.heard.elapsed() >= patience)
            };
            let Some(place) = config.members.iter().position(is_lost).filter(|_| self.is_time_for_errand()) else {
                continue;
            };
            let (mut next, lost) = (config.clone(), config.members[place].host.clone());
            let id = config.members.iter().map(|member| member.id).max().unwrap_or(0).saturating_add(1);
            next.members[place] = Member { id, host: spare.clone(), ..config.members[place].clone() };
            next.version = next.version.saturating_add(1);
            tokio::spawn(async move {
                let outcome = match crate::contacts::ask(&mut crate::net::Dialer::new(&node, &spare, None)).await {
                    Ok(_) => forming::reconfigure(&node, next, false).await.map_err(|error| error.message().to_owned()),
                    Err(error) => Err(error.to_string()),
                };
                match outcome {
                    Ok(()) => tracing::warn!(lost, spare, "A spare has taken the place of a member that stayed down"),
                    Err(problem) => {
                        node.warn_once(format!("The spare {spare} cannot take the place of {lost}: {problem}"))
                    }
                }
            });
            return;
        }
    }

    fn yield_to_higher_priority(&mut self, config: &SetConfig, me: Option<&Member>, metrics: &RaftMetrics<Types>) {
        let node = Arc::clone(&self.node);
        let own = me.filter(|me| me.is_electable()).map_or(0.0, |me| me.priority);
        if config.members.iter().all(|member| member.priority <= own) {
            return;
        }
        let priority = |heir: NodeId| Some(config.member(node.roster()?.hosts.get(&heir)?)?.priority);
        let heir =
            node.heir(None, false).filter(|&heir| priority(heir) > Some(own) && has_caught_up(&node, metrics, heir));
        if heir.is_some() && self.is_time_for_errand() {
            let step = StepDown { freeze: Duration::ZERO, patience: node.election_timeout(), is_forced: false };
            tokio::spawn(async move { node.step_down(step, heir).await });
        }
    }
}

fn matched(metrics: &RaftMetrics<Types>, member: NodeId) -> u64 {
    metrics.replication.as_ref().and_then(|all| all.get(&member)).map_or(0, |last| entry_id(last.as_ref()).index)
}

fn has_caught_up(node: &Node, metrics: &RaftMetrics<Types>, member: NodeId) -> bool {
    node.store.is_recent(matched(metrics, member))
}

/// One step at a time.
fn reconcile(node: &Node, lead: Lead, config: &SetConfig, metrics: &RaftMetrics<Types>) {
    let is_settled = node.store.standing().role == node.store.sequenced_standing().role;
    let Some(roster) =
        node.roster().filter(|_| is_settled && metrics.membership_config == metrics.committed_membership_config)
    else {
        return;
    };
    let mut present = BTreeMap::new();
    for (host, report) in node.contacts.reports().into_iter().filter(|(_, report)| report.node != node.id) {
        if report.has_own_data {
            node.warn_once(format!("{host} cannot join: {}", Node::HAS_OWN_DATA));
        } else {
            present
                .insert(host, Present { node: report.node, has_caught_up: has_caught_up(node, metrics, report.node) });
        }
    }
    present.extend(node.views.get().host.clone().map(|host| (host, Present { node: node.id, has_caught_up: true })));
    if let Some(next) = reconcile::next_step(&roster, config, &present, node.id) {
        tracing::debug!(?next, "Changing the membership");
        _ = node.store.propose(lead, Some(&next.encode()));
    }
}

/// The last entry that no member which is catching up still needs.
fn needed_from(node: &Node, metrics: &RaftMetrics<Types>) -> u64 {
    let is_advancing =
        |host: &str| node.contacts.get(host).is_some_and(|contact| contact.advanced.elapsed() < LONGEST_STANDSTILL);
    let followers = metrics
        .membership_config
        .nodes()
        .filter(|(_, known)| metrics.replication.is_some() && is_advancing(&known.addr));
    let is_up = |host: &str| node.contacts.get(host).is_some_and(|contact| contact.report.is_ok());
    let matches = followers.filter(|(_, known)| is_up(&known.addr)).map(|(&member, _)| matched(metrics, member));
    matches.chain(node.lent.get().map(|original| original.standing.last.entry.index)).min().unwrap_or(u64::MAX)
}

impl Node {
    /// Keeps beside the vote what must be known of the set even if the data is damaged.
    async fn remember_set(self: &Arc<Self>) {
        let Some(config) = self.config().filter(|_| self.store.standing().membership().is_some()) else { return };
        let (set, voters, known) = (Some(config.id), config.voters().count(), self.identity());
        if (known.set, known.voters) != (set, voters)
            && let Err(error) =
                self.change_identity(move |identity| (identity.set, identity.voters) = (set, voters)).await
        {
            self.warn_once(format!("Cannot write replica.skink: {error}"));
        }
    }

    fn hosts_to_ask(&self) -> BTreeSet<String> {
        let view = self.views.get();
        let mut hosts: BTreeSet<String> =
            view.config.iter().flat_map(|config| &config.members).map(|member| member.host.clone()).collect();
        if matches!(view.state, State::Startup | State::Removed) {
            hosts.extend(self.settings.members.iter().map(|host| Member::new(0, host).host));
            if self.settings.spare.is_some() {
                hosts.extend(self.contacts.reports().into_values().flat_map(|report| report.hosts));
            }
        }
        hosts.retain(|host| view.host.as_ref() != Some(host));
        hosts
    }

    /// Its place in the configuration, unless a member has a later one without it.
    fn own_host(&self, config: &SetConfig) -> Option<String> {
        let reports = self.contacts.reports();
        let listed = self
            .roster()
            .and_then(|mut roster| roster.hosts.remove(&self.id))
            .into_iter()
            .chain(self.views.get().host.clone());
        let found = reports.iter().filter(|(_, report)| report.node == self.id).map(|(host, _)| host.clone());
        let is_only =
            config.members.len() == 1 && self.roster().is_some_and(|roster| roster.hosts.keys().eq([&self.id]));
        let mut candidates = listed.chain(found).chain(is_only.then(|| config.members[0].host.clone()));
        let host = candidates.find(|host| config.member(host).is_some())?;
        let latest = reports
            .values()
            .max_by_key(|report| report.config_version)
            .filter(|report| report.config_version > config.version);
        latest.is_none_or(|report| report.hosts.contains(&host)).then_some(host)
    }

    pub fn publish_view(&self) {
        if let Err(error) = self.read_config() {
            self.warn_once(format!("Cannot read the set's configuration: {error}"));
        }
        let (config, metrics, open) = (self.config(), self.metrics(), self.leadership.open());
        let host = config.as_deref().and_then(|config| self.own_host(config));
        let state = match self.store.standing().role {
            Role::Alone => State::Startup,
            Role::Copying(_) => State::Copying,
            Role::Member(_) if self.store.check().is_err() => State::Recovering,
            Role::Member(_) if host.is_none() => State::Removed,
            Role::Member(_) if open.is_some() => State::Primary,
            Role::Member(_) => State::Secondary,
        };
        let primary = match state {
            State::Primary => host.clone(),
            _ => metrics.as_ref().and_then(|metrics| {
                let is_lately = self.heard_from_leader.lock().as_ref()?.elapsed() < self.election_timeout();
                let leader = metrics.current_leader.filter(|&leader| leader != self.id && is_lately)?;
                Some(metrics.membership_config.get_node(&leader)?.addr.clone())
            }),
        };
        let (lead, term) = open
            .filter(|_| state == State::Primary)
            .unwrap_or((Lead::NONE, self.identity().vote.map_or(0, |vote| vote.term)));
        let before = self.views.publish(View { number: 0, state, config, host, primary, term, lead });
        if before.is_some_and(|before| before.state != state) {
            tracing::info!(state = state.label().1, term, "This member's state has changed");
        }
    }
}
