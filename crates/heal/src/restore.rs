//! Gets good data for ranges that cannot be read: from the same blocks after all, from the documents, or from other members.

use skink_db::internal::{Anatomy, Pacer};
use skink_store::integrity::{Pair, Patch, Watch};
use skink_store::{KeyRange, KeyRanges, Snapshot, TableId};

use crate::Healer;
use crate::finding::{Attempt, Cure, Method, Obstacle};
use crate::ledger::Origin;
use crate::vote::Verdict;

/// Memory for one patch. A larger range is restored in several.
pub const PATCH_BYTES: usize = 32 << 20;

/// Past this size of a collection, asking other members for part of an index is cheaper than reading all its documents.
const LARGE_COLLECTION: i64 = 64 << 20;

/// Ranges of one table that are being restored.
pub struct Restoration<'a> {
    healer: &'a Healer,
    table: TableId,
    watch: Watch,
    /// What has been found and is not installed yet.
    patch: Patch,
    patch_bytes: usize,
    /// What has not been found yet.
    pub left: KeyRanges,
    pub cure: Cure,
}

pub fn size_of(entries: &[Pair]) -> usize {
    entries.iter().map(|(key, value)| key.len() + value.len()).sum()
}

impl<'a> Restoration<'a> {
    /// Whatever is added must have been read after this call.
    pub fn begin(healer: &'a Healer, table: TableId, keys: KeyRanges) -> Self {
        let watch = healer.store().watch(table, keys.clone());
        Self {
            healer,
            table,
            watch,
            patch: Patch::default(),
            patch_bytes: 0,
            left: keys,
            cure: Cure::by(Method::Superseded, 0),
        }
    }

    pub fn add(&mut self, Patch { keys, mut entries }: Patch, cure: Cure) -> Attempt<()> {
        let keys = keys.shared_with(&self.left);
        if keys.is_empty() {
            return Ok(());
        }
        entries.retain(|(key, _)| keys.contains(key));
        (self.left, self.patch.keys) = (self.left.without(&keys), self.patch.keys.with(&keys));
        self.patch_bytes += size_of(&entries);
        self.patch.entries.append(&mut entries);
        self.cure.add(cure);
        if self.patch_bytes >= PATCH_BYTES { self.install() } else { Ok(()) }
    }

    pub fn install(&mut self) -> Attempt<()> {
        if !self.patch.keys.is_empty() {
            self.patch_bytes = 0;
            self.healer.store().restore(&self.watch, std::mem::take(&mut self.patch))?;
            self.healer.store().tell_readers(None);
            if self.table == TableId::CATALOG {
                self.healer.db.reread_catalog();
            }
        }
        Ok(())
    }

    /// Tries every means that needs nobody's word, and installs what it finds, even if that is not all.
    pub fn by_all_means(&mut self, trusted: Option<&str>) -> Attempt<()> {
        let mut outcome = self.try_own_blocks();
        let (healer, table) = (self.healer, self.table);
        let index_of = healer.db.owner_of(&healer.store().snapshot(), table).filter(|owner| owner.records() != table);
        let is_large = |owner: &Anatomy| owner.snapshot().totals(owner.records()).value_bytes > LARGE_COLLECTION;
        let mut means = match index_of {
            Some(owner) if is_large(&owner) => vec![Method::Member, Method::Documents],
            Some(_) => vec![Method::Documents, Method::Member],
            None => vec![Method::Member],
        };
        means.retain(|&method| method != Method::Member || healer.members().is_some());
        if means.is_empty() && outcome.is_ok() {
            outcome = Err(Obstacle::lasting("there is no other copy here: run skink repair with a backup"));
        }
        for method in means {
            if !self.left.is_empty() {
                let next = if method == Method::Member { self.try_members(trusted) } else { self.try_documents() };
                let may_pass =
                    [&outcome, &next].iter().any(|attempt| attempt.as_ref().is_err_and(|obstacle| obstacle.may_pass));
                outcome = next.map_err(|obstacle| Obstacle { may_pass, ..obstacle });
            }
        }
        self.install()?;
        if self.left.is_empty() { Ok(()) } else { outcome }
    }

