//! A database's tables, columns and indexes as one user may see them, each with a number.
//!
//! Invariant: OIDs are distinct. They come from names, so one stays the same from statement to statement without being
//! stored, unless a new name happens to hash to it.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use foldhash::HashSet;
use skink_query::index::IndexSpec;
use skink_value::{ByteSlice, Value};

use crate::Result;
use crate::datum::cast::Target;
use crate::store::{Action, Store};
use crate::table::Table;

/// Lower ones are PostgreSQL's own.
const FIRST_OID: u32 = 16_384;

pub struct Inventory {
    pub tables: Vec<Listed>,
}

pub struct Listed {
    pub oid: u32,
    pub table: Rc<Table>,
    /// For a view, what it reads and its stages.
    pub view: Option<String>,
    pub count: u64,
    /// On disk, in bytes, without its indexes.
    pub size: u64,
    pub indexes: Vec<Index>,
    attributes: OnceCell<Vec<Attribute>>,
}

pub struct Attribute {
    pub name: String,
    pub target: Target,
    pub is_required: bool,
    pub default: Option<String>,
}

pub struct Index {
    /// Its constraint's too.
    pub oid: u32,
    pub name: String,
    pub keys: Vec<Key>,
    pub is_unique: bool,
    pub is_primary: bool,
    /// What a document must match to be in it.
    pub filter: Option<String>,
    pub size: u64,
}

pub struct Key {
    pub path: String,
    pub is_descending: bool,
    /// Such as `hashed` or `2dsphere`.
    pub kind: Option<String>,
}

impl Inventory {
    pub fn of<'s>(store: &'s Store<'_>) -> Result<&'s Self> {
        if let Some(known) = store.inventory.get() {
            return Ok(known);
        }
        let (db, mut taken, mut tables) = (store.call.db, HashSet::default(), Vec::new());
        let may_list = store.permit(Action::ListCollections, None).is_ok();
        let mut number = |table: &str, index: Option<&str>| {
            let mut oid = oid_of((table, index));
            while !taken.insert(oid) {
                oid = oid_of(oid);
            }
            oid
        };
        let collections =
            db.collections(Some(store.database))?.into_iter().map(|info| (info.namespace.clone(), Some(info), None));
        let views = db.views(store.database)?.into_iter().map(|view| {
            let definition = format!("{} {}", quoted(&view.view_on), Value::Array(&view.pipeline));
            (view.namespace, None, Some(definition))
        });
        for (namespace, info, view) in collections.chain(views) {
            let name = namespace.collection();
            let is_shown = !name.starts_with("system.") && (may_list || store.permit(Action::Find, Some(name)).is_ok());
            let Some(table) = is_shown.then(|| store.table(name)).transpose()?.flatten() else { continue };
            let (oid, mut indexes) = (number(name, None), Vec::new());
            if let Some(info) = info.as_ref().filter(|_| store.permit(Action::ListIndexes, Some(name)).is_ok()) {
                let declared_key = format!("{name}_pkey");
                let has_declared_key = table.indexes().any(|spec| spec.name() == declared_key && spec.is_unique());
                let primary = if has_declared_key { &declared_key } else { "_id_" };
                for spec in table.indexes().filter(|spec| spec.name() != "_id_" || !table.hides_id()) {
                    let size =
                        info.indexes.iter().find(|index| index.name == spec.name()).map(|index| index.storage_size);
                    indexes.push(Index::new(
                        number(name, Some(spec.name())),
                        spec,
                        spec.name() == primary,
                        size.unwrap_or(0),
                    ));
                }
            }
            let (count, size) = info.map_or((0, 0), |info| (info.count, info.storage_size));
            tables.push(Listed { oid, table, view, count, size, indexes, attributes: OnceCell::new() });
        }
        Ok(store.inventory.get_or_init(|| Self { tables }))
    }

    pub fn table(&self, oid: u32) -> Option<&Listed> {
        self.tables.iter().find(|listed| listed.oid == oid)
    }

