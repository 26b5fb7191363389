//! Gives the failures of files and of the `parquet` crate their codes.

use std::io;

use parquet::errors::ParquetError;
use skink_value::{Code, Error, Result};

pub trait Doing<T> {
    /// `activity` follows "cannot".
    fn doing(self, activity: &str) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, activity: &str) -> Result<T> {
        self.map_err(|cause| {
            let is_full = matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
            let code = if is_full { Code::OutOfDiskSpace } else { Code::OperationFailed };
            Error::new(code, format!("cannot {activity}: {cause}"))
        })
    }
}

impl<T> Doing<T> for rustix::io::Result<T> {
    fn doing(self, activity: &str) -> Result<T> {
        self.map_err(io::Error::from).doing(activity)
    }
}

impl<T> Doing<T> for Result<T, ParquetError> {
    fn doing(self, activity: &str) -> Result<T> {
        let unwrap = |error| match error {
            ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
            ParquetError::General(message) => io::Error::other(message),
            other => io::Error::other(other),
        };
        self.map_err(unwrap).doing(activity)
    }
}
