//! A data folder on a simulated disk, with its healer, and the means to damage it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use skink_db::internal::{Anatomy, Db, Delete, Find, Insert, Interrupt, Operation, Options, Update};
use skink_heal::{Healer, Method, Settings, Supply};
use skink_store::fs::SimulatedDisk;
use skink_store::integrity::{Block, BlockKind, Patch};
use skink_store::{Compressor, Direction, Geometry, KeyRange, Retention, TableId};
use skink_value::{Doc, DocBuf, Namespace, Result, Value, doc};

/// The documents that the collection should have, by `_id`.
pub type Model = BTreeMap<i32, DocBuf>;

/// With room for no page at all, and for every one.
pub const COLD: usize = 4 << 10;
pub const WARM: usize = 8 << 20;

pub struct Site {
    pub disk: SimulatedDisk,
    pub db: Db,
    pub healer: Arc<Healer>,
    pub settings: Arc<Settings>,
}

pub fn namespace() -> Namespace {
    Namespace::new("test", "people").unwrap()
}

pub fn person(id: i32, random: &mut Rng) -> DocBuf {
    let motto: String = (0..random.usize(10..60)).map(|_| random.alphanumeric()).collect();
    doc! { "_id": id, "name": "Turing", "badge": random.i32(0..1_000_000), "about": doc! { "motto": motto } }
}

impl Site {
    pub fn open(disk: &SimulatedDisk, is_member: bool, memory_budget: usize) -> Self {
        let store = skink_store::Options {
            memory_budget,
            background: false,
            geometry: Geometry::TINY,
            retention: Retention { bytes: 40 << 10, ..Retention::default() },
            member: is_member.then_some(Compressor::Zstd),
            ..Default::default()
        };
        let (db, settings) =
            (Db::open_simulated(disk, store, Options { is_member, ..Options::default() }).unwrap(), Arc::default());
        let healer = Healer::new(&db, (!is_member).then_some(&db), Arc::new(disk.clone()), Arc::clone(&settings));
        Self { disk: disk.clone(), db, healer, settings }
    }

    /// A server that stands alone, with nothing in memory.
    pub fn with_people(count: i32) -> (Self, Model) {
        let (site, mut model) = (Self::open(&SimulatedDisk::new(0), false, WARM), Model::new());
        site.create();
        site.add_people(0..count, &mut model, &mut Rng::with_seed(1));
        (site.restarted(WARM), model)
    }

    pub fn restarted(self, memory_budget: usize) -> Self {
        self.healer.stop();
        self.db.checkpoint().unwrap();
        let (disk, is_member) = (self.disk.clone(), self.db.store().standing().membership().is_some());
        drop(self);
        Self::open(&disk, is_member, memory_budget)
    }

    pub fn run<T>(&self, work: impl FnOnce(&Db, Operation<'_>) -> T) -> T {
        work(&self.db.for_writers(), Operation::new(&namespace(), &Interrupt::default()))
    }

    pub fn create(&self) {
        let index = doc! { "key": doc! { "badge": 1 }, "name": "badge_1" };
        self.run(|db, operation| db.create_indexes(operation, &[&index], false)).unwrap();
    }

    pub fn add_people(&self, ids: std::ops::Range<i32>, model: &mut Model, random: &mut Rng) {
        let people: Vec<DocBuf> = ids.clone().map(|id| person(id, random)).collect();
        let documents: Vec<&Doc> = people.iter().map(|person| &**person).collect();
        let outcome =
            self.run(|db, operation| db.insert(operation, Insert { documents: &documents, ..Insert::default() }));
        assert!(outcome.errors.is_empty(), "{:?}", outcome.errors);
        model.extend(ids.zip(people));
    }

    /// One insert, replacement or delete. The model changes only if it succeeds.
    pub fn write(&self, ids: std::ops::Range<i32>, model: &mut Model, random: &mut Rng) -> Result<()> {
        let id = random.i32(ids);
        let (filter, new) = (doc! { "_id": id }, person(id, random));
        if random.u8(..5) == 0 {
            self.run(|db, operation| db.delete(operation, Delete { filter: &filter, ..Delete::default() }))?;
            model.remove(&id);
        } else {
            self.run(|db, operation| {
                db.update(operation, Update { upsert: true, ..Update::new(&filter, Value::Document(&new)) })
            })?;
            model.insert(id, new);
        }
        Ok(())
    }

    pub fn find(&self, namespace: &Namespace, find: Find<'_>) -> Result<Vec<DocBuf>> {
        let (interrupt, mut found) = (Interrupt::default(), Vec::new());
        let mut cursor = self.db.find(Operation::new(namespace, &interrupt), find)?;
        while cursor.next_batch(&self.db, &interrupt, 50, &mut |document| (found.push(document.to_owned()), true).1)? {}
        Ok(found)
    }

    /// The collection as each of three ways reads it.
    pub fn readings(&self) -> Vec<Result<Model>> {
        let id = |document: &DocBuf| document.get("_id").unwrap().as_number().unwrap().to_exact_i64().unwrap() as i32;
        let read = |hint: DocBuf| {
            let found = self.find(&namespace(), Find { hint: Some(Value::Document(&hint)), ..Find::default() })?;
            let model: Model = found.iter().map(|document| (id(document), document.clone())).collect();
            assert_eq!(model.len(), found.len(), "a document came twice");
            Ok(model)
        };
        [doc! { "$natural": -1 }, doc! { "_id": 1 }, doc! { "badge": 1 }].map(read).into()
    }

    #[track_caller]
    pub fn assert_holds(&self, model: &Model) {
        self.readings()
            .into_iter()
            .for_each(|reading| assert!(reading.unwrap() == *model, "the documents are not the model's"));
        assert_eq!(self.db.validate(&namespace(), &Interrupt::default()).unwrap().errors, [""; 0]);
    }

    pub fn scrub(&self) {
        self.healer.scrub(&|| Ok(())).unwrap();
    }

    pub fn codes(&self) -> Vec<&'static str> {
        self.healer.findings().iter().map(|finding| finding.code.name()).collect()
    }

