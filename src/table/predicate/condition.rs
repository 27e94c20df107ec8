//! The one evaluator: compiles a condition against just the leaves that it reads.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::functions::Functions;
use super::paths::{GET_FIELD, references};
use crate::table::schema::with_leaves;
use crate::{Error, Result, nd};

/// A predicate and the leaves that it reads.
#[derive(Debug)]
pub(crate) struct Condition {
    pub schema: SchemaRef,
    expr: Arc<dyn PhysicalExpr>,
}

impl Condition {
    /// The rows for which the predicate is true. `batch` must have the condition's schema.
    pub(crate) fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        is_true(self.expr.evaluate(batch)?, batch.num_rows())
    }
}

/// The rows in which `value` is true, and not false or NULL.
fn is_true(value: ColumnarValue, rows: usize) -> Result<BooleanBuffer> {
    let array = value.cast_to(&DataType::Boolean, None)?.into_array(rows)?;
    let values = array.as_boolean().values();
    Ok(array
        .nulls()
        .map_or_else(|| values.clone(), |nulls| values & nulls.inner()))
}

/// Makes [`Condition`]s from expressions over the unqualified columns of `schema`.
pub(crate) struct Compiler<'a> {
    pub schema: &'a Schema,
    pub functions: Functions,
    pub props: &'a ExecutionProps,
}

impl Compiler<'_> {
    /// The conjunction of `conjuncts`, if there are any.
    pub(crate) fn all(&self, conjuncts: &[Expr]) -> Result<Option<Condition>> {
        let conjunction = conjuncts.iter().cloned().reduce(Expr::and);
        conjunction.map(|expr| self.compile(expr)).transpose()
    }

    pub(crate) fn compile(&self, expr: Expr) -> Result<Condition> {
        let is_variable = |name: &str| self.schema.field_with_name(name).is_ok_and(nd::is_variable);
        let paths = references(&expr, &is_variable, self.functions);
        let fields = self.schema.fields().iter();
        let named = fields.filter(|field| paths.iter().any(|path| path[0] == field.name()));
        let fields: Fields = named.map(|field| with_leaves(field, &paths)).collect();
        let schema = Arc::new(Schema::new(fields));

        let columns = DFSchema::try_from(schema.clone())?;
        let simplifier = ExprSimplifier::new(SimplifyContext::default());
        let expr = simplifier.coerce(with_own_get_field(expr)?, &columns)?;
        let data_type = expr.get_type(&columns)?;
        if !matches!(data_type, DataType::Boolean | DataType::Null) {
            return Err(Error::InvalidArgument(format!(
                "a condition must be true or false, but this one gives {data_type}"
            )));
        }
        let expr = create_physical_expr(&expr, &columns, self.props)?;
        Ok(Condition { schema, expr })
    }
}

/// The FFI hands a host's `get_field` its field names as arrays, which it refuses.
fn with_own_get_field(expr: Expr) -> Result<Expr> {
    let replaced = expr.transform_up(|expr| match expr {
        Expr::ScalarFunction(call) if call.name() == GET_FIELD => Ok(Transformed::yes(
            datafusion::functions::core::get_field().call(call.args),
        )),
        other => Ok(Transformed::no(other)),
    });
    Ok(replaced?.data)
}
