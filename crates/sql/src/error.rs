//! Errors as PostgreSQL's clients expect them: with a SQLSTATE, and a position where there is one.

use std::fmt;

use skink_value::Code;

pub type Result<T> = std::result::Result<T, Error>;

/// A SQLSTATE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(pub &'static str);

impl State {
    pub const UNSUPPORTED: Self = Self("0A000");
    pub const CARDINALITY: Self = Self("21000");
    pub const DATA: Self = Self("22000");
    pub const TEXT_TOO_LONG: Self = Self("22001");
    pub const OUT_OF_RANGE: Self = Self("22003");
    pub const INVALID_TIME: Self = Self("22007");
    pub const TIME_OVERFLOW: Self = Self("22008");
    pub const DIVISION_BY_ZERO: Self = Self("22012");
    pub const INVALID_REGEX: Self = Self("2201B");
    pub const INVALID_ARGUMENT: Self = Self("22023");
    pub const INVALID_TEXT: Self = Self("22P02");
    pub const NOT_NULL_VIOLATION: Self = Self("23502");
    pub const UNIQUE_VIOLATION: Self = Self("23505");
    pub const CHECK_VIOLATION: Self = Self("23514");
    pub const ACTIVE_TRANSACTION: Self = Self("25001");
    pub const READ_ONLY: Self = Self("25006");
    pub const FAILED_TRANSACTION: Self = Self("25P02");
    pub const INVALID_DATABASE: Self = Self("3D000");
    pub const INVALID_SCHEMA: Self = Self("3F000");
    pub const SERIALIZATION: Self = Self("40001");
    pub const NO_PRIVILEGE: Self = Self("42501");
    pub const SYNTAX: Self = Self("42601");
    pub const INVALID_NAME: Self = Self("42602");
    pub const DUPLICATE_COLUMN: Self = Self("42701");
    pub const AMBIGUOUS_COLUMN: Self = Self("42702");
    pub const UNDEFINED_COLUMN: Self = Self("42703");
    pub const UNDEFINED_OBJECT: Self = Self("42704");
    pub const DUPLICATE_ALIAS: Self = Self("42712");
    pub const GROUPING: Self = Self("42803");
    pub const TYPE_MISMATCH: Self = Self("42804");
    pub const WRONG_OBJECT: Self = Self("42809");
    pub const CANNOT_CAST: Self = Self("42846");
    pub const UNDEFINED_FUNCTION: Self = Self("42883");
    pub const UNDEFINED_TABLE: Self = Self("42P01");
    pub const UNDEFINED_PARAMETER: Self = Self("42P02");
    pub const DUPLICATE_TABLE: Self = Self("42P07");
    pub const INVALID_REFERENCE: Self = Self("42P10");
    pub const INVALID_RECURSION: Self = Self("42P19");
    pub const WINDOWING: Self = Self("42P20");
    pub const DISK_FULL: Self = Self("53100");
    pub const OUT_OF_MEMORY: Self = Self("53200");
    pub const LIMIT_EXCEEDED: Self = Self("54000");
    pub const TOO_COMPLEX: Self = Self("54001");
    pub const CANCELED: Self = Self("57014");
    pub const SHUTDOWN: Self = Self("57P01");
    pub const NOT_READY: Self = Self("57P03");
    pub const SNAPSHOT_TOO_OLD: Self = Self("72000");
    pub const INTERNAL: Self = Self("XX000");
    pub const DATA_CORRUPTED: Self = Self("XX001");
    /// Never reaches a client: `*` has met a field that the sample lacked, and the statement is planned again.
    pub(crate) const UNLISTED_FIELD: Self = Self("XXK01");
}

#[derive(Clone, Debug)]
pub struct Error {
    pub state: State,
    pub message: String,
    /// In characters, from 1, within the text that was parsed.
    pub position: Option<usize>,
}

impl Error {
    #[cold]
    pub fn new(state: State, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), position: None }
    }

    pub(crate) fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(State::UNSUPPORTED, format!("{feature} is not supported"))
    }

    /// The innermost position that is known stays.
    pub(crate) fn at(self, position: Option<usize>) -> Self {
        Self { position: self.position.or(position), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (SQLSTATE {})", self.message, self.state.0)
    }
}

impl std::error::Error for Error {}

impl From<skink_value::Error> for Error {
    fn from(error: skink_value::Error) -> Self {
        let state = match error.code() {
            Code::DuplicateKey => State::UNIQUE_VIOLATION,
            Code::DocumentValidationFailure => State::CHECK_VIOLATION,
            Code::WriteConflict | Code::NoSuchTransaction | Code::InterruptedDueToReplStateChange => {
                State::SERIALIZATION
            }
            Code::Unauthorized => State::NO_PRIVILEGE,
            Code::NamespaceNotFound => State::UNDEFINED_TABLE,
            Code::IndexNotFound => State::UNDEFINED_OBJECT,
            Code::InvalidNamespace => State::INVALID_NAME,
            Code::NamespaceExists
            | Code::IndexAlreadyExists
            | Code::IndexOptionsConflict
            | Code::IndexKeySpecsConflict => State::DUPLICATE_TABLE,
            Code::CommandNotSupportedOnView => State::WRONG_OBJECT,
            Code::OperationNotSupportedInTransaction => State::ACTIVE_TRANSACTION,
            Code::NotWritablePrimary => State::READ_ONLY,
            Code::NotPrimaryNoSecondaryOk | Code::NotPrimaryOrSecondary => State::NOT_READY,
            Code::Interrupted | Code::MaxTimeMSExpired => State::CANCELED,
            Code::InterruptedAtShutdown | Code::ShutdownInProgress => State::SHUTDOWN,
            Code::BSONObjectTooLarge | Code::TransactionTooLargeForCache | Code::Overflow => State::LIMIT_EXCEEDED,
            Code::ExceededMemoryLimit => State::OUT_OF_MEMORY,
            Code::OutOfDiskSpace => State::DISK_FULL,
            Code::SnapshotTooOld => State::SNAPSHOT_TOO_OLD,
            Code::DataCorruptionDetected => State::DATA_CORRUPTED,
            Code::NotImplemented => State::UNSUPPORTED,
            Code::InternalError | Code::OperationFailed => State::INTERNAL,
            _ => State::DATA,
        };
        Self::new(state, error.message())
    }
}

macro_rules! error {
    ($state:ident, $($message:tt)+) => { $crate::Error::new($crate::State::$state, format!($($message)+)) };
}

macro_rules! bail {
    ($($error:tt)+) => { return Err(error!($($error)+)) };
}

macro_rules! ensure {
    ($holds:expr, $($error:tt)+) => {
        if !$holds {
            bail!($($error)+)
        }
    };
}

/// Fails for the first clause that is present, so that none is accepted and ignored.
pub(crate) fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, clause)| Err(Error::unsupported(clause)))
}
