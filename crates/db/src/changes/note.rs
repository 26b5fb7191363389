//! What a commit's note says beside its writes, so that change streams can be read from the log. A stored format:
//!
//! ```text
//! items | session: document | its size: u32 | wall time in ms: i64
//! 1 (collection) | table: u64 | uuid: 16 bytes | keeps images: u8 | namespace: u8 size, bytes
//! 2 (insert)
//! 3 (replace)    | u8 flag, undo
//! 4 (operators)  | undo | (1 to append or 2, path, 0)... | 0
//! 5 (pipeline)   | undo
//! 6 (delete)     | the document, or only its _id
//! 7 (event)      | document
//! undo: bytes kept at the start: u32 | at the end: u32 | u32 size, the old bytes between
//! ```
//!
//! Items 2 to 6 each stand for the next write to the last collection's table, which holds the new document. A writer
//! only finds where two documents differ; working out which fields that is falls to the reader, if there ever is one.

use skink_query::Scope;
use skink_store::{EntriesLeft, Logged, TableId, Transaction};
use skink_value::{Doc, DocBuf, DocWriter, Namespace, Result, Value};

use crate::catalog::Collection;
use crate::error::Coded;

const COLLECTION: u8 = 1;
const INSERT: u8 = 2;
const REPLACE: u8 = 3;
const OPERATORS: u8 = 4;
const PIPELINE: u8 = 5;
const DELETE: u8 = 6;
const EVENT: u8 = 7;

/// A document's size comes first, and is left out of the comparison.
const SIZE: usize = 4;

pub fn collection(note: &mut Vec<u8>, collection: &Collection) {
    note.push(COLLECTION);
    note.extend_from_slice(&collection.records.0.to_le_bytes());
    note.extend_from_slice(&collection.uuid);
    let name = collection.namespace.as_str();
    note.extend_from_slice(&[collection.keeps_images.into(), name.len() as u8]);
    note.extend_from_slice(name.as_bytes());
}

#[inline]
pub fn insert(note: &mut Vec<u8>) {
    note.push(INSERT);
}

/// `change` is the update as it was written.
pub fn update(note: &mut Vec<u8>, old: &Doc, new: &Doc, change: Value<'_>, keeps_images: bool) {
    match change {
        Value::Document(operators) if operators.first().is_some_and(|first| first.name().starts_with(b"$")) => {
            note.push(OPERATORS);
            undo(note, old, new);
            for operator in operators {
                let kind = if matches!(operator.keyword(), "$push" | "$addToSet") { 1 } else { 2 };
                for field in operator.value().as_doc().unwrap_or_default() {
                    let destination = field.value().as_string().filter(|_| operator.is_named(b"$rename"));
                    for path in [field.name()].into_iter().chain(destination) {
                        note.push(kind);
                        note.extend_from_slice(path);
                        note.push(0);
                    }
                }
            }
            note.push(0);
        }
        Value::Document(_) => {
            note.extend_from_slice(&[REPLACE, keeps_images.into()]);
            if keeps_images {
                undo(note, old, new);
            }
        }
        _ => {
            note.push(PIPELINE);
            undo(note, old, new);
        }
    }
}

fn undo(note: &mut Vec<u8>, old: &Doc, new: &Doc) {
    const STRIDE: usize = 16;
    let (old, new) = (&old.as_bytes()[SIZE..], &new.as_bytes()[SIZE..]);
    let alike = |(a, b): &(&[u8; STRIDE], &[u8; STRIDE])| a == b;
    let start = STRIDE * old.as_chunks().0.iter().zip(new.as_chunks().0).take_while(alike).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = STRIDE * old.as_rchunks().1.iter().rev().zip(new.as_rchunks().1.iter().rev()).take_while(alike).count();
    let between = &old[..old.len() - end];
    [start, end, between.len()].iter().for_each(|&size| note.extend_from_slice(&(size as u32).to_le_bytes()));
    note.extend_from_slice(between);
}

pub fn delete(note: &mut Vec<u8>, old: &Doc, keeps_images: bool) {
    note.push(DELETE);
    match old.first().filter(|_| !keeps_images) {
        Some(id) => _ = DocWriter::new(note).push_field(id),
        None => note.extend_from_slice(old.as_bytes()),
    }
}

/// A change to what exists. `details` are the event's own fields, as the most expanded stream shows them.
pub fn event(transaction: &mut Transaction, kind: &str, namespace: &str, uuid: Option<&[u8; 16]>, details: &Doc) {
    let note = transaction.note();
    note.push(EVENT);
    let uuid = uuid.map(|bytes| Value::Binary { subtype: 4, bytes });
    DocWriter::new(note).push("kind", kind).push("ns", namespace).push("uuid", uuid).push("details", details);
}

