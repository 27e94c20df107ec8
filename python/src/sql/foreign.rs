//! Our providers and functions as capsules for datafusion-python.

use std::ffi::CStr;
use std::sync::Arc;

use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion_ffi::proto::logical_extension_codec::FFI_LogicalExtensionCodec;
use datafusion_ffi::table_provider::{FFI_TableProvider, ForeignTableProvider};
use datafusion_ffi::table_provider_factory::FFI_TableProviderFactory;
use datafusion_ffi::udaf::FFI_AggregateUDF;
use datafusion_ffi::udf::FFI_ScalarUDF;
use datafusion_ffi::udtf::FFI_TableFunction;
use lance_nd::internal::runtime;
use lance_nd::sql::{with_changers, with_readers};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::OrRaise;

type Capsule<'py> = Bound<'py, PyCapsule>;

fn capsule<'py, T: Send + 'static>(
    py: Python<'py>,
    name: &CStr,
    value: T,
) -> PyResult<Capsule<'py>> {
    PyCapsule::new(py, value, Some(name.to_owned()))
}

/// The codec of a session. datafusion-python passes the session, or the codec's capsule.
fn codec(session: &Bound<'_, PyAny>) -> PyResult<FFI_LogicalExtensionCodec> {
    let capsule = match session.cast::<PyCapsule>() {
        Ok(capsule) => capsule.clone(),
        Err(_) => session
            .call_method0("__datafusion_logical_extension_codec__")?
            .cast_into()?,
    };
    let pointer = capsule.pointer_checked(Some(c"datafusion_logical_extension_codec"))?;
    // SAFETY: a capsule of this name holds this type, and `capsule` keeps it alive. The Python
    // side has checked the major version, within which the layout is fixed.
    Ok(unsafe { pointer.cast::<FFI_LogicalExtensionCodec>().as_ref() }.clone())
}

pub(super) fn export_provider<'py>(
    provider: Arc<dyn TableProvider>,
    session: &Bound<'py, PyAny>,
) -> PyResult<Capsule<'py>> {
    let runtime = Some(runtime::handle().or_raise()?);
    let provider = FFI_TableProvider::new_with_ffi_codec(provider, true, runtime, codec(session)?);
    capsule(session.py(), c"datafusion_table_provider", provider)
}

/// A session that holds nothing but lance-nd.
fn installed(writes: bool) -> SessionState {
    let readers = with_readers(SessionStateBuilder::new());
    let builder = if writes {
        with_changers(readers)
    } else {
        readers
    };
    builder.build()
}

#[pyclass(frozen)]
pub(super) struct PyScalarFunction(Arc<ScalarUDF>);

#[pymethods]
impl PyScalarFunction {
    fn __datafusion_scalar_udf__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        let function = FFI_ScalarUDF::from(Arc::clone(&self.0));
        capsule(py, c"datafusion_scalar_udf", function)
    }
}

#[pyfunction]
pub(super) fn scalar_functions() -> Vec<PyScalarFunction> {
    let functions = lance_nd::sql::scalar_functions().into_iter();
    functions.map(PyScalarFunction).collect()
}

#[pyclass(frozen)]
pub(super) struct PyAggregateFunction(Arc<AggregateUDF>);

#[pymethods]
impl PyAggregateFunction {
    fn __datafusion_aggregate_udf__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        let function = FFI_AggregateUDF::from(Arc::clone(&self.0));
        capsule(py, c"datafusion_aggregate_udf", function)
    }
}

#[pyfunction]
pub(super) fn aggregate_functions() -> Vec<PyAggregateFunction> {
    let state = installed(false);
    let functions = state.aggregate_functions().values().cloned();
    functions.map(PyAggregateFunction).collect()
}

#[pyclass(frozen)]
pub(super) struct PyTableFunction(Arc<dyn TableFunctionImpl>);

#[pymethods]
impl PyTableFunction {
    fn __datafusion_table_function__<'py>(
        &self,
        session: &Bound<'py, PyAny>,
    ) -> PyResult<Capsule<'py>> {
        let (runtime, codec) = (Some(runtime::handle().or_raise()?), codec(session)?);
        let function = Arc::new(WithPushdown {
            function: Arc::clone(&self.0),
            codec: codec.clone(),
        });
        let function = FFI_TableFunction::new_with_ffi_codec(function, runtime, codec);
        capsule(session.py(), c"datafusion_table_function", function)
    }
}

#[pyfunction]
pub(super) fn table_functions(writes: bool) -> Vec<(String, PyTableFunction)> {
    let state = installed(writes);
    let functions = state.table_functions().iter();
    functions
        .map(|(name, function)| (name.clone(), PyTableFunction(function.function().clone())))
        .collect()
}

/// The FFI turns filter pushdown off for the result of a table function, unless that is a foreign
/// provider already.
#[derive(Debug)]
struct WithPushdown {
    function: Arc<dyn TableFunctionImpl>,
    codec: FFI_LogicalExtensionCodec,
}

impl TableFunctionImpl for WithPushdown {
    fn call_with_args(
        &self,
        args: TableFunctionArgs,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        let provider = self.function.call_with_args(args)?;
        let (runtime, codec) = (Some(runtime::handle()?), self.codec.clone());
        let provider = FFI_TableProvider::new_with_ffi_codec(provider, true, runtime, codec);
        Ok(Arc::new(ForeignTableProvider(provider)))
    }
}

/// `STORED AS LANCE_ND`
#[pyclass(name = "NativeTableFactory", module = "lance_nd._lance_nd", frozen)]
pub(super) struct PyTableFactory {
    format: String,
}

#[pymethods]
impl PyTableFactory {
    #[new]
    fn new(format: String) -> Self {
        Self { format }
    }

    fn __datafusion_table_provider_factory__<'py>(
        &self,
        session: &Bound<'py, PyAny>,
    ) -> PyResult<Capsule<'py>> {
        let factory = installed(false)
            .table_factories()
            .get(&self.format)
            .cloned();
        let factory = factory.ok_or_else(|| PyKeyError::new_err(self.format.clone()))?;
        let (runtime, codec) = (Some(runtime::handle().or_raise()?), codec(session)?);
        let factory = FFI_TableProviderFactory::new_with_ffi_codec(factory, runtime, codec);
        capsule(session.py(), c"datafusion_table_provider_factory", factory)
    }
}
