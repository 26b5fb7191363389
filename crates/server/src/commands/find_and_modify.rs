//! `findAndModify`.

use skink_db::{Cursor, Delete, Find, Returning, Update};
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
    let Find { filter, projection, sort, hint, .. } = request.selection()?;
    let operation = call.operation(&namespace, request.collation, request.variables);

    let Some(Change(change)) = request.change else {
        let document = call.db().find_and_delete(operation, Delete { filter, hint, sort, multi: false }, projection)?;
        reply.document("lastErrorObject").push("n", i32::from(document.is_some()));
        reply.push("value", document);
        return Ok(());
    };
    let update = Update {
        filter,
        change,
        array_filters: request.array_filters.as_ref().map(List::array),
        constants: None,
        hint,
        sort,
        multi: false,
        upsert: request.upsert.is_on(),
        keep_empty_timestamps: request.keep_empty_timestamps.is_on(),
        bypass_validation: request.bypass_validation.is_on(),
    };
    let (updated, document) =
        call.db().find_and_update(operation, update, Returning { new: request.new.is_on(), projection })?;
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
    call.db().find(call.operation(&call.namespace()?, request.collation, request.variables), request.selection()?)
}

impl<'a> Request<'a> {
    /// Checks that the options go together, and returns the query for the document.
    fn selection(&self) -> Result<Find<'a>> {
        let removes = self.remove.is_on();
        ensure!(removes != self.change.is_some(), FailedToParse, "findAndModify takes either update or remove: true");
        let has_update_options = self.upsert.is_on() || self.new.is_on() || self.array_filters.is_some();
        ensure!(!(removes && has_update_options), FailedToParse, "remove does not go with upsert, new or arrayFilters");
        Ok(Find {
            filter: self.filter.unwrap_or_default(),
            projection: self.projection.unwrap_or_default(),
            sort: self.sort.unwrap_or_default(),
            hint: Hint::given(self.hint),
            limit: Some(1),
            ..Find::default()
        })
    }
}
