//! Runs the subcommands other than `serve`.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Folder, eventually};

/// `skink` at work in a folder. It does not outlive its test.
pub struct Tool {
    child: Child,
    output: Folder,
}

#[derive(Debug)]
pub struct Outcome {
    pub is_success: bool,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Tool {
    pub fn start(folder: &Folder, arguments: &[&str]) -> Self {
        Self::start_reading(folder, arguments, Stdio::null())
    }

    pub fn start_reading(folder: &Folder, arguments: &[&str], input: Stdio) -> Self {
        let (output, mut command) = (Folder::new(), Command::new(env!("CARGO_BIN_EXE_skink")));
        let file = |name| File::create(output.path().join(name)).unwrap();
        command.current_dir(folder.path()).args(arguments).stdin(input).stdout(file("stdout")).stderr(file("stderr"));
        Self { child: command.spawn().unwrap(), output }
    }

    fn read(&self, name: impl Into<PathBuf>) -> String {
        std::fs::read_to_string(self.output.path().join(name.into())).unwrap()
    }

    pub fn said(&self) -> String {
        self.read("stderr")
    }

    /// Returns when it has said something that many times.
    pub fn wait_for(&mut self, words: &str, times: usize) {
        eventually(words, || {
            assert!(self.child.try_wait().unwrap().is_none(), "it ended: {}", self.read("stderr"));
            (self.read("stderr").matches(words).count() >= times).then_some(())
        });
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn terminate(self) -> Outcome {
        self.signal(Signal::TERM);
        self.finish()
    }

    /// Keeps it from noticing what happens `meanwhile` until it has been told to stop.
    pub fn terminate_unaware<T>(self, meanwhile: impl FnOnce() -> T) -> (Outcome, T) {
        self.signal(Signal::STOP);
        let result = meanwhile();
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
        (self.finish(), result)
    }

    pub fn finish(mut self) -> Outcome {
        let status = eventually("the tool exits", || self.child.try_wait().unwrap());
        assert!(matches!(status.code(), Some(0..=2)), "{status}: {}", self.read("stderr"));
        Outcome {
            is_success: status.success(),
            code: status.code(),
            stdout: self.read("stdout"),
            stderr: self.read("stderr"),
        }
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert!(self.is_success, "{self:?}");
        self
    }

    /// Returns what it printed.
    #[track_caller]
    pub fn exits_with(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails_with(self, words: &str) -> Self {
        assert!(
            !self.is_success && self.stdout.is_empty() && self.stderr.contains(words),
            "expected {words:?}: {self:?}"
        );
        self
    }
}

pub fn skink(folder: &Folder, arguments: &[&str]) -> Outcome {
    Tool::start(folder, arguments).finish()
}

#[test]
fn no_message_quotes_a_password() {
    let folder = Folder::new();
    for password in ["hunter2", "hunter2%zz", "1/hunter2", "1?hunter2", "x@hunter2", "x:hunter2"] {
        let uri = format!("mongodb://ann:{password}@127.0.0.1:1/?serverSelectionTimeoutMS=1");
        for arguments in
            [&["backup", "--uri", &uri, "dest"][..], &["backup", "dest", &uri], &["restore", &uri, "--dbpath", "d"]]
        {
            let outcome = skink(&folder, arguments).fails_with("");
            assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
        }
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
