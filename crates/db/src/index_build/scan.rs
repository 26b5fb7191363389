//! Reads a collection once, in file order, and gives each new index's entries to a sorter.
//!
//! Workers make the entries of whole morsels. A morsel may be several stretches of record ids, since in a fragmented
//! file few leaves lie beside their neighbours.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use skink_query::index::{Index, IndexKeys, Multikey};
use skink_query::parallel::{Errand, Morsels, Relay, Turn};
use skink_query::sort::{Buffer, Sorter};
use skink_query::{Interrupt, Phase};
use skink_store::{Direction, KeyRange, Snapshot};
use skink_value::key;
use skink_value::{Doc, Result};

use crate::Db;
use crate::catalog::Collection;
use crate::error::CodedIn;
use crate::layout::IndexTable;
use crate::read::{View, ids_in, keys_of, record_id};

/// One index's entries, in a [`Sorter`] or in a worker's [`Buffer`].
pub struct Entries<S> {
    pub pairs: S,
    pub count: u64,
    pub multikey: Multikey,
}

/// The entries of a morsel, and how many documents it had.
type Part = (Vec<Entries<Buffer>>, u64);

pub fn entries(
    db: &Db,
    collection: &Arc<Collection>,
    snapshot: &Snapshot,
    indexes: &[Index],
    interrupt: &Interrupt,
) -> Result<Vec<Entries<Sorter>>> {
    let _tag = skink_tags::stage(&"scan collection");
    let scan =
        Arc::new(Scan { collection: Arc::clone(collection), snapshot: snapshot.clone(), indexes: indexes.into() });
    let mut all = scan.empty_entries(|| Sorter::new(&db.workspace, true));
    let documents = snapshot.totals(collection.records).entries.unsigned_abs();
    let phase = interrupt.phase("Index Build: scanning collection", documents);
    let ranges = match db.builds_in_file_order.load(Relaxed) {
        true => snapshot.ranges_in_file_order(collection.records),
        false => vec![KeyRange::default()],
    };

    let morsels = Morsels::of(&View::of(collection, snapshot, &db.catalog), &db.workspace, key::Direction::Ascending);
    let shared = Arc::clone(&scan);
    let relay = Relay::new(&db.workspace, move |ranges: &Vec<KeyRange>, errand| shared.part(ranges, errand));
    let Some((mut morsels, mut relay)) = morsels.zip(relay) else {
        return scan.sort(ranges, &mut all, &phase).map(|()| all);
    };
    let mut stretches = ranges.iter().map(ids_in);
    morsels.restart(0..0);
    // A morsel's stretches lie side by side in the file, so together they take few requests.
    let mut next =
        || next_morsel(&mut morsels, &mut stretches).inspect(|ranges| snapshot.read_ahead(collection.records, ranges));
    while let Some(turn) = relay.next(interrupt, &mut next)? {
        match turn {
            Turn::Own(ranges) => scan.sort(ranges, &mut all, &phase)?,
            Turn::Done(_, (part, documents)) => {
                for (entries, more) in all.iter_mut().zip(part) {
                    entries.pairs.push_all(&more.pairs)?;
                    entries.count += more.count;
                    entries.multikey.add(&more.multikey);
                }
                phase.steps(documents)?;
            }
        }
    }
    Ok(all)
}

/// Cuts long stretches up, and puts short ones together.
fn next_morsel(morsels: &mut Morsels, stretches: &mut impl Iterator<Item = Range<u64>>) -> Option<Vec<KeyRange>> {
    let (mut ranges, mut span) = (Vec::new(), 0);
    while span < morsels.documents_each() {
        if let Some(ids) = morsels.cut() {
            span += ids.end - ids.start;
            ranges.push(keys_of(ids));
        } else if let Some(stretch) = stretches.next() {
            morsels.restart(stretch);
        } else {
            break;
        }
    }
    (!ranges.is_empty()).then_some(ranges)
}

struct Scan {
    collection: Arc<Collection>,
    snapshot: Snapshot,
    indexes: Vec<Index>,
}

impl Scan {
    fn empty_entries<S>(&self, pairs: impl Fn() -> S) -> Vec<Entries<S>> {
        self.indexes.iter().map(|_| Entries { pairs: pairs(), count: 0, multikey: Multikey::default() }).collect()
    }

    fn sort(&self, ranges: Vec<KeyRange>, all: &mut [Entries<Sorter>], phase: &Phase<'_>) -> Result<()> {
        self.read(ranges, all, || phase.step(), Sorter::push)
    }

    fn part(&self, ranges: &[KeyRange], errand: &mut Errand<'_>) -> Result<Part> {
        let (mut all, interrupt, mut documents, mut size) =
            (self.empty_entries(Buffer::default), errand.interrupt, 0, 0);
        let step = || {
            documents += 1;
            interrupt.tick()
        };
        self.read(ranges.to_vec(), &mut all, step, |pairs, key, value| {
            size -= pairs.size();
            pairs.push(key, &[value]);
            size += pairs.size();
            errand.hold(size)
        })?;
        Ok((all, documents))
    }

    /// Calls `step` for each document, and `push` for each entry.
    fn read<S>(
        &self,
        ranges: Vec<KeyRange>,
        all: &mut [Entries<S>],
        mut step: impl FnMut() -> Result<()>,
        mut push: impl FnMut(&mut S, &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut keys, mut buffer) = (IndexKeys::default(), Vec::new());
        for range in ranges {
            let mut records = self.snapshot.scan(self.collection.records, range, Direction::Forward);
            while records.advance().coded_in(Some(&self.collection))? {
                step()?;
                let id = record_id(records.key())?;
                for (index, entries) in self.indexes.iter().zip(&mut *all) {
                    index.spec.keys(Doc::from_trusted(records.value()), &mut keys)?;
                    entries.multikey.add(keys.multikey());
                    for key in keys.iter() {
                        let (key, value) = IndexTable::of(index).encode(key, id, &mut buffer);
                        push(&mut entries.pairs, key, value)?;
                        entries.count += 1;
                    }
                }
            }
        }
        Ok(())
    }
}
