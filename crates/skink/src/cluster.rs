//! `skink cluster`: a replica set of `skink serve` processes on this machine.

use std::error::Error;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::{Parser, value_parser};
use skink_clinic::{LocalMember, SET_NAME};

use crate::transfer::stop_flag;

const POLL: Duration = Duration::from_millis(50);

/// Run a replica set on this machine, for trying things out
#[derive(Parser)]
#[command(name = "cluster", after_help = "See docs/replication.md.")]
pub struct Cluster {
    /// How many members
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = value_parser!(u16).range(1..=7))]
    members: u16,
    /// Where their folders and logs are kept
    #[arg(long, value_name = "FOLDER", default_value = "./cluster")]
    dbpath: PathBuf,
    /// The first member's port, which the others' follow; 0 picks free ones
    #[arg(long, default_value_t = 27017, value_parser = value_parser!(u16).range(..=65_500))]
    port: u16,
}

impl Cluster {
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        let (stop, ports) = (stop_flag()?, self.ports()?);
        let hosts = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(",");
        let mut members =
            (0..).zip(&ports).map(|(number, &port)| self.start(number, port, &hosts)).collect::<Result<Vec<_>, _>>()?;
        let (uri, mut is_ready) = (format!("mongodb://{hosts}/?replicaSet={SET_NAME}"), false);
        while !stop.load(Ordering::Relaxed) && !members.is_empty() {
            for ended in members.extract_if(.., LocalMember::has_ended) {
                if !is_ready {
                    return Err(format!("the member at {} did not start", ended.host).into());
                }
                eprintln!("The member at {} has ended", ended.host);
            }
            if !is_ready && skink_transfer::is_set_ready(&format!("{uri}&serverSelectionTimeoutMS=500"))? {
                is_ready = true;
                println!("{uri}");
                members.iter().for_each(|member| eprintln!("{} is process {}", member.host, member.process_id()));
                eprintln!("Data and logs are in {}. Ctrl-C stops the set.", self.dbpath.display());
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    /// A set's hosts are part of its data, so a folder keeps the ports that it was first given.
    fn ports(&self) -> Result<Vec<u16>, Box<dyn Error>> {
        let record = self.dbpath.join("ports");
        if let Ok(known) = std::fs::read_to_string(&record) {
            let ports = known.split_whitespace().map(str::parse).collect::<Result<Vec<u16>, _>>().unwrap_or_default();
            let fits = ports.len() == usize::from(self.members) && (self.port == 0 || ports[0] == self.port);
            let problem = format!(
                "{} holds a set on the ports {known}: give the same --members and --port, or another --dbpath",
                self.dbpath.display()
            );
            return if fits { Ok(ports) } else { Err(problem.into()) };
        }
        let bind = |port| {
            TcpListener::bind(("127.0.0.1", port))
                .map_err(|cause| format!("cannot listen on port {port}: {cause}. Choose another --port"))
        };
        let listeners = (0..self.members)
            .map(|place| bind(if self.port == 0 { 0 } else { self.port + place }))
            .collect::<Result<Vec<_>, _>>()?;
        let ports =
            listeners.iter().map(|listener| Ok(listener.local_addr()?.port())).collect::<std::io::Result<Vec<_>>>()?;
        let text = ports.iter().map(u16::to_string).collect::<Vec<_>>().join(" ");
        let write = std::fs::create_dir_all(&self.dbpath).and_then(|()| std::fs::write(&record, text));
        write.map_err(|cause| format!("cannot write to {}: {cause}", self.dbpath.display()))?;
        Ok(ports)
    }

    fn start(&self, number: u16, port: u16, hosts: &str) -> std::io::Result<LocalMember> {
        LocalMember::start(&self.dbpath.join(format!("member-{number}")), port, hosts, &[])
    }
}
