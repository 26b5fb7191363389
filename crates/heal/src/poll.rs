//! Asks every member what it holds in a range, as of one commit.

use skink_db::internal::Pacer;
use skink_store::integrity::Pair;
use skink_store::{KeyRange, KeyRanges, Snapshot, TableId};

use crate::Healer;
use crate::finding::{Attempt, Obstacle};
use crate::members::{Question, Testimony};
use crate::vote::Verdict;

/// From each member at a time.
const PAGE_BYTES: u32 = 4 << 20;

/// A member cannot look back past its last checkpoint, so one that has just made one is asked again about a later commit.
const TRIES: usize = 3;

pub struct Poll {
    pub timestamp: u64,
    /// The start of the range that was asked about. Every witness speaks of all of it.
    pub covered: KeyRange,
    /// This member's comes first.
    pub witnesses: Vec<Testimony>,
    /// Why each of the other members has not answered.
    pub silences: Vec<String>,
    pub bytes: u64,
}

impl Poll {
    /// What is still to be asked about, of the range that was.
    pub fn rest_of(&self, range: &KeyRange) -> Option<KeyRange> {
        KeyRanges::from(range.clone()).without(&self.covered.clone().into()).first().cloned()
    }
}

impl Healer {
    /// As of this member's last commit, which it returns a snapshot of.
    pub(crate) fn poll(&self, table: TableId, keys: &KeyRange) -> Attempt<(Poll, Snapshot)> {
        match self.fullest_poll(table, keys)? {
            (poll, _) if poll.witnesses.len() == 1 => {
                Err(Obstacle::passing(format!("no other member answers ({})", poll.silences.join("; "))))
            }
            answered => Ok(answered),
        }
    }

    /// Fails unless every member says that it cannot supply these ranges either. Returns the few entries that some still have there.
    pub(crate) fn rule_out_members(
        &self,
        table: TableId,
        keys: &KeyRanges,
        trusted: Option<&str>,
    ) -> Attempt<Vec<Pair>> {
        let mut remnants = Vec::new();
        for range in keys.iter().filter(|_| self.members().is_some()) {
            let mut next = Some(range.clone());
            while let Some(range) = next {
                self.rest.check()?;
                let (poll, _) = self.fullest_poll(table, &range)?;
                let verdict = Verdict::of(&poll, trusted);
                if !poll.silences.is_empty() {
                    return Err(Obstacle::passing(format!(
                        "a member that does not answer may have it ({}): wait for it, or remove it from the set if it is \
                         gone for good",
                        poll.silences.join("; ")
                    )));
                } else if verdict.disputes.iter().any(|dispute| dispute.winner.is_none()) {
                    return Err(Obstacle::lasting("the other members disagree: run skink repair with --trust"));
                } else if !verdict.settled.is_empty() {
                    return Err(Obstacle::passing("a member can now supply some of it: run skink repair again"));
                }
                remnants.extend(verdict.entries);
                next = poll.rest_of(&range);
            }
        }
        Ok(remnants)
    }

    fn fullest_poll(&self, table: TableId, keys: &KeyRange) -> Attempt<(Poll, Snapshot)> {
        let mut best: Option<(Poll, Snapshot)> = None;
        for _ in 0..TRIES {
            let (snapshot, timestamp) = self.store().snapshot_at(None)?;
            let poll =
                self.poll_at(timestamp, table, keys, Some(self.testify(&snapshot, table, keys, PAGE_BYTES as usize)?));
            let is_worth_another = poll.silences.iter().any(|silence| silence.ends_with(crate::members::AHEAD));
            best = best.filter(|(best, _)| best.witnesses.len() > poll.witnesses.len()).or(Some((poll, snapshot)));
            if !is_worth_another {
                break;
            }
        }
        best.ok_or_else(|| Obstacle::passing("no other member answers"))
    }

    fn poll_at(&self, timestamp: u64, table: TableId, keys: &KeyRange, own: Option<Testimony>) -> Poll {
        let hosts = self.members().map(|members| members.others()).unwrap_or_default();
        let own_node = self.members().map(|members| members.own().0);
        let asked = own.as_ref().map_or(keys, |own| &own.salvage.covered).clone();
        let mut poll =
            Poll { timestamp, covered: asked.clone(), witnesses: Vec::from_iter(own), silences: Vec::new(), bytes: 0 };
        let answers =
            self.ask::<Testimony>(&hosts, &Question::Range { table, keys: asked, timestamp, most_bytes: PAGE_BYTES });
        for (answer, host) in answers.into_iter().zip(hosts) {
            match answer {
                // One folder can answer under two names.
                Ok((other, _))
                    if own_node == Some(other.node) || poll.witnesses.iter().any(|known| known.node == other.node) => {}
                Ok((other, bytes)) => {
                    poll.covered.end =
                        poll.covered.end.take().into_iter().chain(other.salvage.covered.end.clone()).min();
                    poll.witnesses.push(Testimony { host, ..other });
                    poll.bytes += bytes;
                }
                Err(silence) => poll.silences.push(silence),
            }
        }
        poll
    }

    /// All that a range held at a recent commit, if the other members can tell.
    pub(crate) fn recall_from_members(
        &self,
        timestamp: u64,
        table: TableId,
        keys: &KeyRange,
        pace: Pacer<'_>,
    ) -> Option<Vec<Pair>> {
        const MOST_PAGES: usize = 16;
        let (mut left, mut entries) = (keys.clone(), Vec::new());
        for _ in 0..MOST_PAGES {
            pace(0).ok()?;
            let poll = self.poll_at(timestamp, table, &left, None);
            let verdict = Verdict::of(&poll, None);
            if poll.witnesses.is_empty() || verdict.settled != poll.covered.clone().into() {
                return None;
            }
            entries.extend(verdict.entries);
            let Some(rest) = poll.rest_of(&left) else { return Some(entries) };
            left = rest;
        }
        None
    }
}
