//! The parts that the replies of several commands share: errors, counts and batches of results.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use skink_db::internal::{Cursor, Effort, Interrupt};
use skink_value::{Code, Doc, DocWriter, Error, MAX_DOCUMENT_SIZE, Namespace, Number, Result, ensure};

use crate::cursors::{Origin, Owner, Results};
use crate::excerpt;
use crate::operations::LARGEST_NOTE;
use crate::request::{Call, CursorOptions};
use crate::security;
use crate::wire::MAX_COMMAND_SIZE;

/// A message may quote a value of any size, and the reply must still fit in a document.
const LONGEST_MESSAGE: usize = 8 * 1024;

/// Past this many bytes of `writeErrors`, the rest carry only their index and code.
const DETAILED_WRITE_ERRORS: usize = 1 << 20;

/// A batch asks the connections' budget for memory only past this many bytes.
const FIRST_ROOM: usize = 64 * 1024;

/// What `find` and `aggregate` return first unless asked otherwise.
pub const DEFAULT_FIRST_BATCH: u64 = 101;

/// The whole reply of a command that failed.
pub fn failure(reply: &mut DocWriter<'_>, error: &Error) {
    reply.push("ok", 0.0).push("codeName", &*error.code().name());
    describe(reply, error);
}

pub fn describe(reply: &mut DocWriter<'_>, error: &Error) {
    let message = error.message();
    reply.push("code", error.code().0).push("errmsg", &message[..message.floor_char_boundary(LONGEST_MESSAGE)]);
    if let Some(details) = error.details().filter(|details| details.size() <= MAX_DOCUMENT_SIZE / 2) {
        reply.push_all(details);
    }
}

/// An int if the number fits in one, and otherwise a long.
pub fn count(number: impl TryInto<i64>) -> Number {
    Number::narrowest(number.try_into().unwrap_or(i64::MAX))
}

/// Whether an error ends a whole batch of writes and becomes the command's own.
pub fn is_interruption(error: &Error) -> bool {
    matches!(
        error.code(),
        Code::MaxTimeMSExpired
            | Code::InterruptedAtShutdown
            | Code::Interrupted
            | Code::NotWritablePrimary
            | Code::WriteConflict
            | Code::SnapshotTooOld
            | Code::TransactionTooOld
            | Code::TransactionTooLargeForCache
    )
}

#[inline]
pub fn write_errors(call: &mut Call<'_>, reply: &mut DocWriter<'_>, errors: &[(usize, Error)]) -> Result<()> {
    if errors.is_empty() {
        return Ok(());
    }
    let mut list = reply.array("writeErrors");
    for (index, error) in errors {
        if is_interruption(error) {
            return Err(error.clone());
        }
        let is_detailed = list.size() < DETAILED_WRITE_ERRORS;
        let mut entry = list.document();
        entry.push("index", count(*index));
        if is_detailed {
            describe(&mut entry, error);
        } else {
            entry.push("code", error.code().0).push("errmsg", "");
        }
    }
    call.note_write_error();
    Ok(())
}

/// How a command wants its results to begin.
#[derive(Clone, Copy)]
pub struct FirstBatch {
    pub size: u64,
    /// For all batches together.
    pub limit: Option<u64>,
    /// Close the cursor after this batch.
    pub is_last: bool,
    pub times_out: bool,
    pub awaits_data: bool,
}

impl FirstBatch {
    pub fn of(size: u64) -> Self {
        Self { size, limit: None, is_last: false, times_out: true, awaits_data: false }
    }

    /// A listing comes whole unless asked otherwise.
    pub fn of_listing(options: Option<CursorOptions>) -> Self {
        Self::of(options.and_then(|options| options.batch_size).unwrap_or(u64::MAX))
    }

