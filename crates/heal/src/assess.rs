//! Works out what orders would make of ranges that nothing else can restore. It changes nothing.
//!
//! Invariant: a backup never replaces what can still be read, and never brings back a document that the `_id` index shows to
//! have been deleted or that would break a unique index. What it lacks stays damaged unless the loss has been accepted, and then
//! too if readable documents depend on it.

use std::collections::BTreeMap;

use skink_db::internal::{Anatomy, Ownership, Pacer};
use skink_store::integrity::{Pair, Patch};
use skink_store::{KeyRange, KeyRanges, Snapshot, TableId};
use skink_value::Doc;

use crate::Healer;
use crate::finding::{Attempt, Obstacle};
use crate::orders::Orders;
use crate::report::Ids;

type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Default)]
pub struct Assessment {
    pub patch: Patch,
    /// What can be read and has no place in the patch. It is to be set aside first.
    pub displaced: Vec<Pair>,
    pub from_backup: u64,
    /// The tables of documents whose entries in the catalog come from the backup.
    pub adopted: Vec<TableId>,
    pub lost: Ids,
    /// Those of the lost whose versions in the backup would break a unique index.
    pub conflicting: Ids,
    pub is_list_whole: bool,
    /// Why the rest is not given up, whatever the orders.
    pub veto: Option<Obstacle>,
}

impl Healer {
    /// `owner` has the table, as its documents'. Each list of `_id`s takes up to `room` bytes.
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
        let taken = match (owner, table) {
            (Some(owner), _) => assessment.admit_documents(owner, offered, room, &mut |_| self.rest.check())?,
            (None, TableId::CATALOG) => assessment.adopt_collections(&snapshot, &entries, offered)?,
            (None, TableId::BOOKKEEPING) => offered,
            (None, _) => {
                return Err(Obstacle::lasting(
                    "no readable entry of the catalog names its table, so what would be lost cannot be told: repair the \
                     catalog first",
                ));
            }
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
            _ if orders.accepts_loss && assessment.veto.is_none() => keys,
            true => keys.without(&missing.into_iter().collect()),
            false => entries.keys().map(|key| KeyRange::only(key)).collect(),
        };
        assessment.displaced.retain(|(key, _)| keys.contains(key));
        Ok(Assessment { patch: Patch { keys, entries: entries.into_iter().collect() }, ..assessment })
    }
}

impl Assessment {
    /// Returns the documents that are taken, of those that a backup has `offered`.
    fn admit_documents(
        &mut self,
        owner: &Anatomy,
        mut offered: Vec<Pair>,
        room: usize,
        pace: Pacer<'_>,
    ) -> Attempt<Vec<Pair>> {
        offered.retain(|(key, value)| {
            owner.is_well_formed(value) && owner.is_indexed(key, Doc::from_trusted(value)) != Some(false)
        });
        let duplicates = owner.duplicates_among(&offered, pace)?;
        for (key, value) in offered.extract_if(.., |(key, _)| duplicates.contains(key)) {
            self.conflicting.add_within(Doc::from_trusted(&value).get("_id"), usize::MAX, room);
            self.displaced.push((key, value));
        }
        Ok(offered)
    }

    /// Returns the entries of the catalog that are taken, of those that a backup has `offered`.
    fn adopt_collections(&mut self, snapshot: &Snapshot, known: &Entries, offered: Vec<Pair>) -> Attempt<Vec<Pair>> {
        let (mut ownership, mut taken) = (Ownership::of(snapshot, known.values().map(Vec::as_slice))?, Vec::new());
        for (name, entry) in offered {
            if let Some((records, entry)) = ownership.adopt(&entry) {
                self.adopted.push(records);
                taken.push((name, entry.as_bytes().to_vec()));
            }
        }
        let (collections, documents) = ownership.stranded();
        self.is_list_whole = ownership.is_complete();
        self.veto = (collections > 0).then(|| {
            Obstacle::lasting(format!(
                "giving up this part of the catalog would destroy {documents} documents in {collections} of the \
                 collections that it names: use --from with a backup that has them"
            ))
        });
        Ok(taken)
    }
}
