//! Settles what members disagree about: narrows it to documents and fields, and replaces this member's version where it has lost.
//!
//! Invariant: a member changes only its own data, by its own poll, and only after its old version is safe on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use skink_db::internal::Anatomy;
use skink_store::integrity::{Pair, Patch};
use skink_store::{KeyRange, KeyRanges, TableId};
use skink_value::{ArrayBuf, Doc, Value, doc};

use crate::finding::{Attempt, Cure, Method, Obstacle};
use crate::health_log::{Severity, Subject};
use crate::members::Question;
use crate::pace::now;
use crate::poll::Poll;
use crate::restore::Restoration;
use crate::vote::Verdict;
use crate::{Healer, SET_ASIDE};

/// For one poll. The repair's record has the whole count.
const MOST_LOGGED: usize = 100;
const MOST_FIELDS: usize = 50;
/// A longer `_id` or index key is left out of the health log.
const LONGEST_KEY: usize = 4 << 10;

/// With more wrong keys than this, asking about the whole range again is cheaper than asking about each.
const MOST_POLLS: usize = 16;

/// The other members may be behind just as a repair is to be verified. They are asked again for this long.
const PATIENCE_WITH_WITNESSES: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Default)]
pub struct Settling<'a> {
    pub logs_disputes: bool,
    /// The id of the finding that it repairs. With none, nothing is changed.
    pub acts_for: Option<u64>,
    pub trusted: Option<&'a str>,
}

/// How a range stands afterwards.
#[derive(Default)]
pub struct Settlement {
    /// Set if this member's data was changed, or would have been.
    pub cure: Option<Cure>,
    lost: KeyRanges,
    bytes: u64,
    pub undecided: usize,
    /// The members that have been told that they lost.
    pub outvoted: BTreeSet<String>,
    pub silences: Vec<String>,
}

impl Healer {
    pub(crate) fn settle(&self, table: TableId, keys: &KeyRanges, how: Settling<'_>) -> Attempt<Settlement> {
        let mut settlement = self.vote_on(table, keys, how, None)?;
        if let Some(finding) = how.acts_for.filter(|_| !settlement.lost.is_empty()) {
            // A patch goes beneath the memtables, so a wrong value must have left them. It must also be later than its watch.
            self.store().checkpoint()?;
            let lost = if settlement.lost.len() > MOST_POLLS { keys } else { &settlement.lost };
            let mut restoration = Restoration::begin(self, table, lost.clone());
            let quietly = Settling { trusted: how.trusted, ..Settling::default() };
            let bytes = self.vote_on(table, lost, quietly, Some(&mut restoration))?.bytes;
            restoration.install()?;
            let cure = Cure { bytes: settlement.bytes + bytes, ..restoration.cure };
            self.note_progress(finding, &cure);
            self.verify(table, lost, quietly)?;
            settlement.cure = Some(cure);
        }
        Ok(settlement)
    }

    fn verify(&self, table: TableId, keys: &KeyRanges, how: Settling<'_>) -> Attempt<()> {
        let deadline = Instant::now() + PATIENCE_WITH_WITNESSES;
        loop {
            match self.vote_on(table, keys, how, None) {
                Ok(again) if again.lost.is_empty() => return Ok(()),
                Ok(_) => return Err(Obstacle::passing("it is still there after a repair")),
                Err(obstacle) if obstacle.may_pass && Instant::now() < deadline => self.rest.sleep(PAUSE)?,
                Err(obstacle) => return Err(obstacle),
            }
        }
    }

