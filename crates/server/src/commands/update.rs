//! `update`.

use skink_db::internal::{Cursor, Update};
use skink_value::{Doc, DocWriter, Result};

use super::batch::Statements;
use crate::reply;
use crate::request::{Call, Change, Hint, List, Switch, Truth, arguments};

arguments! {
    struct Request<'a> {
        b"updates" => updates: Optional<List<'a, &'a Doc>>,
        b"ordered" => ordered: Optional<bool>,
        b"let" => variables: Optional<&'a Doc>,
        b"bypassDocumentValidation" => bypass_validation: Optional<Truth>,
        b"bypassEmptyTsReplacement" => keep_empty_timestamps: StrictOptional<bool>,
    }
}

arguments! {
    struct Statement<'a> {
        b"q" => filter: Required<&'a Doc>,
        b"u" => change: StrictRequired<Change<'a>>,
        b"c" => constants: Optional<&'a Doc>,
        b"multi" => multi: Optional<bool>,
        b"upsert" => upsert: Optional<bool>,
        b"arrayFilters" => array_filters: Optional<List<'a, &'a Doc>>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
        b"sort" => sort: Optional<&'a Doc>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let mut request: Request<'_> = call.parse()?;
    let namespace = call.namespace()?;
    let statements = Statements::<Statement<'_>>::parse(call, request.updates.take())?;

    let (mut affected, mut modified, mut upserted) = (0, 0, Vec::new());
    let errors = statements.run(call, request.ordered, |index, statement| {
        let update = statement.lower(&request)?;
        let updated =
            call.db().update(call.statement(index, &namespace, statement.collation, request.variables), update)?;
        affected += if updated.upserted_id.is_some() { 1 } else { updated.matched };
        modified += updated.modified;
        upserted.extend(updated.upserted_id.map(|id| (index, id)));
        Ok(())
    });

    reply.push("n", reply::count(affected)).push("nModified", reply::count(modified));
    if !upserted.is_empty() {
        let mut list = reply.array("upserted");
        for (index, id) in upserted {
            list.document().push("index", reply::count(index)).push("_id", id);
        }
    }
    reply::write_errors(call, reply, &errors)
}

pub fn plan(call: &mut Call<'_>) -> Result<Cursor> {
    let mut request: Request<'_> = call.parse()?;
    let statements = Statements::<Statement<'_>>::parse(call, request.updates.take())?;
    let statement = statements.only()?;
    let update = statement.lower(&request)?;
    call.db().rehearse_update(call.operation(&call.namespace()?, statement.collation, request.variables), update, None)
}

impl<'a> Statement<'a> {
    #[inline]
    fn lower(&self, request: &Request<'_>) -> Result<Update<'a>> {
        Update {
            filter: self.filter,
            change: self.change.0,
            array_filters: self.array_filters.as_ref().map(List::array),
            constants: self.constants,
            hint: Hint::given(self.hint),
            sort: self.sort.unwrap_or_default(),
            multi: self.multi.is_on(),
            upsert: self.upsert.is_on(),
            keep_empty_timestamps: request.keep_empty_timestamps.is_on(),
            bypass_validation: request.bypass_validation.is_on(),
        }
        .checked()
    }
}