    /// Writes the reply's `cursor`, and registers the cursor only if it has more to give.
    #[inline]
    pub fn write(self, call: &Call<'_>, namespace: Namespace, cursor: Cursor, reply: &mut DocWriter<'_>) -> Result<()> {
        let mut results =
            Results { cursor, documents_left: self.limit, time_left: call.time_left(), is_last: self.is_last };
        let mut reply = reply.document("cursor");
        let has_more = batch(call, &mut results, self.size, None, "firstBatch", &mut reply)?;
        results.time_left.take_if(|_| self.awaits_data);
        reply.push("ns", namespace.as_str());
        let owner = |needs| Owner {
            needs,
            namespace,
            user: call.client.identity,
            transaction: call.transaction(),
            session: call.session,
            times_out: self.times_out,
            awaits_data: self.awaits_data,
            origin: Arc::new(Origin {
                command: excerpt::without_secrets(call.command, &excerpt::of(call.body, LARGEST_NOTE)),
                created: SystemTime::now(),
                plan: Effort::plan_summary(),
            }),
        };
        let id = if has_more && !self.is_last {
            call.server.cursors.register(owner(security::demands(call)?), results)?
        } else {
            0
        };
        reply.push("id", id);
        if let Some(turn) = call.turn.as_ref().filter(|_| id != 0) {
            turn.note_cursor();
        }
        call.moment.as_ref().inspect(|moment| _ = reply.push("atClusterTime", moment.time));
        Ok(())
    }
}

/// Writes up to `size` results, as many as fit in 16 MiB and at least one. Returns whether more may follow.
/// While there is none, it waits for one until `deadline`.
#[inline]
pub fn batch(
    call: &Call<'_>,
    results: &mut Results,
    size: u64,
    deadline: Option<Instant>,
    name: &str,
    reply: &mut DocWriter<'_>,
) -> Result<bool> {
    /// An element's tag and name.
    const ELEMENT_OVERHEAD: usize = 9;
    let clock = results.time_left.map(|left| (left, Instant::now()));
    let mut array = reply.array(name);
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    let mut room = FIRST_ROOM;
    let mut waited = Duration::ZERO;
    let has_more = loop {
        let mut accept = |document: &Doc| {
            let needed = array.size() + document.size() + ELEMENT_OVERHEAD;
            let fits = needed <= room || {
                let is_needed = array.is_empty();
                (is_needed || needed <= MAX_DOCUMENT_SIZE)
                    && widen(call, &mut room, needed, is_needed || results.is_last)
            };
            if fits {
                array.push(document);
            }
            fits
        };
        let has_more = results.cursor.next_batch(call.db(), call.interrupt(), size, &mut accept)?;
        let Some(deadline) = deadline.filter(|&deadline| has_more && array.is_empty() && Instant::now() < deadline)
        else {
            break has_more;
        };
        let now = Instant::now();
        results.cursor.wait_for_more(call.db(), deadline.min(now + Interrupt::LONGEST_WAIT));
        waited += now.elapsed();
        call.interrupt().check()?;
    };
    call.client.peer.note_batch(array.len() as u64, waited);
    let bytes = array.size();
    ensure!(
        bytes <= MAX_COMMAND_SIZE,
        BSONObjectTooLarge,
        "a result of {bytes} bytes is too large: the limit is 16 MiB"
    );
    results.time_left = clock.map(|(left, start)| left.saturating_sub(start.elapsed()));
    results.documents_left = results.documents_left.map(|left| left.saturating_sub(array.len() as u64));
    drop(array);
    results.cursor.seal_batch()?.inspect(|token| _ = reply.push("postBatchResumeToken", token));
    Ok(has_more && results.documents_left != Some(0))
}

/// While memory is short a batch ends early, unless it `insists`: then it waits.
fn widen(call: &Call<'_>, room: &mut usize, needed: usize, insists: bool) -> bool {
    let added = (*room * 2).min(MAX_DOCUMENT_SIZE).max(needed) - *room;
    if insists {
        call.client.share.grow(added);
    } else if !call.client.share.try_grow(added) {
        return false;
    }
    *room += added;
    true
}
