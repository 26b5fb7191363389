//! The definition of an index, checked and in normal form.

use skink_value::key::{Direction, KeyReader};
use skink_value::{
    Collation, Doc, DocBuf, FieldPath, Kind, Result, Value, bail, compare_documents, doc, ensure, error,
};

use super::{IndexKey, IndexKeys, KeyField, options, pattern};
use crate::Scope;
use crate::filter::{Filter, Node, Test};

const ID_INDEX_NAME: &str = "_id_";

/// Counting the predicates as one.
const MAX_PARTIAL_FILTER_DEPTH: usize = 4;

#[derive(Debug)]
pub struct IndexSpec {
    listed: DocBuf,
    name: String,
    key_pattern: DocBuf,
    fields: Vec<KeyField>,
    unique: bool,
    sparse: bool,
    hidden: bool,
    partial: Option<Filter>,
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
        let fields = pattern::parse(key_pattern)?;
        options::write(spec, &mut listed.writer())?;
        if is_id {
            return Ok(Self::for_id());
        }
        let is_set = |option| listed.get(option).is_some_and(Value::is_truthy);
        let (unique, sparse, hidden) = (is_set("unique"), is_set("sparse"), is_set("hidden"));
        let partial = listed.get("partialFilterExpression").and_then(Value::as_doc);
        ensure!(!sparse || partial.is_none(), CannotCreateIndex, "an index cannot be both sparse and partial");
        let partial = partial.map(parse_partial_filter).transpose()?;
        let (name, key_pattern) = (name.to_owned(), key_pattern.to_owned());
        Ok(Self { listed, name, key_pattern, fields, unique, sparse, hidden, partial })
    }

    /// The `_id_` index.
    pub fn for_id() -> Self {
        let key_pattern = doc! { "_id": 1 };
        Self {
            listed: doc! { "v": 2, "key": key_pattern, "name": ID_INDEX_NAME },
            name: ID_INDEX_NAME.to_owned(),
            key_pattern,
            fields: vec![KeyField { path: FieldPath::new("_id"), direction: Direction::Ascending }],
            unique: true,
            sparse: false,
            hidden: false,
            partial: None,
        }
    }

    /// As `listIndexes` shows it and the catalog stores it.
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
        Collation::simple()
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
                let is_alike = self.hidden == existing.hidden && storage(self) == storage(existing);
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
            && same_documents
    }

    /// Replaces the contents of `keys`, reusing its buffers.
    pub fn keys(&self, document: &Doc, keys: &mut IndexKeys) -> Result<()> {
        keys.clear();
        match &self.partial {
            Some(filter) if !filter.matches(document)? => Ok(()),
            _ => keys.fill(self, document),
        }
    }

    /// A key as the `keyValue` of a duplicate key error.
    pub fn key_value(&self, key: IndexKey<'_>) -> DocBuf {
        let mut parts = KeyReader::new(key.bytes, key.type_bits);
        DocBuf::build(|document| {
            for field in &self.fields {
                document.push(field.path.dotted(), parts.next(field.direction));
            }
        })
    }
}

fn same_pattern(a: &Doc, b: &Doc) -> bool {
    compare_documents(a, b, Collation::simple()).is_eq()
}

fn parse_partial_filter(spec: &Doc) -> Result<Filter> {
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
    let filter = Filter::parse_without_expr(spec, &Scope::default())?;
    let levels = MAX_PARTIAL_FILTER_DEPTH - usize::from(filter.clauses().count() > 1);
    ensure!(
        filter.clauses().all(|(_, clause)| is_allowed(clause, levels)),
        CannotCreateIndex,
        "a partial index takes comparisons, $in, $type and $exists: true, under $and and $or at most \
         {MAX_PARTIAL_FILTER_DEPTH} levels deep, not {spec}"
    );
    Ok(filter)
}
