//! What the database learns of its indexes while it runs.

use skink_db::{Db, Options};
use skink_store::fs::SimulatedDisk;
use skink_value::doc;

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
