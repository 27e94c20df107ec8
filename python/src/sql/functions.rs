//! Python functions in SQL.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, ToByteSlice};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use lance_nd::Error;
use lance_nd::internal::engine::Engine;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyTuple};

/// The last exception of a query's functions, and the message of the error that it became.
#[derive(Clone, Debug, Default)]
pub(super) struct Raised(Arc<Mutex<Option<(String, PyErr)>>>);

impl Raised {
    /// Gives `error` its cause, if that is this exception. A scan also tries functions on elements
    /// that turn out not to count.
    pub(super) fn chained(&self, py: Python<'_>, error: PyErr) -> PyErr {
        let raised = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((_, cause)) = raised.filter(|it| error.to_string().contains(&it.0)) {
            error.set_cause(py, Some(cause));
        }
        error
    }
}

/// Adds functions that take the bytes of float64 arrays, and give those of one.
pub(super) fn register(engine: &Engine, functions: Vec<(String, Py<PyAny>)>) -> PyResult<Raised> {
    let raised = Raised::default();
    for (name, callable) in functions {
        // DataFusion lowers the name of a function unless it is quoted.
        let lower = name.to_lowercase();
        let state = engine.context().state_ref();
        let is_taken = {
            let state = state.read();
            state.scalar_functions().contains_key(&lower)
                || state.aggregate_functions().contains_key(&lower)
                || state.window_functions().contains_key(&lower)
                || state.higher_order_functions().contains_key(&lower)
        };
        if is_taken || lower.starts_with("nd_") || lower.starts_with("__") {
            return Err(PyValueError::new_err(format!(
                "functions: the name '{name}' is taken in SQL, which ignores its case; choose another"
            )));
        }
        (engine.context()).register_udf(ScalarUDF::new_from_impl(Function {
            aliases: Vec::from_iter((lower != name).then_some(lower)),
            name,
            callable,
            signature: Signature::variadic_any(Volatility::Immutable),
            raised: raised.clone(),
        }));
    }
    Ok(raised)
}

#[derive(Debug)]
struct Function {
    name: String,
    aliases: Vec<String>,
    callable: Py<PyAny>,
    signature: Signature,
    raised: Raised,
}

impl Function {
    fn call(&self, py: Python<'_>, columns: &[Vec<f64>]) -> PyResult<Float64Array> {
        let arguments = columns
            .iter()
            .map(|it| PyByteArray::new(py, it.to_byte_slice()));
        let result = self.callable.bind(py).call1(PyTuple::new(py, arguments)?)?;
        let values = result.cast::<PyBytes>()?.as_bytes().as_chunks().0.iter();
        let values = values.map(|bytes| Some(f64::from_ne_bytes(*bytes)).filter(|it| !it.is_nan()));
        Ok(values.collect())
    }

    fn failure(&self, exception: PyErr) -> Error {
        let message = format!("the Python function '{}' failed: {exception}", self.name);
        let mut raised = self.raised.0.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = raised.replace((message.clone(), exception));
        // Freeing an exception can run Python code, which may give another thread its turn.
        drop(raised);
        drop(earlier);
        Error::Query(message)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let is_number =
            |it: &DataType| it.is_numeric() || [DataType::Null, DataType::Boolean].contains(it);
        match types.iter().position(|it| !is_number(it)) {
            None => Ok(DataType::Float64),
            Some(at) => plan_err!(
                "the Python function '{}' takes numbers, but argument {} is {}",
                self.name,
                at + 1,
                if types[at].is_nested() {
                    "an array; query nd_points".into()
                } else {
                    types[at].to_string()
                }
            ),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(Arc::new(Float64Array::new_null(0))));
        }
        let mut columns = Vec::new();
        for argument in &call.args {
            let floats = cast(&argument.to_array(call.number_rows)?, &DataType::Float64)?;
            let floats = floats.as_primitive::<Float64Type>().iter();
            columns.push(floats.map(|it| it.unwrap_or(f64::NAN)).collect());
        }
        // The wait for the GIL must not hold up the runtime, which the function itself may use.
        let values = tokio::task::block_in_place(|| {
            Python::try_attach(|py| self.call(py, &columns).map_err(|it| self.failure(it)))
        });
        let values = values.ok_or_else(|| Error::Query("Python is shutting down".into()))??;
        Ok(ColumnarValue::Array(Arc::new(values)))
    }
}
