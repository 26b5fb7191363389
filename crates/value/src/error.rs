//! The error that every layer above storage returns.

use std::fmt;

use crate::{Code, Doc, DocBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure as a client sees it. Boxed, so that a `Result` on a hot path stays small.
#[derive(Clone, Debug)]
pub struct Error(Box<Failure>);

#[derive(Clone, Debug)]
struct Failure {
    code: Code,
    message: String,
    details: Option<DocBuf>,
}

impl Error {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Failure { code, message: message.into(), details: None }))
    }

    /// Refuses, by name, something that MongoDB does and Skink does not.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(Code::NotImplemented, format!("Skink does not support {feature}"))
    }

    /// Adds fields that go beside `code` in the reply, such as `keyValue`.
    #[must_use]
    pub fn with_details(mut self, details: DocBuf) -> Self {
        self.0.details = Some(details);
        self
    }

    /// Says what was being done when the error occurred.
    #[must_use]
    pub fn context(mut self, activity: impl fmt::Display) -> Self {
        self.0.message = format!("{activity} :: caused by :: {}", self.0.message);
        self
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn details(&self) -> Option<&Doc> {
        self.0.details.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0.message, self.0.code.name())
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`]: `error!(BadValue, "...")` for a named code, `error!(16020, "...")` for a bare one.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => { $crate::Error::new($crate::Code::$code, format!($($message)+)) };
    ($code:literal, $($message:tt)+) => { $crate::Error::new($crate::Code($code), format!($($message)+)) };
}

/// Returns early with an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)+) => { return Err($crate::error!($($arguments)+)) };
}

/// Returns early with an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($arguments:tt)+) => {
        if $condition {
        } else {
            $crate::bail!($($arguments)+);
        }
    };
}
