//! Replies that are ready, and wait only for their write to be durable.
//!
//! Such a reply needs no thread of its own meanwhile. One thread waits for all of them in turn, which spares each write two
//! switches of threads.

use std::time::{Duration, Instant};

use skink_db::internal::{Coded, Lead, Position, SavedEffort};
use skink_value::{Doc, DocWriter, Timestamp};

use super::{Trait, outcome};
use crate::connection::Client;
use crate::operations;
use crate::replica_set::Admission;
use crate::request::Call;
use crate::server::Shared;
use crate::wire::Message;

pub struct Held {
    /// What the cluster time will have reached when the reply leaves.
    pub time: Option<Timestamp>,
    position: Position,
    /// In a replica set it waits for a majority, and otherwise for the disk.
    lead: Option<Lead>,
    effort: SavedEffort,
}

impl Held {
    /// Of a request and of its reply. A client that reads nothing may keep them for ever.
    pub const LARGEST_MESSAGE: usize = 16 << 10;

    /// For a write that has succeeded, if it has to wait and nothing limits how long.
    #[inline]
    pub fn of(call: &Call<'_>) -> Option<Self> {
        let lead = match (&call.server.replica_set, &call.admission) {
            (None, _) if call.durability.is_synced => None,
            (_, Some(Admission::Writing(writing))) if call.needs_confirmation => Some(writing.lead),
            _ => return None,
        };
        let is_common = call.command.has(Trait::Retryable) || call.command.has(Trait::EndsTransaction);
        let is_unlimited = call.durability.members.is_empty() && call.durability.timeout.or(call.time_left()).is_none();
        (call.client.may_hold && is_common && is_unlimited).then(|| {
            let store = call.db().store();
            let time = lead.map(|_| Timestamp::from_bits(store.last_sequenced().timestamp));
            Self { time, position: store.sequenced(), lead, effort: SavedEffort::of_this_thread() }
        })
    }

    /// Waits, and then finishes the command. Its reply is in `output` from `start` on, and is changed if the wait fails.
    pub fn release(self, server: &Shared, client: &Client, message: &Message<'_>, output: &mut Vec<u8>, start: usize) {
        if let Some((set, lead)) = server.replica_set.as_ref().zip(self.lead) {
            if let Err(error) = set.confirm(lead, self.position, || Ok(Instant::now() + Duration::from_secs(1))) {
                output.truncate(start);
                outcome::fail(server, message.body, &error, &mut DocWriter::new(output));
            }
        } else if let Err(error) = server.db.store().sync_through(self.position).coded() {
            let reply = output.split_off(start);
            outcome::report_write_concern(&error, DocWriter::new(output).push_all(Doc::from_trusted(&reply)));
        }
        self.effort.restore();
        operations::end(server, client, message, Doc::from_trusted(&output[start..]));
    }
}
