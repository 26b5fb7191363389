//! The events of one stream: which changes it shows, and what it says of each.

use skink_store::Store;
use skink_value::{Doc, DocBuf, Namespace, Result, Timestamp, Value, doc, error};

use super::description::describe;
use super::note::{Note, Subject, Write};
use super::token::Token;
use super::{Images, Subscription, Watched};
use crate::catalog::Catalog;
use crate::error::malformed;
use crate::read::{IdKey, View};

/// The events that a stream shows without `showExpandedEvents`, besides writes.
const CLASSIC_EVENTS: [&str; 3] = ["drop", "rename", "dropDatabase"];

/// What all the events of a commit share.
pub struct Origin<'a> {
    pub token: Token,
    pub note: &'a Note<'a>,
}

pub fn namespace_to_doc(namespace: &str) -> DocBuf {
    match namespace.split_once('.') {
        Some((database, collection)) => doc! { "db": database, "coll": collection },
        None => doc! { "db": namespace },
    }
}

impl Watched {
    /// `namespace` may be a database's name alone.
    pub(super) fn covers(&self, namespace: &str) -> bool {
        let (database, collection) = namespace.split_once('.').unwrap_or((namespace, ""));
        let is_users = !["admin", "config", "local"].contains(&database) && !collection.starts_with("system.");
        match self {
            Watched::Collection(watched) => watched.as_str() == namespace,
            Watched::Database(watched) => is_users && watched == database,
            Watched::Everything => is_users,
        }
    }

    /// Whether an event that it shows also ends it.
    pub(super) fn is_ended_by(&self, kind: &str) -> bool {
        match self {
            Watched::Collection(_) => matches!(kind, "drop" | "rename"),
            Watched::Database(_) => kind == "dropDatabase",
            Watched::Everything => false,
        }
    }
}

impl Subscription {
    fn start(&self, kind: &str, origin: &Origin<'_>, uuid: Option<Value<'_>>) -> DocBuf {
        let mut event = doc! { "_id": origin.token.to_doc() };
        event.writer().push_all(origin.note.session);
        event.push("operationType", kind).push("clusterTime", Timestamp::from_bits(origin.token.timestamp));
        if let Some(uuid) = uuid.filter(|_| self.shows_expanded_events) {
            event.push("collectionUUID", uuid);
        }
        event.push("wallTime", Value::Date(origin.note.wall_time));
        event
    }

    pub(super) fn invalidation(&self, origin: &Origin<'_>) -> DocBuf {
        self.start("invalidate", origin, None)
    }

    pub(super) fn event(
        &self,
        origin: &Origin<'_>,
        kind: &str,
        namespace: &str,
        uuid: Option<Value<'_>>,
        details: &Doc,
    ) -> Option<DocBuf> {
        let to = details.get("to").and_then(Value::as_doc);
        let to = to.and_then(|to| Some(format!("{}.{}", to.get("db")?.as_str()?, to.get("coll")?.as_str()?)));
        let is_of_view = uuid.is_none() && kind != "dropDatabase";
        let is_shown = self.shows_expanded_events || (CLASSIC_EVENTS.contains(&kind) && !is_of_view);
        let is_covered = self.watched.covers(namespace) || to.is_some_and(|to| self.watched.covers(&to));
        (is_shown && is_covered).then(|| {
            let mut event = self.start(kind, origin, uuid);
            event.push("ns", namespace_to_doc(namespace));
            for field in details.iter().filter(|field| self.shows_expanded_events || field.is_named(b"to")) {
                event.writer().push_field(field);
            }
            event
        })
    }

    /// `new` is the document as it was written, unless it was deleted.
    pub(super) fn write(
        &self,
        origin: &Origin<'_>,
        subject: &Subject,
        write: &Write<'_>,
        new: Option<&Doc>,
        look_up: impl FnOnce(Value<'_>) -> Result<Option<DocBuf>>,
    ) -> Result<DocBuf> {
        let malformed = || malformed("a commit's note");
        let old = match (write, new) {
            (Write::Delete(old), None) => Some((*old).to_owned()),
            (Write::Insert | Write::Replace(None), Some(_)) => None,
            (Write::Replace(Some(undo)) | Write::Update(undo, _), Some(new)) => {
                Some(undo.applied_to(new).ok_or_else(malformed)?)
            }
            _ => return Err(malformed()),
        };
        let description = match (write, old.as_deref().zip(new)) {
            (Write::Update(_, edits), Some((old, new))) => {
                describe(old, new, edits.as_deref(), self.shows_expanded_events)
            }
            _ => None,
        };
        let kind = match write {
            Write::Insert => "insert",
            Write::Delete(_) => "delete",
            _ if description.is_some() => "update",
            _ => "replace",
        };
        let id = new.or(old.as_deref()).and_then(|document| document.get("_id")).ok_or_else(malformed)?;
        let image = |wanted, document: Option<&Doc>, name: &str| match document.filter(|_| subject.keeps_images) {
            None if wanted == Images::Required => Err(error!(
                NoMatchingDocument,
                "{name} is required, but {} did not have changeStreamPreAndPostImages enabled", subject.namespace
            )),
            image => Ok(image.map(ToOwned::to_owned)),
        };

        let mut event = self.start(kind, origin, Some(Value::Binary { subtype: 4, bytes: &subject.uuid }));
        match (kind, self.after) {
            ("insert" | "replace", _) => _ = event.push("fullDocument", new),
            ("update", Images::Current) => _ = event.push("fullDocument", look_up(id)?),
            ("update", Images::WhenAvailable | Images::Required) => {
                _ = event.push("fullDocument", image(self.after, new, "fullDocument")?)
            }
            _ => {}
        }
        event.push("ns", namespace_to_doc(subject.namespace.as_str())).push("documentKey", doc! { "_id": id });
        description.inspect(|description| _ = event.push("updateDescription", description));
        if kind != "insert" && self.before != Images::None {
            event.push("fullDocumentBeforeChange", image(self.before, old.as_deref(), "fullDocumentBeforeChange")?);
        }
        Ok(event)
    }
}

/// The document as it is now, if its collection is still the same one.
pub fn look_up(
    store: &Store,
    catalog: &Catalog,
    namespace: &Namespace,
    uuid: &[u8; 16],
    id: Value<'_>,
) -> Result<Option<DocBuf>> {
    let snapshot = store.snapshot();
    let Some(collection) = catalog.get(&snapshot, namespace)?.filter(|now| now.uuid == *uuid) else { return Ok(None) };
    let mut document = Vec::new();
    let found =
        IdKey::new(id, collection.collation()).fetch(&View::of(&collection, &snapshot, catalog), &mut document)?;
    Ok(found.map(|_| DocBuf::from_trusted(document)))
}
