//! The commonest query of all, `{_id: value}`, answered without compiling or planning anything.

use skink_query::{Context, Description, Metadata, Operator, RecordId, Row, Scope, Source};
use skink_value::key::{self, Direction};
use skink_value::{Doc, Kind, Result, doc, ensure};

/// The `_id` index key of the one document that a filter can match.
pub struct IdKey(Vec<u8>);

impl IdKey {
    /// `None` unless the filter is a plain equality on `_id`, and means what the index does by it.
    #[inline]
    pub fn of(filter: &Doc, scope: &Scope) -> Option<Self> {
        let mut fields = filter.iter();
        let id = fields.next().filter(|field| field.is_named(b"_id"))?;
        let is_plain = !matches!(id.kind(), Kind::Document | Kind::Array | Kind::Regex | Kind::Undefined);
        (is_plain && fields.next().is_none() && scope.collation().is_simple()).then(|| {
            let mut key = Vec::with_capacity(id.payload().len() + 8);
            key::encode(id.value(), Direction::Ascending, scope.collation(), &mut key);
            Self(key)
        })
    }

    /// Replaces the contents of `document` if there is one.
    #[inline]
    pub fn fetch(&self, source: &dyn Source, document: &mut Vec<u8>) -> Result<Option<RecordId>> {
        let Some(index) = source.indexes().first() else { return Ok(None) };
        let Some(id) = source.find_unique(index, &self.0)? else { return Ok(None) };
        ensure!(source.fetch(id, document)?, DataCorruptionDetected, "an entry of the _id index leads to no document");
        Ok(Some(id))
    }
}

pub struct IdLookup {
    /// Taken by the first `advance`.
    key: Option<IdKey>,
    found: Option<RecordId>,
    document: Vec<u8>,
}

impl IdLookup {
    pub fn new(key: IdKey) -> Self {
        Self { key: Some(key), found: None, document: Vec::new() }
    }
}

impl Operator for IdLookup {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        let Some(key) = self.key.take() else { return Ok(false) };
        self.found = key.fetch(context.source, &mut self.document)?;
        Ok(self.found.is_some())
    }

    fn row(&self) -> Row<'_> {
        Row {
            document: Doc::from_trusted(&self.document),
            metadata: Metadata { record_id: self.found, ..Metadata::default() },
        }
    }

    fn release(&mut self) {}

    fn describe(&self) -> Description {
        let rows = self.found.is_some().into();
        Description {
            stage: "EXPRESS_IXSCAN",
            details: doc! { "keyPattern": "{ _id: 1 }", "indexName": "_id_" },
            estimated_rows: Some(1),
            rows,
            keys_examined: rows,
            documents_examined: rows,
            inputs: Vec::new(),
        }
    }
}
