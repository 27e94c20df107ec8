//! Values between NumPy and Arrow.
//!
//! The stable ABI of Python 3.10 has no buffer protocol, so values pass through `bytes` on the
//! way in and `bytearray` on the way out. Only a large array for a writer is used where it lies.

use std::ptr::NonNull;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BooleanArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, TimeUnit};
use lance_nd::internal::convert::Packing;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyTuple, PyType};

use super::callbacks::callbacks;
use super::text;
use crate::errors::OrRaise;

/// NumPy's type strings, without the byte order, of the types that Arrow lays out alike.
static FIXED_WIDTH: [(&str, DataType); 19] = [
    ("f4", DataType::Float32),
    ("f8", DataType::Float64),
    ("f2", DataType::Float16),
    ("i1", DataType::Int8),
    ("i2", DataType::Int16),
    ("i4", DataType::Int32),
    ("i8", DataType::Int64),
    ("u1", DataType::UInt8),
    ("u2", DataType::UInt16),
    ("u4", DataType::UInt32),
    ("u8", DataType::UInt64),
    ("M8[ns]", DataType::Timestamp(TimeUnit::Nanosecond, None)),
    ("M8[us]", DataType::Timestamp(TimeUnit::Microsecond, None)),
    ("M8[ms]", DataType::Timestamp(TimeUnit::Millisecond, None)),
    ("M8[s]", DataType::Timestamp(TimeUnit::Second, None)),
    ("m8[ns]", DataType::Duration(TimeUnit::Nanosecond)),
    ("m8[us]", DataType::Duration(TimeUnit::Microsecond)),
    ("m8[ms]", DataType::Duration(TimeUnit::Millisecond)),
    ("m8[s]", DataType::Duration(TimeUnit::Second)),
];
const NATIVE_ORDER: char = if cfg!(target_endian = "big") {
    '>'
} else {
    '<'
};
const NOT_A_TIME: i64 = i64::MIN;
/// From this size, Arrow keeps the `bytes` object instead of copying it.
const SHARED_BYTES: usize = 64 << 10;
/// From this size, [`view`] does not copy an array.
pub(super) const VIEW_BYTES: usize = 1 << 20;

fn ndarray(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    NDARRAY.import(py, "numpy", "ndarray")
}

/// Whether `value` is a NumPy scalar.
pub(super) fn is_scalar(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    static GENERIC: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    value.is_instance(GENERIC.import(value.py(), "numpy", "generic")?)
}

/// `value` as a NumPy array. A masked array stays one.
pub(super) fn as_array<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    match value.is_exact_instance(ndarray(py)?) {
        true => Ok(value.clone()),
        false => py.import("numpy")?.call_method1("asanyarray", (value,)),
    }
}

/// The elements of a NumPy array or scalar, in C order.
pub(super) fn to_arrow(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let py = array.py();
    if (array.is_exact_instance(ndarray(py)?) || is_scalar(array)?)
        && let Some(values) = read(array)?
    {
        return Ok(values);
    }
    let (plain, mask): (Bound<'_, PyAny>, Option<Bound<'_, PyAny>>) = callbacks(py)?
        .call_method1("readable", (array,))?
        .extract()?;
    let Some(values) = read(&plain)? else {
        return Err(PyTypeError::new_err(format!(
            "the nd-arrow encoding cannot hold values of dtype {}",
            array.getattr("dtype")?
        )));
    };
    match mask {
        Some(mask) => nullif(&values, &booleans(&bytes_of(&mask)?)).or_raise(),
        None => Ok(values),
    }
}

/// Like [`to_arrow`], but a large array may stay in memory that its owner can change.
pub(super) fn view(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let py = array.py();
    if !array.is_exact_instance(ndarray(py)?) {
        return to_arrow(array);
    }
    let bytes: usize = array.getattr(intern!(py, "nbytes"))?.extract()?;
    if bytes < VIEW_BYTES
        || !array
            .getattr("flags")?
            .getattr("c_contiguous")?
            .is_truthy()?
    {
        return to_arrow(array);
    }
    let code = type_code(array)?;
    let data_type = FIXED_WIDTH
        .iter()
        .find(|(known, _)| Some(*known) == code.as_deref());
    let (address, _): (usize, bool) = array
        .getattr("__array_interface__")?
        .get_item("data")?
        .extract()?;
    let start =
        NonNull::new(address as *mut u8).filter(|_| address.is_multiple_of(align_of::<u64>()));
    let Some(((_, data_type), start)) = data_type.zip(start) else {
        return to_arrow(array);
    };
    let owner = Arc::new(std::panic::AssertUnwindSafe(array.clone().unbind()));
    // SAFETY: a contiguous array has `bytes` bytes at its address, and `owner` keeps it alive.
    // NumPy refuses to resize an array to which there is another reference.
    fixed_width(
        unsafe { Buffer::from_custom_allocation(start, bytes, owner) },
        data_type,
    )
}

/// The type string of an array in the machine's byte order, such as `f4` or `S8`.
pub(super) fn type_code(array: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    let py = array.py();
    let dtype = array.getattr(intern!(py, "dtype"))?;
    let code: String = dtype.getattr(intern!(py, "str"))?.extract()?;
    Ok(code.strip_prefix([NATIVE_ORDER, '|']).map(str::to_owned))
}

