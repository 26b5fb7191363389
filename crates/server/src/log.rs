//! The log: JSON lines in mongod's layout for files and pipes, and plain lines for a terminal.
//!
//! A failure to write the log is ignored: a full disk must not stop the reads that can go on.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt::{self, Write as _};
use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use parking_lot::Mutex;
use serde_json::Value as Json;
use skink_value::{Doc, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::config::Config;

/// The target of the events that `getLog: "startupWarnings"` returns.
pub(crate) const STARTUP: &str = "startup";
const COMMAND: &str = "command";

/// How many lines `getLog` can return, and how much of each text in a line is kept.
const RECENT_LINES: usize = 1024;
const LONGEST_TEXT: usize = 2048;

/// So that they all fit in one reply, `getLog` gives a longer line without its long attributes.
const LONGEST_RECENT_LINE: usize = 12 * 1024;

#[derive(Clone)]
pub struct Log {
    state: Arc<Mutex<State>>,
    /// Above zero, debugging events are logged too.
    verbosity: Arc<AtomicU8>,
    rotation: Option<Rotation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rotation {
    /// Set the file aside under a name with the time in it.
    Rename,
    /// Someone else has moved it.
    Reopen,
}

struct State {
    output: Output,
    global: Lines,
    startup: Lines,
}

enum Output {
    Terminal,
    Pipe,
    File(File, PathBuf),
}

/// The latest lines of one log.
#[derive(Clone, Default)]
pub(crate) struct Lines {
    pub recent: VecDeque<String>,
    pub total: i64,
}

impl Lines {
    fn push(&mut self, line: String) {
        if self.recent.len() == RECENT_LINES {
            self.recent.pop_front();
        }
        self.recent.push_back(line);
        self.total += 1;
    }
}

impl Log {
    /// Opens the log, and sends the whole process's events and panics to it.
    pub fn install(config: &Config) -> io::Result<Log> {
        let output = match &config.log_file {
            Some(path) => {
                let file = if config.log_append { open(path) } else { set_aside(path).and_then(|()| open(path)) };
                let explain = |cause| io::Error::other(format!("cannot open the log file {}: {cause}", path.display()));
                Output::File(file.map_err(explain)?, path.clone())
            }
            None if io::stdout().is_terminal() => Output::Terminal,
            None => Output::Pipe,
        };
        let state = Arc::new(Mutex::new(State { output, global: Lines::default(), startup: Lines::default() }));
        let log = Log { state, verbosity: Arc::new(config.verbosity.into()), rotation: config.log_rotation };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log.clone()))
            .map_err(io::Error::other)?;
        std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "Internal error")));
        Ok(log)
    }

    /// For a signal: starts writing to whatever file is now at the log's path, as `logrotate` expects.
    pub fn reopen(&self) -> io::Result<()> {
        self.start_anew(self.rotation.unwrap_or(Rotation::Reopen))
    }

    /// For the `logRotate` command.
    pub(crate) fn rotate(&self) -> io::Result<()> {
        self.start_anew(self.rotation.unwrap_or(Rotation::Rename))
    }

    fn start_anew(&self, rotation: Rotation) -> io::Result<()> {
        if let Output::File(file, path) = &mut self.state.lock().output {
            if rotation == Rotation::Rename {
                set_aside(path)?;
            }
            *file = open(path)?;
        }
        Ok(())
    }

    pub(crate) fn verbosity(&self) -> u8 {
        self.verbosity.load(Ordering::Relaxed)
    }

    pub(crate) fn set_verbosity(&self, verbosity: u8) {
        self.verbosity.store(verbosity, Ordering::Relaxed);
        tracing::callsite::rebuild_interest_cache();
    }

    fn level(&self) -> LevelFilter {
        if self.verbosity() > 0 { LevelFilter::DEBUG } else { LevelFilter::INFO }
    }

    /// An event about a command, whose attributes may nest.
    pub(crate) fn command(&self, message: &str, attributes: &Doc) {
        let attributes = attributes.iter().map(|field| (field.keyword(), json(field.value()))).collect();
        self.write(&Entry { attributes, message: message.into(), ..Entry::new(Level::INFO) }, COMMAND);
    }

    fn write(&self, entry: &Entry<'_>, target: &str) {
        let json = entry.to_json(target);
        let mut state = self.state.lock();
        _ = match &mut state.output {
            Output::Terminal => writeln!(io::stdout(), "{}", printable(&entry.to_string())),
            Output::Pipe => writeln!(io::stdout(), "{json}"),
            Output::File(file, _) => file.write_all(format!("{json}\n").as_bytes()),
        };
        if target == STARTUP {
            state.startup.push(json.clone());
        }
        if json.len() <= LONGEST_RECENT_LINE {
            state.global.push(json);
        } else {
            let short = entry.attributes.iter().filter(|(_, value)| value.len() <= LONGEST_TEXT / 4).cloned().collect();
            state.global.push(Entry { attributes: short, message: entry.message.clone(), ..*entry }.to_json(target));
        }
    }

    pub(crate) fn global(&self) -> Lines {
        self.state.lock().global.clone()
    }

    pub(crate) fn startup_warnings(&self) -> Lines {
        self.state.lock().startup.clone()
    }
}

