//! Finds the partitions among the stretches of some batches, and computes the functions on each.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, lexsort_to_indices, partition, take, take_record_batch};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::ExecutionPlan;

type Plan = Arc<dyn ExecutionPlan>;

/// Window functions with the same partitions and order.
#[derive(Debug)]
pub(super) struct Windows {
    /// DataFusion's node, on its sort.
    pub node: Plan,
    pub functions: Vec<Arc<dyn WindowExpr>>,
    pub keys: Vec<PhysicalSortExpr>,
    pub order: Vec<PhysicalSortExpr>,
}

impl Windows {
    pub(super) fn by_datafusion(&self, input: Plan) -> Result<Plan> {
        let sort = self.node.children()[0]
            .clone()
            .with_new_children(vec![input]);
        self.node.clone().with_new_children(vec![sort?])
    }

    /// The rows of one partition in their order, with the results of the functions.
    pub(super) fn compute(&self, stretches: &[RecordBatch]) -> Result<RecordBatch> {
        let mut rows = match stretches {
            [only] => only.clone(),
            _ => concat_batches(stretches[0].schema_ref(), stretches)?,
        };
        if !self.order.is_empty() {
            let order = self
                .order
                .iter()
                .map(|it| it.evaluate_to_sort_column(&rows));
            let order = lexsort_to_indices(&order.collect::<Result<Vec<_>>>()?, None)?;
            if !order.values().is_sorted() {
                rows = take_record_batch(&rows, &order)?;
            }
        }
        let mut columns = rows.columns().to_vec();
        for function in &self.functions {
            columns.push(function.evaluate(&rows)?);
        }
        Ok(RecordBatch::try_new(self.node.schema(), columns)?)
    }
}

/// Batches, and their stretches of rows with equal keys.
pub(super) struct Stretches {
    pub batches: Vec<RecordBatch>,
    pub rows: usize,
    /// The batch, first row and length of each.
    places: Vec<[usize; 3]>,
    converter: RowConverter,
    keys: Rows,
}

impl Stretches {
    pub(super) fn new(windows: &Windows) -> Result<Self> {
        let schema = windows.node.children()[0].schema();
        let fields = windows.keys.iter().map(|key| {
            let data_type = key.expr.data_type(&schema)?;
            Ok(SortField::new_with_options(data_type, key.options))
        });
        let converter = RowConverter::new(fields.collect::<Result<_>>()?)?;
        Ok(Self {
            batches: Vec::new(),
            rows: 0,
            places: Vec::new(),
            keys: converter.empty_rows(0, 0),
            converter,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(super) fn add(&mut self, windows: &Windows, batch: RecordBatch) -> Result<()> {
        let keys = windows.keys.iter();
        let keys = keys.map(|key| Ok(key.evaluate_to_sort_column(&batch)?.values));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let ranges = partition(&keys)?.ranges();
        let starts = UInt32Array::from_iter_values(ranges.iter().map(|it| it.start as u32));
        let firsts = keys.iter().map(|key| take(key, &starts, None));
        (self.converter).append(&mut self.keys, &firsts.collect::<Result<Vec<_>, _>>()?)?;
        let number = self.batches.len();
        (self.places).extend(ranges.iter().map(|it| [number, it.start, it.len()]));
        self.rows += batch.num_rows();
        self.batches.push(batch);
        Ok(())
    }

    /// The places of the stretches of each partition, in the order of the keys.
    pub(super) fn partitions(&self) -> Vec<Vec<[usize; 3]>> {
        let mut order = Vec::from_iter(0..self.len());
        order.sort_by_key(|stretch| self.keys.row(*stretch));
        let partitions = order.chunk_by(|a, b| self.keys.row(*a) == self.keys.row(*b));
        let places = |stretches: &[usize]| stretches.iter().map(|it| self.places[*it]).collect();
        partitions.map(places).collect()
    }
}
