//! The class `NdArray`. Its documentation is in `_native_nd.pyi`.

use arrow::array::ArrayRef;
use lance_nd::internal::row::{Attributes, Dimension, NdArray, encode_column};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::callbacks::callbacks;
use super::pyarrow::{self, Capsules};
use super::{attributes, column, dims, numpy, value_error};
use crate::ffi::export_array;

/// One variable: flat Arrow values in C order, named dimensions and attributes.
#[pyclass(name = "NdArray", module = "lance_nd", eq, from_py_object)]
#[derive(Clone, PartialEq)]
pub(super) struct PyNdArray(pub NdArray);

impl PyNdArray {
    fn build(values: ArrayRef, dims: Vec<Dimension>, attrs: Attributes) -> PyResult<Self> {
        NdArray::try_new(values, dims, attrs)
            .map(Self)
            .map_err(value_error)
    }
}

#[pymethods]
impl PyNdArray {
    #[new]
    #[pyo3(signature = (values, dims, attrs=None))]
    fn new(
        values: &Bound<'_, PyAny>,
        dims: &Bound<'_, PyAny>,
        attrs: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let (_, values) = column::import_whole(values)?;
        Self::build(values, dims::from_sizes(dims)?, attributes::from_py(attrs)?)
    }

    /// Converts a NumPy array, given one name per axis.
    #[staticmethod]
    #[pyo3(signature = (arr, dims, attrs=None))]
    fn from_numpy(
        arr: &Bound<'_, PyAny>,
        dims: &Bound<'_, PyAny>,
        attrs: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let array = numpy::as_array(arr)?;
        let dims = dims::from_names(dims, &array)?;
        Self::build(numpy::to_arrow(&array)?, dims, attributes::from_py(attrs)?)
    }

    /// Like `from_numpy`, for a row that goes to a writer: a large array is not copied.
    #[staticmethod]
    #[pyo3(name = "_view_numpy")]
    fn view_numpy(
        arr: &Bound<'_, PyAny>,
        dims: &Bound<'_, PyAny>,
        attrs: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let array = numpy::as_array(arr)?;
        let dims = dims::from_names(dims, &array)?;
        Self::build(numpy::view(&array)?, dims, attributes::from_py(attrs)?)
    }

    /// Converts a `DataArray`, without its coordinates.
    #[staticmethod]
    fn from_xarray<'py>(data_array: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        callbacks(data_array.py())?.call_method1("array_from_xarray", (data_array,))
    }

    /// The names of the dimensions.
    #[getter]
    fn dims<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.dims().iter().map(|dim| &dim.name))
    }

    /// The sizes of the dimensions.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.dims().iter().map(|dim| dim.size))
    }

    /// The size of each dimension, by name.
    #[getter]
    fn sizes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dims::to_sizes(py, self.0.dims())
    }

    /// The number of dimensions.
    #[getter]
    fn ndim(&self) -> usize {
        self.0.dims().len()
    }

    /// The Arrow type of the values, as pyarrow prints it.
    #[getter]
    fn dtype(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.values(py)?.getattr("type")?.to_string())
    }

    /// The values as a flat `pyarrow.Array`.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        pyarrow::array(py, self.0.values().clone())
    }

    /// A copy of the attributes.
    #[getter]
    fn attrs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        attributes::to_py(py, &self.0.attrs)
    }

    #[setter]
    fn set_attrs(&mut self, attrs: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        self.0.attrs = attributes::from_py(attrs)?;
        Ok(())
    }

    /// Adds or replaces one attribute.
    fn set_attr(&mut self, name: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        attributes::set(&mut self.0.attrs, name, value)
    }

    /// Removes one attribute.
    fn del_attr(&mut self, name: &str) -> PyResult<()> {
        match self.0.attrs.remove(name) {
            true => Ok(()),
            false => Err(PyKeyError::new_err(name.to_owned())),
        }
    }

    /// The same values with other attributes.
    #[pyo3(signature = (attrs))]
    fn with_attrs(&self, attrs: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let mut copy = self.clone();
        copy.set_attrs(attrs)?;
        Ok(copy)
    }

    /// The same values and attributes under other dimensions.
    fn reshape(&self, dims: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (values, attrs) = (self.0.values().clone(), self.0.attrs.clone());
        Self::build(values, dims::from_sizes(dims)?, attrs)
    }

    /// A NumPy copy of the values, masked if some are missing.
    fn to_numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        numpy::masked(self._data_and_mask(py)?)
    }

    /// A `DataArray`, with NaN or NaT for missing values.
    #[pyo3(signature = (name=None))]
    fn to_xarray<'py>(
        slf: &Bound<'py, Self>,
        name: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        callbacks(slf.py())?.call_method1("array_to_xarray", (slf, name))
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Capsules<'py>> {
        let _ = requested_schema;
        let (field, array) =
            encode_column(column::FIELD_NAME, &[Some(&self.0)]).map_err(value_error)?;
        export_array(py, &field, &array)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (self.values(py)?, self.sizes(py)?, self.attrs(py)?).into_pyobject(py)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("NdArray({}, {})", self.dtype(py)?, self.sizes(py)?))
    }

    fn _data_and_mask<'py>(&self, py: Python<'py>) -> PyResult<numpy::Parts<'py>> {
        numpy::from_arrow(&self.shape(py)?, self.0.values())
    }
}

/// An `NdArray` of one dimension.
pub(crate) fn flat_array(
    py: Python<'_>,
    values: arrow::array::ArrayRef,
) -> PyResult<Bound<'_, PyAny>> {
    let (name, size) = ("cells".into(), u32::try_from(values.len())?);
    let dims = vec![lance_nd::internal::row::Dimension { name, size }];
    let array = NdArray::try_new(values, dims, Default::default()).map_err(value_error)?;
    Ok(Bound::new(py, PyNdArray(array))?.into_any())
}
