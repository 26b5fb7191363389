//! `local.oplog.rs`: a member's log, read as the collection that MongoDB keeps its own in.
//!
//! Invariant: a commit is one entry, so that `ts` tells entries apart. Only one too large for a document is several, all but
//! the last marked `partialTxn`.

use std::collections::VecDeque;
use std::sync::Arc;

use skink_query::{Context, Description, Operator, Plan, Row};
use skink_store::{EntriesLeft, LogReader, Logged, Store, TableId};
use skink_value::{Array, ArrayBuf, Doc, DocBuf, Namespace, Result, Timestamp, Value, doc, error};

use super::WATCHED_HISTORY;
use super::note::{Item, Note, Reader, Subject, Write};
use crate::error::{Coded, malformed};
use crate::{Cap, CollectionInfo, Compressor, Db};

pub const OPLOG: &str = "local.oplog.rs";

/// Of the operations in one entry, unless there is only one.
const LARGEST_GROUP: usize = 15 << 20;

impl Db {
    #[inline]
    pub(crate) fn is_oplog(&self, namespace: &Namespace) -> bool {
        self.options.is_member && namespace.as_str() == OPLOG
    }

    pub(crate) fn oplog_info(&self) -> Result<CollectionInfo> {
        let (size, (_, bytes)) = (self.options.retention(WATCHED_HISTORY).bytes as i64, self.store.history());
        Ok(CollectionInfo {
            namespace: Namespace::parse(OPLOG)?,
            uuid: [0; 16],
            options: doc! { "capped": true, "size": size },
            cap: Some(Cap { bytes: size, documents: None }),
            compressor: Compressor::None,
            count: self.store.standing().last.entry.index.saturating_sub(self.store.last_forgotten_entry().index),
            data_size: bytes,
            storage_size: bytes,
            indexes: Vec::new(),
        })
    }

    /// The entries that `stages` might let through, backwards if the hint says so.
    pub(crate) fn scan_oplog(&self, stages: &Array, hint: Option<Value<'_>>) -> Result<Plan> {
        let order = hint.map(|hint| hint.as_doc()?.get("$natural")?.as_number());
        let order = order.map(|order| order.ok_or_else(|| error!(BadValue, "{OPLOG} has no indexes"))).transpose()?;
        let after = earliest_wanted(stages).unwrap_or(0).saturating_sub(1).max(self.store.history().0);
        let way = if order.is_some_and(|order| order.is_negative()) {
            Way::Backward { after, through: self.store.timestamp(), segment: Vec::new() }
        } else {
            Way::Forward(LogReader::after(after).without_syncing())
        };
        Ok(Box::new(Scan { store: Arc::clone(&self.store), way, ready: VecDeque::new(), row: DocBuf::new(), rows: 0 }))
    }
}

fn earliest_wanted(stages: &Array) -> Option<u64> {
    let bound = match stages.iter().next()?.as_doc()?.get("$match")?.as_doc()?.get("ts")? {
        Value::Document(conditions) => {
            ["$gt", "$gte", "$eq"].into_iter().find_map(|operator| conditions.get(operator))?
        }
        equal => equal,
    };
    if let Value::Timestamp(time) = bound { Some(time.to_bits()) } else { None }
}

enum Way {
    Forward(LogReader),
    /// The log can only be read forwards, so this reads a segment at a time.
    Backward {
        after: u64,
        through: u64,
        segment: Vec<Logged>,
    },
}

struct Scan {
    store: Arc<Store>,
    way: Way,
    ready: VecDeque<DocBuf>,
    row: DocBuf,
    rows: u64,
}

impl Scan {
    fn next_commit(&mut self) -> skink_store::Result<Option<Logged>> {
        let (after, through, segment) = match &mut self.way {
            Way::Forward(reader) => return self.store.read_log(reader),
            Way::Backward { after, through, segment } => (*after, through, segment),
        };
        while segment.is_empty()
            && let Some(start) = self.store.segment_start_before(*through).filter(|_| *through > after)
        {
            let mut reader = LogReader::after(start.max(after)).without_syncing();
            while let Some(commit) = self.store.read_log(&mut reader)?.filter(|commit| commit.timestamp() <= *through) {
                segment.push(commit);
            }
            *through = start;
        }
        Ok(segment.pop())
    }
}

impl Operator for Scan {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        context.interrupt.tick()?;
        if self.ready.is_empty() {
            let commit = match self.next_commit() {
                Err(skink_store::Error::HistoryLost) => {
                    return Err(error!(136, "the log no longer goes back to the cursor's place"));
                }
                commit => commit.coded()?,
            };
            let Some(commit) = commit else { return Ok(false) };
            self.ready = entries_of(&commit).ok_or_else(|| malformed("a commit's note"))?.into();
        }
        let next = if matches!(self.way, Way::Forward(_)) { self.ready.pop_front() } else { self.ready.pop_back() };
        (self.row, self.rows) = (next.unwrap_or_default(), self.rows + 1);
        Ok(true)
    }

    fn row(&self) -> Row<'_> {
        Row::from(&*self.row)
    }

    fn release(&mut self) {
        self.row = DocBuf::new();
    }

    fn describe(&self) -> Description {
        Description { stage: "COLLSCAN", rows: self.rows, documents_examined: self.rows, ..Description::default() }
    }
}

