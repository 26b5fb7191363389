//! `planCacheClear`.

use skink_value::{DocWriter, Result, Value, ensure, error};

use crate::request::{Call, arguments};

arguments! {
    struct Request<'a> {
        b"query" => filter: StrictOptional<Value<'a>>,
        b"sort" => sort: StrictOptional<Value<'a>>,
        b"projection" => projection: StrictOptional<Value<'a>>,
        b"collation" => collation: StrictOptional<Value<'a>>,
    }
}

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let namespace = call.untyped_namespace()?;
    if call.db().collection(&namespace)?.is_none() {
        return Ok(());
    }
    // A projection is no part of a shape: one entry serves them all.
    let [filter, sort, projection, collation] = [request.filter, request.sort, request.projection, request.collation]
        .map(|option| {
            let not_object = || error!(BadValue, "query, sort, projection and collation must be objects");
            option.map(|value| value.as_doc().ok_or_else(not_object)).transpose()
        });
    let (filter, sort, projection, collation) = (filter?, sort?, projection?, collation?);
    let has_details = sort.or(projection).or(collation).is_some();
    ensure!(filter.is_some() || !has_details, BadValue, "sort, projection and collation need a query");
    ensure!(collation.is_none_or(|collation| !collation.is_empty()), BadValue, "collation cannot be empty");
    let only = filter.map(|filter| (filter, sort.unwrap_or_default()));
    call.db().clear_plan_cache(call.operation(&namespace, collation, None), only)
}
