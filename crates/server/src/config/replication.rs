//! The settings of a replica set's member.

use std::time::Duration;

use skink_replica::{Member, Security, Settings, Spare};

use super::Config;
use crate::tls;

const DEFAULT_NAME: &str = "rs0";
const DEFAULT_SPARE_PATIENCE: Duration = Duration::from_mins(5);

#[derive(Debug, Default)]
pub(super) struct Replication {
    pub name: Option<String>,
    pub members: Vec<String>,
    pub is_spare: bool,
    pub spare_patience: Option<Duration>,
    pub spare_host: Option<String>,
}

impl Replication {
    pub fn set_members(&mut self, text: &str) -> Result<(), String> {
        self.members = text.split(',').map(|host| Member::new(0, host.trim()).host).collect();
        skink_replica::SetConfig::new(DEFAULT_NAME, &self.members).check().map_err(|error| error.message().to_owned())
    }

    pub fn is_on(&self) -> bool {
        self.name.is_some() || !self.members.is_empty()
    }
}

impl Config {
    pub(super) fn check_replication(&self) -> Result<(), &'static str> {
        let Replication { name, members, is_spare, spare_patience, spare_host } = &self.replication;
        let problems = [
            (name.as_ref().is_some_and(String::is_empty), "--replSet needs a name"),
            (*is_spare && members.is_empty(), "--spare needs --members, to find its set by"),
            (
                !is_spare && (spare_patience.is_some() || spare_host.is_some()),
                "--spare-after and --spare-host need --spare",
            ),
            (self.storage.leaves_set && self.replication.is_on(), "--leave-set cannot go with --replSet or --members"),
            (
                (members.len() > 1 || *is_spare) && self.requires_auth && self.key_file.is_none(),
                "with --auth, the members need a --keyFile to know one another by",
            ),
        ];
        problems.into_iter().find(|(is_so, _)| *is_so).map_or(Ok(()), |(_, problem)| Err(problem))
    }

    /// A guess at how others reach this server.
    pub(crate) fn own_host(&self, port: u16, loopback: &str) -> String {
        let is_local = self.addresses.iter().all(|address| address.is_loopback());
        let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        format!("{}:{port}", if is_local { loopback } else { &own_name })
    }

    pub(crate) fn member_settings(&self, port: u16) -> Option<Settings> {
        let Replication { name, members, is_spare, spare_patience, spare_host } = &self.replication;
        let host = spare_host.clone().unwrap_or_else(|| self.own_host(port, &self.addresses[0].to_string()));
        self.replication.is_on().then(|| Settings {
            name: name.clone().unwrap_or_else(|| DEFAULT_NAME.into()),
            port,
            members: members.clone(),
            spare: is_spare.then(|| Spare {
                host: Member::new(0, &host).host,
                patience: spare_patience.unwrap_or(DEFAULT_SPARE_PATIENCE),
            }),
            security: Security {
                key: self.key.0.clone(),
                admits_nobody: self.requires_auth && self.key_file.is_none(),
                accepting: self.tls_handshake.clone(),
                requires_tls: self.tls.mode == tls::Mode::Required,
                dialling: matches!(self.tls.mode, tls::Mode::Preferred | tls::Mode::Required)
                    .then(|| self.tls.load_for_dialling()),
            },
            may_have_lost_entries: self.storage.accept_journal_loss,
        })
    }
}
