use skink_db::internal::{Db, Delete, Find, Insert, Interrupt, Operation, Options, Update, Updated};
use skink_store::Geometry;
use skink_store::fs::SimulatedDisk;
use skink_value::notation::parse_document;
use skink_value::{Doc, DocBuf, Namespace, Result, Value};

pub fn open(disk: &SimulatedDisk, background: bool) -> Result<Db> {
    let store =
        skink_store::Options { memory_budget: 512 << 10, background, geometry: Geometry::TINY, ..Default::default() };
    Db::open_simulated(disk, store, Options::default())
}

pub fn parse(text: &str) -> DocBuf {
    parse_document(text).unwrap()
}

pub struct Collection<'a> {
    pub db: &'a Db,
    pub namespace: Namespace,
    interrupt: Interrupt,
}

impl<'a> Collection<'a> {
    pub fn new(db: &'a Db, name: &str) -> Self {
        Self { db, namespace: Namespace::new("test", name).unwrap(), interrupt: Interrupt::default() }
    }

    pub fn operation(&self) -> Operation<'_> {
        Operation::new(&self.namespace, &self.interrupt)
    }

    pub fn insert(&self, documents: &[DocBuf]) -> Result<()> {
        let documents: Vec<&Doc> = documents.iter().map(|document| &**document).collect();
        let outcome = self.db.insert(self.operation(), Insert { documents: &documents, ..Insert::default() });
        outcome.errors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Changes every match, or inserts one.
    pub fn upsert(&self, filter: &Doc, change: &Doc) -> Result<Updated> {
        let update = Update {
            filter,
            change: Value::Document(change),
            array_filters: None,
            constants: None,
            hint: None,
            sort: Doc::EMPTY,
            multi: change.first().is_some_and(|field| field.name().starts_with(b"$")),
            upsert: true,
            keep_empty_timestamps: false,
            bypass_validation: false,
        };
        self.db.update(self.operation(), update)
    }

    pub fn delete(&self, filter: &Doc) -> Result<u64> {
        self.db.delete(self.operation(), Delete { filter, multi: true, ..Delete::default() })
    }

    pub fn find(&self, filter: &Doc) -> Result<Vec<DocBuf>> {
        let mut cursor = self.db.find(self.operation(), Find { filter, ..Find::default() })?;
        let mut found = Vec::new();
        while cursor
            .next_batch(self.db, &self.interrupt, 7, &mut |document| (found.push(document.to_owned()), true).1)?
        {
        }
        Ok(found)
    }

    pub fn create_index(&self, spec: &str) -> Result<()> {
        self.db.create_indexes(self.operation(), &[&parse(spec)], false).map(drop)
    }

    pub fn index_names(&self) -> Vec<String> {
        let info = self.db.collection(&self.namespace).unwrap();
        info.into_iter().flat_map(|info| info.indexes).map(|index| index.name).collect()
    }

    pub fn assert_valid(&self) {
        assert_eq!(self.db.validate(&self.namespace, &self.interrupt).unwrap().errors, Vec::<String>::new());
    }
}

/// The seeds to run: `quick` of them, unless `SKINK_SEEDS` gives a count or a range such as `41..42`.
pub fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("SKINK_SEEDS") else { return 0..quick };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}
