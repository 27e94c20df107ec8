//! A grouping says that it can spill, but fails when it is refused memory for one large group, as
//! of `median`, or for sorted input. The default limit must fail no query, so it spares these.
//!
//! A memory pool cannot tell groupings apart, so this rule has each say what it is.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use super::fatal_refusals::{Role, SpillPool, starting_grouping};
use super::wrapped_node::wrap;

#[derive(Debug)]
pub(crate) struct SpareLargeGroups;

impl PhysicalOptimizerRule for SpareLargeGroups {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let rewritten = plan.transform_up(|plan| {
            let aggregate = plan.downcast_ref::<AggregateExec>();
            Ok(
                match aggregate.is_some_and(|it| !it.group_expr().is_empty()) {
                    true => Transformed::yes(wrap(plan, execute)),
                    false => Transformed::no(plan),
                },
            )
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_spare_large_groups"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn may_fail_to_spill(aggregate: &AggregateExec) -> bool {
    // `string_agg` collects into large text.
    let grows = |state: &FieldRef| {
        state.data_type().is_nested() || *state.data_type() == DataType::LargeUtf8
    };
    let mut states = aggregate.aggr_expr().iter().map(|it| it.state_fields());
    *aggregate.input_order_mode() != InputOrderMode::Linear
        || states.any(|states| states.is_ok_and(|states| states.iter().any(grows)))
}

fn execute(
    plan: &dyn ExecutionPlan,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let pool = context.memory_pool().downcast_ref::<SpillPool>();
    let is_lenient = pool.is_some_and(|pool| !pool.is_strict);
    let role = match plan.downcast_ref::<AggregateExec>() {
        Some(aggregate) if is_lenient && may_fail_to_spill(aggregate) => Role::Holds,
        Some(aggregate) if *aggregate.mode() == AggregateMode::Partial => Role::Spills,
        _ => Role::Regroups,
    };
    starting_grouping(role, || plan.execute(partition, context))
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_fails_to_spill_one_large_group() {
        let script = [
            "SET datafusion.runtime.memory_limit = '2M'",
            "SELECT median(value) FROM generate_series(1, 1000000) GROUP BY value % 1",
        ];
        let error = answer(&script).await.unwrap_err().to_string();
        assert!(error.contains("Resources exhausted"), "{error}");
    }
}
