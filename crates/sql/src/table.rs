//! A collection or view as SQL sees it: the columns that its validator declares, and the fields that its documents have.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use skink_db::internal::Outline;
use skink_query::index::IndexSpec;
use skink_value::{ByteSlice, Doc, DocBuf, Namespace, Value};
use sqlparser::ast::Ident;
use sqlparser::parser::Parser;

use crate::bind::{is_named, target_of};
use crate::datum::cast::Target;
use crate::parse::parse_fragment;
use crate::plan::{RowStore, Step};
use crate::rows::MOST_COLUMNS;
use crate::store::Store;
use crate::{Action, Column, Datum, Result, Type};

/// Documents read for names and types, and for estimates.
const SMALL_SAMPLE: usize = 64;
const LARGE_SAMPLE: usize = 2000;
const LARGEST_SAMPLE_BYTES: usize = 8 << 20;

/// The `title` of a schema that `CREATE TABLE` wrote, in which each property's `title` is its SQL type.
pub const SCHEMA_TITLE: &str = "SQL table, version 1";
pub const DEFAULT_PREFIX: &str = "DEFAULT ";

#[derive(Clone)]
pub struct Declared {
    pub name: String,
    pub target: Target,
    pub is_required: bool,
    /// An expression.
    pub default: Option<String>,
}

pub struct Table {
    pub namespace: Namespace,
    pub outline: Outline,
    pub declared: Vec<Declared>,
    small_sample: OnceCell<Vec<DocBuf>>,
    large_sample: OnceCell<Vec<DocBuf>>,
    /// With whether they are those of every document.
    columns: RefCell<Option<(Rc<[Column]>, bool)>>,
}

impl Table {
    pub fn open(store: &Store<'_>, namespace: Namespace) -> Result<Option<Self>> {
        let Some(outline) = store.call.db.outline(store.operation(&namespace))? else { return Ok(None) };
        let (declared, (small_sample, large_sample, columns)) = (declared_by(&outline.options), Default::default());
        Ok(Some(Self { namespace, outline, declared, small_sample, large_sample, columns }))
    }

    /// One that does not exist yet.
    pub fn absent(namespace: Namespace) -> Self {
        let (outline, declared, small_sample, large_sample, columns) = Default::default();
        Self { namespace, outline, declared, small_sample, large_sample, columns }
    }

    /// This table as if it held only the documents in the first column of `rows`.
    pub fn holding(&self, rows: &RowStore) -> Result<Self> {
        let (mut census, mut sample) = (Census::new(&self.declared), Vec::new());
        for place in 0..rows.len() {
            let row = rows.get(place)?;
            let document = row[0].ordered().as_doc().unwrap_or_default();
            census.add(document);
            sample.extend((place == 0).then(|| document.to_owned()));
        }
        let (columns, declared) = (RefCell::new(Some((census.finish().into(), true))), self.declared.clone());
        Ok(Self { declared, small_sample: sample.into(), columns, ..Self::absent(self.namespace.clone()) })
    }

    pub fn name(&self) -> &str {
        self.namespace.collection()
    }

    pub fn declaration(&self, name: &str) -> Option<&Declared> {
        self.declared.iter().find(|declared| declared.name == name)
    }

    /// A table that declares columns, and not this one, keeps it out of `*`.
    pub fn hides_id(&self) -> bool {
        !self.declared.is_empty() && self.declaration("_id").is_none()
    }

    pub fn indexes(&self) -> impl Iterator<Item = &IndexSpec> {
        self.outline.indexes.iter().map(|index| &*index.spec)
    }

    /// Whether that column alone tells each document from every other.
    pub fn is_primary_key(&self, name: &str) -> bool {
        let is_its_key = |index: &IndexSpec| {
            index.is_unique()
                && index.partial_filter().is_none()
                && index.fields().len() == 1
                && index.key_pattern().contains(name)
        };
        self.declaration(name).is_some_and(|column| column.is_required) && self.indexes().any(is_its_key)
    }

    pub fn small_sample(&self, store: &Store<'_>) -> Result<&[DocBuf]> {
        self.sample(store, &self.small_sample, SMALL_SAMPLE)
    }

    pub fn large_sample(&self, store: &Store<'_>) -> Result<&[DocBuf]> {
        self.sample(store, &self.large_sample, LARGE_SAMPLE)
    }

    fn sample<'s>(&self, store: &Store<'_>, kept: &'s OnceCell<Vec<DocBuf>>, size: usize) -> Result<&'s [DocBuf]> {
        if let Some(sample) = kept.get() {
            return Ok(sample);
        }
        let (mut sample, mut bytes) = (Vec::new(), 0);
        // A user who may only write must learn nothing of the documents.
        if store.permit(Action::Find, Some(self.name())).is_err() {
            return Ok(&[]);
        }
        store.call.db.sample(store.operation(&self.namespace), size, &mut |document| {
            sample.push(document.to_owned());
            bytes += document.size();
            bytes < LARGEST_SAMPLE_BYTES
        })?;
        Ok(kept.get_or_init(|| sample))
    }

