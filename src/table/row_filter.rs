//! Evaluates a condition on the stored columns of a table.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::Leaves;
use crate::{Error, Result};

/// A condition, ready to be tested on just the leaves that it names.
#[derive(Debug, Clone)]
pub(crate) struct RowFilter {
    schema: SchemaRef,
    condition: Arc<dyn PhysicalExpr>,
}

impl RowFilter {
    /// `expr` has its types coerced, and names columns of `table_schema` without a qualifier.
    pub fn new(expr: Expr, table_schema: &Schema) -> Result<Self> {
        let mut leaves = Leaves::default();
        leaves.add_expr(&expr);
        let schema = leaves.schema(table_schema);
        let columns = DFSchema::try_from(schema.clone())?;
        let condition = create_physical_expr(&expr, &columns, &Default::default())?;
        match condition.data_type(&schema)? {
            DataType::Boolean | DataType::Null => Ok(Self { schema, condition }),
            other => Err(Error::InvalidArgument(format!(
                "a condition must be true or false, but this one gives {other}"
            ))),
        }
    }

    /// The leaves that [`Self::evaluate`] needs.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The rows where the condition is true, and not null.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let rows = batch.num_rows();
        let result = self.condition.evaluate(batch)?.into_array(rows)?;
        Ok(match result.as_boolean_opt() {
            None => BooleanBuffer::new_unset(rows),
            Some(result) => match result.nulls() {
                None => result.values().clone(),
                Some(nulls) => result.values() & nulls.inner(),
            },
        })
    }
}
