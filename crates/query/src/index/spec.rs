//! The definition of an index, checked and in normal form.

use skink_value::key::{Direction, KeyReader};
use skink_value::{
    Collation, Doc, DocBuf, FieldPath, Kind, Result, Value, ValueBuf, bail, compare_documents, doc, ensure, error,
};

use super::values::map_leaves;
use super::{IndexKey, IndexKeys, IndexKind, KeyField, WildcardIndex, hashed, options};
use crate::filter::{Filter, Node, Test};
use crate::geo::GeoIndex;
use crate::{Scope, text};
use std::sync::Arc;

const ID_INDEX_NAME: &str = "_id_";
const COLLATION_DATA: &str = "collationData";
const TEXT_DATA: &str = "textData";

/// Counting the predicates as one.
const MAX_PARTIAL_FILTER_DEPTH: usize = 4;

#[derive(Debug)]
pub struct IndexSpec {
    listed: DocBuf,
    name: String,
    key_pattern: DocBuf,
    fields: Vec<KeyField>,
    kind: IndexKind,
    unique: bool,
    sparse: bool,
    hidden: bool,
    partial: Option<Filter>,
    collation: Collation,
}

impl IndexSpec {
    /// Checks and normalises one element of `createIndexes.indexes`. It also reads back what `as_doc` returns.
    pub fn parse(spec: &Doc, ignore_unknown_options: bool) -> Result<Self> {
        let key_pattern = options::required(spec, "key", Kind::Document)?.as_doc().unwrap_or_default();
        let name = options::required(spec, "name", Kind::String)?;
        let name = name.as_str().filter(|name| !name.is_empty() && !name.contains('\0'));
        let name =
            name.ok_or_else(|| error!(CannotCreateIndex, "an index name must be text with no NUL, not empty"))?;
        let is_id = same_pattern(key_pattern, &doc! { "_id": 1 });
        options::check_names(spec, is_id, ignore_unknown_options)?;
        ensure!(name != "*", BadValue, "an index cannot be named '*', which stands for all indexes");
        ensure!(name != ID_INDEX_NAME || is_id, BadValue, "the name '_id_' is reserved for the index on {{_id: 1}}");
        ensure!(!same_pattern(key_pattern, &doc! { "_id": -1 }), BadValue, "the _id index is always {{_id: 1}}");

        let (given_pattern, key_pattern) = (key_pattern, IndexKind::listed_pattern(key_pattern)?);
        let mut listed = doc! { "v": options::version(spec)?, "key": key_pattern, "name": name };
        let (kind, fields) = IndexKind::parse(spec, given_pattern, &mut listed.writer())?;
        let collation = options::collation(spec)?;
        if let Some(collation) = collation.as_doc() {
            ensure!(
                !matches!(kind, IndexKind::Text(_)),
                CannotCreateIndex,
                "a text index can have only the simple collation"
            );
            listed.push("collation", collation);
        }
        if is_id {
            return Ok(Self::for_id(collation));
        }
        let is_set = |option| listed.get(option).is_some_and(Value::is_truthy);
        let (unique, sparse, hidden) = (is_set("unique"), is_set("sparse"), is_set("hidden"));
        ensure!(!unique || !is_set("prepareUnique"), CannotCreateIndex, "a unique index cannot have prepareUnique");
        let stored_fields = if matches!(kind, IndexKind::Text(_)) { 2 } else { 1 };
        let may_expire = fields.len() == stored_fields || !listed.contains("expireAfterSeconds");
        ensure!(may_expire, CannotCreateIndex, "only an index on one field can have expireAfterSeconds");
        let partial = listed.get("partialFilterExpression").and_then(Value::as_doc);
        ensure!(!sparse || partial.is_none(), CannotCreateIndex, "an index cannot be both sparse and partial");
        let partial = partial.map(|filter| parse_partial_filter(filter, &collation)).transpose()?;
        let name = name.to_owned();
        Ok(Self { listed, name, key_pattern, fields, kind, unique, sparse, hidden, partial, collation })
    }

    /// What to store: the listed form and, if the keys hold sort keys or terms, the version of the data that made them.
    pub fn to_stored(&self) -> DocBuf {
        let mut stored = self.listed.clone();
        if let Some((field, version)) = self.data_version() {
            stored.push(field, version);
        }
        stored
    }

    /// Reads what `to_stored` returned. Keys made from other data cannot be searched or kept up to date.
    pub fn from_stored(stored: &Doc) -> Result<Self> {
        let listed: DocBuf =
            stored.iter().filter(|field| ![COLLATION_DATA, TEXT_DATA].contains(&field.keyword())).collect();
        let spec = Self::parse(&listed, false)?;
        if let Some((field, version)) = spec.data_version() {
            let made_with = stored.get(field).and_then(Value::as_str).unwrap_or("unknown");
            ensure!(
                made_with == version,
                161,
                "the index {} was built with other {} data ({made_with}) than this server has ({version}): drop it \
                 with the release that built it, and create it again with this one",
                spec.name,
                field.trim_end_matches("Data")
            );
        }
        Ok(spec)
    }

