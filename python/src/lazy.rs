//! What the lazy xarray view reads.

use lance_nd::internal::lazy::{self, CellBox};
use pyo3::prelude::*;

use crate::choice::Position;
use crate::nd::{PyNdRecordBatch, flat_array, restored};
use crate::table::PyTable;
use crate::wait::wait;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_outlines, module)?)?;
    module.add_function(wrap_pyfunction!(read_hollow_row, module)?)?;
    module.add_function(wrap_pyfunction!(read_boxes, module)?)
}

/// For each row its form, its coordinates and its position; all forms; all coordinates.
type Outlines<'py> = (
    Vec<(usize, Vec<usize>, Position)>,
    Vec<String>,
    Vec<Bound<'py, PyAny>>,
);

#[pyfunction]
fn read_outlines<'py>(
    py: Python<'py>,
    table: &PyTable,
    rows: Vec<u64>,
    variables: Option<Vec<String>>,
) -> PyResult<Outlines<'py>> {
    let table = table.snapshot();
    let found = wait(py, async move {
        lazy::outlines(&table, &rows, variables.as_deref()).await
    })?;
    let rows = found.rows.into_iter();
    let rows = rows.map(|row| (row.form, row.coordinates, row.position.0));
    let coordinates = found.coordinates.into_iter().map(|it| restored(py, it));
    Ok((
        rows.collect(),
        found.forms,
        coordinates.collect::<PyResult<_>>()?,
    ))
}

#[pyfunction]
fn read_hollow_row(
    py: Python<'_>,
    table: &PyTable,
    row: u64,
    columns: Vec<String>,
) -> PyResult<PyNdRecordBatch> {
    let table = table.snapshot();
    wait(
        py,
        async move { lazy::hollow_row(&table, row, &columns).await },
    )
    .map(PyNdRecordBatch)
}

/// A row, and for each dimension its size and the bytes of the positions to read, as uint32.
type GivenBox<'py> = (u64, Vec<(u32, Option<Bound<'py, pyo3::types::PyBytes>>)>);

#[pyfunction]
fn read_boxes<'py>(
    py: Python<'py>,
    table: &PyTable,
    column: String,
    boxes: Vec<GivenBox<'py>>,
) -> PyResult<Bound<'py, PyAny>> {
    let positions = |bytes: &[u8]| {
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_ne_bytes)
            .collect()
    };
    let boxes = boxes.into_iter().map(|(row, axes)| {
        let axes = axes.into_iter();
        let axes = axes.map(|(size, picks)| (size, picks.map(|it| positions(it.as_bytes()))));
        CellBox {
            row,
            axes: axes.collect(),
        }
    });
    let (table, boxes) = (table.snapshot(), boxes.collect());
    flat_array(
        py,
        wait(
            py,
            async move { lazy::read_boxes(&table, &column, boxes).await },
        )?,
    )
}
