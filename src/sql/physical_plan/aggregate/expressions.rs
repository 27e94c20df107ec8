//! Evaluates keys and arguments on some cells.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result as DataFusionResult;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};

use super::rounding::with_fast_rounding;
use crate::Result;
use crate::nd::broadcast::Run;
use crate::sql::physical_plan::points::{Loaded, PointsReader};
use crate::table::scan::ViewColumn;

/// Expressions over some output columns of a scan.
pub(super) struct CellExprs {
    columns: Vec<usize>,
    schema: SchemaRef,
    exprs: Vec<Arc<dyn PhysicalExpr>>,
}

impl CellExprs {
    pub(super) fn new(exprs: &[Arc<dyn PhysicalExpr>], outputs: &[ViewColumn]) -> Result<Self> {
        let named = exprs.iter().flat_map(collect_columns);
        let mut columns: Vec<usize> = named.map(|column| column.index()).collect();
        columns.sort_unstable();
        columns.dedup();
        let schema = ViewColumn::schema(columns.iter().map(|column| &outputs[*column]));
        let exprs = exprs
            .iter()
            .map(|expr| with_fast_rounding(reassign_expr_columns(expr.clone(), &schema)?, &schema));
        let exprs = exprs.collect::<DataFusionResult<_>>()?;
        Ok(Self {
            columns,
            schema,
            exprs,
        })
    }

    /// The columns that the expressions read, as `reader` numbers them.
    pub(super) fn inputs(&self, reader: &PointsReader) -> Vec<usize> {
        self.columns
            .iter()
            .map(|column| reader.outputs[*column])
            .collect()
    }

    pub(super) fn evaluate(
        &self,
        reader: &PointsReader,
        loaded: &Loaded,
        runs: &[Run],
    ) -> Result<Vec<ArrayRef>> {
        let inputs = PointsReader::batch(loaded, &self.schema, &self.inputs(reader), runs)?;
        let values = self
            .exprs
            .iter()
            .map(|expr| expr.evaluate(&inputs)?.into_array(inputs.num_rows()));
        Ok(values.collect::<DataFusionResult<_>>()?)
    }
}
