//! Works out what orders would make of ranges that nothing else can restore. It changes nothing.
//!
//! Invariant: a backup never replaces what can still be read, and never brings back a document that the `_id` index shows to
//! have been deleted. What it lacks stays damaged unless the loss has been accepted.

use std::collections::BTreeMap;

use skink_db::internal::Anatomy;
use skink_store::integrity::{Pair, Patch};
use skink_store::{KeyRange, KeyRanges, TableId};
use skink_value::Doc;

use crate::Healer;
use crate::finding::Attempt;
use crate::orders::Orders;
use crate::report::Ids;

type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Default)]
pub struct Assessment {
    pub patch: Patch,
    /// What can be read and has no place in the patch. It is to be set aside first.
    pub displaced: Vec<Pair>,
    pub from_backup: u64,
    pub lost: Ids,
    pub is_list_whole: bool,
}

impl Healer {
    /// `owner` has the table, as its documents'. The `_id`s that are listed take up to `room` bytes.
    pub(crate) fn assess(
        &self,
        owner: Option<&Anatomy>,
        table: TableId,
        keys: &KeyRanges,
        orders: &Orders,
        room: usize,
    ) -> Attempt<Assessment> {
        let snapshot = owner.map_or_else(|| self.store().snapshot(), |owner| owner.snapshot().clone());
        let remnants = self.rule_out_members(table, keys, orders.trusted.as_deref())?;
        let supplies = orders
            .backup
            .iter()
            .flatten()
            .filter(|supply| supply.table == table && supply.uuid == owner.map(Anatomy::uuid));
        let keys = match orders.backup {
            Some(_) => keys.shared_with(&supplies.clone().map(|supply| supply.salvage.covered.clone()).collect()),
            None => keys.clone(),
        };
        let mut assessment = Assessment::default();
        let mut entries: Entries = remnants.into_iter().filter(|(key, _)| keys.contains(key)).collect();
        for range in keys.iter() {
            for (key, value) in snapshot.salvage(table, range, usize::MAX)?.entries {
                match owner.is_none_or(|owner| owner.is_well_formed(&value)) {
                    true => _ = entries.insert(key, value),
                    false => assessment.displaced.push((key, value)),
                }
            }
        }
        // A key that reads as absent has been deleted.
        let is_missing = |(key, _): &&Pair| {
            keys.contains(key) && !entries.contains_key(key) && !matches!(snapshot.get(table, key), Ok(None))
        };
        let offered: Vec<Pair> =
            supplies.flat_map(|supply| &supply.salvage.entries).filter(is_missing).cloned().collect();
        let taken: Vec<Pair> = match owner {
            Some(owner) => usable_documents(owner, offered),
            None => offered
                .into_iter()
                .filter(|(_, value)| table != TableId::CATALOG || self.db.is_usable_entry(value))
                .collect(),
        };
        assessment.from_backup = taken.len() as u64;
        entries.extend(taken);

        let mut missing = Vec::new();
        if let Some(owner) = owner {
            assessment.is_list_whole = owner.visit_known(&keys, &mut |document| {
                if !entries.contains_key(&document.key) {
                    assessment.lost.add_within(document.id.as_ref().map(|id| id.get()), usize::MAX, room);
                    missing.push(KeyRange::only(&document.key));
                }
            })?;
        }
        let keys = match assessment.is_list_whole {
            _ if orders.accepts_loss => keys,
            true => keys.without(&missing.into_iter().collect()),
            false => entries.keys().map(|key| KeyRange::only(key)).collect(),
        };
        assessment.displaced.retain(|(key, _)| keys.contains(key));
        Ok(Assessment { patch: Patch { keys, entries: entries.into_iter().collect() }, ..assessment })
    }
}

fn usable_documents(owner: &Anatomy, mut offered: Vec<Pair>) -> Vec<Pair> {
    offered.retain(|(key, value)| {
        owner.is_well_formed(value) && owner.is_indexed(key, Doc::from_trusted(value)) != Some(false)
    });
    offered
}
