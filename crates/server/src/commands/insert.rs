//! `insert`.

use skink_db::internal::{Insert, Inserted};
use skink_value::{Doc, DocWriter, Result};

use crate::reply;
use crate::request::{Call, List, Switch, Truth, arguments};

arguments! {
    struct Request<'a> {
        b"documents" => documents: Optional<List<'a, &'a Doc>>,
        b"ordered" => ordered: Optional<bool>,
        b"bypassDocumentValidation" => bypass_validation: Optional<Truth>,
        b"bypassEmptyTsReplacement" => keep_empty_timestamps: StrictOptional<bool>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let namespace = call.namespace()?;
    let insert = Insert {
        documents: &call.batch(request.documents)?,
        unordered: call.is_unordered(request.ordered),
        keep_empty_timestamps: request.keep_empty_timestamps.is_on(),
        bypass_validation: request.bypass_validation.is_on(),
    };
    let Inserted { count, errors } = call.db().insert(call.operation(&namespace, None, None), insert);
    reply.push("n", reply::count(count));
    reply::write_errors(call, reply, &errors)
}
