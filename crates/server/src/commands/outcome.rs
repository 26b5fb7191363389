//! What every reply ends with: its write concern's fate, the labels that drivers retry on, and the cluster time.

use skink_value::{Code, Doc, DocWriter, Error, Value, array};

use crate::reply;
use crate::request::{Call, Durability};
use crate::server::Shared;

/// Waits for what the write concern asks. A failed command has nothing to wait for.
#[inline]
pub fn meet_write_concern(call: &Call<'_>, reply: &mut DocWriter<'_>) {
    let failure = match &call.durability {
        Durability::Unacknowledged | Durability::Written => None,
        Durability::Synced => call.db().sync().err(),
        Durability::Unsatisfiable(error) => Some(Error::clone(error)),
    };
    if let Some(error) = failure {
        reply::describe(reply.document("writeConcernError").push("codeName", &*error.code().name()), &error);
    }
}

#[cold]
pub fn label(body: &Doc, error: &Error, reply: &mut DocWriter<'_>) {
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
        | Code::NotPrimaryOrSecondary => {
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
pub fn tell_time(server: &Shared, reply: &mut DocWriter<'_>) {
    if server.replica_set.as_ref().is_some_and(|set| set.is_initiated()) {
        let time = server.db.cluster_time();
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
