//! A relation that is known to be empty reaches the scheduler without its columns: the message for
//! it has no schema. So it travels as a row of typed NULLs that a filter drops.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, lit};

pub(in crate::cluster) fn keep_empty_columns(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up(|plan| match plan {
        LogicalPlan::EmptyRelation(empty) if !empty.schema.fields().is_empty() => {
            let nulls = empty.schema.iter().map(|(table, field)| {
                let null = lit(ScalarValue::try_from(field.data_type())?);
                Ok(null.alias_qualified(table.cloned(), field.name()))
            });
            let rows = LogicalPlanBuilder::empty(true)
                .project(nulls.collect::<Result<Vec<_>>>()?)?
                .filter(lit(empty.produce_one_row))?;
            Ok(Transformed::yes(rows.build()?))
        }
        other => Ok(Transformed::no(other)),
    })
    .data()
}
