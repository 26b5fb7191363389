//! `$out` fills a new collection that has the target's options and indexes, and renames it over the target.
//! Readers see the old contents or the new, and a failure leaves the old.

use skink_query::Interrupt;
use skink_value::{Doc, DocBuf, Namespace, Result, Value, bail, ensure};

use super::{for_each_batch, insert_all, ordinary, read_target};
use crate::catalog::CollectionOptions;
use crate::{Cursor, Db, IndexInfo, Operation};

pub(super) fn parse(spec: Value<'_>, source: &Namespace) -> Result<Namespace> {
    ensure!(
        spec.as_string().is_some() || spec.as_doc().is_some(),
        16990,
        "$out needs a collection's name or an object"
    );
    let (database, collection) = match read_target(spec)? {
        (Some(database), Some(collection)) => (database, collection),
        (None, Some(collection)) if spec.as_string().is_some() => (source.database(), collection),
        _ => bail!(IDLFailedToParse, "$out needs both 'db' and 'coll'"),
    };
    ensure!(!collection.contains('$'), IllegalOperation, "$out cannot write to '{collection}', which has a '$'");
    ordinary(Namespace::new(database, collection)?, [17385, 31321])
}

pub(super) fn write(
    target: &Namespace,
    bypass_validation: bool,
    results: &mut Cursor,
    db: &Db,
    interrupt: &Interrupt,
) -> Result<()> {
    let definition = || -> Result<(DocBuf, Vec<DocBuf>)> {
        let Some(info) = db.collection(target)? else { return Ok(Default::default()) };
        Ok((info.options, info.indexes.iter().skip(1).map(IndexInfo::spec_with_collation).collect()))
    };
    let (options, indexes) = definition()?;
    let staging = Namespace::new(target.database(), &format!("tmp.agg_out.{:032x}", fastrand::u128(..)))?;
    let operation = Operation::new(&staging, interrupt);
    let staging_options = CollectionOptions { is_temporary: true, ..CollectionOptions::parse(&options)? };
    ensure!(staging_options.cap.is_none(), 17152, "$out cannot replace {target}, which is capped");
    db.create_if_missing(operation, &staging_options)?;

    let written = for_each_batch(results, db, interrupt, |batch| insert_all(db, operation, batch, bypass_validation))
        .and_then(|()| {
            if !indexes.is_empty() {
                db.create_indexes(operation, &indexes.iter().map(|spec| &**spec).collect::<Vec<&Doc>>(), false)?;
            }
            let is_unchanged = definition()? == (options, indexes);
            ensure!(is_unchanged, OperationFailed, "the options or indexes of {target} changed while $out ran");
            db.rename_collection(&staging, target, true)
        });
    written.inspect_err(|_| _ = db.drop_collection(&staging))
}
