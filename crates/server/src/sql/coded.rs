//! SQL's errors as MongoDB's clients see them.

use skink_sql::State;
use skink_value::{Code, Error, doc};

/// The code is the nearest of MongoDB's, and the SQLSTATE goes beside it.
pub fn coded(error: skink_sql::Error) -> Error {
    let code = match error.state {
        State::NO_PRIVILEGE => Code::Unauthorized,
        State::SYNTAX => Code::FailedToParse,
        State::UNDEFINED_TABLE => Code::NamespaceNotFound,
        State::DUPLICATE_TABLE => Code::NamespaceExists,
        State::UNIQUE_VIOLATION => Code::DuplicateKey,
        State::NOT_NULL_VIOLATION | State::CHECK_VIOLATION => Code::DocumentValidationFailure,
        State::SERIALIZATION => Code::WriteConflict,
        State::CANCELED => Code::Interrupted,
        State::SHUTDOWN => Code::InterruptedAtShutdown,
        State::NOT_READY => Code::NotPrimaryOrSecondary,
        State::UNSUPPORTED => Code::NotImplemented,
        State::DATA_CORRUPTED => Code::DataCorruptionDetected,
        State::INTERNAL => Code::InternalError,
        // A read-only transaction gives the same state, and must not make a driver look for another primary.
        State::READ_ONLY if error.message.starts_with("not primary") => Code::NotWritablePrimary,
        State(state) if state.starts_with("22") || state.starts_with("42") => Code::BadValue,
        _ => Code::OperationFailed,
    };
    let mut details = doc! { "sqlState": error.state.0 };
    error.position.inspect(|&position| _ = details.push("position", crate::reply::count(position)));
    Error::new(code, error.message).with_details(details)
}