/// At least one.
fn entries_of(commit: &Logged) -> Option<Vec<DocBuf>> {
    let (time, term) = (Timestamp::from_bits(commit.timestamp()), commit.stamp().entry.term as i64);
    let empty = Note { items: &[], session: Doc::EMPTY, wall_time: i64::from(time.seconds) * 1000 };
    let note = if commit.note().is_empty() { empty } else { Note::parse(commit.note())? };
    let mut operations = operations_of(commit, &note)?;
    if operations.is_empty() {
        operations.push(doc! { "op": "n", "ns": "", "o": doc! { "msg": "periodic noop" } });
    } else if operations.len() > 1 || !note.session.is_empty() {
        operations = grouped(&operations);
    }
    for entry in &mut operations {
        entry.writer().push_all(note.session);
        entry.push("ts", time).push("t", term).push("v", 2_i64).push("wall", Value::Date(note.wall_time));
    }
    Some(operations)
}

fn grouped(mut operations: &[DocBuf]) -> Vec<DocBuf> {
    let mut entries = Vec::new();
    while !operations.is_empty() {
        let mut size = 0;
        let fitting = operations.iter().take_while(|operation| {
            size += operation.size() + size_of::<u64>();
            size <= LARGEST_GROUP
        });
        let group;
        (group, operations) = operations.split_at(fitting.count().max(1));
        let mut command = doc! { "applyOps": group.iter().collect::<ArrayBuf>() };
        if !operations.is_empty() {
            command.push("partialTxn", true);
        }
        entries.push(doc! { "op": "c", "ns": "admin.$cmd", "o": command });
    }
    entries
}

fn operations_of(commit: &Logged, note: &Note<'_>) -> Option<Vec<DocBuf>> {
    let (mut items, mut subject, mut operations) = (Reader(note.items), None::<Subject>, Vec::new());
    let mut entries = foldhash::HashMap::<TableId, EntriesLeft>::default();
    while !items.0.is_empty() {
        match items.item()? {
            Item::Collection(next) => subject = Some(next),
            Item::Write(write) => {
                let subject = subject.as_ref()?;
                let left = entries.entry(subject.table).or_insert_with(|| commit.entries(subject.table));
                operations.push(operation(subject, &write, super::note::next_record(commit, left)?)?);
            }
            Item::Event { kind, namespace, uuid, details } => {
                let (database, collection) = namespace.split_once('.').unwrap_or((namespace, ""));
                for command in commands(kind, namespace, collection, details)? {
                    let mut operation = doc! { "op": "c", "ns": format!("{database}.$cmd") };
                    uuid.inspect(|uuid| _ = operation.push("ui", *uuid));
                    operation.push("o", command);
                    operations.push(operation);
                }
            }
        }
    }
    Some(operations)
}

/// An update is told as a replacement.
fn operation(subject: &Subject, write: &Write<'_>, new: Option<&Doc>) -> Option<DocBuf> {
    let (kind, document) = match write {
        Write::Insert => ("i", new?),
        Write::Replace(_) | Write::Update(..) => ("u", new?),
        Write::Delete(old) => ("d", *old),
    };
    let key = doc! { "_id": document.get("_id")? };
    let mut operation =
        doc! { "op": kind, "ns": subject.namespace.as_str(), "ui": Value::Binary { subtype: 4, bytes: &subject.uuid } };
    _ = if kind == "d" { operation.push("o", key) } else { operation.push("o", document).push("o2", key) };
    Some(operation)
}

fn commands(kind: &str, namespace: &str, collection: &str, details: &Doc) -> Option<Vec<DocBuf>> {
    let description = details.get("operationDescription").and_then(Value::as_doc).unwrap_or_default();
    let with = |name: &str, fields: &Doc| {
        let mut command = doc! { name: collection };
        command.writer().push_all(fields);
        command
    };
    let indexes = || Some(description.get("indexes")?.as_array()?.iter().filter_map(Value::as_doc));
    Some(match kind {
        "createIndexes" => indexes()?.map(|spec| with(kind, spec)).collect(),
        "dropIndexes" => indexes()?.map(|spec| with(kind, &doc! { "index": spec.get("name") })).collect(),
        "dropDatabase" => vec![doc! { "dropDatabase": 1 }],
        "rename" => {
            let to = details.get("to")?.as_doc()?;
            let to = format!("{}.{}", to.get("db")?.as_str()?, to.get("coll")?.as_str()?);
            let mut command = doc! { "renameCollection": namespace, "to": to, "stayTemp": false };
            description.get("dropTarget").inspect(|uuid| _ = command.push("dropTarget", *uuid));
            vec![command]
        }
        "modify" => vec![with("collMod", description)],
        _ => vec![with(kind, description)],
    })
}
