//! The definition of an index, checked and in normal form.

use skink_value::key::{Direction, KeyReader};
use skink_value::{
    ArrayBuf, Collation, Doc, DocBuf, FieldPath, Kind, Result, Value, ValueBuf, bail, compare_documents, doc, ensure,
    error,
};

use super::{IndexKey, IndexKeys, IndexKind, KeyField, options, pattern};
use crate::Scope;
use crate::filter::{Filter, Node, Test};
use crate::geo::GeoIndex;

const ID_INDEX_NAME: &str = "_id_";
const COLLATION_DATA: &str = "collationData";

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

        let mut listed = doc! { "v": options::version(spec)?, "key": key_pattern, "name": name };
        options::write(spec, &mut listed.writer())?;
        let (kind, fields) =
            if key_pattern.iter().any(|field| matches!(field.value().as_str(), Some("2d" | "2dsphere"))) {
                GeoIndex::parse(spec, key_pattern, &mut listed.writer())
                    .map(|(geo, fields)| (IndexKind::Geo(geo), fields))?
            } else {
                (IndexKind::Plain, pattern::parse(key_pattern)?)
            };
        let collation = options::collation(spec)?;
        if let Some(collation) = collation.as_doc() {
            listed.push("collation", collation);
        }
        if is_id {
            return Ok(Self::for_id(collation));
        }
        let is_set = |option| listed.get(option).is_some_and(Value::is_truthy);
        let (unique, sparse, hidden) = (is_set("unique"), is_set("sparse"), is_set("hidden"));
        ensure!(!unique || !is_set("prepareUnique"), CannotCreateIndex, "a unique index cannot have prepareUnique");
        let may_expire = key_pattern.iter().count() == 1 || !listed.contains("expireAfterSeconds");
        ensure!(may_expire, CannotCreateIndex, "only an index on one field can have expireAfterSeconds");
        let partial = listed.get("partialFilterExpression").and_then(Value::as_doc);
        ensure!(!sparse || partial.is_none(), CannotCreateIndex, "an index cannot be both sparse and partial");
        let partial = partial.map(|filter| parse_partial_filter(filter, &collation)).transpose()?;
        let (name, key_pattern) = (name.to_owned(), key_pattern.to_owned());
        Ok(Self { listed, name, key_pattern, fields, kind, unique, sparse, hidden, partial, collation })
    }

    /// What to store: the listed form and, if the keys hold sort keys, the collation data that made them.
    pub fn to_stored(&self) -> DocBuf {
        let mut stored = self.listed.clone();
        if !self.collation.is_simple() {
            stored.push(COLLATION_DATA, Collation::DATA_VERSION);
        }
        stored
    }

    /// Reads what `to_stored` returned. Keys made from other collation data cannot be searched or kept up to date.
    pub fn from_stored(stored: &Doc) -> Result<Self> {
        let listed: DocBuf = stored.iter().filter(|field| field.keyword() != COLLATION_DATA).collect();
        let spec = Self::parse(&listed, false)?;
        let made_with = stored.get(COLLATION_DATA).and_then(Value::as_str).unwrap_or("unknown");
        ensure!(
            spec.collation.is_simple() || made_with == Collation::DATA_VERSION,
            161,
            "the index {} was built with other collation data ({made_with}) than this server has ({}): drop it with \
             the release that built it, and create it again with this one",
            spec.name,
            Collation::DATA_VERSION
        );
        Ok(spec)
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
        match (self.name == *name, self.has_same_entries_as(existing)) {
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
                    && storage(self) == storage(existing);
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
        self.has_key_pattern(&other.key_pattern)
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
        if self.collation.is_simple() { part } else { with_hex_strings(part.get()) }
    }
}

fn with_hex_strings(value: Value<'_>) -> ValueBuf {
    match value {
        Value::String(key) | Value::Symbol(key) => {
            ValueBuf::new(Value::string(&key.iter().map(|byte| format!("{byte:02x}")).collect::<String>()))
        }
        Value::Document(fields) => ValueBuf::new(Value::Document(&DocBuf::build(|document| {
            for field in fields {
                document.push(field.name(), with_hex_strings(field.value()).get());
            }
        }))),
        Value::Array(elements) => {
            let elements: Vec<_> = elements.iter().map(with_hex_strings).collect();
            ValueBuf::new(Value::Array(&elements.iter().collect::<ArrayBuf>()))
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
                matches!(predicate.test, Test::Compare(..) | Test::In(_) | Test::Exists | Test::Type(_))
            }
            _ => false,
        }
    }
    let filter = Filter::parse_without_expr(spec, &Scope::new(collation.clone(), None)?)?;
    let levels = MAX_PARTIAL_FILTER_DEPTH - usize::from(filter.clauses().count() > 1);
    ensure!(
        filter.clauses().all(|(_, clause)| is_allowed(clause, levels)),
        CannotCreateIndex,
        "a partial index takes comparisons, $in, $type and $exists: true, under $and and $or at most \
         {MAX_PARTIAL_FILTER_DEPTH} levels deep, not {spec}"
    );
    Ok(filter)
}
