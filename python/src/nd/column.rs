//! The class `NdColumn`. Its documentation is in `_native_nd.pyi`.

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::Field;
use lance_nd::internal::row::{NdArray, decode_column, encode_column};
use lance_nd::nd::{attr_fields, is_variable, value_type, variable_field};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator, PyList};

use super::array::PyNdArray;
use super::pyarrow::{self, Capsules};
use super::value_error;
use crate::errors::{NdFormatError, OrRaise, guard};
use crate::ffi::{export_array, export_schema, import_chunks};

/// The name of a column that stands alone.
pub(super) const FIELD_NAME: &str = "nd";

/// An Arrow array, or the chunks of a stream as one array.
pub(super) fn import_whole(object: &Bound<'_, PyAny>) -> PyResult<(Field, ArrayRef)> {
    let (field, chunks) = import_chunks(object)?;
    let chunks: Vec<&dyn Array> = chunks.iter().map(|chunk| chunk.as_ref()).collect();
    let array = guard(|| match chunks.is_empty() {
        true => Ok(new_empty_array(field.data_type())),
        false => concat(&chunks).or_raise(),
    })?;
    Ok((field, array))
}

/// One variable over many datasets: an Arrow column with an `NdArray` or a null in each row.
#[pyclass(name = "NdColumn", module = "lance_nd", frozen)]
pub(super) struct PyNdColumn {
    field: Field,
    array: ArrayRef,
    rows: Vec<Option<NdArray>>,
}

impl PyNdColumn {
    fn new(field: Field, array: ArrayRef) -> PyResult<Self> {
        let rows = decode_column(&field, &array).map_err(value_error)?;
        Ok(Self { field, array, rows })
    }
}

#[pymethods]
impl PyNdColumn {
    /// Encodes arrays of one type. `None` gives a null row.
    #[staticmethod]
    fn from_arrays(items: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut arrays = Vec::new();
        for item in items.try_iter()? {
            arrays.push(item?.extract::<Option<PyNdArray>>()?);
        }
        let rows: Vec<_> = arrays.iter().map(|row| Some(&row.as_ref()?.0)).collect();
        let (field, array) = guard(|| encode_column(FIELD_NAME, &rows).map_err(value_error))?;
        Self::new(field, array)
    }

    /// Reads and checks an Arrow array in the nd-arrow layout.
    #[staticmethod]
    fn from_arrow(obj: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (field, array) = import_whole(obj)?;
        if is_variable(&field) {
            return Self::new(field.with_name(FIELD_NAME), array);
        }
        // A pyarrow array has no field, so it has lost the mark that its column had.
        let data_type = field.data_type();
        let Some(item) = value_type(data_type) else {
            return Err(NdFormatError::new_err(format!(
                "expected an nd column, but got an array of {data_type}"
            )));
        };
        let marked = variable_field(FIELD_NAME, item.clone(), attr_fields(data_type));
        Self::new(marked.with_data_type(data_type.clone()), array)
    }

    /// The column as a `pyarrow.StructArray`.
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        pyarrow::array(py, self.array.clone())
    }

    /// The number of null rows.
    #[getter]
    fn null_count(&self) -> usize {
        self.array.null_count()
    }

    fn __len__(&self) -> usize {
        self.rows.len()
    }

    fn __getitem__(&self, index: isize) -> PyResult<Option<PyNdArray>> {
        let count = self.rows.len();
        let position = usize::try_from(index).ok();
        let position = position.or_else(|| count.checked_add_signed(index));
        match position.and_then(|position| self.rows.get(position)) {
            Some(row) => Ok(row.clone().map(PyNdArray)),
            None => Err(PyIndexError::new_err(format!(
                "index {index} is out of range for {count} rows"
            ))),
        }
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        let rows = self.rows.iter().map(|row| row.clone().map(PyNdArray));
        PyList::new(py, rows)?.try_iter()
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Capsules<'py>> {
        let _ = requested_schema;
        export_array(py, &self.field, &self.array)
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        export_schema(py, &self.field)
    }

    fn __repr__(&self) -> String {
        let (rows, nulls) = (self.rows.len(), self.null_count());
        format!("NdColumn({rows} rows, {nulls} null)")
    }
}
