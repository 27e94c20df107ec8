//! Arrow data to and from Python objects, through the Arrow PyCapsule interface.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, RecordBatchReader,
    make_array,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{LanceNdError, OrRaise, guard};

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

type Capsule<'py> = Bound<'py, PyCapsule>;

/// The field of an object with `__arrow_c_schema__`, such as a `pyarrow.DataType`.
pub(crate) fn import_field(object: &Bound<'_, PyAny>) -> PyResult<Field> {
    field_in(&call(object, "__arrow_c_schema__", "an Arrow type")?.extract()?)
}

/// The array of an object with `__arrow_c_array__`.
pub(crate) fn import_array(object: &Bound<'_, PyAny>) -> PyResult<(Field, ArrayRef)> {
    let (schema, array): (Capsule<'_>, Capsule<'_>) =
        call(object, "__arrow_c_array__", "Arrow data")?.extract()?;
    let field = field_in(&schema)?;
    let pointer = array.pointer_checked(Some(ARRAY))?.cast();
    // SAFETY: a capsule of this name holds an ArrowArray, and a consumer may move it out.
    let array = unsafe { FFI_ArrowArray::from_raw(pointer.as_ptr()) };
    if array.is_released() {
        return Err(LanceNdError::new_err("the Arrow array was already read"));
    }
    let array = to_array(array, field.data_type())?;
    Ok((field, array))
}

/// All arrays of an object with `__arrow_c_stream__` or `__arrow_c_array__`.
pub(crate) fn import_chunks(object: &Bound<'_, PyAny>) -> PyResult<(Field, Vec<ArrayRef>)> {
    let chunks = Chunks::new(object)?;
    Ok((chunks.field.clone(), chunks.collect::<PyResult<_>>()?))
}

/// All record batches of an object with `__arrow_c_stream__` or `__arrow_c_array__`.
pub(crate) fn import_batches(object: &Bound<'_, PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let (schema, batches) = read_batches(object)?;
    Ok((schema, batches.collect::<PyResult<_>>()?))
}

/// Like [`import_batches`], but asks the producer for one batch at a time.
pub(crate) fn read_batches<'py>(
    object: &Bound<'py, PyAny>,
) -> PyResult<(
    SchemaRef,
    impl Iterator<Item = PyResult<RecordBatch>> + use<'py>,
)> {
    let chunks = Chunks::new(object)?;
    let DataType::Struct(fields) = chunks.field.data_type() else {
        return Err(PyTypeError::new_err(format!(
            "expected Arrow record batches, got an array of {}",
            chunks.field.data_type()
        )));
    };
    let metadata = chunks.field.metadata().clone();
    let schema = Arc::new(Schema::new_with_metadata(fields.clone(), metadata));
    let batch_schema = schema.clone();
    let batches = chunks.map(move |chunk| {
        let chunk = chunk?;
        if chunk.null_count() > 0 {
            return Err(PyTypeError::new_err(
                "expected Arrow record batches, got a struct array with null rows",
            ));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(chunk.len()));
        let columns = chunk.as_struct().columns().to_vec();
        RecordBatch::try_new_with_options(batch_schema.clone(), columns, &options).or_raise()
    });
    Ok((schema, batches))
}

/// The result of `__arrow_c_schema__` for a field, a schema or a type.
pub(crate) fn export_schema<'py>(
    py: Python<'py>,
    schema: impl TryInto<FFI_ArrowSchema, Error = ArrowError>,
) -> PyResult<Capsule<'py>> {
    // The conversion panics on a name with a NUL character.
    let schema = guard(|| schema.try_into().or_raise())?;
    PyCapsule::new(py, schema, Some(SCHEMA.into()))
}

/// The result of `__arrow_c_array__`.
pub(crate) fn export_array<'py>(
    py: Python<'py>,
    field: &Field,
    array: &dyn Array,
) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
    let array = FFI_ArrowArray::new(&array.to_data());
    Ok((
        export_schema(py, field)?,
        PyCapsule::new(py, array, Some(ARRAY.into()))?,
    ))
}

/// The result of `__arrow_c_stream__`.
pub(crate) fn export_stream(
    py: Python<'_>,
    reader: Box<dyn RecordBatchReader + Send>,
) -> PyResult<Capsule<'_>> {
    // A panic inside the stream's C callback would end the process, so try the schema here.
    export_schema(py, reader.schema().as_ref())?;
    PyCapsule::new(py, FFI_ArrowArrayStream::new(reader), Some(STREAM.into()))
}

/// The arrays of a stream, or a single array.
///
/// Arrow's own stream reader cannot be used: it builds arrays before [`window`] can mend them.
struct Chunks<'py> {
    py: Python<'py>,
    field: Field,
    single: Option<ArrayRef>,
    stream: Option<FFI_ArrowArrayStream>,
}