    /// How the declaration or the sample spells the field `name` at `path`, if either has it.
    pub fn spelling(&self, store: &Store<'_>, path: &[Step], name: &Ident) -> Result<Option<String>> {
        let declared = self.declared.iter().filter(|_| path.is_empty()).map(|column| &column.name[..]);
        if declared.clone().any(|own| own == name.value) {
            return Ok(Some(name.value.clone()));
        }
        let parents = self.small_sample(store)?.iter().filter_map(|document| {
            path.iter().try_fold(Value::Document(document), |value, step| step.take(value))?.as_doc()
        });
        if parents.clone().any(|parent| parent.contains(&name.value)) {
            return Ok(Some(name.value.clone()));
        }
        let mut known = declared.chain(parents.flatten().filter_map(|field| field.name().to_str().ok()));
        Ok(known.find(|own| is_named(own, name)).map(str::to_owned))
    }

    /// The declared columns, then the other fields as they first appear: in a sample, or in every document.
    pub fn columns(&self, store: &Store<'_>, of_every_document: bool) -> Result<Rc<[Column]>> {
        if let Some((columns, _)) = self.columns.borrow().as_ref().filter(|(_, are_all)| *are_all || !of_every_document)
        {
            return Ok(Rc::clone(columns));
        }
        let mut census = Census::new(&self.declared);
        if of_every_document {
            store.read(&mut store.find(&self.namespace, Default::default())?, &mut |document| {
                Ok(census.add(document))
            })?;
        } else {
            _ = self.small_sample(store)?.iter().all(|document| census.add(document));
        }
        let columns: Rc<[Column]> = census.finish().into();
        self.columns.replace(Some((Rc::clone(&columns), of_every_document)));
        Ok(columns)
    }
}

/// The names and types of the top-level fields of some documents.
struct Census {
    columns: Vec<Column>,
    declared: usize,
    places: HashMap<Vec<u8>, usize>,
}

impl Census {
    pub fn new(declared: &[Declared]) -> Self {
        let columns = declared.iter().map(|column| Column::new(&column.name, column.target.kind())).collect();
        let places = declared.iter().enumerate().map(|(place, column)| (column.name.clone().into(), place)).collect();
        Self { columns, declared: declared.len(), places }
    }

    /// Returns false once there are more than a result can have.
    pub fn add(&mut self, document: &Doc) -> bool {
        for field in document {
            match self.places.get(field.name().as_bytes()) {
                Some(&place) if place < self.declared => {}
                Some(&place) => self.columns[place].kind = self.columns[place].kind.unite(guessed_type(field.value())),
                None if self.columns.len() > MOST_COLUMNS => return false,
                None => {
                    self.places.insert(field.name().to_vec(), self.columns.len());
                    self.columns.push(Column::new(field.name().to_str_lossy(), guessed_type(field.value())));
                }
            }
        }
        true
    }

    pub fn finish(mut self) -> Vec<Column> {
        if self.columns.is_empty() {
            self.columns.push(Column::new("_id", Type::Unknown));
        }
        self.columns
    }
}

/// Wide enough for the values that have not been seen.
pub fn guessed_type(value: Value<'_>) -> Type {
    match value {
        Value::Int32(_) => Type::Int8,
        Value::String(_) => Type::Text,
        Value::Document(_) | Value::Array(_) => Type::Jsonb,
        other => Datum::from_bson(other).kind(),
    }
}

fn declared_by(options: &Doc) -> Vec<Declared> {
    fn child<'a>(parent: &'a Doc, name: &str) -> &'a Doc {
        parent.get(name).and_then(Value::as_doc).unwrap_or_default()
    }
    let schema = child(child(options, "validator"), "$jsonSchema");
    let required = schema.get("required").and_then(Value::as_array);
    let declare = |name: &str, property: &Doc| {
        let text = |key: &str| property.get(key).and_then(Value::as_str);
        Some(Declared {
            name: name.to_owned(),
            target: target_of(&parse_fragment(text("title")?, Parser::parse_data_type).ok()?).ok()?,
            is_required: required.is_some_and(|names| names.iter().any(|other| other.as_str() == Some(name))),
            default: text("description").and_then(|text| text.strip_prefix(DEFAULT_PREFIX)).map(str::to_owned),
        })
    };
    let properties = child(schema, "properties").iter();
    let properties = properties.filter(|_| schema.get("title").and_then(Value::as_str) == Some(SCHEMA_TITLE));
    properties.filter_map(|field| declare(field.name().to_str().ok()?, field.value().as_doc()?)).collect()
}
