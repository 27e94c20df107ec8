//! What a caller can ask of an error besides its message.

use std::io;

/// The variant of an [`Error`](crate::Error), without its message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// See [`Error::TableNotFound`](crate::Error::TableNotFound).
    TableNotFound,
    /// See [`Error::TableExists`](crate::Error::TableExists).
    TableExists,
    /// See [`Error::InvalidTable`](crate::Error::InvalidTable).
    InvalidTable,
    /// See [`Error::SchemaMismatch`](crate::Error::SchemaMismatch).
    SchemaMismatch,
    /// See [`Error::CommitConflict`](crate::Error::CommitConflict).
    CommitConflict,
    /// See [`Error::InvalidOption`](crate::Error::InvalidOption).
    InvalidOption,
    /// See [`Error::Format`](crate::Error::Format).
    Format,
    /// See [`Error::InvalidArgument`](crate::Error::InvalidArgument).
    InvalidArgument,
    /// See [`Error::Damaged`](crate::Error::Damaged).
    Damaged,
    /// See [`Error::Storage`](crate::Error::Storage).
    Storage,
    /// See [`Error::Query`](crate::Error::Query).
    Query,
    /// See [`Error::Internal`](crate::Error::Internal).
    Internal,
}

impl ErrorKind {
    /// The name in snake case, as Python has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::TableNotFound => "table_not_found",
            Self::TableExists => "table_exists",
            Self::InvalidTable => "invalid_table",
            Self::SchemaMismatch => "schema_mismatch",
            Self::CommitConflict => "commit_conflict",
            Self::InvalidOption => "invalid_option",
            Self::Format => "format",
            Self::InvalidArgument => "invalid_argument",
            Self::Damaged => "damaged",
            Self::Storage => "storage",
            Self::Query => "query",
            Self::Internal => "internal",
        }
    }
}

/// Why a disk or an object store did not do what was asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StorageCause {
    /// A file or a bucket does not exist.
    NotFound,
    /// The user or the credentials may not do this, or the disk is read-only.
    PermissionDenied,
    /// The store did not answer, or said that it cannot serve now.
    Unavailable,
    /// The process or the system has run out of file handles.
    TooManyOpenFiles,
    /// The disk or a quota is full.
    Full,
    /// The failure came during a commit, which may or may not be in the table.
    CommitUnknown,
}

impl StorageCause {
    pub(super) const ALL: [Self; 6] = [
        Self::NotFound,
        Self::PermissionDenied,
        Self::Unavailable,
        Self::TooManyOpenFiles,
        Self::Full,
        Self::CommitUnknown,
    ];

    /// The name in snake case, as Python has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotFound => "not_found",
            Self::PermissionDenied => "permission_denied",
            Self::Unavailable => "unavailable",
            Self::TooManyOpenFiles => "too_many_open_files",
            Self::Full => "full",
            Self::CommitUnknown => "commit_unknown",
        }
    }

    /// An [`Error`](crate::Error) has room for nothing but a message, so that ends in this.
    pub(super) fn mark(self) -> String {
        format!(" [{}]", self.as_str())
    }

    /// The innermost cause that is known, since outer errors are the more general.
    pub(super) fn of(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        let chain = std::iter::successors(Some(error), |error| {
            // The source of an I/O error skips the error that it wraps.
            match error.downcast_ref::<io::Error>() {
                Some(error) => error.get_ref().map(|inner| inner as _),
                None => error.source(),
            }
        });
        chain.filter_map(Self::of_one).last()
    }

    fn of_one(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        use object_store::Error::{Generic, NotFound, PermissionDenied, Unauthenticated};
        if let Some(error) = error.downcast_ref::<io::Error>() {
            return Self::of_io(error);
        }
        if error.is::<object_store::client::HttpError>() {
            return Some(Self::Unavailable);
        }
        if let Some(lance_core::Error::NotFound { .. }) = error.downcast_ref() {
            return Some(Self::NotFound);
        }
        match error.downcast_ref()? {
            NotFound { .. } => Some(Self::NotFound),
            PermissionDenied { .. } | Unauthenticated { .. } => Some(Self::PermissionDenied),
            // The type that holds the status is private to the client.
            Generic { source, .. } => {
                let text = source.to_string();
                match text.split_once("status code: ")?.1.get(..3)?.parse().ok()? {
                    401 | 403 => Some(Self::PermissionDenied),
                    404 => Some(Self::NotFound),
                    408 | 429 | 500.. => Some(Self::Unavailable),
                    _ => None::<Self>,
                }
            }
            _ => None,
        }
    }

    fn of_io(error: &io::Error) -> Option<Self> {
        use io::ErrorKind::*;
        // ENFILE and EMFILE, for which Rust has no kind.
        if cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24)) {
            return Some(Self::TooManyOpenFiles);
        }
        match error.kind() {
            NotFound => Some(Self::NotFound),
            PermissionDenied | ReadOnlyFilesystem => Some(Self::PermissionDenied),
            StorageFull | QuotaExceeded | FileTooLarge => Some(Self::Full),
            TimedOut
            | ConnectionRefused
            | ConnectionReset
            | ConnectionAborted
            | NetworkDown
            | NetworkUnreachable
            | HostUnreachable
            | StaleNetworkFileHandle => Some(Self::Unavailable),
            _ => None,
        }
    }
}
