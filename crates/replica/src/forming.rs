//! Founding a set, and changing its configuration.
//!
//! The founder's data becomes the set's as of its first entry. So every other member starts with a copy, be it of nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use skink_store::{EntryId, Role, Store, TableId};
use skink_value::{Code, Error, Result, bail, ensure, error};

use crate::config::{self, SetConfig};
use crate::contacts::ask;
use crate::net::{Dialer, Report, is_refusal};
use crate::node::Node;
use crate::raft::{Ballot, Roster};
use crate::view::State;

const FIRST_ENTRY: EntryId = EntryId { term: 1, index: 1 };

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(Code::OperationFailed, error.to_string())
}

/// Each member's report, or why there is none.
async fn survey(node: &Arc<Node>, config: &SetConfig) -> Vec<std::io::Result<Report>> {
    let is_alone = config.members.len() == 1;
    let reports = config.members.iter().map(|member| async move {
        // Behind a mapped port a server may be unable to reach itself by the name that its clients use.
        if is_alone || node.views.get().host.as_ref() == Some(&member.host) {
            return Ok(node.report());
        }
        ask(&mut Dialer::new(node, &member.host, None)).await
    });
    join_all(reports).await
}

pub async fn initiate(node: &Arc<Node>, mut config: SetConfig) -> Result<()> {
    let _alone = node.configuring.lock().await;
    ensure!(
        node.set_id().is_none() && node.store.standing().role == Role::Alone,
        AlreadyInitialized,
        "already initialized"
    );
    check(node, &config)?;
    let mut hosts = BTreeMap::new();
    for (member, report) in config.members.iter().zip(survey(node, &config).await) {
        let host = &member.host;
        let report = report
            .map_err(|cause| error!(NodeNotFound, "every member must be reachable, and {host} is not: {cause}"))?;
        ensure!(report.set.is_none(), NewReplicaSetConfigurationIncompatible, "{host} is in a set already");
        if report.node == node.id {
            ensure!(
                member.is_electable(),
                InvalidReplicaSetConfig,
                "the member that starts a set must be able to be primary"
            );
        } else if report.has_own_data {
            bail!(
                NewReplicaSetConfigurationIncompatible,
                "{host} cannot join: {}, or run replSetInitiate there",
                Node::HAS_OWN_DATA
            );
        }
        if let Some(other) = hosts.insert(report.node, host.clone()) {
            bail!(
                InvalidReplicaSetConfig,
                "{host} and {other} are one server, or one's folder is a copy of the other's"
            );
        }
    }
    ensure!(hosts.contains_key(&node.id), InvalidReplicaSetConfig, "none of the members' hosts leads to this server");
    let votes = |host: &str| config.member(host).is_some_and(|member| member.votes);
    let voters = vec![hosts.iter().filter(|(_, host)| votes(host)).map(|(&node, _)| node).collect()];
    let roster = Roster { voters, hosts };
    getrandom::fill(&mut config.id).map_err(failed)?;

    let vote = Ballot { term: FIRST_ENTRY.term, node: node.id, is_committed: false };
    node.change_identity(move |identity| identity.vote = Some(vote)).await.map_err(failed)?;
    let found = move |store: &Store| store.found(FIRST_ENTRY, &roster.encode(), (config::KEY, &config.encode()));
    node.without_raft(found).await.map_err(failed)?;
    node.change_identity(|identity| identity.has_joined = true).await.map_err(failed)?;
    tracing::info!(name = node.settings.name, "Founded the replica set");
    node.publish_view();
    node.raft().map_err(failed)?.trigger().elect(false).await.map_err(failed)
}

fn check(node: &Node, config: &SetConfig) -> Result<()> {
    let name = &node.settings.name;
    ensure!(
        config.name == *name,
        InvalidReplicaSetConfig,
        "the set is named '{name}' by --replSet, not '{}'",
        config.name
    );
    ensure!(
        config.members.len() == 1 || !node.settings.security.admits_nobody,
        InvalidReplicaSetConfig,
        "with --auth, the members need a --keyFile to know one another by"
    );
    config.check()
}

