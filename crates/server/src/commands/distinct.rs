//! `distinct`.

use skink_db::internal::{Cursor, Distinct};
use skink_value::{Doc, DocWriter, Result};

use crate::request::{Call, Hint, arguments};

arguments! {
    struct Request<'a> {
        b"key" => key: Required<&'a str>,
        b"query" => filter: Optional<&'a Doc>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let Request { key, filter, hint, collation } = call.parse()?;
    let distinct = Distinct { key, filter: filter.unwrap_or_default(), hint: Hint::given(hint) };
    reply.push("values", call.db().distinct(call.operation(&call.untyped_namespace()?, collation, None), distinct)?);
    call.moment.as_ref().inspect(|moment| _ = reply.push("atClusterTime", moment.time));
    Ok(())
}

pub fn plan(call: &mut Call<'_>) -> Result<Cursor> {
    let Request { key, filter, hint, collation } = call.parse()?;
    let distinct = Distinct { key, filter: filter.unwrap_or_default(), hint: Hint::given(hint) };
    call.db().plan_distinct(call.operation(&call.untyped_namespace()?, collation, None), distinct)
}
