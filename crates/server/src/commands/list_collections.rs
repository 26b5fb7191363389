//! `listCollections`.

use skink_db::internal::{CollectionInfo, Cursor, ViewDefinition};
use skink_value::{Doc, DocBuf, DocWriter, Namespace, Result, doc};

use crate::reply::FirstBatch;
use crate::request::{Call, CursorOptions, Switch, Uuid, arguments};
use crate::security::{Check, Resource, actions};

arguments! {
    struct Request<'a> {
        b"filter" => filter: Optional<&'a Doc>,
        b"nameOnly" => name_only: Optional<bool>,
        b"authorizedCollections" => only_authorized: Optional<bool>,
        b"cursor" => cursor: Optional<CursorOptions>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let (mut collections, mut views) = (call.server.collections(Some(call.database))?, call.db().views(call.database)?);
    let (check, name_only) = (Check::of(call), request.name_only.is_on());
    if request.only_authorized.is_on() && !check.allows(actions!("listCollections"), Resource::database(call.database))
    {
        let is_shown = |name: &Namespace| check.touches(Resource::Data(name.database(), name.collection()));
        collections.retain(|collection| is_shown(&collection.namespace));
        views.retain(|view| is_shown(&view.namespace));
    }
    let entries = collections.iter().map(|collection| describe(collection, name_only));
    let entries = entries.chain(views.iter().map(|view| describe_view(view, name_only))).collect();
    let cursor = Cursor::over(entries, request.filter.unwrap_or_default())?;
    let namespace = Namespace::new(call.database, "$cmd.listCollections")?;
    FirstBatch::of_listing(request.cursor).write(call, namespace, cursor, reply)
}

fn describe_view(view: &ViewDefinition, name_only: bool) -> DocBuf {
    let mut entry = doc! { "name": view.namespace.collection(), "type": "view" };
    if !name_only {
        entry.push("options", view.options()).push("info", doc! { "readOnly": true });
    }
    entry
}

fn describe(collection: &CollectionInfo, name_only: bool) -> DocBuf {
    let mut entry = doc! { "name": collection.namespace.collection(), "type": "collection" };
    if !name_only {
        let uuid = Uuid(collection.uuid);
        entry.push("options", &collection.options).push("info", doc! { "readOnly": false, "uuid": uuid.value() });
        if let Some(index) = collection.indexes.first() {
            entry.push("idIndex", &index.spec);
        }
    }
    entry
}
