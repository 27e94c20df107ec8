//! Streams the cells of one partition.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::Loaded;
use super::cell_filter::is_coarse;
use crate::nd::broadcast::{Run, Slabs, cell_count, select};
use crate::sql::views::exec::{PartitionRun, batch};
use crate::table::scan::{Anchor, ViewColumn};
use crate::{Error, Result};

/// The plan for reading one partition of a points scan.
pub(in crate::sql::views) struct PointsReader {
    pub run: Arc<PartitionRun>,
    pub(super) anchor: Anchor,
    /// Every column to read, in the order of reading.
    pub(super) columns: Vec<ViewColumn>,
    /// The columns of each stage: of coarse conditions, of other conditions, and the rest.
    pub(super) stages: [Range<usize>; 3],
    /// The column of each condition on elements.
    pub(super) tested: Vec<usize>,
    /// The columns of the condition on cells.
    cell_inputs: Vec<usize>,
    /// The columns of the scan's output.
    pub outputs: Vec<usize>,
}

impl PointsReader {
    pub(in crate::sql::views) fn new(run: Arc<PartitionRun>) -> Result<Arc<Self>> {
        let anchor = run.scan.anchor.clone();
        let anchor = anchor.ok_or_else(|| Error::Internal("a points scan has no anchor".into()))?;
        let cells = &run.filter.cells;
        let tested = || cells.on_elements.iter().map(|(column, _)| column);
        let mut columns = Vec::new();
        add(&mut columns, tested().filter(|column| is_coarse(column)));
        let coarse_end = columns.len();
        let tested = add(&mut columns, tested());
        let tested_end = columns.len();
        let cell_inputs = add(
            &mut columns,
            cells.on_cells.iter().flat_map(|(inputs, _)| inputs),
        );
        let outputs = add(&mut columns, run.scan.columns.iter());
        Ok(Arc::new(Self {
            stages: [
                0..coarse_end,
                coarse_end..tested_end,
                tested_end..columns.len(),
            ],
            run,
            anchor,
            columns,
            tested,
            cell_inputs,
            outputs,
        }))
    }

    /// The next matching cells of `loaded`: at most `max_cells`, and at least one.
    pub(in crate::sql::views) fn next_cells(
        &self,
        loaded: &Loaded,
        slabs: &mut Slabs,
        max_cells: usize,
    ) -> Result<Option<Vec<Run>>> {
        let masks = loaded.masks();
        while let Some(mut runs) = slabs.next(&loaded.grid, &masks, max_cells) {
            if let Some((_, condition)) = &self.run.filter.cells.on_cells {
                let inputs = Self::batch(loaded, &condition.schema, &self.cell_inputs, &runs)?;
                runs = select(&runs, &condition.evaluate(&inputs)?);
            }
            if !runs.is_empty() {
                return Ok(Some(runs));
            }
        }
        Ok(None)
    }

    /// Broadcasts `columns`, which `schema` describes, to the cells of `runs`.
    pub(in crate::sql::views) fn batch(
        loaded: &Loaded,
        schema: &SchemaRef,
        columns: &[usize],
        runs: &[Run],
    ) -> Result<RecordBatch> {
        let columns = columns.iter().map(|column| loaded.column(*column, runs));
        batch(
            schema.clone(),
            columns.collect::<Result<_>>()?,
            cell_count(runs),
        )
    }
}

/// The positions of `wanted` in `columns`, which gains those that it lacks.
fn add<'a>(
    columns: &mut Vec<ViewColumn>,
    wanted: impl Iterator<Item = &'a ViewColumn>,
) -> Vec<usize> {
    let position = |column: &ViewColumn| {
        columns
            .iter()
            .position(|known| known == column)
            .unwrap_or_else(|| {
                columns.push(column.clone());
                columns.len() - 1
            })
    };
    wanted.map(position).collect()
}

/// The cells of one partition, in batches of the session's size.
pub(in crate::sql::views) fn read(
    run: Arc<PartitionRun>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let schema = run.scan.schema();
    let max_cells = run
        .batch_size
        .min(run.scan.limit.unwrap_or(usize::MAX))
        .max(1);
    let reader = PointsReader::new(run)?;
    let batches = reader.chunks().map_ok(move |loaded| {
        let (reader, schema) = (reader.clone(), schema.clone());
        let mut slabs = Slabs::new(loaded.runs.clone());
        stream::iter(std::iter::from_fn(move || {
            let runs = reader
                .next_cells(&loaded, &mut slabs, max_cells)
                .transpose()?;
            Some(
                runs.and_then(|runs| PointsReader::batch(&loaded, &schema, &reader.outputs, &runs)),
            )
        }))
    });
    Ok(batches.try_flatten().boxed())
}
