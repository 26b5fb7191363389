//! A collection in memory: a [`Source`] too simple to be wrong.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use skink_query::index::{Index, IndexKeys, IndexSpec};
use skink_query::plan::PlanCache;
use skink_query::statistics::{IndexStatistics, Sampler};
use skink_query::{Context, IndexCursor, Interrupt, KeyRange, RecordCursor, RecordId, Source, Workspace};
use skink_value::key::Direction;
use skink_value::{Doc, DocBuf, Namespace, Result, ensure};

#[derive(Clone)]
pub struct Collection {
    namespace: Namespace,
    pub records: BTreeMap<RecordId, DocBuf>,
    pub indexes: Vec<Index>,
    /// By index id and then by position.
    entries: BTreeMap<u64, BTreeMap<Vec<u8>, Entry>>,
    last_id: u64,
    /// By index id.
    statistics: BTreeMap<u64, Arc<IndexStatistics>>,
    /// With the ids of the indexes that it is for.
    plan_cache: (Vec<u64>, Arc<PlanCache>),
}

#[derive(Clone)]
struct Entry {
    id: RecordId,
    key: Vec<u8>,
    type_bits: Vec<u8>,
}

impl Default for Collection {
    fn default() -> Self {
        let namespace = Namespace::new("test", "c").unwrap();
        let (records, indexes, entries, statistics, plan_cache) = Default::default();
        Self { namespace, records, indexes, entries, last_id: 0, statistics, plan_cache }
    }
}

/// A workspace with no shared memory, so that anything past an operation's own allowance spills.
pub fn workspace() -> Arc<Workspace> {
    Workspace::new(0, || Ok(Box::new(Cursor::new(Vec::new()))))
}

impl Collection {
    pub fn with_context<T>(&self, work: impl FnOnce(&Context<'_>) -> T) -> T {
        work(&Context { source: self, interrupt: &Interrupt::default(), workspace: &workspace() })
    }

    /// Changes nothing if it fails.
    pub fn insert(&mut self, document: &Doc) -> Result<RecordId> {
        let id = RecordId(self.last_id + 1);
        let mut indexes = self.indexes.clone();
        let entries = indexes.iter_mut().map(|index| self.entries_of(index, id, document));
        for (entries, index) in entries.collect::<Result<Vec<_>>>()?.into_iter().zip(&indexes) {
            self.entries.entry(index.id).or_default().extend(entries);
        }
        self.records.insert(id, document.to_owned());
        (self.indexes, self.last_id) = (indexes, id.0);
        Ok(id)
    }

    /// Changes nothing if it fails, or if the index exists.
    pub fn create_index(&mut self, spec: &Doc) -> Result<()> {
        let spec = Arc::new(IndexSpec::parse(spec, false)?);
        for existing in &self.indexes {
            if spec.is_satisfied_by(&existing.spec)? {
                return Ok(());
            }
        }
        let mut index = Index { id: self.entries.len() as u64, spec, multikey: Default::default() };
        self.entries.insert(index.id, BTreeMap::new());
        for (&id, document) in &self.records {
            let entries = self.entries_of(&mut index, id, document)?;
            self.entries.entry(index.id).or_default().extend(entries);
        }
        self.indexes.push(index);
        self.plan_cache = (self.indexes.iter().map(|index| index.id).collect(), Arc::default());
        Ok(())
    }

    /// Takes statistics from every document.
    pub fn sample(&mut self) -> Result<()> {
        for index in self.indexes.iter().filter(|index| Sampler::suits(&index.spec)) {
            let mut sampler = Sampler::new(Arc::clone(&index.spec));
            self.records.values().try_for_each(|document| sampler.add(document))?;
            self.statistics.insert(index.id, Arc::new(sampler.finish(self.document_count())));
        }
        Ok(())
    }

    fn entries_of(&self, index: &mut Index, id: RecordId, document: &Doc) -> Result<Vec<(Vec<u8>, Entry)>> {
        let mut keys = IndexKeys::default();
        index.spec.keys(document, &mut keys)?;
        index.multikey.add(keys.multikey());
        let entries = keys.iter().map(|key| {
            let mut position = key.bytes.to_vec();
            if index.spec.is_unique() {
                ensure!(self.find_unique(index, key.bytes)?.is_none(), DuplicateKey, "{}", index.spec.key_value(key));
            } else {
                position.extend(id.0.to_be_bytes());
            }
            Ok((position, Entry { id, key: key.bytes.to_vec(), type_bits: key.type_bits.to_vec() }))
        });
        entries.collect()
    }

    fn range(&self, index: &Index, range: &KeyRange) -> impl Iterator<Item = (&Vec<u8>, &Entry)> {
        self.entries[&index.id].range(range.start.clone()..range.end.clone())
    }
}

impl Source for Collection {
    fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// Every other collection is empty.
    fn with_sibling(&self, collection: &str, body: &mut dyn FnMut(&dyn Source) -> Result<()>) -> Result<()> {
        let namespace = Namespace::new(self.namespace.database(), collection)?;
        if namespace == self.namespace { body(self) } else { body(&Collection { namespace, ..Collection::default() }) }
    }

