//! What every reply ends with: its write concern's fate, the labels that drivers retry on, and the cluster time.

use std::time::Instant;

use skink_db::internal::{Interrupt, Lead};
use skink_value::{Code, Doc, DocWriter, Error, Result, Timestamp, Value, array, doc, error};

use crate::replica_set::{Admission, ReplicaSet};
use crate::reply;
use crate::request::Call;
use crate::server::Shared;

/// The commands within a transaction leave that to its commit.
#[inline]
pub fn prove_lead(call: &Call<'_>) -> Result<()> {
    match (&call.server.replica_set, &call.admission) {
        (Some(set), Some(Admission::Writing(writing)))
            if call.command.name == "commitTransaction" || !call.body.contains("autocommit") =>
        {
            set.leave_proof_of_lead(writing)
        }
        _ => Ok(()),
    }
}

/// Decides whether a command's outcome can be told, and waits for what the write concern asks. What it returns is the error
/// to report beside the outcome.
#[inline]
pub fn settle(call: &Call<'_>, has_succeeded: bool) -> Result<Option<Error>> {
    match (call.server.replica_set.as_ref(), &call.admission) {
        (Some(set), Some(Admission::Writing(writing))) if call.needs_confirmation => {
            confirm(call, set, writing.lead, has_succeeded)
        }
        (Some(set), Some(Admission::Reading(copies))) => set.check_read(*copies).map(|()| None),
        _ if has_succeeded && call.durability.is_synced => Ok(call.db().sync().err()),
        _ => Ok(None),
    }
}

#[inline]
fn confirm(call: &Call<'_>, set: &ReplicaSet, lead: Lead, has_succeeded: bool) -> Result<Option<Error>> {
    let deadline = call.durability.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let next_check = || {
        let now = Instant::now();
        if deadline.is_some_and(|deadline| now >= deadline) {
            return Err(error!(WriteConcernFailed, "waiting for replication timed out")
                .with_details(doc! { "errInfo": doc! { "wtimeout": true } }));
        }
        call.interrupt().check().map(|()| deadline.into_iter().fold(now + Interrupt::LONGEST_WAIT, Instant::min))
    };
    let mut waited = set.confirm(lead, set.writers.store().sequenced(), next_check)?;
    for members in call.durability.members.iter().filter(|_| has_succeeded) {
        let index = set.writers.store().standing().last.entry.index;
        let wait = || {
            set.replica.view().config.as_ref().map(|config| members.check(config)).transpose()?;
            while let members = members.clone()
                && !set
                    .replica
                    .await_holders(index, next_check()?, move |config, holders| members.are_among(config, holders))?
            {
            }
            Ok(())
        };
        waited = waited.and_then(|()| wait());
    }
    match waited {
        Err(error) if !has_succeeded || error.code() == Code::InterruptedAtShutdown => Err(error),
        waited => Ok(waited.err()),
    }
}

pub fn report_write_concern(error: &Error, reply: &mut DocWriter<'_>) {
    reply::describe(reply.document("writeConcernError").push("codeName", &*error.code().name()), error);
}

#[cold]
pub fn fail(server: &Shared, body: &Doc, error: &Error, reply: &mut DocWriter<'_>) {
    reply::failure(reply, error);
    label(server, body, error, reply);
    tell_time(server, None, reply);
}

fn label(server: &Shared, body: &Doc, error: &Error, reply: &mut DocWriter<'_>) {
    let name = body.first().map(|field| field.keyword()).unwrap_or_default();
    let (is_in_transaction, is_ending) =
        (body.contains("autocommit"), matches!(name, "commitTransaction" | "abortTransaction"));
    let label = match error.code() {
        Code::WriteConflict
        | Code::SnapshotTooOld
        | Code::NoSuchTransaction
        | Code::TransactionExceededLifetimeLimitSeconds
            if is_in_transaction =>
        {
            "TransientTransactionError"
        }
        Code::ChangeStreamFatalError | Code::ChangeStreamHistoryLost => "NonResumableChangeStreamError",
        Code::InterruptedAtShutdown
        | Code::ShutdownInProgress
        | Code::NotWritablePrimary
        | Code::NotPrimaryNoSecondaryOk
        | Code::NotPrimaryOrSecondary
        | Code::InterruptedDueToReplStateChange => {
            // Without this a driver that has since heard better would forget that, and wait for news that is not coming.
            server
                .replica_set
                .as_ref()
                .inspect(|set| _ = reply.push("topologyVersion", set.topology_version(&set.replica.view())));
            if is_in_transaction && !is_ending {
                "TransientTransactionError"
            } else if body.contains("txnNumber") {
                "RetryableWriteError"
            } else if name == "getMore" {
                // Drivers heed this only for a cursor that is a change stream.
                "ResumableChangeStreamError"
            } else {
                return;
            }
        }
        _ => return,
    };
    reply.push("errorLabels", array![label]);
}

/// Nothing checks the time that a client sends back, so it needs no real signature.
#[inline]
pub fn tell_time(server: &Shared, time: Option<Timestamp>, reply: &mut DocWriter<'_>) {
    if server.replica_set.as_ref().is_some_and(|set| set.replica.view().config.is_some()) {
        let time = time.unwrap_or_else(|| server.db.cluster_time());
        let mut gossip = reply.document("$clusterTime");
        gossip
            .push("clusterTime", time)
            .document("signature")
            .push("hash", Value::Binary { subtype: 0, bytes: &[0; 20] })
            .push("keyId", 0_i64);
        drop(gossip);
        reply.push("operationTime", time);
    }
}
