//! Why a file gives no rows.

use arrow::error::ArrowError;

use crate::Error;

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Why a file gives no rows, and whether another reader may do better.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// It is damaged or too large, or no table can hold it.
    Failed(String),
    /// It is sound, but has something that we do not decode.
    Declined(String),
    /// We cannot follow its structure, which may be damaged.
    Suspect(String),
    /// It is in neither of NetCDF's formats.
    OtherFormat,
}

impl Refusal {
    pub(super) fn declined(what: impl std::fmt::Display) -> Self {
        Self::Declined(what.to_string())
    }

    /// The same refusal, with the variable at fault in front.
    pub(super) fn about(mut self, variable: &str) -> Self {
        if let Self::Failed(reason) | Self::Declined(reason) | Self::Suspect(reason) = &mut self {
            *reason = format!("variable '{variable}': {reason}");
        }
        self
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<ArrowError> for Refusal {
    fn from(error: ArrowError) -> Self {
        Error::from(error).into()
    }
}
