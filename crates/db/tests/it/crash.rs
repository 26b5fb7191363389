//! Crashes a database at random points. It must come back as the model was after some write that is no older than the
//! last synced one, with every index equal to its documents.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use skink_store::fs::SimulatedDisk;
use skink_value::{ArrayBuf, Code, Doc, DocBuf, Result, Value, doc};

use crate::support::{Collection, open, seeds};

const INDEXES: [(&str, &str); 3] = [
    ("group", r#"{key: {group: 1, code: -1}, name: "group"}"#),
    ("tags", r#"{key: {tags: 1}, name: "tags"}"#),
    ("code", r#"{key: {code: 1}, name: "code", unique: true}"#),
];

#[derive(Clone, Debug, PartialEq)]
struct Item {
    group: i32,
    code: i32,
    tags: Vec<i32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    items: BTreeMap<i32, Item>,
    indexes: BTreeSet<String>,
}

impl Item {
    fn random(random: &mut Rng) -> Self {
        let tags = (0..random.usize(..4)).map(|_| random.i32(0..9)).collect();
        Self { group: random.i32(0..6), code: random.i32(0..4000), tags }
    }

    fn document(&self, id: i32) -> DocBuf {
        doc! { "_id": id, "group": self.group, "code": self.code, "tags": self.tags.iter().collect::<ArrayBuf>() }
    }
}

impl Model {
    fn read(collection: &Collection) -> Self {
        let int = |value: Value| value.as_number().unwrap().to_exact_i64().unwrap() as i32;
        let item = |document: DocBuf| {
            let field = |name| document.get(name).unwrap();
            let tags = field("tags").as_array().unwrap().iter().map(int).collect();
            (int(field("_id")), Item { group: int(field("group")), code: int(field("code")), tags })
        };
        let items = collection.find(Doc::EMPTY).unwrap().into_iter().map(item).collect();
        Self { items, indexes: collection.index_names().into_iter().skip(1).collect() }
    }

    fn breaks_unique_index(&self) -> bool {
        let codes: BTreeSet<i32> = self.items.values().map(|item| item.code).collect();
        self.indexes.contains("code") && codes.len() < self.items.len()
    }
}

/// Makes one write, and returns the states that it may commit on its way, the complete one last.
fn random_write(collection: &Collection, model: &Model, random: &mut Rng) -> (Vec<Model>, Result<()>) {
    let (mut next, mut steps) = (model.clone(), Vec::new());
    let (id, item) = (random.i32(0..150), Item::random(random));
    let result = match random.u8(..100) {
        0..30 => {
            let ids = (id..id + random.i32(1..20)).filter(|id| !model.items.contains_key(id));
            let mut documents = Vec::new();
            for (id, item) in ids.map(|id| (id, Item::random(random))) {
                documents.push(item.document(id));
                next.items.insert(id, item);
                if next.breaks_unique_index() {
                    break;
                }
                steps.push(next.clone());
            }
            collection.insert(&documents)
        }
        30..70 => {
            next.items.insert(id, item.clone());
            collection.upsert(&doc! { "_id": id }, &item.document(id)).map(drop)
        }
        70..78 if model.items.values().any(|other| other.group == item.group) => {
            next.items.values_mut().filter(|other| other.group == item.group).for_each(|other| other.tags.push(id));
            collection.upsert(&doc! { "group": item.group }, &doc! { "$push": doc! { "tags": id } }).map(drop)
        }
        70..85 => {
            next.items.retain(|_, other| !other.tags.contains(&item.group));
            collection.delete(&doc! { "tags": item.group }).map(drop)
        }
        85..99 => match INDEXES[random.usize(..3)] {
            (name, spec) if next.indexes.insert(name.to_owned()) => collection.create_index(spec),
            (name, _) => {
                next.indexes.remove(name);
                collection.db.drop_indexes(&collection.namespace, Value::string(name)).map(drop)
            }
        },
        _ => {
            next = Model::default();
            collection.db.drop_collection(&collection.namespace).map(drop)
        }
    };
    match result {
        Ok(()) => assert!(!next.breaks_unique_index()),
        Err(error) if error.code() == Code::DuplicateKey => {
            assert!(next.breaks_unique_index());
            return (steps, Ok(()));
        }
        Err(ref error) => assert!(matches!(error.code(), Code::OperationFailed | Code::OutOfDiskSpace), "{error}"),
    }
    steps.push(next);
    (steps, result)
}

#[test]
fn no_synced_write_is_lost_none_is_partial_and_indexes_equal_documents() {
    for seed in seeds(40) {
        println!("seed {seed}");
        let (disk, random) = (SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let mut allowed = vec![Model::default()];
        for _ in 0..5 {
            let db = open(&disk, false).unwrap();
            let collection = Collection::new(&db, "items");
            let mut model = Model::read(&collection);
            assert!(allowed.contains(&model));
            if !collection.index_names().is_empty() {
                collection.assert_valid();
            }
            allowed = vec![model.clone()];
            let loses_power = random.u8(..4) > 0;

            disk.stop_after(random.u64(..150));
            disk.set_failure_rate([0.0, 0.01][random.usize(..2)]);
            loop {
                let (steps, result) = random_write(&collection, &model, random);
                model = steps.last().cloned().unwrap_or(model);
                allowed.extend(steps);
                let synced = result.and_then(|()| match random.u8(..10) {
                    0 => db.checkpoint().map(|()| true),
                    1 | 2 => db.sync().map(|()| true),
                    _ => Ok(false),
                });
                match synced {
                    Ok(synced) if synced || !loses_power => allowed = vec![model.clone()],
                    Ok(_) => {}
                    Err(_) => break,
                }
            }
            drop(db);
            if loses_power { disk.restart_machine() } else { disk.restart_process() }
        }
    }
}
