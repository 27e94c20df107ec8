//! The class `NdRecordBatch`. Its documentation is in `_native_nd.pyi`.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::ipc::reader::StreamReader;
use lance_nd::internal::convert::{self, Entries, Row};
use lance_nd::internal::row::{NdArray, NdRecordBatch, NullRow, decode_batch, encode_uniform};
use lance_nd::internal::write_stream;
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyDict, PyTuple};

use super::array::PyNdArray;
use super::callbacks::callbacks;
use super::lossless::{self, DescribedDataset};
use super::{attributes, dims, name_of, pyarrow, value_error};
use crate::errors::{NdFormatError, OrRaise, guard};
use crate::ffi::{export_schema, export_stream, import_batches};

type Restored<'py> = (Vec<Bound<'py, PyAny>>, String, bool);

/// One dataset: an `NdArray` per variable, and global attributes.
#[pyclass(name = "NdRecordBatch", module = "lance_nd", mapping, from_py_object)]
#[derive(Clone)]
pub(crate) struct PyNdRecordBatch(pub Row);

impl PyNdRecordBatch {
    fn plain(data: NdRecordBatch) -> Self {
        Self(Row::new(data, None))
    }

    fn encoded(&self) -> PyResult<RecordBatch> {
        encode_uniform(&[&self.0.data]).map_err(value_error)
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
        let variables = variables(columns)?;
        let grid = target.map(dims::from_sizes).transpose()?;
        let row = NdRecordBatch::try_new(variables, attributes::from_py(attrs)?, grid)
            .map_err(value_error)?;
        Ok(Self::plain(row))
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
            rows.extend(decoded.into_iter().map(Self::plain));
        }
        Ok(rows)
    }

    /// The names of the variables.
    fn keys(&self) -> Vec<String> {
        self.0
            .data
            .variables()
            .map(|(name, _)| name.into())
            .collect()
    }

    fn __getitem__(&self, name: &str) -> PyResult<PyNdArray> {
        match self.0.data.get(name) {
            Some(array) => Ok(PyNdArray(array.clone())),
            None => Err(PyKeyError::new_err(name.to_owned())),
        }
    }

    fn __contains__(&self, name: &Bound<'_, PyAny>) -> bool {
        let name = name.extract::<String>();
        name.is_ok_and(|name| self.0.data.get(&name).is_some())
    }

    fn __len__(&self) -> usize {
        self.0.data.variables().len()
    }

    /// A copy of the global attributes.
    #[getter]
    fn attrs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        attributes::to_py(py, &self.0.data.attrs)
    }

    #[setter]
    fn set_attrs(&mut self, py: Python<'_>, attrs: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let attrs = attributes::from_py(attrs)?;
        if let Some(record) = &self.0.record {
            let (old, new) = (&self.0.data.attrs, &attrs);
            let kept = old
                .iter()
                .filter(|(key, value)| new.get(key) == Some(*value));
            let kept: Vec<&str> = kept.map(|(key, _)| key).collect();
            let described = (attributes::to_py(py, new)?,);
            let described = callbacks(py)?.call_method1("describe_attrs", described)?;
            let new = lossless::attrs(described.extract()?)?;
            self.0.record = Some(convert::with_global_attrs(record, new, &kept).or_raise()?);
        }
        self.0.data.attrs = attrs;
        Ok(())
    }

    /// The size of each dimension of the grid that the variables share.
    #[getter]
    fn target<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dims::to_sizes(py, self.0.data.grid())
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
        let data = row.with_grid(dims::from_sizes(target)?);
        Ok(Self(Row::new(
            data.map_err(value_error)?,
            record.map(Arc::from),
        )))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let names = self.keys().into_pyobject(py)?;
        Ok(format!("NdRecordBatch({names}, {})", self.target(py)?))
    }

    fn _arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let arrays = PyDict::new(py);
        for (name, array) in self.0.data.variables() {
            arrays.set_item(name, PyNdArray(array.clone()))?;
        }
        Ok(arrays)
    }

    #[getter(_nbytes)]
    fn nbytes(&self) -> usize {
        self.0.data.used_bytes()
    }

    fn _record<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyBytes>> {
        self.0
            .record
            .as_ref()
            .map(|record| PyBytes::new(py, record))
    }

    fn _with_record(&self, record: &[u8]) -> Self {
        Self(Row {
            record: Some(record.into()),
            ..self.0.clone()
        })
    }

    /// The row of a dataset by the plain rules.
    #[staticmethod]
    fn _plain(
        columns: &Bound<'_, PyDict>,
        attrs: &Bound<'_, PyAny>,
        is_coordinate: Vec<bool>,
    ) -> PyResult<Self> {
        let attrs = attributes::from_py(Some(attrs))?;
        let row = convert::marked(variables(columns)?, attrs, &is_coordinate);
        Ok(Self::plain(row.map_err(value_error)?))
    }

    /// The same row without the marks of coordinates, those that they list, and the indexed ones.
    fn _unmarked(&self) -> PyResult<(Self, Vec<String>, Vec<String>)> {
        let unmarked = convert::unmarked(&self.0.data);
        let (row, listed, indexed) = unmarked.map_err(|it| PyTypeError::new_err(it.to_string()))?;
        Ok((Self::plain(row), listed, indexed))
    }

    /// The row of a dataset by the lossless rules.
    #[staticmethod]
    fn _lossless(dataset: DescribedDataset<'_>, meaning: (bool, bool, bool)) -> PyResult<Self> {
        let (dataset, (masks, times, valid_range)) = (lossless::dataset(dataset)?, meaning);
        let meaning = convert::Meaning {
            masks,
            times,
            valid_range,
        };
        guard(|| {
            convert::meant_row(dataset, None, meaning)
                .map(Self)
                .map_err(value_error)
        })
    }

    /// The variables that the lossless rules took, the JSON of all attributes and encodings, and
    /// whether some variables are left out.
    fn _restored<'py>(&self, py: Python<'py>) -> PyResult<Option<Restored<'py>>> {
        let Some(restored) = guard(|| convert::restore(&self.0).or_raise())? else {
            return Ok(None);
        };
        let variables = restored
            .variables
            .into_iter()
            .map(|it| lossless::restored(py, it));
        Ok(Some((
            variables.collect::<PyResult<_>>()?,
            restored.metadata,
            restored.is_projected,
        )))
    }

    fn _layout(&self) -> PyResult<Option<String>> {
        convert::layout(self.0.record.as_deref()).or_raise()
    }

    fn _position(&self) -> PyResult<Vec<(String, (u64, u64))>> {
        Ok(convert::position(self.0.record.as_deref()).or_raise()?.0)
    }

    fn _with_position(&self, position: Vec<(String, (u64, u64))>) -> PyResult<Self> {
        let record = convert::with_position(self.0.record.as_deref(), Entries(position));
        Ok(self._with_record(&record.or_raise()?))
    }
}

fn variables(columns: &Bound<'_, PyDict>) -> PyResult<Vec<(Arc<str>, NdArray)>> {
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
    Ok(variables)
}

/// Encodes datasets with the same variables as one `pyarrow.RecordBatch`.
#[pyfunction]
pub(super) fn encode_batches(
    py: Python<'_>,
    batches: Vec<PyNdRecordBatch>,
) -> PyResult<Bound<'_, PyAny>> {
    let rows: Vec<_> = batches.iter().map(|batch| &batch.0.data).collect();
    let batch = guard(|| encode_uniform(&rows).map_err(value_error))?;
    pyarrow::record_batch(py, batch)
}