    /// A device that has failed reads may have come back.
    fn try_own_blocks(&mut self) -> Attempt<()> {
        let snapshot = self.healer.store().snapshot();
        for mut range in self.left.clone() {
            loop {
                let salvage = snapshot.salvage(self.table, &range, PATCH_BYTES / 4)?;
                let keys = KeyRanges::from(salvage.covered.clone()).without(&salvage.unknown.into_iter().collect());
                let cure = Cure::by(Method::Reread, size_of(&salvage.entries) as u64);
                self.add(Patch { keys, entries: salvage.entries }, cure)?;
                match salvage.covered.end.filter(|end| range.contains(end)) {
                    Some(end) => range.start = end,
                    None => break,
                }
            }
        }
        Ok(())
    }

    pub fn try_documents(&mut self) -> Attempt<()> {
        while !self.left.is_empty() {
            let snapshot = self.healer.store().snapshot();
            snapshot.protect();
            let owner =
                self.healer.db.owner_of(&snapshot, self.table).ok_or_else(|| Obstacle::passing("the index is gone"))?;
            let patch = owner.index_entries(self.table, &self.left, PATCH_BYTES, &mut |_| self.healer.rest.check())?;
            let cure = Cure::by(Method::Documents, size_of(&patch.entries) as u64);
            self.add(patch, cure)?;
        }
        Ok(())
    }

    fn try_members(&mut self, trusted: Option<&str>) -> Attempt<()> {
        let (mut silences, mut is_disputed) = (Vec::new(), false);
        for range in self.left.clone() {
            let mut next = Some(range);
            while let Some(range) = next {
                self.healer.rest.check()?;
                let (poll, _) = self.healer.poll(self.table, &range)?;
                let verdict = Verdict::of(&poll, trusted);
                self.healer.tell_the_outvoted(self.table, &poll, &verdict);
                let Verdict { settled, entries, disputes } = verdict;
                let sources: Vec<_> = poll.witnesses[1..]
                    .iter()
                    .filter(|other| other.salvage.unknown != [other.salvage.covered.clone()])
                    .collect();
                if let [only] = sources[..] {
                    let (host, tables) = (only.host.clone(), self.table.0..self.table.0 + 1);
                    let origin =
                        Origin { node: only.node, host, timestamp: poll.timestamp, tables, is_whole_copy: false };
                    self.healer.ledger.lock().add_origin(origin);
                }
                let sources = sources.iter().map(|witness| witness.host.clone()).collect();
                self.add(Patch { keys: settled, entries }, Cure { sources, ..Cure::by(Method::Member, poll.bytes) })?;

                is_disputed |= disputes.iter().any(|dispute| dispute.winner.is_none());
                next = poll.rest_of(&range);
                if !poll.silences.is_empty() {
                    silences = poll.silences;
                }
            }
        }
        Err(match (&silences[..], is_disputed) {
            _ if self.left.is_empty() => return Ok(()),
            ([], true) => Obstacle::lasting("the other members disagree: run skink repair with --trust"),
            // Another member may be just about to repair its own.
            ([], false) => Obstacle::passing("no member can read all of it: run skink repair with a backup"),
            _ => Obstacle::passing(format!("the members that answer are not enough ({})", silences.join("; "))),
        })
    }
}

impl Healer {
    /// All that a range of an index should hold in a snapshot.
    pub(crate) fn recall_from_documents(
        &self,
        snapshot: &Snapshot,
        table: TableId,
        keys: &KeyRange,
        pace: Pacer<'_>,
    ) -> Option<Vec<Pair>> {
        let (owner, keys) = (self.db.owner_of(snapshot, table)?, KeyRanges::from(keys.clone()));
        let patch = owner.index_entries(table, &keys, PATCH_BYTES, pace).ok()?;
        (patch.keys == keys).then_some(patch.entries)
    }
}