/// Ends the note, if there is one, and commits.
#[inline]
pub fn commit(mut transaction: Transaction, session: &Doc) -> Result<()> {
    let note = transaction.note();
    if !note.is_empty() {
        note.extend_from_slice(session.as_bytes());
        note.extend_from_slice(&(session.size() as u32).to_le_bytes());
        note.extend_from_slice(&Scope::default().now().to_le_bytes());
    }
    transaction.commit().coded().map(drop)
}

/// The document that the next of items 2 to 6 wrote, unless it deleted one. `None` if there is no such write.
pub fn next_record<'a>(commit: &'a Logged, left: &mut EntriesLeft) -> Option<Option<&'a Doc>> {
    // An empty key is a writer taking its turn, and no record.
    let (_, new) = std::iter::from_fn(|| commit.next_entry(left)).find(|(key, _)| !key.is_empty())?;
    Some(new.map(Doc::from_trusted))
}

pub struct Note<'a> {
    pub items: &'a [u8],
    pub session: &'a Doc,
    pub wall_time: i64,
}

impl<'a> Note<'a> {
    pub fn parse(note: &'a [u8]) -> Option<Self> {
        let (rest, wall_time) = note.split_last_chunk()?;
        let (rest, size) = rest.split_last_chunk()?;
        let (items, session) = rest.split_at(rest.len().checked_sub(u32::from_le_bytes(*size) as usize)?);
        Some(Self { items, session: Doc::validate(session).ok()?, wall_time: i64::from_le_bytes(*wall_time) })
    }
}

/// The collection that the items after it are about.
pub struct Subject {
    pub table: TableId,
    pub uuid: [u8; 16],
    pub keeps_images: bool,
    pub namespace: Namespace,
}

pub enum Item<'a> {
    Collection(Subject),
    Write(Write<'a>),
    Event { kind: &'a str, namespace: &'a str, uuid: Option<Value<'a>>, details: &'a Doc },
}

pub enum Write<'a> {
    Insert,
    Replace(Option<Undo<'a>>),
    /// A pipeline has no paths.
    Update(Undo<'a>, Option<Vec<Edit<'a>>>),
    Delete(&'a Doc),
}

/// What is left of a path that an operator named.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub path: &'a [u8],
    pub appends: bool,
}

pub struct Undo<'a> {
    start: usize,
    end: usize,
    between: &'a [u8],
}

impl Undo<'_> {
    pub fn applied_to(&self, new: &Doc) -> Option<DocBuf> {
        let new = &new.as_bytes()[SIZE..];
        let (start, end) = (new.get(..self.start)?, new.get(new.len().checked_sub(self.end)?..)?);
        let size = (SIZE + start.len() + self.between.len() + end.len()) as u32;
        Doc::validate(&[&size.to_le_bytes(), start, self.between, end].concat()).ok().map(ToOwned::to_owned)
    }
}

/// Reads items. Every method returns `None` if they are malformed.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn item(&mut self) -> Option<Item<'a>> {
        Some(Item::Write(match self.byte()? {
            COLLECTION => {
                let (table, uuid) = (TableId(u64::from_le_bytes(self.array()?)), self.array()?);
                let [keeps_images, size] = self.array()?;
                let namespace = Namespace::parse(str::from_utf8(self.0.split_off(..size.into())?).ok()?).ok()?;
                return Some(Item::Collection(Subject { table, uuid, keeps_images: keeps_images == 1, namespace }));
            }
            EVENT => {
                let event = self.document()?;
                let (kind, namespace) = (event.get("kind")?.as_str()?, event.get("ns")?.as_str()?);
                let uuid = event.get("uuid").filter(|uuid| !uuid.is_nullish());
                return Some(Item::Event { kind, namespace, uuid, details: event.get("details")?.as_doc()? });
            }
            INSERT => Write::Insert,
            REPLACE => Write::Replace(if self.byte()? == 1 { Some(self.undo()?) } else { None }),
            OPERATORS => Write::Update(self.undo()?, Some(self.edits()?)),
            PIPELINE => Write::Update(self.undo()?, None),
            DELETE => Write::Delete(self.document()?),
            _ => return None,
        }))
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn size(&mut self) -> Option<usize> {
        self.array().map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    fn document(&mut self) -> Option<&'a Doc> {
        let size = Reader(self.0).size()?;
        Doc::validate(self.0.split_off(..size)?).ok()
    }

    fn undo(&mut self) -> Option<Undo<'a>> {
        let (start, end, size) = (self.size()?, self.size()?, self.size()?);
        Some(Undo { start, end, between: self.0.split_off(..size)? })
    }

    fn edits(&mut self) -> Option<Vec<Edit<'a>>> {
        let mut edits = Vec::new();
        while let kind @ 1.. = self.byte()? {
            edits.push(Edit { path: self.0.split_off(..memchr::memchr(0, self.0)?)?, appends: kind == 1 });
            self.byte()?;
        }
        Some(edits)
    }
}
