//! Retryable writes and commits: each leaves a receipt, in the same commit, that a second attempt finds instead.
//!
//! Receipts are in the bookkeeping table, under `r`, the session and the statement's place in its command:
//!
//! ```text
//! {number: the session's transaction number, at: date, outcome: {...}}
//! ```

use std::time::Duration;

use skink_query::Scope;
use skink_store::{Direction, KeyRange, TableId};
use skink_value::{ArrayBuf, Code, Doc, DocBuf, Error, Result, Value, ValueBuf, doc, ensure};

use crate::error::{Coded, malformed};
use crate::maintenance::Pace;
use crate::transaction::Transaction;
use crate::{Db, Inserted, Operation, Updated, Within};

/// As long as an idle session lives.
const LIFETIME: Duration = Duration::from_mins(30);

const RECEIPTS_BETWEEN_RESTS: usize = 1000;

/// Names one statement of one attempt at a write, or the commit of a transaction.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    /// The session's id, and a digest of its user.
    pub session: [u8; 32],
    pub number: i64,
    pub statement: u32,
    pub is_last: bool,
}

impl Receipt {
    /// The statement that stands for a transaction's commit.
    pub const COMMIT: u32 = u32::MAX;

    fn key(self) -> Vec<u8> {
        [b"r", &self.session[..], &self.statement.to_be_bytes()].concat()
    }

    /// The outcome that a stored receipt holds, if it is for this attempt and not an earlier one.
    fn outcome_in(self, stored: &[u8]) -> Result<Option<&Doc>> {
        let stored = Doc::validate(stored).map_err(|_| malformed("a receipt"))?;
        let Some(Value::Int64(number)) = stored.get("number") else { return Err(malformed("a receipt")) };
        ensure!(number <= self.number, TransactionTooOld, "the session has gone on to transaction number {number}");
        Ok(stored.get("outcome").and_then(Value::as_doc).filter(|_| number == self.number))
    }

    fn file(self, transaction: &mut skink_store::Transaction, outcome: &Doc) -> Result<()> {
        let receipt = doc! { "number": self.number, "at": Value::Date(Scope::default().now()), "outcome": outcome };
        let key = self.key();
        match transaction.claim_and_get(TableId::BOOKKEEPING, &key).coded()?.map(|old| old.len()) {
            Some(old_size) => transaction.replace(TableId::BOOKKEEPING, &key, old_size, receipt.as_bytes()),
            None => transaction.insert(TableId::BOOKKEEPING, &key, receipt.as_bytes()),
        }
        Ok(())
    }
}

impl Transaction {
    /// Makes [`Db::has_receipt`] tell whether the commit took place, even after a crash.
    pub fn leave_receipt(&self, receipt: Receipt) -> Result<()> {
        if self.has_written() { receipt.file(&mut self.step(), Doc::EMPTY) } else { Ok(()) }
    }
}

impl Db {
    pub fn has_receipt(&self, receipt: Receipt) -> Result<bool> {
        let snapshot = self.snapshot();
        let stored = snapshot.get(TableId::BOOKKEEPING, &receipt.key()).coded()?;
        stored.map_or(Ok(false), |stored| Ok(receipt.outcome_in(&stored)?.is_some()))
    }

