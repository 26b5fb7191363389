//! Which parts of a document something reads, so that the planner can supply less than all of it.

use std::collections::BTreeSet;

use skink_value::{ByteSlice, Doc, FieldPath, array_index};

use super::Measure;

/// Stands for the whole document among paths that must be given.
const WHOLE_DOCUMENT: &str = "$$ROOT";

/// The default reads nothing.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    everything: bool,
    paths: BTreeSet<FieldPath>,
}

impl Reads {
    pub fn everything() -> Self {
        Self { everything: true, paths: BTreeSet::new() }
    }

    /// What sorting by `spec` reads.
    pub(crate) fn of_sort(spec: &Doc) -> Self {
        let mut reads = Self::default();
        for key in spec {
            match key.value().as_doc().and_then(|meta| Measure::named(meta.get("$meta")?.as_string()?)) {
                Some(measure) => reads.add(measure.path()),
                None => reads.add_query_path(key.name()),
            }
        }
        reads
    }

    /// Adds a path as filters and sorts read it. A number in it may be an array position, which needs the whole array.
    pub(crate) fn add_query_path(&mut self, dotted: &[u8]) {
        let parts = dotted.split_str(".").enumerate();
        let names = parts.take_while(|(depth, part)| *depth == 0 || array_index(part).is_none());
        self.add(FieldPath::new(bstr::join(".", names.map(|(_, part)| part))));
    }

    pub fn add(&mut self, path: FieldPath) {
        self.paths.insert(path);
    }

    pub fn add_everything(&mut self) {
        self.everything = true;
    }

    pub fn add_all(&mut self, other: &Reads) {
        self.everything |= other.everything;
        self.paths.extend(other.paths.iter().cloned());
    }

    /// Takes on the measures that `later` reads, for a stage that makes new documents of its rows.
    pub(crate) fn with_measures_of(mut self, later: &Reads) -> Self {
        self.paths.extend(later.measures().map(Measure::path));
        self
    }

    pub fn is_nothing(&self) -> bool {
        !self.everything && self.paths.is_empty()
    }

    pub(crate) fn measures(&self) -> impl Iterator<Item = Measure> {
        self.paths.iter().filter_map(|path| Measure::at_path(path.dotted()))
    }

    /// The paths, none of which lies beneath another, unless the whole document and no [`Measure`] is needed.
    pub fn into_paths(mut self) -> Option<Vec<FieldPath>> {
        if self.everything {
            self.measures().next()?;
            self.add(FieldPath::new(WHOLE_DOCUMENT));
        }
        let mut paths: Vec<_> = self.paths.into_iter().collect();
        paths.dedup_by(|later, earlier| earlier.is_prefix_of(later));
        Some(paths)
    }
}
