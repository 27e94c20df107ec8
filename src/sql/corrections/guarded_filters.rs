//! DataFusion evaluates the second part of `a AND b` on all rows, unless the first drops most of a
//! batch. So whether `qc <> 'x' AND CAST(qc AS INT) < 3` fails depends on the data around the `x`.
//! Here each part that may fail is a filter of its own, after the others.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr};
use datafusion::physical_expr::{
    PhysicalExpr, ScalarFunctionExpr, conjunction_opt, split_conjunction,
};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};

use super::integer_overflow::is_checked;
use crate::nd::can_cast_safely;

#[derive(Debug)]
pub(super) struct GuardedFilters;

impl PhysicalOptimizerRule for GuardedFilters {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let split = plan.transform_up(|plan| {
            let stacked = plan.downcast_ref::<FilterExec>().map(stacked).transpose()?;
            Ok(stacked
                .flatten()
                .map_or(Transformed::no(plan), Transformed::yes))
        });
        Ok(split?.data)
    }

    fn name(&self) -> &str {
        "lance_nd_guarded_filters"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn stacked(filter: &FilterExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let mut input = Arc::clone(filter.input());
    let parts = split_conjunction(filter.predicate()).into_iter().cloned();
    let (risky, safe): (Vec<_>, Vec<_>) = parts.partition(|part| may_fail(part, &input.schema()));
    let mut steps: Vec<_> = conjunction_opt(safe).into_iter().chain(risky).collect();
    let Some(last) = steps.pop().filter(|_| !steps.is_empty()) else {
        return Ok(None);
    };
    for step in steps {
        let earlier = FilterExecBuilder::new(step, input).with_batch_size(filter.batch_size());
        input = Arc::new(earlier.build()?);
    }
    let last = FilterExecBuilder::from(filter)
        .with_input(input)
        .with_predicate(last);
    Ok(Some(Arc::new(last.build()?)))
}

fn may_fail(part: &Arc<dyn PhysicalExpr>, schema: &Schema) -> bool {
    let found = part.exists(|expr| {
        Ok(if let Some(cast) = expr.downcast_ref::<CastExpr>() {
            let (from, to) = (cast.expr().data_type(schema)?, cast.cast_type());
            !(to.is_string()
                || (from.is_numeric() && to.is_floating())
                || can_cast_safely(&from, to))
        } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            matches!(binary.op(), Operator::Divide | Operator::Modulo)
                && !expr.data_type(schema)?.is_floating()
        } else {
            expr.downcast_ref::<ScalarFunctionExpr>()
                .is_some_and(|call| is_checked(call.name()))
        })
    });
    found.unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_casts_a_value_that_is_ruled_out() {
        let create = "CREATE TABLE t (qc TEXT) AS VALUES ('1'), ('x')";
        let query = "SELECT count(*) FROM t WHERE qc <> 'x' AND CAST(qc AS INT) < 3";
        assert!(answer(&[create, query]).await.is_err());
    }
}
