//! Starts `skink serve` on a free port and a temporary folder, and stops it when the test ends.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use mongodb::bson::Document;
use mongodb::error::{Error, ErrorKind, WriteFailure};
use mongodb::sync::{Client, Collection, Database};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Long enough for a busy machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A temporary folder that holds a server's `data` and whatever else a test needs.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Where a server started here keeps its files, which is the default `--dbpath`.
    pub fn data(&self) -> PathBuf {
        self.path().join("data")
    }

    /// `skink serve` with this as its working folder, on a free port unless `flags` name another.
    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skink"));
        command.current_dir(self.path()).args(["serve", "--port", "0"]).args(flags);
        command
    }

    pub fn start(self, flags: &[&str]) -> Server {
        let command = self.command(flags);
        self.start_with(command)
    }

    /// For a command that wraps `skink serve`, which must log to standard output.
    pub fn start_with(self, command: Command) -> Server {
        let mut process = Process::spawn(command);
        let port = process.wait_for_port().unwrap_or_else(|| panic!("the server did not start: {}", process.stderr()));
        Server { process, port, folder: self }
    }

    /// Expects the server to refuse to start, and returns what it said.
    pub fn failed_start(&self, flags: &[&str]) -> String {
        let mut process = Process::spawn(self.command(flags));
        assert_eq!(process.wait_for_port(), None, "the server started with {flags:?}");
        assert!(process.wait().code().is_some_and(|code| code != 0), "expected an exit code that says it failed");
        process.stderr()
    }
}

pub struct Server {
    process: Process,
    pub port: u16,
    pub folder: Folder,
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Folder::new().start(flags)
    }

    pub fn uri(&self) -> String {
        format!("mongodb://127.0.0.1:{}/?serverSelectionTimeoutMS={}", self.port, PATIENCE.as_millis())
    }

    pub fn client(&self) -> Client {
        Client::with_uri_str(self.uri()).expect("a valid URI")
    }

    /// The database `test`, through a client of its own.
    pub fn database(&self) -> Database {
        self.client().database("test")
    }

    pub fn collection(&self, name: &str) -> Collection<Document> {
        self.database().collection(name)
    }

    pub fn http_port(&self) -> u16 {
        let ready: serde_json::Value =
            serde_json::from_str(self.startup_log().lines().last().expect("a line")).expect("JSON");
        ready["attr"]["http_port"].as_u64().expect("an HTTP port") as u16
    }

    /// What the server logged before it began to listen.
    pub fn startup_log(&self) -> &str {
        &self.process.startup_log
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// `kill -9`. Start the folder again to see what survived.
    pub fn kill(mut self) -> Folder {
        self.signal(Signal::KILL);
        self.process.wait();
        self.folder
    }

    /// SIGTERM, which must end in a clean exit.
    pub fn terminate(self) -> Folder {
        self.signal(Signal::TERM);
        self.wait_for_clean_exit()
    }

    pub fn wait_for_clean_exit(mut self) -> Folder {
        let status = self.process.wait();
        assert!(status.success(), "{status}: {}", self.process.stderr());
        self.folder
    }
}

/// A child process that does not outlive its test.
pub struct Process {
    child: Child,
    log: Receiver<String>,
    startup_log: String,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("skink runs");
        let lines = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        let (sender, log) = channel();
        std::thread::spawn(move || lines.map_while(Result::ok).for_each(|line| _ = sender.send(line)));
        Self { child, log, startup_log: String::new() }
    }

    /// `None` if the process ends first.
    fn wait_for_port(&mut self) -> Option<u16> {
        loop {
            let line = match self.log.recv_timeout(PATIENCE) {
                Ok(line) => line,
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {
                    panic!("the server neither started nor stopped: {}", self.startup_log)
                }
            };
            self.startup_log += &format!("{line}\n");
            if let Some(port) = announced_port(&line) {
                return Some(port);
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the server is running");
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the server exits", || self.child.try_wait().expect("a child process"))
    }

    fn stderr(&mut self) -> String {
        let mut text = String::new();
        self.child.stderr.as_mut().expect("a pipe").read_to_string(&mut text).expect("text");
        text
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            self.log.try_iter().for_each(|line| eprintln!("{line}"));
        }
    }
}

/// A free port for a server that is to come back on it, with another 1000 above it for the console. Both are below those
/// that the system hands out, any of which another test could be given meanwhile.
pub fn lasting_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || (20_000 + (std::process::id() + TRIED.fetch_add(1, Ordering::Relaxed)) % 1000) as u16;
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    eventually("a port is free", || Some(next()).filter(|&port| is_free(port) && is_free(port + 1000)))
}

/// The port, if this line of the log says that the server is ready.
pub fn announced_port(line: &str) -> Option<u16> {
    let entry: serde_json::Value = serde_json::from_str(line).ok()?;
    (entry["msg"] == "Waiting for connections").then(|| entry["attr"]["port"].as_u64()?.try_into().ok())?
}

/// Tries until `attempt` gives something.
pub fn eventually<T>(expectation: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {expectation}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The server's code for a failed command or write.
pub fn code(error: &Error) -> i32 {
    match &*error.kind {
        ErrorKind::Command(failure) => failure.code,
        ErrorKind::Write(WriteFailure::WriteError(failure)) => failure.code,
        ErrorKind::InsertMany(failure) if let Some([first, ..]) = failure.write_errors.as_deref() => first.code,
        _ => panic!("not an error from the server: {error}"),
    }
}

/// Every document of a collection, in order of `_id`.
pub fn contents(collection: &Collection<Document>) -> Vec<Document> {
    let cursor = collection.find(Document::new()).sort(mongodb::bson::doc! { "_id": 1 }).run().unwrap();
    cursor.collect::<Result<_, _>>().unwrap()
}
