//! `findAndModify`.

use skink_db::internal::{Cursor, Delete, Returning, Update};
use skink_value::{Doc, DocWriter, Result, ensure};

use crate::request::{Call, Change, Hint, List, Switch, Truth, arguments};

arguments! {
    struct Request<'a> {
        b"query" => filter: Optional<&'a Doc>,
        b"fields" => projection: Optional<&'a Doc>,
        b"sort" => sort: Optional<&'a Doc>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
        b"let" => variables: Optional<&'a Doc>,
        b"remove" => remove: Optional<Truth>,
        b"update" => change: StrictOptional<Change<'a>>,
        b"arrayFilters" => array_filters: Optional<List<'a, &'a Doc>>,
        b"upsert" => upsert: Optional<Truth>,
        b"new" => new: Optional<Truth>,
        b"bypassDocumentValidation" => bypass_validation: Optional<Truth>,
        b"bypassEmptyTsReplacement" => keep_empty_timestamps: StrictOptional<bool>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let namespace = call.namespace()?;
    let (write, returning) = request.lower()?;
    let operation = call.operation(&namespace, request.collation, request.variables);
    let (updated, document) = match write {
        Write::Update(update) => call.db().find_and_update(operation, update, returning)?,
        Write::Delete(delete) => {
            let document = call.db().find_and_delete(operation, delete, returning.projection)?;
            reply.document("lastErrorObject").push("n", i32::from(document.is_some()));
            reply.push("value", document);
            return Ok(());
        }
    };
    let mut outcome = reply.document("lastErrorObject");
    match updated.upserted_id {
        Some(id) => outcome.push("n", 1).push("updatedExisting", false).push("upserted", id),
        None => outcome.push("n", i32::from(updated.matched > 0)).push("updatedExisting", updated.matched > 0),
    };
    drop(outcome);
    reply.push("value", document);
    Ok(())
}

pub fn plan(call: &mut Call<'_>) -> Result<Cursor> {
    let request: Request<'_> = call.parse()?;
    let namespace = call.namespace()?;
    let operation = call.operation(&namespace, request.collation, request.variables);
    match request.lower()? {
        (Write::Update(update), returning) => call.db().rehearse_update(operation, update, Some(returning)),
        (Write::Delete(delete), returning) => call.db().rehearse_delete(operation, delete, Some(returning)),
    }
}

enum Write<'a> {
    Update(Update<'a>),
    Delete(Delete<'a>),
}

impl<'a> Request<'a> {
    /// Checks that the options go together.
    fn lower(&self) -> Result<(Write<'a>, Returning<'a>)> {
        let removes = self.remove.is_on();
        ensure!(removes != self.change.is_some(), FailedToParse, "findAndModify takes either update or remove: true");
        let has_update_options = self.upsert.is_on() || self.new.is_on() || self.array_filters.is_some();
        ensure!(!(removes && has_update_options), FailedToParse, "remove does not go with upsert, new or arrayFilters");
        let (filter, sort, hint) =
            (self.filter.unwrap_or_default(), self.sort.unwrap_or_default(), Hint::given(self.hint));
        let write = match self.change {
            None => Write::Delete(Delete { filter, hint, sort, multi: false }),
            Some(Change(change)) => Write::Update(Update {
                array_filters: self.array_filters.as_ref().map(List::array),
                hint,
                sort,
                upsert: self.upsert.is_on(),
                keep_empty_timestamps: self.keep_empty_timestamps.is_on(),
                bypass_validation: self.bypass_validation.is_on(),
                ..Update::new(filter, change)
            }),
        };
        Ok((write, Returning { new: self.new.is_on(), projection: self.projection.unwrap_or_default() }))
    }
}
