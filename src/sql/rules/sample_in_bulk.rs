//! The optimizer rule that gives `nd_sample` many points at once.
//!
//! Each call reads the blocks of its own cells, and scattered points of a few batches have most
//! blocks in common.

#![expect(
    deprecated,
    reason = "no other node of DataFusion's makes larger batches"
)]

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_batches::CoalesceBatchesExec;
use datafusion::physical_plan::projection::ProjectionExec;

use crate::sql::physical_plan::Expression;
use crate::sql::scalar::SampleFunction;

type Plan = Arc<dyn ExecutionPlan>;

/// So many batches are sampled together.
const BATCHES: usize = 16;

#[derive(Debug)]
pub(crate) struct SampleInBulk;

impl PhysicalOptimizerRule for SampleInBulk {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let rewritten = plan.transform_down(|plan| {
            let Some(input) = input_to_gather(&plan) else {
                return Ok(Transformed::no(plan));
            };
            let rows = config.execution.batch_size.saturating_mul(BATCHES);
            let gathered = Arc::new(CoalesceBatchesExec::new(input, rows));
            plan.with_new_children(vec![gathered]).map(Transformed::yes)
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_sample_in_bulk"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The input of a projection that samples, unless its rows may hold whole arrays.
fn input_to_gather(plan: &Plan) -> Option<Plan> {
    let projection = plan.downcast_ref::<ProjectionExec>()?;
    let is_sample = |part: &Expression| {
        let call = part.downcast_ref::<ScalarFunctionExpr>();
        Ok(call.is_some_and(|call| call.fun().inner().is::<SampleFunction>()))
    };
    let samples = (projection.expr().iter()).any(|it| it.expr.exists(is_sample).unwrap_or(false));
    let input = Some(projection.input()).filter(|it| samples && !it.is::<CoalesceBatchesExec>())?;
    let is_flat = !input
        .schema()
        .fields()
        .iter()
        .any(|it| it.data_type().is_nested());
    is_flat.then(|| input.clone())
}
