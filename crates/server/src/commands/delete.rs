//! `delete`.

use skink_db::internal::{Cursor, Delete};
use skink_value::{Doc, DocWriter, Number, Result, Value, bail};

use super::batch::Statements;
use crate::reply;
use crate::request::{Argument, Call, Hint, Label, List, Truth, arguments};

arguments! {
    struct Request<'a> {
        b"deletes" => deletes: Optional<List<'a, &'a Doc>>,
        b"ordered" => ordered: Optional<bool>,
        b"let" => variables: Optional<&'a Doc>,
        b"bypassDocumentValidation" => _bypass_validation: Optional<Truth>,
    }
}

arguments! {
    struct Statement<'a> {
        b"q" => filter: Required<&'a Doc>,
        b"limit" => limit: StrictRequired<Limit>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
    }
}

#[derive(PartialEq)]
enum Limit {
    One,
    All,
}

impl Argument<'_> for Limit {
    /// MongoDB reads anything that is not a number as zero.
    fn read(value: Value<'_>, label: Label<'_>) -> Result<Self> {
        match value.as_number().map_or(Some(0), Number::to_exact_i64) {
            Some(0) => Ok(Limit::All),
            Some(1) => Ok(Limit::One),
            _ => bail!(FailedToParse, "field {label} must be 0 or 1, not {value:?}"),
        }
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let namespace = call.namespace()?;
    let statements = Statements::<Statement<'_>>::parse(call, request.deletes)?;
    let mut removed = 0;
    let errors = statements.run(call, request.ordered, |index, statement| {
        removed += call
            .db()
            .delete(call.statement(index, &namespace, statement.collation, request.variables), statement.lower())?;
        Ok(())
    });
    reply.push("n", reply::count(removed));
    reply::write_errors(call, reply, &errors)
}

pub fn plan(call: &mut Call<'_>) -> Result<Cursor> {
    let request: Request<'_> = call.parse()?;
    let statements = Statements::<Statement<'_>>::parse(call, request.deletes)?;
    let statement = statements.only()?;
    let delete = statement.lower();
    call.db().rehearse_delete(call.operation(&call.namespace()?, statement.collation, request.variables), delete, None)
}

impl<'a> Statement<'a> {
    fn lower(&self) -> Delete<'a> {
        Delete { filter: self.filter, hint: Hint::given(self.hint), multi: self.limit == Limit::All, sort: Doc::EMPTY }
    }
}