/// For `--members`. Of the hosts listed, the one with data founds the set, or else the first in alphabetical order.
pub async fn form_unasked(node: &Arc<Node>) {
    let (config, reports) = (SetConfig::new(&node.settings.name, &node.settings.members), node.contacts.reports());
    let is_ready = |host: &String| reports.get(host).is_some_and(|report| report.set.is_none());
    if config.members.is_empty() || !config.members.iter().all(|member| is_ready(&member.host)) {
        return;
    } else if reports.values().all(|report| report.node != node.id) {
        return node.warn_once("None of the hosts in --members leads to this server".into());
    }
    let founder = reports.values().find(|report| report.has_own_data).or(reports.values().next());
    if founder.is_some_and(|founder| founder.node == node.id)
        && let Err(error) = initiate(node, config).await
    {
        node.warn_once(format!("Cannot form the set: {}", error.message()));
    }
}

/// Commits a new configuration. The supervisor then brings Raft's membership in line with it.
pub async fn reconfigure(node: &Arc<Node>, mut config: SetConfig, is_forced: bool) -> Result<()> {
    let _alone = node.configuring.lock().await;
    node.publish_view();
    let view = Arc::clone(&node.views.get());
    let Some(old) = &view.config else { bail!(NotYetInitialized, "no replset config has been received") };
    ensure!(
        view.state == State::Primary,
        NotWritablePrimary,
        "only the primary can change the configuration. If the majority is gone for good, restart the best member with --leave-set"
    );
    config.id = old.id;
    if is_forced {
        config.version = config.version.max(old.version.saturating_add(1));
    }
    let incompatible = |error: Error| Error::new(Code::NewReplicaSetConfigurationIncompatible, error.message());
    check(node, &config).map_err(incompatible)?;
    ensure!(
        config.version > old.version,
        NewReplicaSetConfigurationIncompatible,
        "the new configuration needs a version above {}",
        old.version
    );
    check_members(node, old, &config).await?;

    let (lead, value) = (view.lead, config.encode());
    let write = move |store: &Store| {
        let mut transaction = store.begin();
        if transaction.lead() != lead {
            return Err(skink_store::Error::NotLeading);
        }
        let old_size = transaction.claim_and_get(TableId::BOOKKEEPING, config::KEY)?.map_or(0, |old| old.len());
        transaction.replace(TableId::BOOKKEEPING, config::KEY, old_size, &value);
        transaction.commit().and_then(|_| store.await_confirmation(lead))
    };
    node.blocking(write).await.map_err(|cause| error!(InterruptedDueToReplStateChange, "{cause}"))?;
    tracing::info!(version = config.version, "Changed the set's configuration");
    node.publish_view();
    Ok(())
}

async fn check_members(node: &Arc<Node>, old: &SetConfig, new: &SetConfig) -> Result<()> {
    let (mut hosts, mut answering_voters, mut silent) = (BTreeMap::new(), 0, Vec::new());
    for (member, report) in new.members.iter().zip(survey(node, new).await) {
        let (host, is_new) = (&member.host, old.member(&member.host).is_none());
        let report = match report {
            Err(cause) if is_new && is_refusal(&cause) => {
                bail!(NewReplicaSetConfigurationIncompatible, "{host} cannot join: {cause}")
            }
            Err(cause) => {
                silent.extend(member.votes.then(|| format!("{host} ({cause})")));
                continue;
            }
            Ok(report) => report,
        };
        ensure!(
            !is_new || !report.has_own_data,
            NewReplicaSetConfigurationIncompatible,
            "{host} cannot join: {}",
            Node::HAS_OWN_DATA
        );
        if let Some((other, _)) = hosts.insert(report.node, (host, member.is_electable())) {
            bail!(
                NewReplicaSetConfigurationIncompatible,
                "{host} and {other} are one server, or one's folder is a copy of the other's"
            );
        }
        answering_voters += usize::from(member.votes);
    }
    let is_kept =
        new.members.len() > 1 || old.members.len() == 1 || node.views.get().host.as_ref() == Some(&new.members[0].host);
    ensure!(
        is_kept && hosts.get(&node.id).is_some_and(|(_, is_electable)| *is_electable),
        NewReplicaSetConfigurationIncompatible,
        "the primary must stay a member that can be primary: step it down first"
    );
    ensure!(
        answering_voters >= new.majority(),
        NodeNotFound,
        "the set would lose its majority: {} voting members must answer, and only {answering_voters} do. No answer from {}",
        new.majority(),
        silent.join(", ")
    );
    Ok(())
}