    /// With a restoration, it sets aside what has lost here, and adds what has won.
    fn vote_on(
        &self,
        table: TableId,
        keys: &KeyRanges,
        how: Settling<'_>,
        mut restoration: Option<&mut Restoration<'_>>,
    ) -> Attempt<Settlement> {
        let (mut settlement, method) =
            (Settlement::default(), if how.trusted.is_some() { Method::Trusted } else { Method::Majority });
        for range in keys.iter() {
            let mut next = Some(range.clone());
            while let Some(range) = next {
                self.rest.check()?;
                let (poll, snapshot) = self.poll(table, &range)?;
                let (verdict, owner) = (Verdict::of(&poll, how.trusted), self.db.owner_of(&snapshot, table));
                let own = snapshot.salvage(table, &poll.covered, usize::MAX)?;
                let lost = lost_keys(&own.entries, &own.unknown.iter().cloned().collect(), &verdict);
                if how.logs_disputes {
                    self.log_disputes(owner.as_ref(), table, &poll, &verdict, (&own.entries, &lost));
                }
                if how.acts_for.is_some() {
                    settlement.outvoted.extend(self.tell_the_outvoted(table, &poll, &verdict));
                }
                settlement.undecided += verdict.disputes.iter().filter(|dispute| dispute.winner.is_none()).count();
                (settlement.lost, settlement.bytes) = (settlement.lost.with(&lost), settlement.bytes + poll.bytes);
                if let Some(restoration) = restoration.as_mut().filter(|_| !lost.is_empty()) {
                    let losers = own.entries.iter().filter(|(key, _)| lost.contains(key));
                    let set_aside = self.set_aside(owner.as_ref(), table, losers)?;
                    let sources = poll.witnesses[1..].iter().map(|witness| witness.host.clone()).collect();
                    restoration.add(
                        Patch { keys: lost, entries: verdict.entries },
                        Cure { method, bytes: 0, sources, set_aside },
                    )?;
                }
                next = poll.rest_of(&range);
                if !poll.silences.is_empty() {
                    settlement.silences = poll.silences;
                }
            }
        }
        Ok(Settlement { cure: (!settlement.lost.is_empty()).then(|| Cure::by(method, 0)), ..settlement })
    }

    /// Returns their hosts.
    pub(crate) fn tell_the_outvoted(&self, table: TableId, poll: &Poll, verdict: &Verdict) -> Vec<String> {
        let hosts: Vec<_> = verdict.losers(poll).range(1..).map(|&place| poll.witnesses[place].host.clone()).collect();
        if !hosts.is_empty() {
            self.ask::<()>(&hosts, &Question::Reconsider { table, keys: poll.covered.clone() });
        }
        hosts
    }

    /// Writes entries to a new file of BSON documents, and returns its name. An index's can be made again, and are not kept.
    pub(crate) fn set_aside<'e>(
        &self,
        owner: Option<&Anatomy>,
        table: TableId,
        entries: impl Iterator<Item = &'e Pair>,
    ) -> Attempt<Option<String>> {
        let mut contents = Vec::new();
        for (key, value) in entries.filter(|_| owner.is_none_or(|owner| owner.records() == table)) {
            let mut kept = doc! { "ns": owner.map(|owner| owner.namespace().as_str()), "key": Value::Binary { subtype: 0, bytes: key } };
            match Doc::validate(value) {
                Ok(document) => kept.push("document", document),
                Err(_) => kept.push("bytes", Value::Binary { subtype: 0, bytes: value }),
            };
            contents.extend_from_slice(kept.as_bytes());
        }
        let write = || {
            self.folder.create_folder(SET_ASIDE)?;
            let name = format!("{SET_ASIDE}/{}-{}.bson", now(), self.folder.list(SET_ASIDE)?.len());
            let file = self.folder.create(&name)?;
            file.write_at(&contents, 0).and_then(|()| file.sync())?;
            self.folder.sync_folder(SET_ASIDE).and_then(|()| self.folder.sync_folder("")).map(|()| name)
        };
        let written = (!contents.is_empty()).then(write).transpose();
        written.map_err(|cause: std::io::Error| Obstacle::passing(format!("cannot set the old version aside: {cause}")))
    }

    /// `own` is what this member holds, and `lost` where that is not the verdict.
    fn log_disputes(
        &self,
        owner: Option<&Anatomy>,
        table: TableId,
        poll: &Poll,
        verdict: &Verdict,
        (own, lost): (&[Pair], &KeyRanges),
    ) {
        let disputed = verdict.disputes.iter().map(|dispute| &dispute.key);
        let keys: BTreeSet<_> =
            disputed.chain(own.iter().map(|(key, _)| key).filter(|key| lost.contains(key))).collect();
        for key in keys.into_iter().take(MOST_LOGGED) {
            let dispute = verdict.disputes.iter().find(|dispute| dispute.key == *key);
            // A member abstains from a version that its own indexes contradict, and that version is of interest too.
            let mut values: Vec<&[u8]> =
                [value_of(own, key), value_of(&verdict.entries, key)].into_iter().flatten().collect();
            values.extend(
                dispute.iter().flat_map(|dispute| &dispute.versions).filter_map(|version| version.value.as_deref()),
            );
            let index = owner.and_then(|owner| owner.index_name(table));
            let described =
                owner.and_then(|owner| values.iter().rev().find_map(|value| owner.describe(table, key, value)));
            let described = described.filter(|described| described.size() <= LONGEST_KEY);
            let mut data = match index {
                Some(index) => doc! { "indexName": index, "indexKey": described },
                None => doc! { "idKey": described, "fields": differing_fields(&values).iter().collect::<ArrayBuf>() },
            };
            let sides = dispute.iter().flat_map(|dispute| {
                dispute.versions.iter().enumerate().map(move |(place, version)| {
                    let hosts: ArrayBuf =
                        version.witnesses.iter().map(|&witness| &poll.witnesses[witness].host).collect();
                    doc! { "members": hosts, "exists": version.value.is_some(), "wins": dispute.winner == Some(place) }
                })
            });
            data.push("versions", sides.collect::<ArrayBuf>()).push("isWrongHere", lost.contains(key));
            let message = if index.is_some() {
                "an index entry differs between members"
            } else {
                "a document differs between members"
            };
            self.add_to_log(&Subject::of(owner), Severity::Error, "dbCheckDifference", message, &data);
        }
    }
}

