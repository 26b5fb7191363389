//! Questions from one member's [`crate::Host`] to the others', outside consensus.

use std::io;

use futures_util::future::join_all;

use crate::net::{Dialer, Reply, Request, unexpected};
use crate::{Replica, State};

async fn ask(mut dialer: Dialer, question: Vec<u8>) -> io::Result<Vec<u8>> {
    let reply = dialer.link().await?.call(Request::Consult(question)).await?;
    if let Reply::Advice(answer) = reply { Ok(answer) } else { Err(unexpected()) }
}

impl Replica {
    /// The id that Raft knows it by, and its host if it knows that.
    pub fn own_node(&self) -> (u64, String) {
        let listed = || self.node.roster()?.hosts.remove(&self.node.id);
        (self.node.id, self.view().host.clone().or_else(listed).unwrap_or_default())
    }

    /// Raft's membership stands in for a configuration that is damaged.
    pub fn other_hosts(&self) -> Vec<String> {
        let mut hosts: Vec<String> = match self.node.config() {
            Some(config) => config.members.iter().map(|member| member.host.clone()).collect(),
            None => self.node.roster().into_iter().flat_map(|roster| roster.hosts.into_values()).collect(),
        };
        let (_, own) = self.own_node();
        hosts.retain(|host| *host != own);
        hosts
    }

    /// Asks all the hosts at once, and returns their answers in order.
    pub fn consult(&self, hosts: &[String], question: &[u8]) -> Vec<io::Result<Vec<u8>>> {
        let (asked, question) = (hosts.to_vec(), question.to_vec());
        let answers = self.run(|node| async move {
            Ok(join_all(asked.into_iter().map(|host| ask(Dialer::new(&node, &host, None), question.clone()))).await)
        });
        answers
            .unwrap_or_else(|error| hosts.iter().map(|_| Err(io::Error::other(error.message().to_owned()))).collect())
    }

    /// Whether it is the primary, or has all that the primary had when that last answered.
    pub fn has_caught_up(&self) -> bool {
        let view = self.view();
        let primary = view.primary.as_ref().and_then(|host| self.node.contacts.get(host)?.report.ok());
        let is_level = primary.is_some_and(|primary| primary.applied.entry <= self.node.store.standing().last.entry);
        view.state == State::Primary || (view.state == State::Secondary && is_level)
    }
}
