//! What commands have done, counted by each connection for itself and summed when someone asks.
//!
//! Invariant: counting a command hashes no name, and allocates only when a connection first meets a command or a
//! collection.

mod finished;
mod namespaces;
mod usage;

pub use finished::{Finished, Kind, Written};
pub use namespaces::{Namespaces, RecentNamespaces};
use skink_value::{Doc, Value};
pub use usage::Usage;

use crate::commands::Command;
use crate::wire::{HEADER_SIZE, Message};

/// What an OP_MSG has before its body: the header, the flags and the kind of the section.
const FRAMING: usize = HEADER_SIZE + 5;

#[derive(Clone, Copy)]
pub enum Counter {
    Requests,
    BytesIn,
    BytesOut,
    UnknownCommands,
    Failures,
    /// Statements, and for inserts documents, whatever came of them.
    Inserts,
    Updates,
    Deletes,
    Inserted,
    Modified,
    Deleted,
    Returned,
    KeysExamined,
    DocumentsExamined,
    CollectionScans,
}

#[derive(Clone, Default)]
pub struct Counters {
    counts: [u64; Counter::CollectionScans as usize + 1],
    /// A connection uses few commands, so these are searched in order.
    commands: Vec<Runs>,
    pub usage: Usage,
}

#[derive(Clone)]
struct Runs {
    command: &'static Command,
    kind: Kind,
    total: u64,
    failed: u64,
}

impl Counters {
    pub fn get(&self, counter: Counter) -> i64 {
        self.counts[counter as usize] as i64
    }

    /// How often a command has run, and how often it has failed.
    pub fn runs(&self, command: &Command) -> (i64, i64) {
        let runs = self.commands.iter().find(|runs| std::ptr::eq(runs.command, command));
        runs.map_or((0, 0), |runs| (runs.total as i64, runs.failed as i64))
    }

    pub fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(sum, count)| *sum += count);
        for theirs in &other.commands {
            let ours = self.runs_of(theirs.command);
            (ours.total, ours.failed) = (ours.total + theirs.total, ours.failed + theirs.failed);
        }
        self.usage.add(&other.usage);
    }

    #[inline]
    pub fn kind_of(&mut self, command: &'static Command) -> Kind {
        self.runs_of(command).kind
    }

    /// Sizes are those of plain OP_MSG frames, whatever the compression.
    #[inline]
    pub fn count_message(&mut self, message: &Message<'_>, reply: &Doc) {
        /// The kind of the section, its size and the end of its name.
        const SEQUENCE_FRAMING: usize = 6;
        let sequences =
            message.sequences.iter().map(|sequence| SEQUENCE_FRAMING + sequence.name.len() + sequence.size());
        self.raise(Counter::Requests, 1);
        self.raise(Counter::BytesIn, (FRAMING + message.body.size() + sequences.sum::<usize>()) as u64);
        self.raise(Counter::BytesOut, (FRAMING + reply.size()) as u64);
    }

    pub fn count_unknown_command(&mut self) {
        self.raise(Counter::UnknownCommands, 1);
        self.raise(Counter::Failures, 1);
    }

    #[inline]
    pub fn count(&mut self, finished: &Finished<'_>) {
        let (failures, runs) = (u64::from(finished.has_failed()), self.runs_of(finished.command));
        (runs.total, runs.failed) = (runs.total + 1, runs.failed + failures);
        self.usage.count(finished);
        self.raise(Counter::Failures, failures);
        self.raise(Counter::KeysExamined, finished.effort.keys);
        self.raise(Counter::DocumentsExamined, finished.effort.documents);
        self.raise(Counter::CollectionScans, finished.effort.has_scanned_collection.into());
        if finished.kind.writes() {
            self.count_writes(finished);
        } else if finished.kind.reads() {
            self.raise(Counter::Returned, finished.batch.rows.unwrap_or(0));
        }
    }

    #[inline]
    fn count_writes(&mut self, finished: &Finished<'_>) {
        let Written { inserted, modified, upserted, deleted, .. } = finished.written();
        self.raise(Counter::Inserted, inserted + upserted);
        self.raise(Counter::Modified, modified);
        self.raise(Counter::Deleted, deleted);
        match finished.kind {
            Kind::Insert => self.raise(Counter::Inserts, finished.statement_count()),
            Kind::Update => self.raise(Counter::Updates, finished.statement_count()),
            Kind::Delete => self.raise(Counter::Deletes, finished.statement_count()),
            Kind::FindAndModify => {
                self.raise(Counter::Returned, finished.reply.get("value").and_then(Value::as_doc).is_some().into());
            }
            _ => finished.statements().filter_map(Doc::first).for_each(|verb| match verb.keyword() {
                "insert" => self.raise(Counter::Inserts, 1),
                "update" => self.raise(Counter::Updates, 1),
                _ => self.raise(Counter::Deletes, 1),
            }),
        }
    }

    #[inline]
    fn raise(&mut self, counter: Counter, by: u64) {
        self.counts[counter as usize] += by;
    }

    #[inline]
    fn runs_of(&mut self, command: &'static Command) -> &mut Runs {
        let place = self.commands.iter().position(|runs| std::ptr::eq(runs.command, command)).unwrap_or_else(|| {
            self.commands.push(Runs { command, kind: Kind::of(command), total: 0, failed: 0 });
            self.commands.len() - 1
        });
        &mut self.commands[place]
    }
}
