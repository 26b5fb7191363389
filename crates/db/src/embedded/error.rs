//! The one error of the embedded interface.

use std::fmt;

use skink_value::error;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error(pub(super) skink_value::Error);

impl Error {
    /// MongoDB's code for it, such as 11000 for a duplicate key.
    pub fn code(&self) -> i32 {
        self.0.code().0
    }

    /// For a transaction's body to give up with. Its code is 96, `OperationFailed`.
    pub fn other(message: impl fmt::Display) -> Self {
        Self(error!(OperationFailed, "{message}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<skink_value::Error> for Error {
    fn from(error: skink_value::Error) -> Self {
        Self(error)
    }
}

impl From<bson::error::Error> for Error {
    fn from(cause: bson::error::Error) -> Self {
        Self(error!(InvalidBSON, "{cause}"))
    }
}