    fn data_version(&self) -> Option<(&'static str, &'static str)> {
        match self.kind {
            IndexKind::Text(_) => Some((TEXT_DATA, text::DATA_VERSION)),
            _ => (!self.collation.is_simple()).then_some((COLLATION_DATA, Collation::DATA_VERSION)),
        }
    }

    /// A wildcard index as a scan of one path sees it, with that path as the field of its values.
    pub(crate) fn at_path(&self, wildcard: &Arc<WildcardIndex>, path: &FieldPath) -> Self {
        let mut fields = self.fields.clone();
        fields[wildcard.path_field + 1].path = path.clone();
        let sign = |field: &KeyField| if field.direction == Direction::Ascending { 1 } else { -1 };
        Self {
            listed: self.listed.clone(),
            name: self.name.clone(),
            key_pattern: DocBuf::build(|pattern| {
                fields.iter().for_each(|field| _ = pattern.push(field.path.dotted(), sign(field)))
            }),
            fields,
            kind: IndexKind::Wildcard(Arc::clone(wildcard)),
            partial: self.partial.clone(),
            collation: self.collation.clone(),
            ..*self
        }
    }

    /// The `_id_` index.
    pub fn for_id(collation: Collation) -> Self {
        let key_pattern = doc! { "_id": 1 };
        let mut listed = doc! { "v": 2, "key": key_pattern, "name": ID_INDEX_NAME };
        if let Some(collation) = collation.as_doc() {
            listed.push("collation", collation);
        }
        Self {
            listed,
            name: ID_INDEX_NAME.to_owned(),
            key_pattern,
            fields: vec![KeyField { path: FieldPath::new("_id"), direction: Direction::Ascending }],
            kind: IndexKind::Plain,
            unique: true,
            sparse: false,
            hidden: false,
            partial: None,
            collation,
        }
    }

    /// The same index with one option set, for `collMod`.
    pub fn with_option(&self, name: &str, value: Value<'_>) -> Result<Self> {
        let mut listed: DocBuf = self.listed.iter().filter(|field| field.keyword() != name).collect();
        listed.push(name, value);
        Self::parse(&listed, false)
    }

    /// How long after the date in its field a document is deleted.
    pub fn expire_after_seconds(&self) -> Option<i64> {
        self.listed.get("expireAfterSeconds")?.as_number()?.to_exact_i64()
    }

    /// Whether it refuses new duplicates, though it may hold old ones.
    pub fn prepares_unique(&self) -> bool {
        self.listed.contains("prepareUnique")
    }

