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
/// I/O waits while events are taken.
const EVENTS_AT_ONCE: usize = 1024;
/// With the longest names, these and as many more as are taken at once still fit in a document.
const ENOUGH_SOURCES: usize = 1024;
const ENOUGH_BYTES: usize = 1 << 20;
const LONGEST_INDEX_NAME: usize = 1024;

#[derive(Default)]
pub struct Tracing(Mutex<Option<Running>>);

struct Running {
    id: i64,
    trace: Trace,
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
    let (id, last_read, owners) = (fastrand::i64(1..), Instant::now(), HashMap::default());
    *call.server.tracing.0.lock() = Some(Running { id, trace, folder, last_read, is_stopped: false, owners });
    reply.push("trace", id);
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
    let mut batch = Batch::default();
    let (lost, has_more) = loop {
        let Taken { events, lost, has_more } = running.trace.take(EVENTS_AT_ONCE);
        events.into_iter().for_each(|event| batch.add(event));
        if !has_more || batch.is_full() {
            break (lost, has_more);
        }
    };
    running.describe(&batch.sources, call.server, reply);
    reply.push("events", Value::Binary { subtype: 0, bytes: &batch.packed });
    reply.push("lost", lost as i64).push("more", has_more);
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
#[derive(Default)]
struct Batch {
    sources: Vec<Source>,
    places: HashMap<Source, u64>,
    packed: Vec<u8>,
}

impl Batch {
    fn add(&mut self, Event { source, at, latency, offset, size }: Event) {
        let place = *self.places.entry(source).or_insert_with_key(|source| {
            self.sources.push(source.clone());
            self.sources.len() as u64 - 1
        });
        let numbers = [place, at.as_nanos() as u64, latency.as_nanos() as u64, offset, size];
        self.packed.extend_from_slice(numbers.map(u64::to_le_bytes).as_flattened());
    }

    fn is_full(&self) -> bool {
        self.sources.len() >= ENOUGH_SOURCES || self.packed.len() >= ENOUGH_BYTES
    }
}
