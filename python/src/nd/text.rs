//! Text between NumPy's three forms (`S`, `U` and objects) and Arrow's UTF-8.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, GenericStringArray, OffsetSizeTrait, StringArray};
use lance_nd::internal::convert::{Element, Packing, TextForm, TextPacker};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyFloat, PyList, PyString};

use super::numpy::bytes_of;
use super::value_error;
use crate::errors::OrRaise;

/// `None` if the object is neither text nor missing.
fn element<'a>(item: &'a Bound<'_, PyAny>) -> PyResult<Option<Element<'a>>> {
    Ok(if let Ok(bytes) = item.cast::<PyBytes>() {
        Some(Element::Bytes(bytes.as_bytes()))
    } else if let Ok(text) = item.cast::<PyString>() {
        Some(Element::Str(text.to_str()?))
    } else if item.is_none() {
        Some(Element::None)
    } else {
        (item.extract::<f64>().is_ok_and(f64::is_nan)).then_some(Element::NaN)
    })
}

/// UTF-8 bytes as text, or Python's own `UnicodeDecodeError`.
pub(super) fn decode<'a>(py: Python<'_>, bytes: &'a [u8]) -> PyResult<Cow<'a, str>> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Ok(text.into()),
        Err(_) => {
            let text = PyBytes::new(py, bytes).call_method0("decode")?;
            Ok(text.extract::<String>()?.into())
        }
    }
}

/// The text of an array whose type string is `code`, or `None` if it holds something else.
pub(super) fn pack(
    array: &Bound<'_, PyAny>,
    code: &str,
    packing: Packing,
) -> PyResult<Option<(ArrayRef, TextForm)>> {
    if !code.starts_with(['S', 'U', 'O']) {
        return Ok(None);
    }
    let py = array.py();
    let count: usize = array.getattr(intern!(py, "size"))?.extract()?;
    let mut packer = TextPacker::new(packing, count);
    let mut push = |element: Element<'_>| {
        packer.push(element, 1).or_else(|error| {
            if let (Element::Bytes(bytes), Packing::Plain) = (element, packing) {
                decode(py, bytes)?;
            }
            Err(value_error(error))
        })
    };
    if code.starts_with('O') {
        let flat = array.call_method0(intern!(py, "ravel"))?;
        let items = flat.call_method0(intern!(py, "tolist"))?;
        for item in items.cast::<PyList>()?.iter() {
            let Some(element) = element(&item)? else {
                return Ok(None);
            };
            push(element)?;
        }
        return Ok(Some(packer.finish()));
    }
    let (memory, is_bytes) = (bytes_of(array)?, code.starts_with('S'));
    let width = memory.len() / count.max(1);
    let mut text = String::new();
    for index in 0..count {
        // NumPy fills the unused end of an element with zeros.
        let element = &memory[index * width..][..width];
        let used = element.iter().rposition(|&byte| byte != 0);
        let used = used.map_or(0, |last| last + 1);
        if is_bytes {
            push(Element::Bytes(&element[..used]))?;
            continue;
        }
        text.clear();
        for &unit in element[..used.next_multiple_of(4)].as_chunks::<4>().0 {
            text.push(char::from_u32(u32::from_ne_bytes(unit)).ok_or_else(|| {
                PyValueError::new_err("the text has a lone surrogate, which UTF-8 cannot hold")
            })?);
        }
        push(Element::Str(&text))?;
    }
    Ok(Some(packer.finish()))
}

/// The original objects of text that [`pack`] read.
pub(super) fn unpack<'py>(
    py: Python<'py>,
    values: &StringArray,
    form: &TextForm,
) -> PyResult<Bound<'py, PyList>> {
    let nan = PyFloat::new(py, f64::NAN).into_any();
    let mut items = Vec::with_capacity(values.len());
    let unpacked = form.unpack(values, |element| {
        items.push(match element {
            Element::Str(text) => PyString::new(py, text).into_any(),
            Element::Bytes(bytes) => PyBytes::new(py, bytes).into_any(),
            Element::NaN => nan.clone(),
            Element::None => py.None().into_bound(py),
        })
    });
    unpacked.or_raise()?;
    PyList::new(py, items)
}

/// The type string and the memory of a `U` array that is just wide enough.
pub(super) fn to_unicode<'py, O: OffsetSizeTrait>(
    py: Python<'py>,
    values: &GenericStringArray<O>,
) -> PyResult<(String, Bound<'py, PyByteArray>)> {
    let lengths = values.iter().flatten().map(|text| text.chars().count());
    let width = lengths.max().unwrap_or(0).max(1);
    let memory = PyByteArray::new_with(py, values.len() * width * 4, |memory| {
        for (element, text) in memory.chunks_exact_mut(width * 4).zip(values) {
            let units = element.as_chunks_mut::<4>().0.iter_mut();
            for (unit, character) in units.zip(text.unwrap_or_default().chars()) {
                *unit = u32::from(character).to_ne_bytes();
            }
        }
        Ok(())
    })?;
    Ok((format!("U{width}"), memory))
}
