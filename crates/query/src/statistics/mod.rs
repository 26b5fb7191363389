//! What a sample of a collection says about the keys of one index.
//!
//! Invariants: statistics steer the choice of a plan and never change an answer. For each field they hold at most
//! [`HOT_VALUES`] + [`QUANTILES`] values of at most [`LONGEST_KEY`] bytes, whatever the size of the collection.

mod sampler;

pub use sampler::Sampler;
use skink_value::{ArrayBuf, DocBuf, ValueBuf, doc};

use crate::index::IndexSpec;
use crate::plan::counter;

/// How many documents to sample. A share of the keys is then known to within about three in a hundred.
pub const SAMPLE_SIZE: usize = 1024;

const HOT_VALUES: usize = 16;
const QUANTILES: usize = 64;
const LONGEST_KEY: usize = 64;

#[derive(Debug)]
pub struct IndexStatistics {
    sampled_documents: u64,
    /// Below one for a sparse or partial index.
    pub(crate) share_indexed: f64,
    pub(crate) keys_per_document: f64,
    /// One for each field of the index.
    pub(crate) fields: Vec<FieldStatistics>,
}

/// Shares are of the index's keys.
#[derive(Debug)]
pub(crate) struct FieldStatistics {
    distinct: f64,
    /// Of this field together with those before it.
    pub distinct_prefixes: f64,
    /// The most frequent values with their shares, the largest first.
    pub hot: Vec<(Mark, f64)>,
    /// In the index's order. Each is the middle of an equal part of the keys that are not hot.
    pub quantiles: Vec<Mark>,
}

/// One value of one field.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    /// As the index stores it, cut to [`LONGEST_KEY`].
    pub key: Box<[u8]>,
    /// `None` if the key was cut.
    value: Option<ValueBuf>,
}

impl FieldStatistics {
    /// Never zero: what a sample lacks may still be there.
    pub fn share_not_hot(&self) -> f64 {
        (1.0 - self.hot.iter().map(|(_, share)| share).sum::<f64>()).max(0.5 / SAMPLE_SIZE as f64)
    }

    pub fn distinct_not_hot(&self) -> f64 {
        (self.distinct - self.hot.len() as f64).max(1.0)
    }
}

impl IndexStatistics {
    /// As `$indexStats` shows them. Values that are too long to keep are left out.
    pub fn to_doc(&self, spec: &IndexSpec) -> DocBuf {
        let fields = self.fields.iter().zip(spec.fields()).map(|(field, key_field)| {
            let hot = field.hot.iter().map(|(mark, share)| doc! { "value": mark.value, "share": share });
            doc! {
                "path": key_field.path.dotted(),
                "distinct": counter(field.distinct.round() as u64),
                "distinctPrefixes": counter(field.distinct_prefixes.round() as u64),
                "hot": hot.collect::<ArrayBuf>(),
                "quantiles": field.quantiles.iter().filter_map(|mark| mark.value.as_ref()).collect::<ArrayBuf>(),
            }
        });
        doc! {
            "sampledDocuments": counter(self.sampled_documents),
            "keysPerDocument": self.keys_per_document,
            "fields": fields.collect::<ArrayBuf>(),
        }
    }
}
