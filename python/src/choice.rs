//! The datasets that a condition or a key chooses.

use std::collections::BTreeMap;
use std::sync::Arc;

use lance_nd::internal::Choice;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::table::PyTable;
use crate::wait::wait;

pub(crate) type Position = Vec<(String, (u64, u64))>;

/// By dimension: the positions at which some cell matches.
type Kept = BTreeMap<String, Vec<u64>>;

/// A sequence of the key and the row numbers of each dataset.
#[pyclass(name = "NativeChoice", module = "lance_nd._lance_nd", frozen, sequence)]
pub(crate) struct PyChoice(Arc<Choice>);

#[pymethods]
impl PyChoice {
    #[new]
    fn new(
        py: Python<'_>,
        table: &PyTable,
        condition: Option<String>,
        anchor: Option<String>,
    ) -> PyResult<Self> {
        let table = table.snapshot();
        let choice = async move { Choice::new(table, condition.as_deref(), anchor).await };
        Ok(Self(wait(py, choice)?.into()))
    }

    #[staticmethod]
    fn of_key(py: Python<'_>, table: &PyTable, key: String) -> PyResult<Self> {
        Ok(Self(
            wait(py, Choice::of_key(table.snapshot(), key))?.into(),
        ))
    }

    fn __len__(&self) -> usize {
        self.0.datasets.len()
    }

    fn __getitem__(&self, index: usize) -> PyResult<(Option<String>, Vec<u64>)> {
        let dataset = self.0.datasets.get(index).cloned();
        let dataset = dataset.ok_or_else(|| PyIndexError::new_err(index))?;
        Ok((dataset.key, dataset.rows))
    }

    fn cells(&self, py: Python<'_>, index: usize) -> PyResult<(Vec<Position>, Kept)> {
        self.__getitem__(index)?;
        let choice = self.0.clone();
        let (positions, kept) = wait(py, async move { choice.cells(index).await })?;
        Ok((positions.into_iter().map(|it| it.0).collect(), kept))
    }
}