    fn indexes(&self) -> &[Index] {
        &self.indexes
    }

    fn document_count(&self) -> u64 {
        self.records.len() as u64
    }

    fn scan(&self, direction: Direction, after: Option<RecordId>) -> Box<dyn RecordCursor> {
        let is_past =
            |id| after.is_none_or(|after| if direction == Direction::Ascending { id > after } else { id < after });
        Items::boxed(self.records.iter().filter(|(id, _)| is_past(**id)), direction)
    }

    fn scan_part(&self, ids: std::ops::Range<u64>, direction: Direction) -> Box<dyn RecordCursor> {
        Items::boxed(self.records.iter().filter(|(id, _)| ids.contains(&id.0)), direction)
    }

    fn fetch(&self, id: RecordId, document: &mut Vec<u8>) -> Result<bool> {
        Ok(self.records.get(&id).map(|record| record.as_bytes().clone_into(document)).is_some())
    }

    fn scan_index(&self, index: &Index, range: KeyRange, direction: Direction) -> Box<dyn IndexCursor> {
        Items::boxed(self.range(index, &range), direction)
    }

    fn find_unique(&self, index: &Index, key: &[u8]) -> Result<Option<RecordId>> {
        Ok(self.entries[&index.id].get(key).map(|entry| entry.id))
    }

    fn estimate(&self, index: &Index, range: &KeyRange) -> u64 {
        self.range(index, range).count() as u64
    }

    fn statistics(&self, index: &Index) -> Option<Arc<IndexStatistics>> {
        self.statistics.get(&index.id).cloned()
    }

    fn plan_cache(&self) -> Option<&PlanCache> {
        let (ids, cache) = &self.plan_cache;
        self.indexes.iter().map(|index| &index.id).eq(ids).then_some(cache)
    }
}

/// A cursor over a copy, which makes it a snapshot.
struct Items<K, V> {
    /// The next item is last.
    rest: Vec<(K, V)>,
    current: Option<(K, V)>,
}

impl<K: Clone + 'static, V: Clone + 'static> Items<K, V> {
    fn boxed<'a>(ascending: impl Iterator<Item = (&'a K, &'a V)>, direction: Direction) -> Box<Self> {
        let mut rest: Vec<_> = ascending.map(|(key, value)| (key.clone(), value.clone())).collect();
        if direction == Direction::Ascending {
            rest.reverse();
        }
        Box::new(Self { rest, current: None })
    }

    fn step(&mut self) -> Result<bool> {
        self.current = self.rest.pop();
        Ok(self.current.is_some())
    }

    fn current(&self) -> &(K, V) {
        self.current.as_ref().expect("a cursor that is on an item")
    }
}

impl RecordCursor for Items<RecordId, DocBuf> {
    fn advance(&mut self) -> Result<bool> {
        self.step()
    }

    fn id(&self) -> RecordId {
        self.current().0
    }

    fn document(&self) -> &Doc {
        &self.current().1
    }
}

impl IndexCursor for Items<Vec<u8>, Entry> {
    fn advance(&mut self) -> Result<bool> {
        self.step()
    }

    fn id(&self) -> RecordId {
        self.current().1.id
    }

    fn key(&self) -> &[u8] {
        &self.current().1.key
    }

    fn type_bits(&self) -> &[u8] {
        &self.current().1.type_bits
    }

    fn position(&self) -> &[u8] {
        &self.current().0
    }
}