    pub fn methods(&self) -> Vec<Method> {
        self.healer.repairs().iter().map(|repair| repair.method).collect()
    }

    pub fn anatomy(&self) -> Anatomy {
        self.db.anatomy(&self.db.store().snapshot(), &namespace()).unwrap()
    }

    /// 0 for the documents, 1 for `_id_` and 2 for `badge_1`.
    pub fn table(&self, place: usize) -> TableId {
        self.anatomy().tables()[place]
    }

    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        self.db.store().visit_blocks(&mut |block| blocks.push(block));
        blocks
    }

    /// The one in the middle.
    pub fn block(&self, kind: BlockKind, table: Option<TableId>) -> Block {
        let like: Vec<_> =
            self.blocks().into_iter().filter(|block| (block.kind, block.table) == (kind, table)).collect();
        like[like.len() / 2].clone()
    }

    pub fn spoil(&self, block: &Block, offset: u64, edit: impl FnOnce(&mut [u8])) {
        self.disk.tamper(&block.file, |file| edit(&mut file[offset as usize..][..block.length as usize])).unwrap();
    }

    pub fn zero(&self, block: &Block) {
        self.spoil(block, block.offset, |bytes| bytes.fill(0));
    }

    /// Zeroes every copy of the leaf that is responsible for a key.
    pub fn lose_leaf_of(&self, table: TableId, key: &[u8]) {
        let is_leaf =
            |block: &Block| matches!(block.kind, BlockKind::Leaf | BlockKind::Catalog) && block.table == Some(table);
        for leaf in self.blocks().iter().filter(|block| is_leaf(block) && block.keys.contains(key)) {
            leaf.twins.iter().chain([&leaf.offset]).for_each(|&copy| self.spoil(leaf, copy, |bytes| bytes.fill(0)));
        }
    }

    /// A table as a backup that was taken now would supply it.
    pub fn backup_of(&self, table: TableId) -> Supply {
        let snapshot = self.db.store().snapshot();
        let uuid = self.db.owner_of(&snapshot, table).map(|owner| owner.uuid());
        Supply { table, uuid, salvage: snapshot.salvage(table, &KeyRange::default(), usize::MAX).unwrap() }
    }

    pub fn entries(&self, table: TableId) -> Vec<(Vec<u8>, Vec<u8>)> {
        let mut cursor = self.db.store().snapshot().scan(table, KeyRange::default(), Direction::Forward);
        std::iter::from_fn(|| cursor.advance().unwrap().then(|| (cursor.key().to_vec(), cursor.value().to_vec())))
            .collect()
    }

    /// Changes one entry as a fault in memory would have: before its checksum was taken, and with no commit.
    pub fn falsify(&self, table: TableId, key: &[u8], value: Option<Vec<u8>>) {
        let (store, keys) = (self.db.store(), KeyRange::only(key));
        store.checkpoint().unwrap();
        let entries = value.map(|value| (key.to_vec(), value)).into_iter().collect();
        store.restore(&store.watch(table, keys.clone().into()), Patch { keys: keys.into(), entries }).unwrap();
    }
}

pub fn misspell(document: &mut [u8]) {
    let place = document.windows(6).position(|word| word == b"Turing").unwrap();
    document[place + 1] = b'o';
}

/// `quick` seeds, unless `SKINK_SEEDS` gives a count or a range such as `41..42`.
pub fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("SKINK_SEEDS") else { return 0..quick };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}
