//! The Python exception classes, and the one mapping from Rust errors to them.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lance_nd::{Error, StorageCause};
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;

create_exception!(
    lance_nd,
    LanceNdError,
    PyException,
    "The base class of the errors that tables and queries raise."
);
create_exception!(
    lance_nd,
    TableNotFoundError,
    LanceNdError,
    "There is no table at the URI."
);
create_exception!(
    lance_nd,
    TableExistsError,
    LanceNdError,
    "There is already a table at the URI."
);
create_exception!(
    lance_nd,
    InvalidTableError,
    LanceNdError,
    "The table or the Arrow data is not in a lance-nd format that this release reads."
);
create_exception!(
    lance_nd,
    SchemaMismatchError,
    LanceNdError,
    "A variable or an attribute does not fit the table."
);
create_exception!(
    lance_nd,
    CommitConflictError,
    LanceNdError,
    "Another writer changed the table in a way that rules this commit out."
);
create_exception!(
    lance_nd,
    NdFormatError,
    PyValueError,
    "Arrow data does not follow the nd-arrow encoding."
);

/// The Python exception for an error, with its `kind` and `storage_cause`.
pub(crate) fn to_py(error: Error) -> PyErr {
    let exception = exception(&error);
    Python::attach(|py| {
        let (value, cause) = (exception.value(py), error.storage_cause());
        value.setattr("kind", error.kind().as_str())?;
        value.setattr("storage_cause", cause.map(StorageCause::as_str))
    })
    .err()
    .unwrap_or(exception)
}

fn exception(error: &Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::TableNotFound(_) => TableNotFoundError::new_err(message),
        Error::TableExists(_) => TableExistsError::new_err(message),
        Error::InvalidTable(_) => InvalidTableError::new_err(message),
        Error::SchemaMismatch(_) => SchemaMismatchError::new_err(message),
        Error::CommitConflict(_) => CommitConflictError::new_err(message),
        Error::InvalidOption(_) => PyValueError::new_err(message),
        _ => LanceNdError::new_err(message),
    }
}

/// Applies [`to_py`] to the error of a result.
pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| to_py(error.into()))
    }
}

/// Runs `work`, and raises a panic as `LanceNdError`.
///
/// PyO3's own `PanicException` is not an `Exception`, so it would pass through the handlers
/// of a program that skips bad inputs.
pub(crate) fn guard<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(from_panic(panic)))
}

/// The exception for a caught panic.
pub(crate) fn from_panic(panic: Box<dyn Any + Send>) -> PyErr {
    to_py(lance_nd::internal::error_from_panic(panic.as_ref()))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    // For the errors that Python code raises.
    for name in ["kind", "storage_cause"] {
        py.get_type::<LanceNdError>().setattr(name, py.None())?;
    }
    for class in [
        py.get_type::<LanceNdError>(),
        py.get_type::<TableNotFoundError>(),
        py.get_type::<TableExistsError>(),
        py.get_type::<InvalidTableError>(),
        py.get_type::<SchemaMismatchError>(),
        py.get_type::<CommitConflictError>(),
        py.get_type::<NdFormatError>(),
    ] {
        module.add(class.name()?, class)?;
    }
    Ok(())
}
