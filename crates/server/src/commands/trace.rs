//! The commands behind `skink trace`: one starts a record of reads and writes, one takes from it, and one stops it.
//!
//! Invariant: a trace that nobody reads ends by itself.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use skink_db::internal::{Db, TableId};
use skink_tags::trace::{Event, Kind, Source, Taken, Trace};
use skink_value::{DocWriter, Result, Value, ensure, error};

use crate::replica_set::LOCAL_FOLDER;
use crate::request::{Call, List, arguments};
use crate::server::Shared;

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_FILTERS: usize = 64;
const LONGEST_FILTER: usize = 4096;
/// With the longest names, these still fit in a document.
const ENOUGH_SOURCES: usize = 1024;
const ENOUGH_EVENTS: usize = 1 << 15;
const EVENT_BYTES: usize = size_of::<[u64; 5]>();
const LONGEST_INDEX_NAME: usize = 1024;

#[derive(Default)]
pub struct Tracing(Mutex<Option<Running>>);

struct Running {
    id: i64,
    trace: Trace,
    /// What was last taken from the trace, and how many of its events have been sent.
    taken: Taken,
    sent: usize,
    folder: PathBuf,
    last_read: Instant,
    is_stopped: bool,
    /// By whether they are of the member's own folder. A table that has been named keeps its name after it is dropped.
    owners: HashMap<(bool, u64), Owner>,
}

struct Owner {
    collection: String,
    index: Option<String>,
}

impl Tracing {
    pub fn expire(&self, now: Instant) {
        // A trace that is being read is not idle.
        if let Some(mut running) = self.0.try_lock() {
            running.take_if(|running| now - running.last_read >= IDLE_TIMEOUT);
        }
    }
}

/// Files of the data folder go by their names within it.
fn shown<'a>(file: &'a Path, folder: &Path) -> Cow<'a, str> {
    let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
    if name.is_empty() { ".".into() } else { name }
}

arguments! {
    struct Begin<'a> {
        b"files" => files: Optional<List<'a, &'a str>>,
    }
}

pub fn begin(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let Begin { files } = call.parse()?;
    let parts: Vec<&str> = files.into_iter().flat_map(|files| files.iter()).take(MOST_FILTERS + 1).collect();
    ensure!(
        parts.len() <= MOST_FILTERS && parts.iter().all(|part| part.len() <= LONGEST_FILTER),
        BadValue,
        "files may have at most {MOST_FILTERS} names of {LONGEST_FILTER} bytes"
    );
    let parts: Vec<String> = parts.into_iter().map(String::from).collect();
    let folder = std::path::absolute(&call.server.config.dbpath);
    let folder = folder.map_err(|cause| error!(OperationFailed, "cannot find the data folder: {cause}"))?;
    let root = folder.clone();
    let trace =
        Trace::begin(move |file| parts.is_empty() || parts.iter().any(|part| shown(file, &root).contains(part)));
    let trace = trace.ok_or_else(|| {
        let seconds = IDLE_TIMEOUT.as_secs();
        error!(
            ConflictingOperationInProgress,
            "another trace is running; one that is abandoned ends after {seconds} seconds"
        )
    })?;
    reply.push("trace", call.server.tracing.0.lock().insert(Running::new(trace, folder)).id);
    Ok(())
}

fn named<'a>(call: &mut Call<'a>) -> Result<MappedMutexGuard<'a, Running>> {
    call.parse::<()>()?;
    let id: i64 = call.required_subject()?;
    MutexGuard::try_map(call.server.tracing.0.lock(), |running| running.as_mut().filter(|running| running.id == id))
        .map_err(|_| error!(CursorNotFound, "the trace has ended or timed out, or the server restarted"))
}

pub fn read(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let mut running = named(call)?;
    let (batch, has_more) = running.next_batch();
    running.describe(&batch.sources, call.server, reply);
    reply.push("events", Value::Binary { subtype: 0, bytes: &batch.packed });
    reply.push("lost", running.trace.lost() as i64).push("more", has_more);
    running.last_read = Instant::now();
    let finished = (running.is_stopped && !has_more).then_some(running.id);
    drop(running);
    call.server.tracing.0.lock().take_if(|running| Some(running.id) == finished);
    Ok(())
}

pub fn end(call: &mut Call<'_>, _: &mut DocWriter<'_>) -> Result<()> {
    let mut running = named(call)?;
    running.trace.stop();
    (running.is_stopped, running.last_read) = (true, Instant::now());
    Ok(())
}

impl Running {
    fn new(trace: Trace, folder: PathBuf) -> Self {
        let (id, last_read, owners) = (fastrand::i64(1..), Instant::now(), HashMap::default());
        Self { id, trace, taken: Taken::default(), sent: 0, folder, last_read, is_stopped: false, owners }
    }

