//! Keeps the copy up with the source, by a change stream that starts before the copy did.
//!
//! An event is taken only as word that something has changed, and that thing is then read from the source again.
//! So any work may be repeated, and since every later change has a later event, the two agree once the source is quiet.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bson::{RawDocumentBuf, doc};
use mongodb::change_stream::event::ResumeToken;
use mongodb::sync::ChangeStream;
use skink_value::{Doc, Value};

use super::catalog::{Source, text};
use super::documents::{self, Key, key_of};
use super::mirror::Mirror;
use super::parallel;
use crate::console::{Status, counted, say};
use crate::error::{Cause, Context, Result, bail};

/// The source is taken to have no more events when it has had none for this long.
const AWAIT: Duration = Duration::from_millis(250);
const LONGEST_ROUND: Duration = Duration::from_secs(1);

/// After the signal, the events of this many more seconds are followed in the hope that writes will end.
const GRACE_SECONDS: i64 = 10;
/// As a replica set shows a write only once a majority has it, one silence is not enough.
const QUIET_ROUNDS: u32 = 4;
/// The connections to the source and to the target may each date from before a restart, and so fail once.
const MOST_FAILURES_WHILE_DRAINING: u32 = 2;

/// Between attempts to build unique indexes that met duplicates, and to reach a server that is away.
const INDEX_PAUSE: Duration = Duration::from_secs(30);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// That of MongoDB 6.0.
const WIRE_VERSION_WITH_INDEX_EVENTS: i32 = 17;

pub struct Follower<'a> {
    source: &'a Source,
    stop: &'a AtomicBool,
    has_index_events: bool,
    /// Every event up to here has been noted below.
    position: Option<ResumeToken>,
    stream: Option<ChangeStream<RawDocumentBuf>>,
    /// By namespace, in the order of their events.
    changed: BTreeMap<String, Vec<Key>>,
    is_catalog_changed: bool,
    /// Why some changed document is not on the target.
    hindrance: Option<String>,
    events: u64,
}

/// How far a round of events got.
struct Round {
    /// The second of its last event.
    latest: Option<i64>,
    is_caught_up: bool,
}

impl<'a> Follower<'a> {
    pub fn from_now(source: &'a Source, stop: &'a AtomicBool) -> Result<Self> {
        let hello = source.client.database("admin").run_command(doc! { "hello": 1 }).run().context("the source")?;
        let has_index_events = hello.get_i32("maxWireVersion")? >= WIRE_VERSION_WITH_INDEX_EVENTS;
        let (position, stream, changed, is_catalog_changed, hindrance, events) = Default::default();
        let mut follower =
            Self { source, stop, has_index_events, position, stream, changed, is_catalog_changed, hindrance, events };
        // Left open through a long copy, its cursor would time out.
        follower.position = follower.open(true).context("--follow needs the source's change stream")?.resume_token();
        if follower.position.is_none() {
            bail!("the source gave no position for its change stream");
        }
        Ok(follower)
    }

    /// With an empty first batch, the position is that of the stream's start.
    fn open(&self, is_empty: bool) -> Result<ChangeStream<RawDocumentBuf>> {
        let database = self.source.database.as_ref().map(|name| self.source.client.database(name));
        let fields = doc! { "$project": { "operationType": 1, "ns": 1, "to": 1, "documentKey": 1, "clusterTime": 1 } };
        let mut watch = database.as_ref().map_or_else(|| self.source.client.watch(), |database| database.watch());
        watch = watch.pipeline([fields]).max_await_time(AWAIT).batch_size(if is_empty { 0 } else { 10_000 });
        if let Some(position) = self.position.clone() {
            watch = watch.start_after(position);
        }
        if self.has_index_events {
            watch = watch.show_expanded_events(true);
        }
        Ok(watch.run()?.with_type())
    }