    /// As `listIndexes` shows it.
    pub fn as_doc(&self) -> &Doc {
        &self.listed
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn key_pattern(&self) -> &Doc {
        &self.key_pattern
    }

    /// Compares as MongoDB does, so `{a: 1.0}` is `{a: 1}`.
    pub fn has_key_pattern(&self, pattern: &Doc) -> bool {
        same_pattern(&self.key_pattern, pattern)
    }

    pub fn fields(&self) -> &[KeyField] {
        &self.fields
    }

    pub(crate) fn kind(&self) -> &IndexKind {
        &self.kind
    }

    /// Whether the keys have the values at the field's path, which a sort or a reader can then take from them.
    pub(crate) fn holds_values_of(&self, field: usize) -> bool {
        match &self.kind {
            IndexKind::Plain => true,
            IndexKind::Hashed(hashed) => field != *hashed,
            IndexKind::Wildcard(wildcard) => field != wildcard.path_field && self.fields[field].path.dotted() != "$**",
            IndexKind::Text(_) | IndexKind::Geo(_) => false,
        }
    }

    /// True for `_id_` too.
    pub fn is_unique(&self) -> bool {
        self.unique
    }

    /// Whether a key in which every field is missing is left out.
    pub fn is_sparse(&self) -> bool {
        self.sparse
    }

    /// A hidden index is kept up to date, and no query uses it.
    pub fn is_hidden(&self) -> bool {
        self.hidden
    }

    /// What a document must match to be in the index.
    pub fn partial_filter(&self) -> Option<&Filter> {
        self.partial.as_ref()
    }

    /// The order of the strings in its keys.
    pub fn collation(&self) -> &Collation {
        &self.collation
    }

    /// Whether asking for `self` where `existing` is means that there is nothing to do (true) or that the two can
    /// stand side by side (false). Otherwise they conflict, which is MongoDB's error.
    pub fn is_satisfied_by(&self, existing: &IndexSpec) -> Result<bool> {
        let name = &existing.name;
        let texts = match (&self.kind, &existing.kind) {
            (IndexKind::Text(ours), IndexKind::Text(theirs)) => Some((ours, theirs)),
            _ => None,
        };
        match (self.name == *name, self.has_same_entries_as(existing)) {
            (_, true) if texts.is_some_and(|(ours, theirs)| !ours.has_same_options_as(theirs)) => {
                bail!(
                    IndexOptionsConflict,
                    "a collection can have one text index, and this one has {}",
                    existing.listed
                )
            }
            (false, false) if texts.is_some() => {
                bail!(CannotCreateIndex, "a collection can have one text index, and this one has {name}")
            }
            (false, false) => Ok(false),
            (false, true) => bail!(IndexOptionsConflict, "Index already exists with a different name: {name}"),
            (true, false) => bail!(
                IndexKeySpecsConflict,
                "cannot create {}: a different index has that name: {}",
                self.listed,
                existing.listed
            ),
            (true, true) => {
                let storage = |spec: &'_ Self| spec.listed.field("storageEngine").map(|field| field.payload().to_vec());
                let is_alike = self.hidden == existing.hidden
                    && self.expire_after_seconds() == existing.expire_after_seconds()
                    && storage(self) == storage(existing)
                    && GeoIndex::of(self).map(|geo| &geo.grid) == GeoIndex::of(existing).map(|geo| &geo.grid);
                ensure!(is_alike, IndexOptionsConflict, "the index exists with other options: {}", existing.listed);
                Ok(true)
            }
        }
    }

    fn has_same_entries_as(&self, other: &IndexSpec) -> bool {
        let same_documents = match (&self.partial, &other.partial) {
            (Some(ours), Some(theirs)) => ours.is_equivalent_to(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        let same_paths = match (&self.kind, &other.kind) {
            (IndexKind::Wildcard(ours), IndexKind::Wildcard(theirs)) => ours == theirs,
            _ => true,
        };
        self.has_key_pattern(&other.key_pattern)
            && same_paths
            && (self.unique, self.sparse) == (other.unique, other.sparse)
            && self.collation == other.collation
            && same_documents
    }

    /// Replaces the contents of `keys`, reusing its buffers.
    pub fn keys(&self, document: &Doc, keys: &mut IndexKeys) -> Result<()> {
        keys.clear();
        match (&self.partial, &self.kind) {
            (Some(filter), _) if !filter.matches(document)? => return Ok(()),
            (_, IndexKind::Plain) => keys.fill(self, document)?,
            (_, IndexKind::Hashed(field)) => hashed::keys(self, *field, document, keys)?,
            (_, IndexKind::Wildcard(wildcard)) => wildcard.keys(self, document, keys)?,
            (_, IndexKind::Text(text)) => text.keys(self, document, keys)?,
            (_, IndexKind::Geo(geo)) => geo.keys(self, document, keys)?,
        }
        keys.finish();
        Ok(())
    }

    /// A key as the `keyValue` of a duplicate key error.
    pub fn key_value(&self, key: IndexKey<'_>) -> DocBuf {
        let mut parts = KeyReader::new(key.bytes, key.type_bits);
        DocBuf::build(|document| {
            for field in &self.fields {
                document.push(field.path.dotted(), parts.next(field.direction).map(|part| self.printable(part)));
            }
        })
    }

    /// A value decoded from a key, for a reply. Sort keys are not text, so they are given in hexadecimal.
    pub(crate) fn printable(&self, part: ValueBuf) -> ValueBuf {
        if self.collation.is_simple() { part } else { map_leaves(part.get(), &in_hex) }
    }
}

fn in_hex(value: Value<'_>) -> ValueBuf {
    match value {
        Value::String(key) | Value::Symbol(key) => {
            ValueBuf::new(Value::string(&key.iter().map(|byte| format!("{byte:02x}")).collect::<String>()))
        }
        _ => ValueBuf::new(value),
    }
}

fn same_pattern(a: &Doc, b: &Doc) -> bool {
    compare_documents(a, b, Collation::simple()).is_eq()
}

fn parse_partial_filter(spec: &Doc, collation: &Collation) -> Result<Filter> {
    fn is_allowed(node: &Node, levels_left: usize) -> bool {
        match node {
            Node::And(nodes) | Node::Or(nodes) => {
                levels_left > 1 && !node.is_never() && nodes.iter().all(|node| is_allowed(node, levels_left - 1))
            }
            Node::Path(predicate) => {
                matches!(predicate.test, Test::Compare(..) | Test::In(_) | Test::Exists | Test::Type(_) | Test::Geo(_))
            }
            _ => false,
        }
    }
    let filter = Filter::parse_without_expr(spec, &Scope::new(collation.clone(), None)?)?;
    let levels = MAX_PARTIAL_FILTER_DEPTH - usize::from(filter.clauses().count() > 1);
    ensure!(
        filter.clauses().all(|(_, clause)| is_allowed(clause, levels)),
        CannotCreateIndex,
        "a partial index takes comparisons, $in, $type, $exists: true, $geoWithin and $geoIntersects, under $and and \
         $or at most {MAX_PARTIAL_FILTER_DEPTH} levels deep, not {spec}"
    );
    Ok(filter)
}
