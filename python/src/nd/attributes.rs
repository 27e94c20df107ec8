//! Attributes to and from Python.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, ListArray, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use lance_nd::internal::row::Attributes;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use super::callbacks::callbacks;
use super::{about, name_of, numpy, pyarrow, text, value_error};
use crate::errors::{OrRaise, guard};
use crate::ffi::import_array;

/// Reads a mapping. `None` is no attributes.
pub(super) fn from_py(mapping: Option<&Bound<'_, PyAny>>) -> PyResult<Attributes> {
    let mut attrs = Attributes::default();
    let Some(mapping) = mapping else {
        return Ok(attrs);
    };
    let dict = match mapping.cast::<PyDict>() {
        Ok(dict) => dict.copy()?,
        Err(_) => {
            let dict = PyDict::new(mapping.py());
            dict.update(mapping.cast()?)?;
            dict
        }
    };
    for (key, value) in dict.iter() {
        set(&mut attrs, &key, &value)?;
    }
    Ok(attrs)
}

pub(super) fn set(
    attrs: &mut Attributes,
    key: &Bound<'_, PyAny>,
    value: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let key = name_of(key, "attribute")?;
    let stored = self::value(&key, value)?;
    attrs.set(&key, stored).map_err(value_error)
}

/// The one element that the attribute `key` is stored as.
pub(super) fn value(key: &str, value: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    guard(|| to_arrow(value))
        .map_err(|error| about(value.py(), error, &format!("attribute '{key}'")))
}

fn to_arrow(value: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let py = value.py();
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Arc::new(StringArray::from_iter_values([text.to_str()?])));
    }
    if let Ok(bytes) = value.cast::<PyBytes>() {
        let text = text::decode(py, bytes.as_bytes())?;
        return Ok(Arc::new(StringArray::from_iter_values([text])));
    }
    if let Ok(flag) = value.cast::<PyBool>() {
        return Ok(Arc::new(BooleanArray::from(vec![flag.is_true()])));
    }
    if let Ok(number) = value.cast::<PyFloat>() {
        return Ok(Arc::new(Float64Array::from(vec![number.value()])));
    }
    if value.is_instance_of::<PyInt>() {
        let number = value.extract::<i64>();
        let number = number.map_err(|_| PyTypeError::new_err("the int does not fit in int64"))?;
        return Ok(Arc::new(Int64Array::from(vec![number])));
    }
    if numpy::is_scalar(value)? {
        let scalar = numpy::to_arrow(value)?;
        return match scalar.null_count() {
            0 => Ok(scalar),
            _ => Err(PyValueError::new_err("NaT is not a value")),
        };
    }
    let array = callbacks(py)?.call_method1(intern!(py, "attribute_array"), (value,))?;
    if array.hasattr(intern!(py, "__arrow_c_array__"))? {
        return Ok(import_array(&array)?.1);
    }
    let items = numpy::to_arrow(&array)?;
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths([items.len()]);
    Ok(Arc::new(
        ListArray::try_new(item, offsets, items, None).or_raise()?,
    ))
}

pub(crate) fn to_py<'py>(py: Python<'py>, attrs: &Attributes) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (key, value) in attrs.iter() {
        dict.set_item(key, from_arrow(py, value)?)?;
    }
    Ok(dict)
}

fn from_arrow<'py>(py: Python<'py>, value: &ArrayRef) -> PyResult<Bound<'py, PyAny>> {
    match value.data_type() {
        DataType::Utf8 => value.as_string::<i32>().value(0).into_bound_py_any(py),
        DataType::LargeUtf8 => value.as_string::<i64>().value(0).into_bound_py_any(py),
        DataType::Boolean => value.as_boolean().value(0).into_bound_py_any(py),
        DataType::Int64 => value
            .as_primitive::<Int64Type>()
            .value(0)
            .into_bound_py_any(py),
        DataType::Float64 => value
            .as_primitive::<Float64Type>()
            .value(0)
            .into_bound_py_any(py),
        DataType::List(item) if numpy::has_dtype(item.data_type()) => {
            let items = value.as_list::<i32>().value(0);
            numpy::masked(numpy::from_arrow(
                &PyTuple::new(py, [items.len()])?,
                &items,
            )?)
        }
        other if numpy::has_dtype(other) => {
            let (scalar, _) = numpy::from_arrow(&PyTuple::empty(py), value)?;
            scalar.get_item(PyTuple::empty(py))
        }
        _ => pyarrow::array(py, value.clone())?
            .get_item(0)?
            .call_method0("as_py"),
    }
}