/// The memory of an array, in C order.
pub(super) fn bytes_of(array: &Bound<'_, PyAny>) -> PyResult<PyBackedBytes> {
    let bytes = array.call_method0(intern!(array.py(), "tobytes"))?;
    Ok(bytes.extract::<PyBackedBytes>()?)
}

/// `None` for an array that Python must prepare first, or that has no Arrow form.
fn read(array: &Bound<'_, PyAny>) -> PyResult<Option<ArrayRef>> {
    let Some(code) = type_code(array)? else {
        return Ok(None);
    };
    if code == "b1" {
        return Ok(Some(Arc::new(booleans(&bytes_of(array)?))));
    }
    let Some((_, data_type)) = FIXED_WIDTH.iter().find(|(known, _)| *known == code) else {
        let packed = text::pack(array, &code, Packing::Plain)?;
        return Ok(packed.map(|(values, _)| values));
    };
    fixed_width(into_buffer(bytes_of(array)?), data_type).map(Some)
}

fn fixed_width(buffer: Buffer, data_type: &DataType) -> PyResult<ArrayRef> {
    let len = buffer.len() / data_type.primitive_width().unwrap_or(1);
    let nulls = data_type.is_temporal().then(|| {
        let ticks = buffer.typed_data::<i64>();
        NullBuffer::new(BooleanBuffer::collect_bool(len, |i| ticks[i] != NOT_A_TIME))
    });
    let data = ArrayData::builder(data_type.clone())
        .len(len)
        .add_buffer(buffer)
        .nulls(nulls.filter(|nulls| nulls.null_count() > 0));
    Ok(make_array(data.build().or_raise()?))
}

fn booleans(bytes: &[u8]) -> BooleanArray {
    BooleanBuffer::collect_bool(bytes.len(), |i| bytes[i] != 0).into()
}

fn into_buffer(bytes: PyBackedBytes) -> Buffer {
    let (start, len) = (NonNull::from(&*bytes).cast::<u8>(), bytes.len());
    if len < SHARED_BYTES || start.align_offset(align_of::<u64>()) != 0 {
        return Buffer::from_slice_ref(&*bytes);
    }
    let owner = Arc::new(std::panic::AssertUnwindSafe(bytes));
    // SAFETY: a `bytes` object neither changes nor moves, and `owner` keeps it alive.
    unsafe { Buffer::from_custom_allocation(start, len, owner) }
}

/// Whether [`from_arrow`] takes values of this type.
pub(super) fn has_dtype(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Boolean | DataType::Utf8 | DataType::LargeUtf8
    ) || FIXED_WIDTH.iter().any(|(_, known)| known == data_type)
}

/// A writable NumPy array, and a mask if some elements are null.
pub(super) type Parts<'py> = (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);

/// The values as a NumPy array of the given shape. What lies under the mask is undefined.
pub(super) fn from_arrow<'py>(
    shape: &Bound<'py, PyTuple>,
    values: &dyn Array,
) -> PyResult<Parts<'py>> {
    let py = shape.py();
    let build = |code: &str, memory: Bound<'py, PyByteArray>| -> PyResult<Bound<'py, PyAny>> {
        ndarray(py)?.call1((shape, code, memory))
    };
    let data = match values.data_type() {
        DataType::Boolean => build("b1", flags(py, values.as_boolean().values(), true)?)?,
        DataType::Utf8 => {
            let (code, memory) = text::to_unicode(py, values.as_string::<i32>())?;
            build(&code, memory)?
        }
        DataType::LargeUtf8 => {
            let (code, memory) = text::to_unicode(py, values.as_string::<i64>())?;
            build(&code, memory)?
        }
        other => {
            let Some((code, _)) = FIXED_WIDTH.iter().find(|(_, known)| known == other) else {
                return Err(PyTypeError::new_err(format!(
                    "NumPy has no dtype for the Arrow type {other}; read `values` instead"
                )));
            };
            let (data, width) = (values.to_data(), other.primitive_width().unwrap_or(1));
            let bytes = &data.buffers()[0][data.offset() * width..][..data.len() * width];
            build(code, PyByteArray::new(py, bytes))?
        }
    };
    let mask = match values.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => Some(build("b1", flags(py, nulls.inner(), false)?)?),
        None => None,
    };
    Ok((data, mask))
}

/// A masked array if there is a mask.
pub(super) fn masked<'py>((data, mask): Parts<'py>) -> PyResult<Bound<'py, PyAny>> {
    let Some(mask) = mask else { return Ok(data) };
    callbacks(data.py())?.call_method1("masked", (data, mask))
}

/// One byte per bit: 1 where the bit equals `set`.
fn flags<'py>(
    py: Python<'py>,
    bits: &BooleanBuffer,
    set: bool,
) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, bits.len(), |bytes| {
        for (byte, bit) in bytes.iter_mut().zip(bits) {
            *byte = u8::from(bit == set);
        }
        Ok(())
    })
}