impl<'py> Chunks<'py> {
    fn new(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        if !object.hasattr("__arrow_c_stream__")? {
            let (field, array) = import_array(object)?;
            return Ok(Self {
                py,
                field,
                single: Some(array),
                stream: None,
            });
        }
        let capsule: Capsule<'_> = object.call_method0("__arrow_c_stream__")?.extract()?;
        let pointer = capsule.pointer_checked(Some(STREAM))?.cast();
        // SAFETY: a capsule of this name holds an ArrowArrayStream, and a consumer may move it out.
        let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr()) };
        let mut schema = FFI_ArrowSchema::empty();
        let get_schema = stream.get_schema;
        pull(py, &mut stream, get_schema, &mut schema)?;
        Ok(Self {
            py,
            field: to_field(&schema)?,
            single: None,
            stream: Some(stream),
        })
    }
}

impl Iterator for Chunks<'_> {
    type Item = PyResult<ArrayRef>;

    fn next(&mut self) -> Option<Self::Item> {
        let Some(mut stream) = self.stream.take() else {
            return self.single.take().map(Ok);
        };
        let mut array = FFI_ArrowArray::empty();
        let get_next = stream.get_next;
        if let Err(error) = pull(self.py, &mut stream, get_next, &mut array) {
            return Some(Err(error));
        }
        if array.is_released() {
            return None;
        }
        self.stream = Some(stream);
        Some(to_array(array, self.field.data_type()))
    }
}

/// Calls one of a stream's callbacks. The GIL is released, since the producer may need it on
/// another thread.
fn pull<T: Send>(
    py: Python<'_>,
    stream: &mut FFI_ArrowArrayStream,
    callback: Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int>,
    out: &mut T,
) -> PyResult<()> {
    let (Some(callback), Some(_)) = (callback, stream.release) else {
        return Err(LanceNdError::new_err("the Arrow stream was already read"));
    };
    // SAFETY: the stream is not released, and `out` is an empty structure for it to fill.
    let code = py.detach(|| unsafe { callback(&mut *stream, out) });
    if code == 0 {
        return py.check_signals();
    }
    // SAFETY: after a failure, the stream gives null or a string that lives until its next call.
    let cause = unsafe {
        match stream.get_last_error.map(|get| get(stream)) {
            Some(text) if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => format!("error code {code}"),
        }
    };
    Err(LanceNdError::new_err(format!(
        "reading the Arrow stream failed: {cause}"
    )))
}

fn call<'py>(
    object: &Bound<'py, PyAny>,
    method: &str,
    expected: &str,
) -> PyResult<Bound<'py, PyAny>> {
    if !object.hasattr(method)? {
        let found = object.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "expected {expected}, got {found}"
        )));
    }
    object.call_method0(method)
}

fn field_in(capsule: &Capsule<'_>) -> PyResult<Field> {
    let pointer = capsule.pointer_checked(Some(SCHEMA))?;
    // SAFETY: a capsule of this name holds an ArrowSchema, and it outlives this borrow.
    to_field(unsafe { pointer.cast::<FFI_ArrowSchema>().as_ref() })
}

fn to_field(schema: &FFI_ArrowSchema) -> PyResult<Field> {
    guard(|| Field::try_from(schema).or_raise())
}

fn to_array(array: FFI_ArrowArray, data_type: &DataType) -> PyResult<ArrayRef> {
    guard(|| {
        // SAFETY: the producer gave this type for this array.
        let mut data = unsafe { from_ffi_and_data_type(array, data_type.clone()) }.or_raise()?;
        data.align_buffers();
        data.validate().or_raise()?;
        Ok(make_array(window(&data, 0, data.len())))
    })
}

/// Rows `start..start + len` of `data`, with the offset of every struct moved to its children.
///
/// arrow-rs applies the offset of a struct within a sliced struct twice, which gives a panic or
/// the wrong rows.
fn window(data: &ArrayData, start: usize, len: usize) -> ArrayData {
    let children = data.child_data().iter();
    let builder = match data.data_type() {
        DataType::Struct(_) => ArrayData::builder(data.data_type().clone())
            .len(len)
            .nulls(data.nulls().map(|nulls| nulls.slice(start, len)))
            .child_data(
                children
                    .map(|child| window(child, data.offset() + start, len))
                    .collect(),
            ),
        _ => data.slice(start, len).into_builder().child_data(
            children
                .map(|child| window(child, 0, child.len()))
                .collect(),
        ),
    };
    // SAFETY: the same values as in a part of `data`, which was validated.
    unsafe { builder.build_unchecked() }
}
