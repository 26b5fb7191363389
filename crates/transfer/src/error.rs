//! Failures, as sentences for the user.

use std::fmt::Display;

use mongodb::error::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A server answered with this code.
    Refused(i32),
    /// A server is out of reach, stopping or changing its primary, and may be back.
    Unavailable,
    Other,
}

/// The codes of a server that is shutting down or is no longer the primary.
const UNAVAILABLE: [i32; 7] = [91, 189, 10107, 11600, 11602, 13435, 13436];

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), cause: Cause::Other }
    }

    pub(crate) fn cause(&self) -> Cause {
        self.cause
    }
}

impl From<mongodb::error::Error> for Error {
    fn from(error: mongodb::error::Error) -> Self {
        let (message, cause) = match &*error.kind {
            ErrorKind::Command(reply) if UNAVAILABLE.contains(&reply.code) => {
                (reply.message.clone(), Cause::Unavailable)
            }
            ErrorKind::Command(reply) => (reply.message.clone(), Cause::Refused(reply.code)),
            kind @ (ErrorKind::Io(_) | ErrorKind::ServerSelection { .. } | ErrorKind::ConnectionPoolCleared { .. }) => {
                (kind.to_string(), Cause::Unavailable)
            }
            kind => (kind.to_string(), Cause::Other),
        };
        Self { message, cause }
    }
}

impl From<skink_value::Error> for Error {
    fn from(error: skink_value::Error) -> Self {
        Self::new(error.message())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<bson::error::Error> for Error {
    fn from(error: bson::error::Error) -> Self {
        Self::new(error)
    }
}

pub(crate) trait Context<T> {
    /// Puts what was being done, or to what, before the message.
    fn context(self, subject: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, subject: impl Display) -> Result<T> {
        self.map_err(Into::into).map_err(|error| Error { message: format!("{subject}: {error}"), ..error })
    }
}

macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error::new(format_args!($($message)*))) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            $crate::error::bail!($($message)*);
        }
    };
}

pub(crate) use {bail, ensure};
