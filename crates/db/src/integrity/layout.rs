//! Which collection and index each block of a data file is of.

use std::collections::BTreeMap;
use std::sync::Arc;

use skink_store::fs::File;
use skink_store::integrity::Block;
use skink_store::{ImageFile, KeyRange, TableId};
use skink_value::{Namespace, Result};

use crate::catalog::Catalog;
use crate::error::Coded;

/// Gets a block, with its namespace and the name of its index if it has them.
pub type BlockVisitor<'a> = &'a mut dyn FnMut(Block, Option<&str>, Option<&str>);

/// Visits the blocks of the file's last checkpoint.
pub fn visit_layout(file: Arc<dyn File>, visit: BlockVisitor<'_>) -> Result<()> {
    let (image, catalog, mut owners) = (ImageFile::open(file).coded()?, Catalog::default(), BTreeMap::new());
    let listed = image.snapshot.visit_sound(TableId::CATALOG, KeyRange::default(), |key, _| {
        let namespace = Namespace::parse(&String::from_utf8_lossy(key));
        if let Ok(Some(collection)) = namespace.and_then(|namespace| catalog.get(&image.snapshot, &namespace)) {
            owners.extend(collection.tables().map(|table| (table, Arc::clone(&collection))));
        }
        Ok::<(), std::convert::Infallible>(())
    });
    let Ok(_) = listed.coded()?;
    image.visit_blocks(&mut |block| {
        let owner = block.table.and_then(|table| owners.get(&table));
        let index = owner.and_then(|owner| owner.indexes.iter().find(|index| Some(TableId(index.id)) == block.table));
        visit(block, owner.map(|owner| owner.namespace.as_str()), index.map(|index| index.spec.name()));
    });
    Ok(())
}
