//! What `hello` and `serverStatus` say of the set.

use skink_replica::{Member, State, View};
use skink_value::{ArrayBuf, DocBuf, DocWriter, ObjectId, Timestamp, Value, doc};

use super::{ReplicaSet, config};

pub fn optime(time: Timestamp, term: u64) -> DocBuf {
    doc! { "ts": time, "t": term as i64 }
}

impl ReplicaSet {
    /// By which a driver tells which of two things that it has heard from this server is the newer.
    pub fn topology_version(&self, view: &View) -> DocBuf {
        doc! { "processId": self.process, "counter": view.number }
    }

    /// The number of the view that a client has, if that is from this run of the server.
    pub fn view_known_by(&self, version: &skink_value::Doc) -> Option<i64> {
        matches!(version.get("processId")?, Value::ObjectId(process) if process == self.process).then_some(())?;
        version.get("counter")?.as_number()?.to_exact_i64()
    }

    pub fn describe(&self, view: &View, reply: &mut DocWriter<'_>) {
        reply.push("topologyVersion", self.topology_version(view)).push("secondary", view.state == State::Secondary);
        let Some((config, me)) = view.config.as_ref().zip(view.me()).filter(|_| view.state != State::Removed) else {
            reply.push("isreplicaset", true).push("info", "Does not have a valid replica set config");
            return;
        };
        let hosts = |is_electable: bool| -> ArrayBuf {
            let is_listed = |member: &&Member| !member.is_hidden && member.is_electable() == is_electable;
            config.members.iter().filter(is_listed).map(|member| member.host.as_str()).collect()
        };
        reply.push("setName", &config.name).push("setVersion", config.version).push("hosts", hosts(true));
        if let Some(passives) = Some(hosts(false)).filter(|passives| !passives.is_empty()) {
            reply.push("passives", passives);
        }
        view.primary.as_ref().inspect(|primary| _ = reply.push("primary", *primary));
        for (name, is_so) in [("passive", !me.is_electable()), ("hidden", me.is_hidden)] {
            is_so.then(|| reply.push(name, true));
        }
        if !me.tags.is_empty() {
            reply.push("tags", config::list_tags(&me.tags));
        }
        reply.push("me", &me.host);
        if view.state == State::Primary {
            // Drivers follow the primary with the largest, and MongoDB's all start so.
            let mut election = [0x7F, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0, 0, 0, 0, 0];
            election[4..].copy_from_slice(&view.term.to_be_bytes());
            reply.push("electionId", ObjectId(election));
        }
        let last = self.writers.store().standing().last;
        let time = Timestamp::from_bits(last.timestamp);
        let (optime, date) = (optime(time, last.entry.term), Value::Date(i64::from(time.seconds) * 1000));
        reply.push(
            "lastWrite",
            doc! { "opTime": optime, "lastWriteDate": date, "majorityOpTime": optime, "majorityWriteDate": date },
        );
    }
}