    /// And whether to ask again at once.
    fn next_batch(&mut self) -> (Batch, bool) {
        let is_fresh = self.taken.events.is_empty();
        if is_fresh {
            self.taken = self.trace.take();
        }
        let batch = Batch::from_front(&self.taken.events[self.sent..], &self.taken.sources);
        self.sent += batch.packed.len() / EVENT_BYTES;
        let is_all_sent = self.sent == self.taken.events.len();
        if is_all_sent {
            (self.taken, self.sent) = (Taken::default(), 0);
        }
        // More may have been recorded while earlier events were sent.
        (batch, !(is_fresh && is_all_sent))
    }

    fn describe(&mut self, sources: &[Source], server: &Shared, reply: &mut DocWriter<'_>) {
        let (mut listed, mut has_looked) = (reply.array("sources"), false);
        for source in sources {
            let file = shown(&source.file, &self.folder);
            let table = source.table.map(|table| (Path::new(&*file).starts_with(LOCAL_FOLDER), table));
            let is_new = table.is_some_and(|table| !self.owners.contains_key(&table));
            if is_new && !std::mem::replace(&mut has_looked, true) {
                self.learn_owners(server);
            }
            let mut out = listed.document();
            out.push("op", *source.kind.name()).push("file", &*file);
            out.push("thread", source.thread).push("task", source.task.unwrap_or("other"));
            if let Some(Owner { collection, index }) = table.and_then(|table| self.owners.get(&table)) {
                out.push("collection", collection);
                index.iter().for_each(|index| _ = out.push("index", index));
            }
            if source.kind == Kind::MappedRead {
                out.push("mapped", true);
            }
            if source.has_failed {
                out.push("failed", true);
            }
        }
    }

    fn learn_owners(&mut self, server: &Shared) {
        let folders: [(bool, &Db); 2] = [(false, &server.db), (true, server.own_db())];
        for (is_own, db) in folders.into_iter().take(1 + usize::from(server.replica_set.is_some())) {
            // A catalog that cannot be read costs the trace only its names.
            for collection in db.anatomies(&db.store().snapshot(), None).unwrap_or_default() {
                for table @ TableId(id) in collection.tables() {
                    if let Entry::Vacant(place) = self.owners.entry((is_own, id)) {
                        let cut = |name: &str| name[..name.floor_char_boundary(LONGEST_INDEX_NAME)].to_owned();
                        let index = collection.index_name(table).map(cut);
                        place.insert(Owner { collection: collection.namespace().to_string(), index });
                    }
                }
            }
        }
    }
}

/// The events of one reply. A document for each would cost more than the reads that are traced, so what they have in
/// common is said once, and the rest is packed.
struct Batch {
    sources: Vec<Source>,
    packed: Vec<u8>,
}

impl Batch {
    /// As many of `events` as fit.
    fn from_front(events: &[Event], listed: &[Source]) -> Self {
        let events = &events[..events.len().min(ENOUGH_EVENTS)];
        let (mut sources, mut packed) = (Vec::new(), Vec::with_capacity(events.len() * EVENT_BYTES));
        let (mut places_of_listed, mut places) = (vec![None; listed.len()], HashMap::default());
        for &Event { source, at, latency, offset, size } in events {
            let place = *places_of_listed[source].get_or_insert_with(|| {
                *places.entry(&listed[source]).or_insert_with(|| {
                    sources.push(listed[source].clone());
                    sources.len() as u64 - 1
                })
            });
            packed.extend_from_slice([place, at, latency, offset, size].map(u64::to_le_bytes).as_flattened());
            if sources.len() == ENOUGH_SOURCES {
                break;
            }
        }
        Self { sources, packed }
    }
}

#[cfg(test)]
mod tests {
    use skink_tags::trace::Request;

    use super::*;

    #[test]
    fn a_backlog_and_what_follows_it_are_sent_whole_in_batches_of_a_limited_size() {
        let file = Path::new("backlog").into();
        let read = |table: usize, offset: usize| {
            let _table = skink_tags::table(table as u64);
            Request { kind: Kind::Read, file: &file, offset: offset as u64, size: 1 }.run(|| Ok(())).unwrap();
        };
        let mut running = Running::new(Trace::begin(|file| file.ends_with("backlog")).unwrap(), PathBuf::new());
        let backlog = ENOUGH_SOURCES + ENOUGH_EVENTS + 5;
        (0..backlog).for_each(|offset| read(offset.min(ENOUGH_SOURCES), offset));
        let mut batches = vec![running.next_batch()];
        read(0, backlog);
        batches.extend((0..3).map(|_| running.next_batch()));

        let shapes: Vec<_> = batches.iter().map(|(batch, has_more)| (batch.sources.len(), *has_more)).collect();
        assert_eq!(shapes, [(ENOUGH_SOURCES, true), (1, true), (1, true), (1, false)]);
        let events = batches.iter().flat_map(|(batch, _)| batch.packed.chunks(EVENT_BYTES));
        assert!(events.map(|event| u64::from_le_bytes(event.as_chunks().0[3])).eq(0..=backlog as u64));
    }
}
