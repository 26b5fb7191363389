//! Turns documents chosen at random into the statistics of an index.
//!
//! Invariant: it keeps at most [`SAMPLE_SIZE`] keys, each cut short, however long the documents' arrays and values are.

use std::cmp::Reverse;
use std::sync::Arc;

use skink_value::key::KeyReader;
use skink_value::{Doc, Result, ValueBuf};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{FieldStatistics, HOT_VALUES, IndexStatistics, LONGEST_KEY, Mark, QUANTILES, SAMPLE_SIZE};
use crate::index::{IndexKey, IndexKeys, IndexKind, IndexSpec, Multikey};

/// A value that a sample has less often than this may be there by luck.
const FEWEST_SIGHTINGS_IF_HOT: usize = 5;

pub struct Sampler {
    spec: Arc<IndexSpec>,
    buffer: IndexKeys,
    /// Each key seen has the same chance to be here.
    kept: Vec<Key>,
    arrays: Multikey,
    random: fastrand::Rng,
    documents: u64,
    indexed_documents: u64,
    keys: u64,
}

struct Key {
    /// The number of its document in the sample.
    document: u64,
    parts: Vec<Part>,
}

/// One field of one key. The hashes tell apart what was cut off.
struct Part {
    mark: Mark,
    hash: u64,
    /// Of this part and those before it.
    prefix_hash: u64,
}

impl Sampler {
    /// Only keys that are the values of fields say anything about other predicates on those fields.
    pub fn suits(spec: &IndexSpec) -> bool {
        matches!(spec.kind(), IndexKind::Plain)
    }

    pub fn new(spec: Arc<IndexSpec>) -> Self {
        let (buffer, kept, random) = (IndexKeys::default(), Vec::new(), fastrand::Rng::with_seed(0));
        Self { spec, buffer, kept, arrays: Multikey::default(), random, documents: 0, indexed_documents: 0, keys: 0 }
    }

    pub fn add(&mut self, document: &Doc) -> Result<()> {
        self.spec.keys(document, &mut self.buffer)?;
        self.arrays.add(self.buffer.multikey());
        self.documents += 1;
        self.indexed_documents += u64::from(self.buffer.iter().next().is_some());
        for key in self.buffer.iter() {
            self.keys += 1;
            let whole = || Some(Key { document: self.documents, parts: split(&self.spec, key)? });
            if self.kept.len() < SAMPLE_SIZE {
                self.kept.extend(whole());
            } else if let Some(place) = self.kept.get_mut(self.random.u64(..self.keys) as usize)
                && let Some(key) = whole()
            {
                *place = key;
            }
        }
        Ok(())
    }

    /// `collection_size` counts the documents that the sample was drawn from.
    pub fn finish(self, collection_size: u64) -> IndexStatistics {
        let documents = self.documents.max(1) as f64;
        let keys_per_document = self.keys as f64 / documents;
        let share_indexed = self.indexed_documents as f64 / documents;
        let every_key: Vec<&Key> = self.kept.iter().collect();
        let mut one_per_document = every_key.clone();
        one_per_document.sort_unstable_by_key(|key| key.document);
        one_per_document.dedup_by_key(|key| key.document);
        // A value beside an array is in each of its document's keys, which must not make it look common.
        let count = |has_arrays: bool, hash: &dyn Fn(&Key) -> u64| {
            let (keys, share) =
                if has_arrays { (&every_key, keys_per_document) } else { (&one_per_document, share_indexed) };
            distinct(keys.iter().map(|key| hash(key)).collect(), share * collection_size as f64)
        };
        let field = |field: usize| {
            let (hot, quantiles) = distribution(self.kept.iter().map(|key| &key.parts[field]).collect());
            let prefix_has_arrays = (0..=field).any(|field| self.arrays.in_field(field));
            FieldStatistics {
                distinct: count(self.arrays.in_field(field), &|key| key.parts[field].hash),
                distinct_prefixes: count(prefix_has_arrays, &|key| key.parts[field].prefix_hash),
                hot,
                quantiles,
            }
        };
        IndexStatistics {
            sampled_documents: self.documents,
            share_indexed,
            keys_per_document,
            fields: (0..self.spec.fields().len()).map(field).collect(),
        }
    }
}

/// A part for each field, unless the key is malformed.
fn split(spec: &IndexSpec, key: IndexKey<'_>) -> Option<Vec<Part>> {
    let (mut reader, mut prefix_hash, values) = (KeyReader::new(key.bytes, &[]), 0, spec.key_value(key));
    let mut values = values.iter();
    let parts = spec.fields().iter().map(|field| {
        let bytes = reader.skip(field.direction)?;
        let value = values.next().filter(|_| bytes.len() <= LONGEST_KEY).map(|field| ValueBuf::new(field.value()));
        let mark = Mark { key: bytes[..bytes.len().min(LONGEST_KEY)].into(), value };
        prefix_hash = xxh3_64_with_seed(bytes, prefix_hash);
        Some(Part { mark, hash: xxh3_64(bytes), prefix_hash })
    });
    parts.collect()
}

/// The hot values and the quantiles of one field.
fn distribution(mut parts: Vec<&Part>) -> (Vec<(Mark, f64)>, Vec<Mark>) {
    parts.sort_unstable_by(|a, b| (&a.mark.key, a.hash).cmp(&(&b.mark.key, b.hash)));
    let runs = parts.chunk_by(|a, b| a.hash == b.hash);
    let mut hot: Vec<_> =
        runs.filter(|run| run.len() >= FEWEST_SIGHTINGS_IF_HOT && run[0].mark.value.is_some()).collect();
    hot.sort_by_key(|run| Reverse(run.len()));
    hot.truncate(HOT_VALUES);

    let others: Vec<_> = parts.iter().filter(|part| hot.iter().all(|run| run[0].hash != part.hash)).collect();
    let count = others.len().min(QUANTILES);
    (
        hot.iter().map(|run| (run[0].mark.clone(), run.len() as f64 / parts.len() as f64)).collect(),
        (0..count).map(|nth| others[(2 * nth + 1) * others.len() / (2 * count)].mark.clone()).collect(),
    )
}

/// How many values `population` keys have, given the hashes of a sample of them.
///
/// This is Haas and Stokes's first-order jackknife: the more values were seen just once, the more were missed. The runs
/// that are too long to be luck are counted apart, or one common value would hide all the rare ones.
fn distinct(mut hashes: Vec<u64>, population: f64) -> f64 {
    hashes.sort_unstable();
    let (mut sampled, mut common, mut rare, mut rare_keys, mut singles) = (0.0, 0.0, 0.0, 0.0, 0.0);
    for run in hashes.chunk_by(|a, b| a == b) {
        sampled += run.len() as f64;
        if run.len() >= FEWEST_SIGHTINGS_IF_HOT {
            common += 1.0;
        } else {
            (rare, rare_keys) = (rare + 1.0, rare_keys + run.len() as f64);
            singles += f64::from(run.len() == 1);
        }
    }
    if singles == 0.0 {
        return common + rare;
    }
    let unsampled = 1.0 - sampled / population.max(sampled);
    common + rare / (1.0 - unsampled * singles / rare_keys)
}