/// The log quotes queries, so it is as private as the data.
fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// Keeps an earlier run's log under a name with the time in it. Links and devices are left where they are.
fn set_aside(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        return Ok(());
    }
    let mut dated = path.as_os_str().to_owned();
    dated.push(jiff::Timestamp::now().strftime(".%Y-%m-%dT%H-%M-%S%.3f").to_string());
    std::fs::rename(path, dated)
}

impl<S: Subscriber> Layer<S> for Log {
    fn enabled(&self, metadata: &Metadata<'_>, _context: Context<'_, S>) -> bool {
        // Raft's library takes every member that is down for an error. What matters is logged by those who call it.
        *metadata.level() <= self.level() && !metadata.target().starts_with("openraft")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level())
    }

    fn on_event(&self, event: &Event<'_>, _context: Context<'_, S>) {
        let mut entry = Entry::new(*event.metadata().level());
        event.record(&mut entry);
        self.write(&entry, event.metadata().target());
    }
}

/// Escapes what a terminal would obey or be misled by, since clients choose much of the text.
fn printable(line: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    line.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Fields keep their order. A value that JSON has no form for is given as text.
fn json(value: Value<'_>) -> String {
    match value {
        Value::Document(fields) => object(fields.iter().map(|field| (field.keyword(), json(field.value())))),
        Value::Array(elements) => format!("[{}]", elements.iter().map(json).collect::<Vec<_>>().join(",")),
        Value::String(text) => Json::from(text.to_string()).to_string(),
        Value::Int64(number) => number.to_string(),
        Value::Double(number) if number.is_finite() => Json::from(number).to_string(),
        Value::Int32(_) | Value::Bool(_) | Value::Null => value.to_string(),
        _ => Json::from(value.to_string()).to_string(),
    }
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, String)>) -> String {
    let fields: Vec<_> = fields.map(|(name, value)| format!("{}:{value}", Json::from(name))).collect();
    format!("{{{}}}", fields.join(","))
}

struct Entry<'a> {
    time: jiff::Timestamp,
    level: Level,
    message: String,
    /// The values are JSON.
    attributes: Vec<(&'a str, String)>,
}

impl Entry<'_> {
    fn new(level: Level) -> Self {
        Self { time: jiff::Timestamp::now(), level, message: String::new(), attributes: Vec::new() }
    }

    fn to_json(&self, target: &str) -> String {
        let severity = &self.level.as_str()[..1];
        let component = match target.split("::").next() {
            Some("skink_store" | "skink_db") => "STORAGE",
            Some(COMMAND) => "COMMAND",
            _ => "CONTROL",
        };
        let thread = match CONNECTION.get() {
            Some(id) => Json::from(format!("conn{id}")),
            None => Json::from(std::thread::current().name().unwrap_or("-")),
        };
        let (time, message) = (self.time, Json::from(self.message.as_str()));
        let mut line = format!(
            r#"{{"t":{{"$date":"{time:.3}"}},"s":"{severity}","c":"{component}","ctx":{thread},"msg":{message}"#
        );
        if !self.attributes.is_empty() {
            _ = write!(line, r#","attr":{}"#, object(self.attributes.iter().cloned()));
        }
        line + "}"
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} {:5} {}", self.time, self.level, self.message)?;
        self.attributes.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

impl Visit for Entry<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, text: &str) {
        let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        match field.name() {
            "message" => self.message = text.to_owned(),
            name => self.attributes.push((name, Json::from(text).to_string())),
        }
    }

    fn record_i64(&mut self, field: &Field, number: i64) {
        self.attributes.push((field.name(), number.to_string()));
    }

    fn record_u64(&mut self, field: &Field, number: u64) {
        self.attributes.push((field.name(), number.to_string()));
    }

    fn record_bool(&mut self, field: &Field, flag: bool) {
        self.attributes.push((field.name(), flag.to_string()));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_terminal_gets_no_control_characters() {
        assert_eq!(super::printable("é\u{1b}[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }
}

thread_local!(static CONNECTION: Cell<Option<i32>> = const { Cell::new(None) });

/// While it lives, this thread's lines name a connection instead of the thread.
pub(crate) struct Serving;

impl Serving {
    #[inline]
    pub fn connection(id: i32) -> Self {
        CONNECTION.set(Some(id));
        Self
    }
}

impl Drop for Serving {
    #[inline]
    fn drop(&mut self) {
        CONNECTION.set(None);
    }
}
