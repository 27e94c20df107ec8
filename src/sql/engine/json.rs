//! Lists and structs as JSON text, since CSV has no other way to hold them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringBuilder};
use arrow::datatypes::{DataType, Field};
use arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Volatility, create_udf,
};

/// `plan` with each nested column replaced by text, under the same name.
pub(super) fn project_nested_as_text(plan: LogicalPlan) -> Result<LogicalPlan> {
    let schema = Arc::clone(plan.schema());
    let columns = schema.iter().map(|(relation, field)| {
        let column = Expr::Column(Column::from((relation, field)));
        if !field.data_type().is_nested() {
            return column;
        }
        let invoke = |args: &[ColumnarValue]| {
            nested_as_text(&ColumnarValue::values_to_arrays(args)?[0]).map(ColumnarValue::Array)
        };
        let (input, output) = (vec![field.data_type().clone()], DataType::Utf8);
        let to_json = create_udf(
            "to_json",
            input,
            output,
            Volatility::Stable,
            Arc::new(invoke),
        );
        let text = to_json.call(vec![column]);
        text.alias_qualified(relation.cloned(), field.name())
    });
    LogicalPlanBuilder::from(plan).project(columns)?.build()
}

/// A column that is not nested stays as it is.
pub(crate) fn nested_as_text(column: &ArrayRef) -> Result<ArrayRef> {
    if !column.data_type().is_nested() {
        return Ok(Arc::clone(column));
    }
    let field = Arc::new(Field::new("", column.data_type().clone(), true));
    let options = EncoderOptions::default();
    let mut encoder = make_encoder(&field, column, &options)?;
    let mut texts = StringBuilder::new();
    let mut json = Vec::new();
    for row in 0..column.len() {
        if column.is_null(row) {
            texts.append_null();
        } else {
            json.clear();
            encoder.encode(row, &mut json);
            texts.append_value(String::from_utf8_lossy(&json));
        }
    }
    Ok(Arc::new(texts.finish()))
}
