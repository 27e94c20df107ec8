//! Dimensions to and from Python.

use lance_nd::internal::row::Dimension;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::name_of;

fn dimension(name: &Bound<'_, PyAny>, size: &Bound<'_, PyAny>) -> PyResult<Dimension> {
    let name = name_of(name, "dimension")?;
    match size.extract::<u32>() {
        Ok(size) => Ok(Dimension { name, size }),
        Err(error) if error.is_instance_of::<PyTypeError>(size.py()) => Err(PyTypeError::new_err(
            format!("the size of dimension '{name}' must be an int, but got {size:?}"),
        )),
        Err(_) => Err(PyValueError::new_err(format!(
            "the size of dimension '{name}' must be from 0 to {}, but got {size}",
            u32::MAX
        ))),
    }
}

/// Reads a mapping of names to sizes, or (name, size) pairs.
pub(super) fn from_sizes(sizes: &Bound<'_, PyAny>) -> PyResult<Vec<Dimension>> {
    let pairs = match sizes.hasattr("items")? {
        true => sizes.call_method0("items")?,
        false => sizes.clone(),
    };
    let dims = pairs.try_iter()?.map(|pair| {
        let pair = pair?;
        match pair.extract::<Vec<Bound<'_, PyAny>>>().as_deref() {
            Ok([name, size]) => dimension(name, size),
            _ => Err(PyTypeError::new_err(format!(
                "dims must be a dict or (name, size) pairs, but got the item {pair:?}"
            ))),
        }
    });
    dims.collect()
}

/// Gives `names` to the axes of a NumPy array. A lone `str` is one name.
pub(super) fn from_names(
    names: &Bound<'_, PyAny>,
    array: &Bound<'_, PyAny>,
) -> PyResult<Vec<Dimension>> {
    let shape = array.getattr(pyo3::intern!(array.py(), "shape"))?;
    let shape = shape.cast::<PyTuple>()?;
    let names: Vec<_> = match names.is_instance_of::<PyString>() {
        true => vec![names.clone()],
        false => names.try_iter()?.collect::<PyResult<_>>()?,
    };
    if names.len() != shape.len() {
        return Err(PyValueError::new_err(format!(
            "{} dimension names for an array of shape {shape}",
            names.len()
        )));
    }
    let axes = names.iter().zip(shape.iter());
    axes.map(|(name, size)| dimension(name, &size)).collect()
}

pub(super) fn to_sizes<'py>(py: Python<'py>, dims: &[Dimension]) -> PyResult<Bound<'py, PyDict>> {
    let sizes = PyDict::new(py);
    for dim in dims {
        sizes.set_item(&dim.name, dim.size)?;
    }
    Ok(sizes)
}