    /// Returns once it has been told to stop, and has caught up.
    pub fn keep_up(mut self, mirror: &mut Mirror<'_>) -> Result<()> {
        say("Copied. Following the source: to cut over, stop its writers and then press Ctrl-C.");
        let (mut status, mut indexes_tried) = (Status::new(), Instant::now());
        let (mut last_second, mut quiet_rounds, mut failures) = (None, 0, 0);
        while quiet_rounds < QUIET_ROUNDS {
            let is_stopping = self.stop.load(Ordering::Relaxed);
            let mut attempt = || {
                if is_stopping && last_second.is_none() {
                    last_second = Some(self.source_second()? + GRACE_SECONDS);
                    say("Draining.");
                }
                let round = self.gather(mirror)?;
                self.apply(mirror).map(|()| round)
            };
            let round = match attempt() {
                Err(error) if error.cause() == Cause::Unavailable && failures < MOST_FAILURES_WHILE_DRAINING => {
                    say(format_args!("Trying again: {error}"));
                    std::thread::sleep(RECONNECT_PAUSE);
                    failures += u32::from(is_stopping);
                    continue;
                }
                round => round?,
            };
            if last_second.is_some() && round.latest > last_second {
                say("The source is still being written to, so the copy cannot be expected to match it.");
                break;
            }
            quiet_rounds =
                if is_stopping && round.latest.is_none() && round.is_caught_up { quiet_rounds + 1 } else { 0 };
            if round.is_caught_up && indexes_tried.elapsed() > INDEX_PAUSE {
                (self.is_catalog_changed, indexes_tried) = (true, Instant::now());
            }
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed();
            let lag = round.latest.filter(|_| !round.is_caught_up).map_or(0, |latest| (now - latest).max(0));
            status.show(format!("Followed {}; lag {lag} s", counted(self.events, "change")));
        }
        self.is_catalog_changed = true;
        self.apply(mirror)?;
        self.hindrance.inspect(|reason| say(format_args!("The target refused a document: {reason}")));
        Ok(())
    }

    fn source_second(&self) -> Result<i64> {
        let hello =
            self.source.client.database("admin").run_command(doc! { "hello": 1 }).run().context("the source")?;
        Ok(hello.get_datetime("localTime")?.timestamp_millis() / 1000)
    }

    fn gather(&mut self, mirror: &mut Mirror<'_>) -> Result<Round> {
        let mut stream =
            self.stream.take().map_or_else(|| self.open(false), Ok).context("the source's change stream")?;
        let (began, mut round) = (Instant::now(), Round { latest: None, is_caught_up: false });
        while began.elapsed() < LONGEST_ROUND && !round.is_caught_up {
            let event = stream.next_if_any().context("the source's change stream")?;
            self.position = stream.resume_token().or(self.position.take());
            match event {
                Some(event) => {
                    let event = Doc::validate(event.as_bytes())?;
                    if let Some(Value::Timestamp(time)) = event.get("clusterTime") {
                        round.latest = Some(time.seconds.into());
                    }
                    self.note(event, mirror);
                }
                // Dropping a database ends its stream, and the next one starts after that.
                None if !stream.is_alive() => return Ok(round),
                None => round.is_caught_up = true,
            }
        }
        self.stream = Some(stream);
        Ok(round)
    }

    fn note(&mut self, event: &Doc, mirror: &mut Mirror<'_>) {
        let name = |field| {
            let namespace = event.get(field).and_then(Value::as_doc)?;
            Some(format!("{}.{}", text(namespace, "db"), text(namespace, "coll")))
        };
        self.events += 1;
        match (name("ns"), event.get("documentKey").and_then(Value::as_doc)) {
            (Some(name), Some(key)) if mirror.made.contains_key(&name) => {
                self.changed.entry(name).or_default().push(key_of(key))
            }
            (Some(name), Some(_)) => self.is_catalog_changed |= !mirror.skipped.contains(&name),
            (namespace, _) => {
                // While a name was away, its documents may have been looked for in vain, even if it is back by now.
                if text(event, "operationType") == "rename" {
                    mirror.stale.extend(namespace.into_iter().chain(name("to")));
                }
                self.is_catalog_changed = true;
            }
        }
    }

    /// Whatever is not done when it fails is still noted.
    fn apply(&mut self, mirror: &mut Mirror<'_>) -> Result<()> {
        if self.is_catalog_changed || mirror.is_behind() {
            mirror.refresh()?;
            self.is_catalog_changed = false;
        }
        for keys in self.changed.values_mut() {
            let mut seen = HashSet::new();
            keys.retain(|key| seen.insert(key.clone()));
        }
        let jobs: Vec<_> =
            self.changed.iter().filter_map(|(name, keys)| Some((name, mirror.made.get(name)?, keys))).collect();
        let waiting = parallel::map(&jobs, |&(name, entry, keys)| {
            match documents::refresh(entry, keys, &self.source.client, &mirror.target) {
                Err(error) if documents::is_overtaken(&error) => {
                    Ok((name.clone(), keys.iter().map(|key| (key.clone(), error.to_string())).collect()))
                }
                waiting => Ok((name.clone(), waiting.context(format_args!("cannot update {name}"))?)),
            }
        })?;
        (self.changed, self.hindrance) = Default::default();
        for (name, waiting) in waiting {
            for (key, reason) in waiting {
                self.changed.entry(name.clone()).or_default().push(key);
                self.hindrance = Some(reason);
            }
        }
        Ok(())
    }
}
