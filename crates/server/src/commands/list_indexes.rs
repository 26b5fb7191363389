//! `listIndexes`.

use skink_db::internal::Cursor;
use skink_value::{Doc, DocWriter, Error, Result, bail};

use crate::reply::FirstBatch;
use crate::request::{Call, CursorOptions, Switch, Truth, arguments};

arguments! {
    struct Request {
        b"cursor" => cursor: Optional<CursorOptions>,
        b"includeBuildUUIDs" => _include_unfinished: Optional<Truth>,
        b"includeIndexBuildInfo" => include_build_info: Optional<Truth>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    if request.include_build_info.is_on() {
        return Err(Error::unsupported("listIndexes with includeIndexBuildInfo"));
    }
    let namespace = call.namespace()?;
    let Some(collection) = call.db().collection(&namespace)? else {
        bail!(NamespaceNotFound, "ns does not exist: {namespace}");
    };
    let cursor = Cursor::over(collection.indexes.into_iter().map(|index| index.spec).collect(), Doc::EMPTY)?;
    FirstBatch::of_listing(request.cursor).write(call, namespace, cursor, reply)
}
