//! What the database learns of its indexes while it runs.

use skink_db::internal::{Db, Interrupt, Operation, Options};
use skink_store::fs::SimulatedDisk;
use skink_value::{Value, ValueBuf, doc};

use crate::support::{Collection, open, parse};

#[test]
fn an_operation_is_one_use_of_each_index_that_it_reads() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let pets = Collection::new(&db, "pets");
    pets.insert(&(0..50).map(|id| doc! { "_id": id, "a": id % 5 }).collect::<Vec<_>>()).unwrap();
    pets.create_index("{key: {a: 1}, name: 'a'}").unwrap();
    assert_eq!(pets.find(&parse("{a: {$in: [1, 3, 4]}}")).unwrap().len(), 30);
    pets.find(&parse("{_id: 1}")).unwrap();
    pets.create_index("{key: {b: 1}, name: 'b'}").unwrap();
    pets.delete(&parse("{a: 0}")).unwrap();
    db.maintain().unwrap();
    let uses: Vec<_> = db.index_reports(&pets.namespace).unwrap().iter().map(|index| index.uses).collect();
    assert_eq!(uses, [1, 2, 0]);
}

#[test]
fn dropping_a_database_ends_its_maintenance_and_frees_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    drop(Db::open(folder.path(), Options::default()).unwrap());
    Db::open(folder.path(), Options::default()).unwrap().close().unwrap();
}

/// Documents in which `a` is "X" nine times in ten and otherwise unique, and `b` has 100 values.
fn skewed(db: &Db, count: i32) -> Collection<'_> {
    let pets = Collection::new(db, "pets");
    pets.create_index("{key: {a: 1, b: -1}, name: 'a_b'}").unwrap();
    let a = |id| if id % 10 == 0 { Value::Int32(id) } else { Value::string("X") };
    pets.insert(&(0..count).map(|id| doc! { "_id": id, "a": a(id), "b": id % 100 }).collect::<Vec<_>>()).unwrap();
    pets
}

/// A value in the statistics of the second index, after maintenance.
fn statistic(pets: &Collection<'_>, path: &str) -> ValueBuf {
    pets.db.maintain().unwrap();
    let (statistics, _) = pets.db.index_reports(&pets.namespace).unwrap().remove(1).statistics.unwrap();
    ValueBuf::new(path.split('.').fold(Value::Document(&statistics), |value, name| {
        value.as_doc().or(value.as_array().map(|array| array.as_doc())).unwrap().get(name).unwrap()
    }))
}

#[track_caller]
fn assert_about(pets: &Collection<'_>, path: &str, truth: f64) {
    let estimate = statistic(pets, path).get().as_number().unwrap().to_f64();
    assert!((0.75..1.25).contains(&(estimate / truth)), "{path} is {estimate}, and should be about {truth}");
}

#[test]
fn statistics_describe_the_keys_and_follow_large_changes_only() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let pets = skewed(&db, 3000);
    assert_eq!(statistic(&pets, "fields.0.hot.0.value").get().as_str(), Some("X"));
    assert_about(&pets, "fields.0.hot.0.share", 0.9);
    assert_about(&pets, "fields.0.distinct", 301.0);
    assert_about(&pets, "fields.0.quantiles.32", 1500.0);
    assert_about(&pets, "fields.1.distinct", 100.0);
    assert_about(&pets, "fields.1.distinctPrefixes", 390.0);

    pets.upsert(&parse("{_id: {$lt: 300}}"), &parse("{$set: {a: 'Z'}}")).unwrap();
    assert_ne!(statistic(&pets, "fields.0.hot").get().as_array().unwrap().len(), 2);
    pets.upsert(&parse("{_id: {$lt: 2000}}"), &parse("{$set: {a: 'Z'}}")).unwrap();
    assert_eq!(statistic(&pets, "fields.0.hot.0.value").get().as_str(), Some("Z"));
    pets.delete(&parse("{_id: {$lt: 1800}}")).unwrap();
    assert_about(&pets, "fields.0.hot.0.share", 0.75);
}

#[test]
fn an_array_beside_a_field_does_not_hide_its_values() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let pets = skewed(&db, 1500);
    pets.upsert(&doc! {}, &parse("{$set: {b: [1, 2, 3]}}")).unwrap();
    assert_about(&pets, "keysPerDocument", 3.0);
    assert_about(&pets, "fields.0.distinct", 151.0);
    assert_about(&pets, "fields.1.distinct", 3.0);
}

#[test]
fn the_plan_cache_keeps_a_bounded_list_of_shapes_until_the_indexes_change() {
    let db = open(&SimulatedDisk::new(0), false).unwrap();
    let pets = skewed(&db, 20);
    let cached = || db.cached_shapes(&pets.namespace).unwrap().unwrap();
    for field in ["c", "d", "e"] {
        pets.create_index(&format!("{{key: {{{field}: 1}}, name: '{field}'}}")).unwrap();
    }
    pets.create_index("{key: {f: 1}, name: 'partial', partialFilterExpression: {b: {$gt: 5}}}").unwrap();
    for (filter, found) in [("{a: 'X', c: null}", 18), ("{c: null, a: 10}", 1)] {
        assert_eq!(pets.find(&parse(filter)).unwrap().len(), found);
    }
    assert_eq!(cached().into_iter().map(|shape| shape.indexes).collect::<Vec<_>>(), [["a_b", "c", "partial"]]);

    pets.find(&parse("{d: 1}")).unwrap();
    db.clear_plan_cache(Operation::new(&pets.namespace, &Interrupt::default()), Some((&parse("{d: 2}"), &doc! {})))
        .unwrap();
    assert_eq!(cached().len(), 1);
    (0..400).for_each(|field| _ = pets.find(&parse(&format!("{{x{field}: 1}}"))).unwrap());
    assert_eq!(cached().len(), 256);
    pets.create_index("{key: {g: 1}, name: 'g'}").unwrap();
    assert!(cached().is_empty());
}
