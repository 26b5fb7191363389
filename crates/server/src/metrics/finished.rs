//! A command that has run, and what its request and its reply say of it.

use std::time::Duration;

use skink_db::internal::Effort;
use skink_value::{Code, Doc, Value};

use crate::commands::{Command, Trait};
use crate::operations::Batch;
use crate::security::Need;
use crate::wire::Sequence;

/// How a command is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Find,
    GetMore,
    /// Any other command that reads documents.
    Read,
    Insert,
    Update,
    Delete,
    FindAndModify,
    BulkWrite,
    Hello,
    /// Of a collection or a database.
    Drop,
    Other,
}

impl Kind {
    pub const COUNT: usize = Self::Other as usize + 1;
    pub const ALL: [Self; Self::COUNT] = {
        use Kind::*;
        [Find, GetMore, Read, Insert, Update, Delete, FindAndModify, BulkWrite, Hello, Drop, Other]
    };

    pub fn of(command: &Command) -> Self {
        match command.name {
            "find" => Self::Find,
            "getMore" => Self::GetMore,
            "insert" => Self::Insert,
            "update" => Self::Update,
            "delete" => Self::Delete,
            "findAndModify" => Self::FindAndModify,
            "bulkWrite" => Self::BulkWrite,
            "hello" | "isMaster" => Self::Hello,
            "drop" | "dropDatabase" => Self::Drop,
            _ if command.has(Trait::Reads) => Self::Read,
            _ => Self::Other,
        }
    }

    #[inline]
    pub fn reads(self) -> bool {
        matches!(self, Self::Find | Self::GetMore | Self::Read)
    }

    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Self::Insert | Self::Update | Self::Delete | Self::FindAndModify | Self::BulkWrite)
    }

    /// The `op` of `currentOp` and of a profile.
    pub fn name(self) -> &'static str {
        match self {
            Self::Find => "query",
            Self::GetMore => "getmore",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "remove",
            _ => "command",
        }
    }

    /// The database that a command runs on, and the collection if it names one.
    #[inline]
    pub fn target<'a>(self, command: &Command, body: &'a Doc) -> (&'a [u8], Option<&'a [u8]>) {
        let text = |value: Value<'a>| value.as_string().map(|text| &**text);
        let collection = match self {
            Self::GetMore => body.get("collection"),
            Self::Other if !matches!(command.need, Need::Collection(_)) => None,
            _ => body.first().map(|field| field.value()),
        };
        (body.get("$db").and_then(text).unwrap_or_default(), collection.and_then(text))
    }
}

pub struct Finished<'a> {
    pub command: &'static Command,
    pub kind: Kind,
    pub body: &'a Doc,
    pub sequences: &'a [Sequence<'a>],
    pub reply: &'a Doc,
    /// Without any wait for data to arrive.
    pub time: Duration,
    pub batch: Batch,
    pub effort: Effort,
}

/// In documents.
#[derive(Default)]
pub struct Written {
    pub inserted: u64,
    pub matched: u64,
    pub modified: u64,
    pub upserted: u64,
    pub deleted: u64,
}

impl<'a> Finished<'a> {
    /// Only the reply of a failure starts with `ok: 0`.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.reply.first().is_some_and(|field| field.is_named(b"ok") && !field.value().is_truthy())
    }

    pub fn was_unauthorized(&self) -> bool {
        self.has_failed()
            && matches!(self.reply.get("code"), Some(Value::Int32(code)) if Code(code) == Code::Unauthorized)
    }

    #[inline]
    pub fn target(&self) -> (&'a [u8], Option<&'a [u8]>) {
        self.kind.target(self.command, self.body)
    }

    /// The documents or statements of a write.
    pub fn statements(&self) -> impl Iterator<Item = &'a Doc> {
        let inline = self.command.batch.and_then(|name| self.body.get(name)?.as_array());
        self.sequence()
            .into_iter()
            .flat_map(Sequence::documents)
            .chain(inline.into_iter().flatten().filter_map(Value::as_doc))
    }

    #[inline]
    pub fn statement_count(&self) -> u64 {
        self.sequence().map_or_else(|| self.statements().count(), |sequence| sequence.count) as u64
    }

    #[inline]
    fn sequence(&self) -> Option<Sequence<'a>> {
        let name = self.command.batch?;
        self.sequences.iter().copied().find(|sequence| sequence.name == name)
    }

    /// As the reply tells it.
    #[inline]
    pub fn written(&self) -> Written {
        let count_in = |fields: &Doc, name: &str| {
            fields.get(name).and_then(|count| count.as_number()?.to_exact_i64()).unwrap_or(0).unsigned_abs()
        };
        let (count, none) = (|name| count_in(self.reply, name), Written::default());
        match self.kind {
            Kind::Insert => Written { inserted: count("n"), ..none },
            Kind::Delete => Written { deleted: count("n"), ..none },
            Kind::Update => {
                let upserted = self.reply.get("upserted").and_then(Value::as_array).map_or(0, |all| all.len() as u64);
                Written { matched: count("n").saturating_sub(upserted), modified: count("nModified"), upserted, ..none }
            }
            Kind::FindAndModify => {
                let outcome = self.reply.get("lastErrorObject").and_then(Value::as_doc).unwrap_or_default();
                match (outcome.get("updatedExisting").map(Value::is_truthy), count_in(outcome, "n")) {
                    (None, deleted) => Written { deleted, ..none },
                    (Some(true), matched) => Written { matched, modified: matched, ..none },
                    (Some(false), upserted) => Written { upserted, ..none },
                }
            }
            Kind::BulkWrite => Written {
                inserted: count("nInserted"),
                matched: count("nMatched"),
                modified: count("nModified"),
                upserted: count("nUpserted"),
                deleted: count("nDeleted"),
            },
            _ => none,
        }
    }
}
