//! The log: JSON lines in mongod's layout for files and pipes, and plain lines for a terminal.
//!
//! A failure to write the log is ignored: a full disk must not stop the reads that can go on.

use std::collections::VecDeque;
use std::fmt::{self, Write as _};
use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value as Json;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::config::Config;

/// The target of the events that `getLog: "startupWarnings"` returns.
pub(crate) const STARTUP: &str = "startup";

/// How many lines `getLog` can return, and how much of each text in a line is kept.
const RECENT_LINES: usize = 1024;
const LONGEST_TEXT: usize = 2048;

#[derive(Clone)]
pub struct Log(Arc<Mutex<State>>);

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
        let log = Log(Arc::new(Mutex::new(State { output, global: Lines::default(), startup: Lines::default() })));
        let level = if config.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(level).with(log.clone()))
            .map_err(io::Error::other)?;
        std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "Internal error")));
        Ok(log)
    }

    /// Starts writing to whatever file is now at the log's path, as `logrotate` expects.
    pub fn reopen(&self) -> io::Result<()> {
        if let Output::File(file, path) = &mut self.0.lock().output {
            *file = open(path)?;
        }
        Ok(())
    }

    pub(crate) fn global(&self) -> Lines {
        self.0.lock().global.clone()
    }

    pub(crate) fn startup_warnings(&self) -> Lines {
        self.0.lock().startup.clone()
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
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
    fn on_event(&self, event: &Event<'_>, _context: Context<'_, S>) {
        let (level, target) = (*event.metadata().level(), event.metadata().target());
        let mut entry = Entry { time: jiff::Timestamp::now(), level, message: String::new(), attributes: Vec::new() };
        event.record(&mut entry);
        let json = entry.to_json(target);
        let mut state = self.0.lock();
        _ = match &mut state.output {
            Output::Terminal => writeln!(io::stdout(), "{entry}"),
            Output::Pipe => writeln!(io::stdout(), "{json}"),
            Output::File(file, _) => file.write_all(format!("{json}\n").as_bytes()),
        };
        if target == STARTUP {
            state.startup.push(json.clone());
        }
        state.global.push(json);
    }
}

struct Entry {
    time: jiff::Timestamp,
    level: Level,
    message: String,
    attributes: Vec<(&'static str, Json)>,
}

impl Entry {
    fn to_json(&self, target: &str) -> String {
        let severity = &self.level.as_str()[..1];
        let is_storage = matches!(target.split("::").next(), Some("skink_store" | "skink_db"));
        let component = if is_storage { "STORAGE" } else { "CONTROL" };
        let thread = Json::from(std::thread::current().name().unwrap_or("-"));
        let (time, message) = (self.time, Json::from(self.message.as_str()));
        let mut line = format!(
            r#"{{"t":{{"$date":"{time:.3}"}},"s":"{severity}","c":"{component}","ctx":{thread},"msg":{message}"#
        );
        if !self.attributes.is_empty() {
            _ = write!(line, r#","attr":{}"#, self.attributes.iter().cloned().collect::<Json>());
        }
        line + "}"
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} {:5} {}", self.time, self.level, self.message)?;
        self.attributes.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

impl Visit for Entry {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, text: &str) {
        let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        match field.name() {
            "message" => self.message = text.to_owned(),
            name => self.attributes.push((name, text.into())),
        }
    }

    fn record_i64(&mut self, field: &Field, number: i64) {
        self.attributes.push((field.name(), number.into()));
    }

    fn record_u64(&mut self, field: &Field, number: u64) {
        self.attributes.push((field.name(), number.into()));
    }

    fn record_bool(&mut self, field: &Field, flag: bool) {
        self.attributes.push((field.name(), flag.into()));
    }
}
