//! A member of a replica set, as a `skink serve` process on this machine.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

pub const SET_NAME: &str = "rs0";

/// Stopped when dropped.
pub struct LocalMember {
    process: Child,
    pub host: String,
}

impl LocalMember {
    /// Its log is beside its folder.
    pub fn start(folder: &Path, port: u16, hosts: &str, more_arguments: &[&str]) -> io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["serve", "--replSet", SET_NAME, "--members", hosts, "--port", &port.to_string()]);
        command.args(["--cache-size", "256MB", "--logappend"]).args(more_arguments);
        command.arg("--logpath").arg(folder.with_extension("log")).arg("--dbpath").arg(folder);
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
        Ok(Self { process, host: format!("127.0.0.1:{port}") })
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }
}

impl Drop for LocalMember {
    fn drop(&mut self) {
        if !self.has_ended() {
            _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            _ = self.process.wait();
        }
    }
}