    /// Runs `write`, unless the operation is a retry of one that has taken effect.
    ///
    /// A last statement that changed nothing leaves no receipt and is run again. An earlier one must not be, since it
    /// would then see the work of those after it.
    #[inline]
    pub(crate) fn once<T: Outcome>(
        &self,
        operation: Operation<'_>,
        write: impl Fn(Operation<'_>) -> Result<T>,
    ) -> Result<T> {
        let Within::Retry(receipt) = operation.within else { return write(operation) };
        self.transact(operation.interrupt, |mut store| {
            if let Some(stored) = store.claim_and_get(TableId::BOOKKEEPING, &receipt.key()).coded()?
                && let Some(outcome) = receipt.outcome_in(&stored)?
            {
                return T::decode(outcome).ok_or_else(|| malformed("a receipt"));
            }
            let transaction = Transaction::around(store);
            let outcome = write(Operation { within: Within::Transaction(&transaction), ..operation })?;
            if transaction.has_written() || !receipt.is_last {
                receipt.file(&mut transaction.step(), &outcome.encode())?;
            }
            transaction.commit(Doc::EMPTY).map(|()| outcome)
        })
    }
}

/// The maintenance job that removes old receipts.
pub(crate) fn remove_expired(db: &Db, pace: &Pace) -> Result<()> {
    let cutoff = Scope::default().now() - LIFETIME.as_millis() as i64;
    let mut next = db.takes_writes().then(|| b"r".to_vec());
    while let Some(start) = next {
        next = db.transact(&pace.interrupt, |mut transaction| {
            let mut receipts =
                transaction.snapshot().scan(TableId::BOOKKEEPING, KeyRange::new(&*start, *b"s"), Direction::Forward);
            let mut next = None;
            for count in 0.. {
                if !receipts.advance().coded()? {
                    break;
                } else if count == RECEIPTS_BETWEEN_RESTS {
                    next = Some(receipts.key().to_vec());
                    break;
                }
                let written = Doc::validate(receipts.value()).ok().and_then(|receipt| receipt.get("at"));
                if !matches!(written, Some(Value::Date(at)) if at > cutoff) {
                    transaction.claim(TableId::BOOKKEEPING, receipts.key()).coded()?;
                    transaction.remove(TableId::BOOKKEEPING, receipts.key(), receipts.value().len());
                }
            }
            transaction.commit().coded().map(|_| next)
        })?;
        pace.rest()?;
    }
    Ok(())
}

/// What a write returns, as its receipt holds it.
pub(crate) trait Outcome: Sized {
    fn encode(&self) -> DocBuf;
    fn decode(stored: &Doc) -> Option<Self>;
}

fn count_in(stored: &Doc, name: &str) -> Option<u64> {
    stored.get(name)?.as_number()?.to_exact_i64()?.try_into().ok()
}

impl Outcome for u64 {
    fn encode(&self) -> DocBuf {
        doc! { "n": self.cast_signed() }
    }

    fn decode(stored: &Doc) -> Option<Self> {
        count_in(stored, "n")
    }
}

impl Outcome for Option<DocBuf> {
    fn encode(&self) -> DocBuf {
        doc! { "value": self.as_deref() }
    }

    fn decode(stored: &Doc) -> Option<Self> {
        Some(stored.get("value")?.as_doc().map(ToOwned::to_owned))
    }
}

impl Outcome for (Updated, Option<DocBuf>) {
    fn encode(&self) -> DocBuf {
        let (Updated { matched, modified, upserted_id }, mut stored) = (&self.0, self.1.encode());
        stored.push("n", matched.cast_signed()).push("nModified", modified.cast_signed());
        upserted_id.as_ref().inspect(|id| _ = stored.push("upserted", id));
        stored
    }

    fn decode(stored: &Doc) -> Option<Self> {
        let (matched, modified) = (count_in(stored, "n")?, count_in(stored, "nModified")?);
        Some((
            Updated { matched, modified, upserted_id: stored.get("upserted").map(ValueBuf::new) },
            Outcome::decode(stored)?,
        ))
    }
}

impl Outcome for Inserted {
    fn encode(&self) -> DocBuf {
        let encode = |(place, error): &(usize, Error)| {
            doc! { "index": *place as i64, "code": error.code().0, "errmsg": error.message(), "details": error.details() }
        };
        doc! { "n": self.count as i64, "errors": self.errors.iter().map(encode).collect::<ArrayBuf>() }
    }

    fn decode(stored: &Doc) -> Option<Self> {
        let decode = |entry: Value<'_>| {
            let entry = entry.as_doc()?;
            let mut error = Error::new(Code(count_in(entry, "code")?.try_into().ok()?), entry.get("errmsg")?.as_str()?);
            if let Some(details) = entry.get("details")?.as_doc() {
                error = error.with_details(details.to_owned());
            }
            Some((count_in(entry, "index")? as usize, error))
        };
        let errors = stored.get("errors")?.as_array()?.iter().map(decode).collect::<Option<_>>()?;
        Some(Self { count: count_in(stored, "n")? as usize, errors })
    }
}
