//! Moves documents from the source to the target, byte for byte and past any validator.

use std::collections::HashMap;
use std::sync::mpsc::sync_channel;

use indicatif::ProgressBar;
use mongodb::sync::Client;
use skink_value::{Doc, DocBuf, Value};

use super::catalog::{Entry, NAMESPACE_NOT_FOUND};
use super::parallel::join;
use crate::error::{Cause, Context, Error, Result, bail};
use crate::write::{Batch, Refusal, Writer};

/// How many documents are read again, and so held in memory, at a time.
const KEYS_AT_ONCE: usize = 256;

const DUPLICATE_ID: &str = "index: _id_ ";

/// A document's `_id`, as the bytes of a document with that one field.
pub type Key = Vec<u8>;

pub fn key_of(document: &Doc) -> Key {
    document.field("_id").into_iter().collect::<DocBuf>().into_bytes()
}

/// Whether a read failed because its collection was dropped or renamed, or is capped and left it behind.
pub fn is_overtaken(error: &Error) -> bool {
    matches!(error.cause(), Cause::Refused(NAMESPACE_NOT_FOUND | 43 | 136 | 175 | 237))
}

/// Reads and writes at the same time, and keeps the order.
pub fn copy(entry: &Entry, source: &Client, target: &Client, bar: &ProgressBar) -> Result<()> {
    let (writer, (sender, batches)) = (Writer::new(target, &entry.namespace, true)?, sync_channel::<Batch>(2));
    std::thread::scope(|scope| {
        let writing = scope.spawn(move || {
            batches.into_iter().try_for_each(|batch| {
                // A scan meets a document twice if it is deleted and inserted again meanwhile.
                if let Some(refusal) =
                    writer.insert(&batch)?.iter().find(|refusal| !refusal.reason.contains(DUPLICATE_ID))
                {
                    bail!("it refused a document: {}", refusal.reason);
                }
                bar.inc(batch.len() as u64);
                Ok(())
            })
        });
        let mut batch = Batch::default();
        let read = entry.scan(source, Doc::EMPTY, |document| {
            if !batch.has_room_for(document) {
                sender.send(std::mem::take(&mut batch)).map_err(Error::new)?;
            }
            batch.push(document.to_owned());
            Ok(())
        });
        _ = sender.send(batch);
        drop(sender);
        join(writing).context("the target").and(read.context("the source"))
    })
}

/// Makes these documents on the target what they are on the source now, in this order.
///
/// Returns those that the target has no place for yet, with its reasons. One may clash in a unique index with another
/// whose own change is still to come.
pub fn refresh(entry: &Entry, keys: &[Key], source: &Client, target: &Client) -> Result<Vec<(Key, String)>> {
    let (writer, mut waiting) = (Writer::new(target, &entry.namespace, true)?, Vec::new());
    for keys in keys.chunks(KEYS_AT_ONCE) {
        let mut found = HashMap::new();
        entry.scan(source, &any_of(keys.iter()), |document| {
            found.insert(key_of(document), document.to_owned());
            Ok(())
        })?;
        // What was found under an `_id` that only compares equal, such as 1.0 for 1, goes back in after the deletes.
        let gone: Vec<_> = keys.iter().filter(|&key| !found.contains_key(key)).cloned().collect();
        let mut present: Vec<DocBuf> = keys.iter().filter_map(|key| found.remove(key)).collect();
        present.extend(found.into_values());
        delete(&writer, &gone)?;

        let upsert = |document: &DocBuf| {
            let filter = DocBuf::from_trusted(key_of(document));
            DocBuf::build(|statement| _ = statement.push("q", filter).push("u", document).push("upsert", true))
        };
        let refused = send_all(present.iter().map(upsert), |batch| writer.update(batch))?;
        // Taking them all out first lets two documents swap the values of a unique key.
        let refused: Vec<&DocBuf> = refused.iter().map(|refusal| &present[refusal.index]).collect();
        delete(&writer, &refused.iter().map(|document| key_of(document)).collect::<Vec<_>>())?;
        let again = send_all(refused.iter().copied().cloned(), |batch| writer.insert(batch))?;
        waiting.extend(again.into_iter().map(|Refusal { index, reason }| (key_of(refused[index]), reason)));
    }
    Ok(waiting)
}

fn any_of<'a>(keys: impl Iterator<Item = &'a Key>) -> DocBuf {
    let ids = keys.filter_map(|key| Doc::from_trusted(key).get("_id"));
    DocBuf::build(|filter| _ = ids.fold(&mut filter.document("_id").array("$in"), |list, id: Value<'_>| list.push(id)))
}

fn delete(writer: &Writer, keys: &[Key]) -> Result<()> {
    let statement = DocBuf::build(|statement| _ = statement.push("q", any_of(keys.iter())).push("limit", 0));
    match send_all((!keys.is_empty()).then_some(statement).into_iter(), |batch| writer.delete(batch))?.first() {
        Some(refusal) => bail!("the target refused a delete: {}", refusal.reason),
        None => Ok(()),
    }
}

/// A refusal's index is that among all the items.
fn send_all(
    items: impl Iterator<Item = DocBuf>,
    send: impl Fn(&Batch) -> Result<Vec<Refusal>>,
) -> Result<Vec<Refusal>> {
    let (mut items, mut sent, mut refusals) = (items.peekable(), 0, Vec::new());
    while items.peek().is_some() {
        let mut batch = Batch::default();
        while let Some(item) = items.next_if(|item| batch.has_room_for(item)) {
            batch.push(item);
        }
        refusals.extend(send(&batch)?.into_iter().map(|refusal| Refusal { index: sent + refusal.index, ..refusal }));
        sent += batch.len();
    }
    Ok(refusals)
}
