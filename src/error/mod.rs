//! The one error type of the crate.

mod brevity;
mod kind;
mod printable;
mod spelling;

use std::any::Any;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

pub(crate) use brevity::UnknownColumn;
pub use kind::{ErrorKind, StorageCause};
#[cfg(feature = "shell")]
pub(crate) use printable::is_unprintable;
pub(crate) use printable::{printable, printable_lines};
pub(crate) use spelling::{a_few, did_you_mean, identifier, literal, nearest};

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message names the table, variable or file concerned.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No table exists at the location.
    #[error("{0}")]
    TableNotFound(String),
    /// A table exists where a new one was to be created.
    #[error("{0}")]
    TableExists(String),
    /// The table or the input is not in a format that this release reads.
    #[error("{0}")]
    InvalidTable(String),
    /// A name or a type does not fit the table.
    #[error("{0}")]
    SchemaMismatch(String),
    /// Another writer changed the table in a way that rules out this change.
    #[error("{0}")]
    CommitConflict(String),
    /// An option has an unknown name or a value outside its range.
    #[error("{0}")]
    InvalidOption(String),
    /// Arrow data breaks the rules of the nd-arrow encoding.
    #[error("{0}")]
    Format(String),
    /// An argument cannot be used, such as a filter that does not parse.
    #[error("{0}")]
    InvalidArgument(String),
    /// A file of the table is missing or does not hold what was written.
    #[error("{0}")]
    Damaged(String),
    /// The disk or the object store failed.
    #[error("{0}")]
    Storage(String),
    /// DataFusion could not plan or run a query.
    #[error("{0}")]
    Query(String),
    /// A fault in lance-nd or in a library under it.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// Which variant this is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::TableNotFound(_) => ErrorKind::TableNotFound,
            Self::TableExists(_) => ErrorKind::TableExists,
            Self::InvalidTable(_) => ErrorKind::InvalidTable,
            Self::SchemaMismatch(_) => ErrorKind::SchemaMismatch,
            Self::CommitConflict(_) => ErrorKind::CommitConflict,
            Self::InvalidOption(_) => ErrorKind::InvalidOption,
            Self::Format(_) => ErrorKind::Format,
            Self::InvalidArgument(_) => ErrorKind::InvalidArgument,
            Self::Damaged(_) => ErrorKind::Damaged,
            Self::Storage(_) => ErrorKind::Storage,
            Self::Query(_) => ErrorKind::Query,
            Self::Internal(_) => ErrorKind::Internal,
        }
    }

    /// What lies behind a [`Storage`](Self::Storage) error, if that is known. A
    /// [`Damaged`](Self::Damaged) one has [`StorageCause::NotFound`] where a file is missing.
    pub fn storage_cause(&self) -> Option<StorageCause> {
        let (Self::Storage(message) | Self::Damaged(message)) = self else {
            return None;
        };
        let mut causes = StorageCause::ALL.into_iter();
        causes.find(|cause| message.ends_with(&cause.mark()))
    }

    /// The same kind of error and the same cause, with the message rewritten.
    pub(crate) fn map_message(self, rewrite: impl FnOnce(&str) -> String) -> Self {
        let cause = self.storage_cause();
        self.rewritten(cause, rewrite)
    }

    /// The same error with another cause.
    pub(crate) fn caused_by(self, cause: StorageCause) -> Self {
        self.rewritten(Some(cause), str::to_owned)
    }

    fn storage(message: String, source: &(dyn std::error::Error + 'static)) -> Self {
        Self::Storage(message).rewritten(StorageCause::of(source), str::to_owned)
    }

    fn rewritten(
        mut self,
        cause: Option<StorageCause>,
        rewrite: impl FnOnce(&str) -> String,
    ) -> Self {
        let mark = |cause: Option<StorageCause>| cause.map(StorageCause::mark).unwrap_or_default();
        let old_mark = mark(self.storage_cause()).len();
        let (Self::TableNotFound(message)
        | Self::TableExists(message)
        | Self::InvalidTable(message)
        | Self::SchemaMismatch(message)
        | Self::CommitConflict(message)
        | Self::InvalidOption(message)
        | Self::Format(message)
        | Self::InvalidArgument(message)
        | Self::Damaged(message)
        | Self::Storage(message)
        | Self::Query(message)
        | Self::Internal(message)) = &mut self;
        *message = rewrite(&message[..message.len() - old_mark]) + &mark(cause);
        self
    }

    /// The same kind of error, with `subject` in front of its message.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        self.map_message(|message| format!("{subject}: {message}"))
    }

    /// The error for a caught panic.
    #[doc(hidden)]
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let message = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| payload.downcast_ref::<&str>().copied())
            .unwrap_or("unknown cause");
        Self::Internal(format!("internal error: {message}"))
    }

    /// One of our errors that a library has wrapped.
    fn inside(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        std::iter::successors(Some(error), |error| error.source())
            .find_map(|error| error.downcast_ref::<Self>().cloned())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let message = || brevity::bounded(error.to_string());
        Self::inside(&error).unwrap_or_else(|| Self::InvalidArgument(message()))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::inside(&error).unwrap_or_else(|| Self::Query(brevity::brief(&error)))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<lance_core::Error> for Error {
    fn from(error: lance_core::Error) -> Self {
        if let Some(ours) = Self::inside(&error) {
            return ours;
        }
        let message = without_source_locations(&error.to_string());
        match error {
            lance_core::Error::InvalidInput { .. }
            | lance_core::Error::Schema { .. }
            | lance_core::Error::FieldNotFound { .. }
            | lance_core::Error::NotSupported { .. } => Self::InvalidArgument(message),
            lance_core::Error::CorruptFile { .. } => Self::Damaged(message),
            lance_core::Error::Internal { .. } => Self::Internal(message),
            _ => Self::storage(message, &error),
        }
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        Self::storage(error.to_string(), &error)
    }
}

impl Error {
    /// The error for a failure of the local disk.
    pub(crate) fn from_disk(error: std::io::Error) -> Self {
        Self::storage(error.to_string(), &error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        match error.try_into_panic() {
            Ok(payload) => Self::from_panic(payload.as_ref()),
            Err(_) => Self::Internal("the operation was cancelled".into()),
        }
    }
}

/// Lance ends its messages with places in its own source, which mean nothing to a user.
fn without_source_locations(message: &str) -> String {
    let is_location = |part: &str| part.contains(".rs:") && !part.trim().contains(' ');
    let parts: Vec<_> = message
        .split(", ")
        .filter(|part| !is_location(part.trim_start_matches("location: ")))
        .collect();
    parts.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_errors_keep_their_kind_through_datafusion() {
        let ours = Error::TableNotFound("no table".into());
        let wrapped = DataFusionError::from(ours.clone()).context("planning");
        assert_eq!(Error::from(wrapped), ours);
    }

    #[test]
    fn a_cause_outlives_wrapping_and_rewording() {
        let denied = std::io::Error::from(std::io::ErrorKind::PermissionDenied);
        let error = Error::from(lance_core::Error::from(denied)).about("table");
        let error = error.map_message(|message| format!("{message}; ask for access"));
        let error = Error::from(DataFusionError::from(error));
        assert_eq!(error.kind(), ErrorKind::Storage);
        assert_eq!(error.storage_cause(), Some(StorageCause::PermissionDenied));
        assert_eq!(error.to_string().matches('[').count(), 1, "{error}");
    }

    #[test]
    fn lance_errors_lose_their_source_location() {
        let error = Error::from(lance_core::Error::invalid_input("a, b"));
        assert!(error.to_string().ends_with("a, b"), "{error}");
    }
}
