//! Decides, key by key, what a range should hold.
//!
//! A member that cannot read a key abstains. If those who can all agree, that stands. Otherwise a version wins only with both
//! - more than half of the members that did not abstain, those that are silent included, and
//! - more than half of the *independent* votes.
//!
//! A member's vote is not independent if it was copied from another that votes with it, since the last time at which any
//! dissenter is known to have agreed with the set: the copy may only have taken the damage along.

use std::collections::BTreeSet;

use skink_store::integrity::Pair;
use skink_store::{KeyRange, KeyRanges};

use crate::members::Testimony;
use crate::poll::Poll;

/// What a key holds on some of the witnesses, who are given by their places in the poll.
#[derive(Debug)]
pub struct Version {
    pub value: Option<Vec<u8>>,
    pub witnesses: Vec<usize>,
}

#[derive(Debug)]
pub struct Dispute {
    pub key: Vec<u8>,
    pub versions: Vec<Version>,
    /// Its place among the versions.
    pub winner: Option<usize>,
}

#[derive(Debug)]
pub struct Verdict {
    /// The keys for which `entries` is the whole truth.
    pub settled: KeyRanges,
    pub entries: Vec<Pair>,
    pub disputes: Vec<Dispute>,
}

impl Verdict {
    /// A `trusted` host's version wins wherever it has one.
    pub fn of(poll: &Poll, trusted: Option<&str>) -> Self {
        let unknown: Vec<KeyRanges> =
            poll.witnesses.iter().map(|witness| witness.salvage.unknown.iter().cloned().collect()).collect();
        let keys = poll.witnesses.iter().flat_map(|witness| &witness.salvage.entries).map(|(key, _)| &key[..]);
        let (mut entries, mut disputes) = (Vec::new(), Vec::new());
        for key in keys.filter(|key| poll.covered.contains(key)).collect::<BTreeSet<_>>() {
            let mut versions: Vec<(Option<&[u8]>, Vec<usize>)> = Vec::new();
            for (place, witness) in poll.witnesses.iter().enumerate() {
                let held = &witness.salvage.entries;
                let value = held.binary_search_by(|(other, _)| other[..].cmp(key)).ok().map(|at| &held[at].1[..]);
                match versions.iter_mut().find(|(known, _)| *known == value) {
                    _ if value.is_none() && unknown[place].contains(key) => {}
                    Some((_, witnesses)) => witnesses.push(place),
                    None => versions.push((value, vec![place])),
                }
            }
            let versions: Vec<_> = versions
                .into_iter()
                .map(|(value, witnesses)| Version { value: value.map(Vec::from), witnesses })
                .collect();
            let winner = if versions.len() == 1 { Some(0) } else { winner(poll, &versions, trusted) };
            entries.extend(winner.and_then(|winner| versions[winner].value.clone()).map(|value| (key.to_vec(), value)));
            if versions.len() > 1 {
                disputes.push(Dispute { key: key.into(), versions, winner });
            }
        }
        let known_to_none = unknown.iter().fold(KeyRanges::all(), |shared, unknown| shared.shared_with(unknown));
        let undecided =
            disputes.iter().filter(|dispute| dispute.winner.is_none()).map(|dispute| KeyRange::only(&dispute.key));
        let settled = KeyRanges::from(poll.covered.clone()).without(&known_to_none.with(&undecided.collect()));
        Self { settled, entries, disputes }
    }

    /// The places of the witnesses that hold something else, or something that they doubt themselves.
    pub fn losers(&self, poll: &Poll) -> BTreeSet<usize> {
        let doubts = |&place: &usize| poll.witnesses[place].doubted.iter().any(|key| self.settled.contains(key));
        let mut losers: BTreeSet<_> = (0..poll.witnesses.len()).filter(doubts).collect();
        for Dispute { versions, winner, .. } in &self.disputes {
            let beaten = versions.iter().enumerate().filter(|(place, _)| winner.is_some_and(|winner| winner != *place));
            losers.extend(beaten.flat_map(|(_, version)| &version.witnesses));
        }
        losers
    }
}

fn winner(poll: &Poll, versions: &[Version], trusted: Option<&str>) -> Option<usize> {
    let is_trusted =
        |version: &Version| version.witnesses.iter().any(|&place| Some(&*poll.witnesses[place].host) == trusted);
    let heads = versions.iter().map(|version| version.witnesses.len()).sum::<usize>() + poll.silences.len();
    let votes: Vec<usize> = (0..versions.len()).map(|place| independent_votes(poll, versions, place)).collect();
    let has_majority =
        |&place: &usize| 2 * versions[place].witnesses.len() > heads && 2 * votes[place] > votes.iter().sum();
    versions.iter().position(is_trusted).or_else(|| (0..versions.len()).find(has_majority))
}

