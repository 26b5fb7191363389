//! The next change to Raft's membership that brings it closer to the configuration.
//!
//! Invariants: a node gets a vote only once it has caught up. The voters become fewer only as far as the configuration asks,
//! so a member that is being replaced counts towards the size of the majority until its successor does.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::SetConfig;
use crate::raft::{NodeId, Roster};

/// The node that answers at a host.
#[derive(Clone, Copy)]
pub struct Present {
    pub node: NodeId,
    pub has_caught_up: bool,
}

/// `leader` keeps its vote, whatever else happens.
pub fn next_step(
    roster: &Roster,
    config: &SetConfig,
    present: &BTreeMap<String, Present>,
    leader: NodeId,
) -> Option<Roster> {
    let voters = match &roster.voters[..] {
        [voters] => voters,
        joint => return Some(Roster { voters: vec![joint.last()?.clone()], hosts: roster.hosts.clone() }),
    };
    let mut wanted = BTreeMap::new();
    for member in &config.members {
        let known = roster.hosts.iter().filter(|(_, host)| **host == member.host).map(|(&node, _)| node);
        let node =
            present.get(&member.host).map(|present| present.node).or(known.max_by_key(|node| voters.contains(node)));
        wanted.extend(node.map(|node| (node, member)));
    }

    let mut hosts = roster.hosts.clone();
    hosts.retain(|node, _| voters.contains(node));
    hosts.extend(wanted.iter().map(|(&node, member)| (node, member.host.clone())));
    if hosts != roster.hosts {
        return Some(Roster { voters: roster.voters.clone(), hosts });
    }

    let is_ready = |node: &NodeId, host: &str| {
        voters.contains(node) || present.get(host).is_some_and(|present| present.has_caught_up)
    };
    let ready = wanted.iter().filter(|(node, member)| member.votes && is_ready(node, &member.host));
    let mut next: BTreeSet<NodeId> = ready.map(|(&node, _)| node).chain([leader]).collect();
    let missing = voters.len().min(config.voters().count()).saturating_sub(next.len());
    let mut leaving: Vec<NodeId> = voters.difference(&next).copied().collect();
    leaving.sort_by_key(|node| present.values().all(|present| present.node != *node));
    next.extend(leaving.into_iter().take(missing));
    (next != *voters).then(|| Roster { voters: vec![voters.clone(), next], hosts })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hosts are letters. A node that has caught up is negative. Returns the voters and the nodes that it ends with.
    fn settle(voters: &[(NodeId, &str)], config: &str, present: &[(&str, i64)]) -> (Vec<NodeId>, Vec<NodeId>) {
        let host = |name: &str| format!("{name}:1");
        let hosts: BTreeMap<_, _> = voters.iter().map(|&(node, name)| (node, host(name))).collect();
        let mut roster = Roster { voters: vec![hosts.keys().copied().collect()], hosts };
        let config = SetConfig::new("rs", &config.split(' ').map(host).collect::<Vec<_>>());
        let present = present
            .iter()
            .map(|&(name, node)| (host(name), Present { node: node.unsigned_abs(), has_caught_up: node < 0 }))
            .collect();
        while let Some(next) = next_step(&roster, &config, &present, 1) {
            assert!(next.voters.iter().any(|voters| roster.voters.contains(voters)), "the voters changed in one step");
            roster = next;
        }
        (roster.voters[0].iter().copied().collect(), roster.hosts.into_keys().collect())
    }

    const THREE: &[(NodeId, &str)] = &[(1, "a"), (2, "b"), (3, "c")];

    #[test]
    fn a_member_that_is_down_keeps_its_vote() {
        assert_eq!(settle(THREE, "a b c", &[("a", -1), ("b", -2)]), (vec![1, 2, 3], vec![1, 2, 3]));
    }

    #[test]
    fn a_wiped_or_replacing_member_votes_only_once_it_has_caught_up() {
        for (config, host) in [("a b c", "c"), ("a b d", "d")] {
            assert_eq!(settle(THREE, config, &[("a", -1), ("b", -2), (host, 4)]), (vec![1, 2, 3], vec![1, 2, 3, 4]));
            assert_eq!(settle(THREE, config, &[("a", -1), ("b", -2), (host, -4)]), (vec![1, 2, 4], vec![1, 2, 4]));
        }
    }

    #[test]
    fn the_set_grows_and_shrinks_as_it_is_told() {
        assert_eq!(settle(&THREE[..1], "a b c", &[("a", -1), ("b", -2), ("c", 3)]), (vec![1, 2], vec![1, 2, 3]));
        assert_eq!(settle(THREE, "a", &[("a", -1), ("b", -2)]), (vec![1], vec![1]));
    }
}
