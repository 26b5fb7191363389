//! Checks a collection against itself: documents, indexes and counters must all agree.

use skink_query::Interrupt;
use skink_query::index::{Index, IndexKeys};
use skink_store::{Direction, KeyRange, Snapshot, TableId};
use skink_value::{Doc, Namespace, Result};

use crate::Db;
use crate::catalog::Collection;
use crate::error::CodedIn;
use crate::layout::IndexTable;
use crate::read::record_id;

#[derive(Debug, Default)]
pub struct Validation {
    pub records: u64,
    /// Each index's name and how many entries it has.
    pub keys_per_index: Vec<(String, u64)>,
    /// Empty if all is well.
    pub errors: Vec<String>,
}

/// What the documents call for in one index.
#[derive(Default)]
struct Expected {
    present: u64,
    missing: u64,
    unrecorded_arrays: bool,
}

impl Db {
    /// Reads one snapshot, so writes may go on. A block that cannot be read is an error, not a finding.
    pub fn validate(&self, namespace: &Namespace, interrupt: &Interrupt) -> Result<Validation> {
        let snapshot = self.snapshot();
        let collection = self.existing(&snapshot, namespace)?;
        let mut report = Validation::default();
        let mut expected: Vec<Expected> = collection.indexes.iter().map(|_| Expected::default()).collect();
        let (mut keys, mut buffer, mut invalid) = (IndexKeys::default(), Vec::new(), 0);

        report.records =
            walk(&snapshot, Some(&collection), collection.records, interrupt, &mut report.errors, |key, value| {
                let (id, document) = (record_id(key)?, Doc::validate(value));
                for (index, expected) in collection.indexes.iter().zip(&mut expected) {
                    if !document.as_ref().is_ok_and(|document| index.spec.keys(document, &mut keys).is_ok()) {
                        invalid += 1;
                        break;
                    }
                    expected.unrecorded_arrays |= !index.multikey.includes(keys.multikey());
                    for key in keys.iter() {
                        let (key, value) = IndexTable::of(index).encode(key, id, &mut buffer);
                        let is_present =
                            snapshot.get(TableId(index.id), key).coded_in(Some(&collection))?.as_deref() == Some(value);
                        *if is_present { &mut expected.present } else { &mut expected.missing } += 1;
                    }
                }
                Ok(())
            })?;
        report.errors.extend((invalid > 0).then(|| format!("{invalid} documents are malformed or cannot be indexed")));

        for (Index { id, spec, .. }, expected) in collection.indexes.iter().zip(expected) {
            let entries =
                walk(&snapshot, Some(&collection), TableId(*id), interrupt, &mut report.errors, |_, _| Ok(()))?;
            let (name, missing, extra) = (spec.name(), expected.missing, entries.saturating_sub(expected.present));
            report.errors.extend((missing > 0).then(|| format!("the index {name} lacks {missing} entries")));
            report.errors.extend((extra > 0).then(|| format!("the index {name} has {extra} extra entries")));
            report.errors.extend(expected.unrecorded_arrays.then(|| format!("the index {name} should be multikey")));
            report.keys_per_index.push((name.to_owned(), entries));
        }
        Ok(report)
    }
}

/// Visits every entry of a table, checks its recorded totals and returns how many entries there are.
pub(crate) fn walk(
    snapshot: &Snapshot,
    collection: Option<&Collection>,
    table: TableId,
    interrupt: &Interrupt,
    errors: &mut Vec<String>,
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<u64> {
    let (mut entries, mut bytes) = (0, 0);
    let mut cursor = snapshot.scan(table, KeyRange::default(), Direction::Forward);
    while cursor.advance().coded_in(collection)? {
        interrupt.tick()?;
        visit(cursor.key(), cursor.value())?;
        entries += 1;
        bytes += cursor.value().len() as i64;
    }
    let recorded = snapshot.totals(table);
    if (recorded.entries, recorded.value_bytes) != (entries, bytes) {
        errors.push(format!("table {} holds {entries} entries of {bytes} bytes, but records {recorded:?}", table.0));
    }
    Ok(entries as u64)
}
