//! The class `NdRecordBatch`. Its documentation is in `_native_nd.pyi`.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::ipc::reader::StreamReader;
use lance_nd::internal::row::{NdRecordBatch, NullRow, decode_batch, encode_uniform};
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyDict, PyTuple};

use super::array::PyNdArray;
use super::callbacks::callbacks;
use super::{attributes, dims, name_of, pyarrow, value_error};
use crate::errors::{NdFormatError, OrRaise, guard};
use crate::ffi::{export_schema, export_stream, import_batches};
use crate::packed::write_stream;

/// One dataset: an `NdArray` per variable, and global attributes.
#[pyclass(name = "NdRecordBatch", module = "lance_nd", mapping, from_py_object)]
#[derive(Clone)]
pub(crate) struct PyNdRecordBatch {
    pub(super) row: NdRecordBatch,
    /// What `to_xarray` needs to undo a lossless conversion. Only Python reads it.
    pub(super) record: Option<Arc<[u8]>>,
}

impl PyNdRecordBatch {
    fn encoded(&self) -> PyResult<RecordBatch> {
        encode_uniform(&[&self.row]).map_err(value_error)
    }
}

#[pymethods]
impl PyNdRecordBatch {
    #[new]
    #[pyo3(signature = (columns, attrs=None, target=None))]
    fn new(
        columns: &Bound<'_, PyDict>,
        attrs: Option<&Bound<'_, PyAny>>,
        target: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut variables = Vec::with_capacity(columns.len());
        for (name, array) in columns.iter() {
            let name = name_of(&name, "variable")?;
            let Ok(array) = array.extract::<PyNdArray>() else {
                return Err(PyTypeError::new_err(format!(
                    "variable '{name}' must be an NdArray, but got {}",
                    array.get_type().name()?
                )));
            };
            variables.push((name.into(), array.0));
        }
        let grid = target.map(dims::from_sizes).transpose()?;
        let row = NdRecordBatch::try_new(variables, attributes::from_py(attrs)?, grid)
            .map_err(value_error)?;
        Ok(Self { row, record: None })
    }

    /// Converts a `Dataset`, or a `DataArray` with its coordinates.
    #[staticmethod]
    fn from_xarray<'py>(dataset: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        callbacks(dataset.py())?.call_method1("row_from_xarray", (dataset,))
    }

    /// Decodes each row of an Arrow batch, table or stream.
    #[staticmethod]
    fn from_arrow(obj: &Bound<'_, PyAny>) -> PyResult<Vec<Self>> {
        let mut rows = Vec::new();
        for batch in import_batches(obj)?.1 {
            let decoded =
                guard(|| decode_batch(&batch, NullRow::MissingScalar).map_err(value_error))?;
            rows.extend(decoded.into_iter().map(|row| Self { row, record: None }));
        }
        Ok(rows)
    }

    /// The names of the variables.
    fn keys(&self) -> Vec<String> {
        self.row.variables().map(|(name, _)| name.into()).collect()
    }

    fn __getitem__(&self, name: &str) -> PyResult<PyNdArray> {
        match self.row.get(name) {
            Some(array) => Ok(PyNdArray(array.clone())),
            None => Err(PyKeyError::new_err(name.to_owned())),
        }
    }

    fn __contains__(&self, name: &Bound<'_, PyAny>) -> bool {
        let name = name.extract::<String>();
        name.is_ok_and(|name| self.row.get(&name).is_some())
    }

    fn __len__(&self) -> usize {
        self.row.variables().len()
    }

    /// A copy of the global attributes.
    #[getter]
    fn attrs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        attributes::to_py(py, &self.row.attrs)
    }

    #[setter]
    fn set_attrs(&mut self, py: Python<'_>, attrs: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let attrs = attributes::from_py(attrs)?;
        if let Some(record) = self._record(py) {
            let (old, new) = (&self.row.attrs, &attrs);
            let kept = old
                .iter()
                .filter(|(key, value)| new.get(key) == Some(*value));
            let kept: Vec<&str> = kept.map(|(key, _)| key).collect();
            let record = callbacks(py)?.call_method1(
                "with_global_attrs",
                (record, attributes::to_py(py, new)?, kept),
            )?;
            self.record = Some(record.cast::<PyBytes>()?.as_bytes().into());
        }
        self.row.attrs = attrs;
        Ok(())
    }

    /// The size of each dimension of the grid that the variables share.
    #[getter]
    fn target<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dims::to_sizes(py, self.row.grid())
    }

    /// The `xarray.Dataset`.
    fn to_xarray<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        callbacks(slf.py())?.call_method1("to_dataset", (slf,))
    }

    /// A `pyarrow.RecordBatch` of one row.
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        pyarrow::record_batch(py, self.encoded()?)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let _ = requested_schema;
        let batch = self.encoded()?;
        let schema = batch.schema();
        export_stream(py, Box::new(RecordBatchIterator::new([Ok(batch)], schema)))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        export_schema(py, self.encoded()?.schema().as_ref())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let batch = self.encoded()?;
        let stream = PyBytes::new(py, &guard(|| write_stream(&batch).or_raise())?);
        let arguments = (stream, self.target(py)?, self._record(py));
        (py.get_type::<Self>().getattr("_unpickle")?, arguments).into_pyobject(py)
    }

    #[staticmethod]
    #[pyo3(signature = (stream, target, record))]
    fn _unpickle(
        stream: &[u8],
        target: &Bound<'_, PyAny>,
        record: Option<&[u8]>,
    ) -> PyResult<Self> {
        let rows = guard(|| {
            let mut reader = StreamReader::try_new(Cursor::new(stream), None).or_raise()?;
            match reader.next().transpose().or_raise()? {
                Some(batch) => decode_batch(&batch, NullRow::MissingScalar).map_err(value_error),
                None => Ok(Vec::new()),
            }
        })?;
        let row = rows.into_iter().next();
        let row = row.ok_or_else(|| NdFormatError::new_err("the pickle holds no dataset"))?;
        Ok(Self {
            row: row
                .with_grid(dims::from_sizes(target)?)
                .map_err(value_error)?,
            record: record.map(Arc::from),
        })
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let names = self.keys().into_pyobject(py)?;
        Ok(format!("NdRecordBatch({names}, {})", self.target(py)?))
    }

    fn _arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let arrays = PyDict::new(py);
        for (name, array) in self.row.variables() {
            arrays.set_item(name, PyNdArray(array.clone()))?;
        }
        Ok(arrays)
    }

    #[getter(_nbytes)]
    fn nbytes(&self) -> usize {
        self.row.used_bytes()
    }

    fn _record<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyBytes>> {
        self.record.as_ref().map(|record| PyBytes::new(py, record))
    }

    fn _with_record(&self, record: &[u8]) -> Self {
        Self {
            row: self.row.clone(),
            record: Some(record.into()),
        }
    }
}

/// Encodes datasets with the same variables as one `pyarrow.RecordBatch`.
#[pyfunction]
pub(super) fn encode_batches(
    py: Python<'_>,
    batches: Vec<PyNdRecordBatch>,
) -> PyResult<Bound<'_, PyAny>> {
    let rows: Vec<_> = batches.iter().map(|batch| &batch.row).collect();
    let batch = guard(|| encode_uniform(&rows).map_err(value_error))?;
    pyarrow::record_batch(py, batch)
}