    pub fn indexes(&self) -> impl Iterator<Item = (&Listed, &Index)> {
        self.tables.iter().flat_map(|listed| listed.indexes.iter().map(move |index| (listed, index)))
    }

    pub fn index(&self, oid: u32) -> Option<(&Listed, &Index)> {
        self.indexes().find(|(_, index)| index.oid == oid)
    }

    /// Of tables, views and indexes.
    pub fn names(&self) -> impl Iterator<Item = (u32, &str)> {
        let tables = self.tables.iter().map(|listed| (listed.oid, listed.name()));
        tables.chain(self.indexes().map(|(_, index)| (index.oid, index.name.as_str())))
    }
}

impl Listed {
    pub fn name(&self) -> &str {
        self.table.name()
    }

    /// The declared columns, and for a user who may read the documents, the fields of a sample.
    pub fn attributes(&self, store: &Store<'_>) -> Result<&[Attribute]> {
        if let Some(known) = self.attributes.get() {
            return Ok(known);
        }
        let table = &self.table;
        let declared = table.declared.iter().map(|declared| Attribute {
            name: declared.name.clone(),
            target: declared.target.clone(),
            is_required: declared.is_required,
            default: declared.default.clone(),
        });
        let sampled =
            store.permit(Action::Find, Some(self.name())).is_ok().then(|| table.columns(store, false)).transpose()?;
        let found = sampled
            .iter()
            .flat_map(|columns| columns.iter())
            .filter(|column| table.declaration(&column.name).is_none() && !(column.name == "_id" && table.hides_id()));
        let found = found.map(|column| Attribute {
            name: column.name.clone(),
            target: Target::Plain(column.kind),
            is_required: column.name == "_id" && self.view.is_none(),
            default: None,
        });
        Ok(self.attributes.get_or_init(|| declared.chain(found).collect()))
    }

    /// Each key's column, from 1, or 0 for a path that is not a column.
    pub fn key_columns(&self, index: &Index, store: &Store<'_>) -> Result<Vec<usize>> {
        let attributes = self.attributes(store)?;
        let number =
            |key: &Key| attributes.iter().position(|column| column.name == key.path).map_or(0, |place| place + 1);
        Ok(index.keys.iter().map(number).collect())
    }
}

impl Index {
    fn new(oid: u32, spec: &IndexSpec, is_primary: bool, size: u64) -> Self {
        let keys = spec.key_pattern().iter().map(|field| Key {
            path: field.name().to_str_lossy().into_owned(),
            is_descending: field.value().as_number().is_some_and(|direction| direction.is_negative()),
            kind: field.value().as_str().map(str::to_owned),
        });
        let filter = spec.as_doc().get("partialFilterExpression").map(|filter| filter.to_string());
        let (name, is_unique) = (spec.name().to_owned(), spec.is_unique() || spec.name() == "_id_");
        Self { oid, name, keys: keys.collect(), is_unique, is_primary, filter, size }
    }

    pub fn definition(&self, table: &str) -> String {
        let describe = |key: &Key| {
            let suffix = key.kind.as_deref().or(key.is_descending.then_some("DESC"));
            suffix.into_iter().fold(key.expression(), |path, suffix| format!("{path} {suffix}"))
        };
        let keys = self.keys.iter().map(describe).collect::<Vec<_>>().join(", ");
        let unique = if self.is_unique { "UNIQUE " } else { "" };
        let filter = self.filter.as_ref().map(|filter| format!(" WHERE {filter}")).unwrap_or_default();
        format!("CREATE {unique}INDEX {} ON public.{} USING btree ({keys}){filter}", quoted(&self.name), quoted(table))
    }
}

impl Key {
    pub fn expression(&self) -> String {
        self.path.split('.').map(quoted).collect::<Vec<_>>().join(".")
    }
}

/// It fits an `integer`, which is how drivers read it.
pub fn oid_of(name: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    FIRST_OID + (hasher.finish() % u64::from(i32::MAX as u32 - FIRST_OID)) as u32
}

/// A name as a statement would have to write it.
pub fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
