//! `count`.

use skink_db::internal::{Count, Cursor};
use skink_value::{Doc, DocWriter, Result, Value, error};

use crate::reply;
use crate::request::{Argument, Call, Hint, Label, arguments};

arguments! {
    struct Request<'a> {
        b"query" => filter: Optional<&'a Doc>,
        b"limit" => limit: StrictOptional<Limit>,
        b"skip" => skip: Optional<u64>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
        b"fields" => _projection: Optional<Value<'a>>,
    }
}

/// Its sign is ignored, and zero is no limit.
#[derive(Clone, Copy)]
struct Limit(u64);

impl Argument<'_> for Limit {
    fn read(value: Value<'_>, label: Label<'_>) -> Result<Self> {
        let number = value.as_number().ok_or_else(|| error!(BadValue, "field {label} must be a number"))?;
        let limit =
            number.to_exact_i64().ok_or_else(|| error!(FailedToParse, "field {label} must be a whole number"))?;
        Ok(Limit(limit.unsigned_abs()))
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let matched =
        call.db().count(call.operation(&call.untyped_namespace()?, request.collation, None), request.lower())?;
    reply.push("n", reply::count(matched));
    Ok(())
}

pub fn plan(call: &mut Call<'_>) -> Result<Cursor> {
    let request: Request<'_> = call.parse()?;
    call.db().plan_count(call.operation(&call.untyped_namespace()?, request.collation, None), request.lower())
}

impl<'a> Request<'a> {
    fn lower(&self) -> Count<'a> {
        Count {
            filter: self.filter.unwrap_or_default(),
            hint: Hint::given(self.hint),
            skip: self.skip.unwrap_or(0),
            limit: self.limit.map(|limit| limit.0).filter(|&limit| limit > 0),
        }
    }
}
