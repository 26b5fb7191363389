//! The tracer that is built into Skink, read through its commands.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use mongodb::bson::doc;
use skink_value::{ByteSlice, Doc, Value};

use super::event::{Event, Op};
use super::{Sink, Tracer};
use crate::Result;
use crate::server::{Server, array, as_count, count, malformed};

/// A round trip costs as much as a thousand events, so they are left to gather in the server for this long.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// The pause is shortened so as to find about this many, a sixteenth of what the server can hold.
const EVENTS_EXPECTED: u32 = 1 << 14;

pub struct ServerTracer {
    server: Server,
    id: i64,
    lost: u64,
    /// Whether the server answered last time, and still knows the trace.
    is_open: bool,
    /// When the server last had no more events, and how many it has given since.
    emptied: Instant,
    events_since: u32,
    pause: Duration,
}

impl ServerTracer {
    /// The server leaves other files out, so that they take no room in its buffer.
    pub fn begin(uri: &str, files: &[String]) -> Result<Self> {
        let server = Server::connect(uri)?;
        let mut command = doc! { "skinkBeginTrace": 1 };
        if !files.is_empty() {
            command.insert("files", files);
        }
        let id = server.run(command)?.get("trace").and_then(|id| id.as_number()?.to_exact_i64());
        let id = id.ok_or_else(|| malformed("trace"))?;
        Ok(Self { server, id, lost: 0, is_open: true, emptied: Instant::now(), events_since: 0, pause: Duration::ZERO })
    }

    /// One batch, and whether another is ready.
    fn read(&mut self, sink: Sink) -> Result<bool> {
        let reply = self.server.run(doc! { "skinkReadTrace": self.id }).inspect_err(|_| self.is_open = false)?;
        self.lost = count(&reply, "lost")?;
        let sources = array(&reply, "sources")?.iter().map(|source| source.as_doc().and_then(parse_source));
        let mut sources: Vec<_> = sources.collect::<Option<_>>().ok_or_else(|| malformed("sources"))?;
        for [place, at, latency, offset, size] in
            reply.get("events").and_then(unpack).ok_or_else(|| malformed("events"))?
        {
            let event = usize::try_from(place).ok().and_then(|place| sources.get_mut(place));
            let event = event.ok_or_else(|| malformed("events"))?;
            (event.at, event.latency, event.offset, event.size) = (at, latency, offset, size);
            self.events_since = self.events_since.saturating_add(1);
            sink(event)?;
        }
        Ok(reply.get("more").is_some_and(Value::is_truthy))
    }
}

impl Tracer for ServerTracer {
    fn subject(&self) -> &str {
        &self.server.host
    }

    fn deliver(&mut self, patience: Duration, sink: Sink) -> Result<bool> {
        if self.emptied.elapsed() >= self.pause {
            if self.read(sink)? {
                return Ok(true);
            }
            self.pause = pause_after(std::mem::take(&mut self.events_since), self.emptied.elapsed());
            self.emptied = Instant::now();
        }
        std::thread::sleep(patience);
        Ok(true)
    }

    fn finish(&mut self, sink: Sink) -> Result<()> {
        self.is_open = false;
        self.server.run(doc! { "skinkEndTrace": self.id })?;
        while self.read(sink)? {}
        Ok(())
    }

    fn lost(&self) -> u64 {
        self.lost
    }
}

/// An abandoned trace would keep the next one out until it timed out.
impl Drop for ServerTracer {
    fn drop(&mut self) {
        if self.is_open {
            _ = self.finish(&mut |_| Ok(()));
        }
    }
}

fn pause_after(events: u32, elapsed: Duration) -> Duration {
    (elapsed.saturating_mul(EVENTS_EXPECTED) / events.max(1)).min(LONGEST_PAUSE)
}

/// Each event's place among the sources, start, latency, offset and size.
fn unpack(events: Value<'_>) -> Option<impl Iterator<Item = [u64; 5]>> {
    let Value::Binary { bytes, .. } = events else { return None };
    let (numbers, []) = bytes.as_chunks() else { return None };
    let (events, []) = numbers.as_chunks() else { return None };
    Some(events.iter().map(|event| event.map(u64::from_le_bytes)))
}

/// An event that lacks only its numbers. Fields that a later server adds are passed over.
fn parse_source(document: &Doc) -> Option<Event<'_>> {
    fn name(value: Value<'_>) -> Option<Cow<'_, str>> {
        Some(value.as_string()?.to_str_lossy())
    }
    let mut event = Event::default();
    for field in document {
        let value = field.value();
        match field.name().as_bytes() {
            b"op" => event.op = Op::named(value.as_str()?)?,
            b"file" => event.file = name(value)?,
            b"thread" => event.thread = as_count(value)?,
            b"task" => event.task = name(value)?,
            b"collection" => event.collection = name(value)?,
            b"index" => event.index = name(value)?,
            b"mapped" => event.mapped = value.as_bool()?,
            b"failed" => event.failed = value.as_bool()?,
            _ => {}
        }
    }
    Some(event)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_server_is_read_sooner() {
        let pauses = [0, 1000, 1 << 17, u32::MAX].map(|events| pause_after(events, Duration::from_secs(1)).as_millis());
        assert_eq!(pauses, [500, 500, 125, 0]);
    }
}