fn independent_votes(poll: &Poll, versions: &[Version], place: usize) -> usize {
    let of = |version: &'_ Version| -> Vec<&Testimony> {
        version.witnesses.iter().map(|&place| &poll.witnesses[place]).collect()
    };
    let dissenters =
        versions.iter().enumerate().filter(|(other, _)| *other != place).flat_map(|(_, version)| of(version));
    let (agreed_at, side) = (dissenters.map(|witness| witness.agreed_at).max().unwrap_or(0), of(&versions[place]));
    let sources = |witness: &'_ Testimony| -> Vec<u64> {
        witness.origins.iter().filter(|origin| origin.timestamp > agreed_at).map(|origin| origin.node).collect()
    };
    let is_independent = |&(order, witness): &(usize, &&Testimony)| {
        sources(witness).into_iter().all(|source| {
            let is_absent = poll.witnesses.iter().all(|other| other.node != source);
            let has_earlier_sibling = side[..order].iter().any(|other| sources(other).contains(&source));
            side.iter().all(|other| other.node != source) && !(is_absent && has_earlier_sibling)
        })
    };
    side.iter().enumerate().filter(is_independent).count().max(1)
}

#[cfg(test)]
mod tests {
    use skink_store::integrity::Salvage;

    use super::*;
    use crate::ledger::Origin;

    /// Its value for one key, or `?` if it cannot read it; when it last agreed; and whom it copied when.
    type Witness<'a> = (&'a str, u64, Option<(u64, u64)>);

    fn outcome(witnesses: &[Witness<'_>], silent: usize, trusted: Option<&str>) -> Option<String> {
        let testimony = |(&(value, agreed_at, copied), node): (&Witness<'_>, u64)| {
            let mut salvage = Salvage::default();
            match value {
                "?" => salvage.unknown.push(KeyRange::default()),
                "" => {}
                _ => salvage.entries.push((b"k".into(), value.into())),
            }
            let origin =
                |(node, timestamp)| Origin { node, host: String::new(), timestamp, tables: 0..9, is_whole_copy: true };
            Testimony {
                node,
                host: format!("host{node}"),
                salvage,
                doubted: Vec::new(),
                origins: copied.map(origin).into_iter().collect(),
                agreed_at,
            }
        };
        let witnesses = witnesses.iter().zip(0..).map(testimony).collect();
        let poll = Poll {
            timestamp: 0,
            covered: KeyRange::default(),
            witnesses,
            silences: vec![String::new(); silent],
            bytes: 0,
        };
        let verdict = Verdict::of(&poll, trusted);
        let value = verdict.entries.first().map(|(_, value)| String::from_utf8(value.clone()).unwrap());
        verdict.settled.contains(b"k").then(|| value.unwrap_or_default())
    }

    #[test]
    fn the_majority_wins_and_a_tie_waits() {
        let plain = |values: &[&str], silent| {
            outcome(&values.iter().map(|&value| (value, 0, None)).collect::<Vec<_>>(), silent, None)
        };
        assert_eq!(plain(&["Toring", "Turing", "Turing"], 0).as_deref(), Some("Turing"));
        assert_eq!(plain(&["Turing", "", ""], 0).as_deref(), Some(""));
        assert_eq!(plain(&["?", "?", "Turing"], 0).as_deref(), Some("Turing"));
        assert_eq!(plain(&["?", "Turing"], 1).as_deref(), Some("Turing"));
        assert_eq!(plain(&["Toring", "Turing"], 1), None);
        assert_eq!(plain(&["?", "Toring", "Turing"], 0), None);
        assert_eq!(plain(&["a", "b", "c"], 0), None);
        assert_eq!(plain(&["Toring", "Turing", "Turing"], 2), None);
        assert_eq!(plain(&["?", "?", "?"], 0), None);
    }

    #[test]
    fn a_copy_is_no_independent_vote() {
        let copied_late = [("Turing", 10, None), ("Toring", 10, None), ("Toring", 20, Some((1, 20)))];
        assert_eq!(outcome(&copied_late, 0, None), None);
        assert_eq!(outcome(&copied_late, 0, Some("host0")).as_deref(), Some("Turing"));

        let dissenter_agreed_since = [("Toring", 30, None), ("Turing", 10, None), ("Turing", 20, Some((1, 20)))];
        assert_eq!(outcome(&dissenter_agreed_since, 0, None).as_deref(), Some("Turing"));

        let source_dissents = [("Toring", 0, None), ("Turing", 20, Some((0, 20))), ("Turing", 20, Some((0, 20)))];
        assert_eq!(outcome(&source_dissents, 0, None).as_deref(), Some("Turing"));

        let source_is_gone = [("Turing", 0, None), ("Toring", 20, Some((7, 20))), ("Toring", 20, Some((7, 20)))];
        assert_eq!(outcome(&source_is_gone, 0, None), None);
    }
}
