//! A test's replica set.

use std::sync::Arc;

use mongodb::sync::Client;
use skink_value::{DocBuf, Value};

use super::client::{Line, code, number};
use super::proxy::Network;
use crate::harness::{Folder, PATIENCE, Server, eventually};
use crate::raw::at;

#[derive(Default)]
pub struct Set {
    pub hosts: Vec<String>,
    pub network: Arc<Network>,
    pub servers: Vec<Option<Server>>,
    /// Of those that are down.
    pub folders: Vec<Option<Folder>>,
    pub flags: Vec<Vec<String>>,
}

impl Drop for Set {
    fn drop(&mut self) {
        self.network.end();
    }
}

impl Set {
    /// With none of them started.
    pub fn of(count: usize) -> Self {
        let mut set = Self::default();
        for _ in 0..count {
            set.hosts.push(set.network.add());
            set.servers.push(None);
            set.folders.push(Some(Folder::new()));
            set.flags.push(["--replSet", "rs0", "--cache-size", "32MB"].map(String::from).into());
        }
        set
    }

    /// Member 0 is the primary, and on a busy machine stays it.
    pub fn started(count: usize) -> Self {
        Self::configured(&vec![""; count], "electionTimeoutMillis: 2000")
    }

    pub fn configured(members: &[&str], settings: &str) -> Self {
        let mut set = Self::of(members.len());
        (0..members.len()).for_each(|member| set.start(member));
        set.initiate(members, settings);
        set
    }

    pub fn initiate(&self, members: &[&str], settings: &str) {
        let members: Vec<_> = members.iter().copied().enumerate().collect();
        self.ok(0, &format!("{{replSetInitiate: {}, $db: 'admin'}}", self.config(1, &members, settings)));
        self.await_whole();
    }

    pub fn config(&self, version: i64, members: &[(usize, &str)], settings: &str) -> String {
        let list = |&(member, more): &(usize, &str)| {
            format!("{{_id: {member}, host: '{}', {more}}}", self.hosts[member]).replace(", }", "}")
        };
        let members = members.iter().map(list).collect::<Vec<_>>().join(", ");
        format!("{{_id: 'rs0', version: {version}, members: [{members}], settings: {{{settings}}}}}")
    }

    pub fn reconfigure(&self, primary: usize, version: i64, members: &[usize]) -> DocBuf {
        let members: Vec<_> = members.iter().map(|&member| (member, "")).collect();
        self.run(
            primary,
            &format!(
                "{{replSetReconfig: {}, $db: 'admin'}}",
                self.config(version, &members, "electionTimeoutMillis: 2000")
            ),
        )
    }

    pub fn add_flags(&mut self, member: usize, flags: &str) {
        self.flags[member].extend(flags.split(' ').map(String::from));
    }

    pub fn start(&mut self, member: usize) {
        let server = self.folders[member]
            .take()
            .unwrap()
            .start(&self.flags[member].iter().map(String::as_str).collect::<Vec<_>>());
        self.network.set_port(member, server.port);
        self.servers[member] = Some(server);
    }

    pub fn stop(&mut self, member: usize, how: fn(Server) -> Folder) {
        self.folders[member] = self.servers[member].take().map(how);
        self.network.set_port(member, 0);
    }

    pub fn wipe(&mut self, member: usize) {
        self.stop(member, Server::kill);
        self.folders[member] = Some(Folder::new());
        self.start(member);
    }

    pub fn isolate(&self, member: usize) {
        let others = (0..self.hosts.len()).filter(|&other| other != member);
        self.network.cuts.lock().unwrap().extend(others.flat_map(|other| [(member, other), (other, member)]));
    }

    pub fn heal(&self) {
        self.network.cuts.lock().unwrap().clear();
    }

    pub fn line(&self, member: usize) -> Line {
        Line::new(&self.hosts[member], PATIENCE)
    }

    pub fn run(&self, member: usize, command: &str) -> DocBuf {
        self.line(member).try_run(command).unwrap_or_else(|| panic!("no reply to {command}"))
    }

    #[track_caller]
    pub fn ok(&self, member: usize, command: &str) -> DocBuf {
        let reply = self.run(member, command);
        assert_eq!(code(&reply), 0, "{command}: {reply}");
        reply
    }

    pub fn uri(&self) -> String {
        format!("mongodb://{}/?replicaSet=rs0&serverSelectionTimeoutMS={}", self.hosts.join(","), PATIENCE.as_millis())
    }

    pub fn client(&self) -> Client {
        Client::with_uri_str(self.uri()).unwrap()
    }

    pub fn primary_among(&self, members: impl IntoIterator<Item = usize> + Clone) -> usize {
        let is_primary = |&member: &usize| {
            self.servers[member].is_some() && at(&self.run(member, "{hello: 1}"), "isWritablePrimary") == "true"
        };
        eventually("there is a primary", || members.clone().into_iter().find(is_primary))
    }

    pub fn primary(&self) -> usize {
        self.primary_among(0..self.hosts.len())
    }

    pub fn status(&self, member: usize) -> Vec<DocBuf> {
        let status = self.run(member, "{replSetGetStatus: 1, $db: 'admin'}");
        status
            .get("members")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .map(|member| member.as_doc().unwrap().to_owned())
            .collect()
    }

    /// Waits for every member of the configuration to serve, and to have the vote that it should. Returns them.
    pub fn await_whole(&self) -> Vec<usize> {
        eventually("the set is whole", || {
            let primary = self.primary();
            let (status, config) = (self.status(primary), self.run(primary, "{replSetGetConfig: 1, $db: 'admin'}"));
            let is_ready = |(place, member): (usize, &DocBuf)| {
                let votes = number(&config, &format!("config.members.{place}.votes")) == Some(1);
                matches!(number(member, "state"), Some(1 | 2)) && at(member, "hasVote") == votes.to_string()
            };
            let place = |member: &DocBuf| self.hosts.iter().position(|host| at(member, "name").contains(host)).unwrap();
            (!status.is_empty() && status.iter().enumerate().all(is_ready)).then(|| status.iter().map(place).collect())
        })
    }

    /// Waits for them to have the same documents in the database `test`, with sound indexes.
    pub fn await_equal(&self) {
        let members = self.await_whole();
        let hashes = eventually("the members are equal", || {
            let hashes: Vec<_> = members.iter().map(|&member| self.run(member, "{dbHash: 1}")).collect();
            hashes
                .iter()
                .all(|hash| code(hash) == 0 && at(hash, "md5") == at(&hashes[0], "md5"))
                .then(|| hashes[0].clone())
        });
        for collection in hashes.get("collections").and_then(Value::as_doc).unwrap() {
            for &member in &members {
                assert_eq!(at(&self.ok(member, &format!("{{validate: '{}'}}", collection.name())), "valid"), "true");
            }
        }
    }
}
