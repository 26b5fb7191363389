//! Checks a collection against itself: documents, indexes and counters must all agree.
//!
//! Invariant: damage is a finding and not an error. It goes on around what cannot be read, and concludes nothing from that.

use skink_query::index::{Index, IndexKey, IndexKeys, Multikey};
use skink_query::{Interrupt, RecordId};
use skink_store::integrity::impatiently;
use skink_store::{Damage, KeyRange, KeyRanges, TableId, Totals};
use skink_value::{Doc, DocBuf, Namespace, Result, ValueBuf};

use super::{Anatomy, Pacer, Whereabouts, is_whole_id};
use crate::Db;
use crate::error::Coded;
use crate::layout::{IndexTable, RecordKey};
use crate::read::record_id;

#[derive(Debug, Default)]
pub struct Validation {
    /// Those that could be read.
    pub records: u64,
    /// Those that the collection's validator would refuse. That is no damage.
    pub noncompliant: u64,
    /// Those that are malformed, or lie in damage and are known to the `_id` index.
    pub invalid: u64,
    /// The first of them.
    pub corrupt: Vec<Whereabouts>,
    /// How many at the start of that list are malformed.
    pub malformed: usize,
    pub indexes: Vec<IndexValidation>,
    /// The tables whose recorded counts differ from what they hold, with what would have to be added.
    pub miscounted: Vec<(TableId, Totals)>,
    /// Empty if all is well. They quote no data.
    pub errors: Vec<String>,
}

#[derive(Debug)]
pub struct IndexValidation {
    pub name: String,
    pub table: TableId,
    pub entries: u64,
    pub unreadable: KeyRanges,
    /// How many, and the first of them.
    pub missing: (u64, Vec<Discrepancy>),
    pub extra: (u64, Vec<Discrepancy>),
    /// Where the documents have arrays, if the catalog does not know of them all.
    pub unrecorded_arrays: Option<Multikey>,
    present: u64,
}

#[derive(Debug)]
pub struct Discrepancy {
    pub document: Whereabouts,
    /// As it is stored, and as its fields.
    pub key: Vec<u8>,
    pub fields: DocBuf,
}

impl Validation {
    /// The most that any one list holds.
    pub const LONGEST_LIST: usize = 1000;
}

impl IndexValidation {
    pub fn is_valid(&self) -> bool {
        self.unreadable.is_empty() && self.missing.0 + self.extra.0 == 0 && self.unrecorded_arrays.is_none()
    }
}

fn list(found: &mut (u64, Vec<Discrepancy>), discrepancy: impl FnOnce() -> Discrepancy) {
    found.0 += 1;
    if found.1.len() < Validation::LONGEST_LIST {
        found.1.push(discrepancy());
    }
}

fn id_of(document: &Doc) -> Option<ValueBuf> {
    document.first().filter(|first| is_whole_id(*first)).map(|id| ValueBuf::new(id.value()))
}

impl Db {
    /// Reads one snapshot, so writes may go on.
    pub fn validate(&self, namespace: &Namespace, interrupt: &Interrupt) -> Result<Validation> {
        self.anatomy(&self.snapshot(), namespace)?.validate(&mut |_| interrupt.tick())
    }

    /// Has the catalog say of an index that it has these arrays too.
    pub fn record_arrays(&self, table: TableId, arrays: &Multikey) -> Result<()> {
        self.transact(&Interrupt::default(), |mut transaction| {
            let Some(Anatomy { collection, .. }) = self.owner_of(transaction.snapshot(), table) else { return Ok(()) };
            collection.change(&mut transaction, |entry| {
                entry
                    .indexes
                    .iter_mut()
                    .filter(|index| index.id == table.0)
                    .for_each(|index| index.multikey.add(arrays));
            })?;
            transaction.commit().coded().map(drop)
        })
    }
}

impl Anatomy {
    pub fn validate(&self, pace: Pacer<'_>) -> Result<Validation> {
        impatiently(|| {
            let mut report = Validation::default();
            for index in &self.collection.indexes {
                let (name, table) = (index.spec.name().to_owned(), TableId(index.id));
                let (entries, unreadable) = self.walk(table, &mut report, pace, |_, _, _| Ok(()))?;
                let (missing, extra, unrecorded_arrays, present) = Default::default();
                let found =
                    IndexValidation { name, table, entries, unreadable, missing, extra, unrecorded_arrays, present };
                report.indexes.push(found);
            }
            let mut keys = IndexKeys::default();
            let check =
                |report: &mut Validation, key: &[u8], value: &[u8]| self.check_record(report, key, value, &mut keys);
            let (records, unreadable) = self.walk(self.records(), &mut report, pace, check)?;
            (report.records, report.malformed) = (records, report.corrupt.len());
            report.errors.extend(
                (report.invalid > 0)
                    .then(|| format!("{} documents are malformed or cannot be indexed", report.invalid)),
            );
            if !unreadable.is_empty() {
                self.visit_known(&unreadable, &mut |document| {
                    if self.snapshot.get(self.records(), &document.key).is_err() {
                        report.add_corrupt(document);
                    }
                })?;
            }
            for (index, found) in self.collection.indexes.iter().zip(&mut report.indexes) {
                if found.entries != found.present {
                    self.find_extra(index, found, pace)?;
                }
                let (name, missing, extra) = (&found.name, found.missing.0, found.extra.0);
                report.errors.extend((missing > 0).then(|| format!("the index {name} lacks {missing} entries")));
                report.errors.extend((extra > 0).then(|| format!("the index {name} has {extra} extra entries")));
                report
                    .errors
                    .extend(found.unrecorded_arrays.as_ref().map(|_| format!("the index {name} should be multikey")));
            }
            Ok(report)
        })
    }

