//! The one evaluator: compiles a condition against just the leaves that it reads.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable, Operator};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::functions::Functions;
use super::paths::{GET_FIELD, references};
use crate::table::schema::with_leaves;
use crate::{Error, Result, nd};

/// A predicate and the leaves that it reads.
#[derive(Debug)]
pub(crate) struct Condition {
    pub schema: SchemaRef,
    pub expr: Arc<dyn PhysicalExpr>,
}

impl Condition {
    /// The rows for which the predicate is true. `batch` must have the condition's schema.
    pub(crate) fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let all = BooleanBuffer::new_set(batch.num_rows());
        true_among(&self.expr, batch, &all)
    }
}

/// Those of the `rows` of `batch` for which `expr` is true. No other row can cause an error.
///
/// A part of an `AND` or `OR` fails only on a row that the other parts leave undecided. So in
/// `qc <> 'x' AND CAST(qc AS INT) < 3`, the first part guards the second.
pub(crate) fn true_among(
    expr: &Arc<dyn PhysicalExpr>,
    batch: &RecordBatch,
    rows: &BooleanBuffer,
) -> Result<BooleanBuffer> {
    let error = match expr.evaluate_selection(batch, &BooleanArray::from(rows.clone())) {
        Ok(value) => return Ok(&is_true(value, batch.num_rows())? & rows),
        Err(error) => error,
    };
    let operator = expr.downcast_ref::<BinaryExpr>().map(|binary| *binary.op());
    let Some(operator) = operator.filter(Operator::is_logic_operator) else {
        return Err(error.into());
    };
    let (mut parts, mut unsplit) = (Vec::new(), vec![expr]);
    while let Some(part) = unsplit.pop() {
        match part.downcast_ref::<BinaryExpr>() {
            Some(binary) if *binary.op() == operator => {
                unsplit.extend([binary.right(), binary.left()])
            }
            _ => parts.push(part),
        }
    }
    let passing = |part: &&_, left: &_| true_among(part, batch, left);
    if operator == Operator::And {
        return narrow_in_turns(rows.clone(), parts, passing);
    }
    let failing = |part: &_, left: &_| Ok(left ^ &passing(part, left)?);
    Ok(rows ^ &narrow_in_turns(rows.clone(), parts, failing)?)
}

/// The `rows` that each of `parts` keeps. A part that fails is tried again once others have
/// dropped rows.
pub(crate) fn narrow_in_turns<P>(
    mut rows: BooleanBuffer,
    mut parts: Vec<P>,
    keep: impl Fn(&P, &BooleanBuffer) -> Result<BooleanBuffer>,
) -> Result<BooleanBuffer> {
    loop {
        let (before, mut failure) = (rows.count_set_bits(), None);
        parts.retain(|part| match keep(part, &rows) {
            Ok(kept) => {
                rows = kept;
                false
            }
            Err(error) => {
                failure.get_or_insert(error);
                true
            }
        });
        match failure {
            None => return Ok(rows),
            Some(error) if rows.count_set_bits() == before => return Err(error),
            Some(_) => {}
        }
    }
}

/// The rows in which `value` is true, and not false or NULL.
pub(crate) fn is_true(value: ColumnarValue, rows: usize) -> Result<BooleanBuffer> {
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