fn value_of<'a>(entries: &'a [Pair], key: &[u8]) -> Option<&'a [u8]> {
    entries.binary_search_by(|(other, _)| other[..].cmp(key)).ok().map(|place| &entries[place].1[..])
}

/// Where the verdict is not what this member holds. What it cannot read is a matter for another repair.
fn lost_keys(own: &[Pair], unreadable: &KeyRanges, verdict: &Verdict) -> KeyRanges {
    let keys = own.iter().chain(&verdict.entries).map(|(key, _)| key);
    let is_lost = |key: &&Vec<u8>| {
        verdict.settled.contains(key)
            && !unreadable.contains(key)
            && value_of(own, key) != value_of(&verdict.entries, key)
    };
    keys.filter(is_lost).map(|key| KeyRange::only(key)).collect()
}

/// The dotted paths at which any of the versions differs from the first. A malformed one has none.
fn differing_fields(versions: &[&[u8]]) -> BTreeSet<String> {
    fn compare<'d>(a: &'d Doc, b: &'d Doc, prefix: &str, paths: &mut BTreeSet<String>) {
        let by_name =
            |document: &'d Doc| document.iter().map(|field| (field.name(), field.value())).collect::<BTreeMap<_, _>>();
        let (a, b) = (by_name(a), by_name(b));
        for name in a.keys().chain(b.keys().filter(|name| !a.contains_key(*name))) {
            let path = format!("{prefix}{name}");
            match (a.get(name).copied(), b.get(name).copied()) {
                (Some(x), Some(y)) if x.is_identical(y) => {}
                _ if paths.len() >= MOST_FIELDS || path.len() > LONGEST_KEY => return,
                (Some(Value::Document(x)), Some(Value::Document(y))) => compare(x, y, &format!("{path}."), paths),
                (Some(Value::Array(x)), Some(Value::Array(y))) => {
                    compare(x.as_doc(), y.as_doc(), &format!("{path}."), paths)
                }
                _ => _ = paths.insert(path),
            }
        }
    }
    let (documents, mut paths) =
        (Vec::from_iter(versions.iter().filter_map(|bytes| Doc::validate(bytes).ok())), BTreeSet::new());
    documents.iter().skip(1).for_each(|other| compare(documents[0], other, "", &mut paths));
    paths
}