    /// Visits what can be read of a table, and if that is all of it, checks its totals. Returns how many entries that was, and
    /// the rest.
    fn walk(
        &self,
        table: TableId,
        report: &mut Validation,
        pace: Pacer<'_>,
        mut visit: impl FnMut(&mut Validation, &[u8], &[u8]) -> Result<()>,
    ) -> Result<(u64, KeyRanges)> {
        let mut held = Totals::default();
        let damage = self.snapshot.visit_sound(table, KeyRange::default(), |key, value| {
            (held.entries, held.value_bytes) = (held.entries + 1, held.value_bytes + value.len() as i64);
            pace(key.len() + value.len()).and_then(|()| visit(report, key, value))
        });
        let (damage, recorded) = (damage.coded()??, self.snapshot.totals(table));
        let part = self.index_name(table).map_or("the documents".into(), |name| format!("the index {name}"));
        let shown = damage.iter().take(Validation::LONGEST_LIST / 10);
        report.errors.extend(
            shown.map(|Damage { cause, .. }| format!("found damage in {part} of {}: {cause}", self.namespace())),
        );
        let (entries, value_bytes) = (held.entries - recorded.entries, held.value_bytes - recorded.value_bytes);
        if damage.is_empty() && (entries, value_bytes) != (0, 0) {
            report.miscounted.push((table, Totals { entries, value_bytes, watermark: 0 }));
            report.errors.push(format!(
                "there are {} entries of {} bytes in {part}, but the counts say {} of {}",
                held.entries, held.value_bytes, recorded.entries, recorded.value_bytes
            ));
        }
        Ok((held.entries.unsigned_abs(), damage.into_iter().map(|damage| damage.keys).collect()))
    }

    fn check_record(&self, report: &mut Validation, key: &[u8], value: &[u8], keys: &mut IndexKeys) -> Result<()> {
        let (id, mut buffer) = (record_id(key)?, Vec::new());
        let whereabouts = || Whereabouts::new(id, id_of(Doc::from_trusted(value)));
        let Ok(document) = Doc::validate(value) else {
            report.add_corrupt(whereabouts());
            return Ok(());
        };
        report.noncompliant +=
            u64::from(self.collection.validator.as_ref().is_some_and(|validator| !validator.accepts(document)));
        let mut is_indexable = true;
        for (index, found) in self.collection.indexes.iter().zip(&mut report.indexes) {
            if index.spec.keys(document, keys).is_err() {
                is_indexable = false;
                continue;
            }
            if !index.multikey.includes(keys.multikey()) {
                found.unrecorded_arrays.get_or_insert_default().add(keys.multikey());
            }
            for made in keys.iter() {
                let (key, value) = IndexTable::of(index).encode(made, id, &mut buffer);
                if found.unreadable.contains(key) {
                    continue;
                } else if self.snapshot.get(found.table, key).coded()?.as_deref() == Some(value) {
                    found.present += 1;
                } else {
                    list(&mut found.missing, || discrepancy(index, whereabouts(), key, made));
                }
            }
        }
        if !is_indexable {
            report.add_corrupt(whereabouts());
        }
        Ok(())
    }

    /// An entry is not extra if its document is damaged.
    fn find_extra(&self, index: &Index, found: &mut IndexValidation, pace: Pacer<'_>) -> Result<()> {
        let (mut keys, mut damaged) = (IndexKeys::default(), KeyRanges::default());
        let visited = self.snapshot.visit_sound(found.table, KeyRange::default(), |key, value| {
            let unreadable_entry = (IndexKey { bytes: key, type_bits: &[] }, RecordId(0));
            let (entry, id) = IndexTable::of(index).decode(key, value).unwrap_or(unreadable_entry);
            if damaged.contains(&RecordKey::new(id)) {
                return Ok(());
            }
            let stored = match self.snapshot.get(self.records(), &RecordKey::new(id)) {
                Err(skink_store::Error::Damaged(damage)) => {
                    damaged = damaged.with(&damage.keys.into());
                    return Ok(());
                }
                stored => stored.coded()?,
            };
            pace(key.len() + stored.as_deref().map_or(0, <[u8]>::len))?;
            let is_called_for = stored.as_deref().is_some_and(|stored| {
                let has_keys = Doc::validate(stored).is_ok_and(|document| index.spec.keys(document, &mut keys).is_ok());
                !has_keys || keys.iter().any(|made| made == entry)
            });
            if !is_called_for {
                let is_id_index = index.id == self.collection.id_index().id;
                let known = || index.spec.key_value(entry).get("_id").filter(|_| is_id_index).map(ValueBuf::new);
                let document =
                    Whereabouts::new(id, stored.as_deref().map(Doc::from_trusted).and_then(id_of).or_else(known));
                list(&mut found.extra, || discrepancy(index, document, key, entry));
            }
            Ok(())
        });
        visited.coded()?.map(drop)
    }
}

fn discrepancy(index: &Index, document: Whereabouts, stored: &[u8], key: IndexKey<'_>) -> Discrepancy {
    Discrepancy { document, key: stored.into(), fields: index.spec.key_value(key) }
}

impl Validation {
    fn add_corrupt(&mut self, document: Whereabouts) {
        self.invalid += 1;
        if self.corrupt.len() < Self::LONGEST_LIST {
            self.corrupt.push(document);
        }
    }
}
