//! To save a sort, DataFusion runs a window function backwards over rows in the opposite order.
//! The flag for that does not reach an executor, where `lag` would act as `lead`. So it is refused.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, not_impl_err};
use datafusion::physical_plan::windows::{
    BoundedWindowAggExec, StandardWindowExpr, WindowAggExec, WindowUDFExpr,
};
use datafusion::physical_plan::{ExecutionPlan, WindowExpr};

use crate::sql::physical_plan::WindowExec;

pub(super) fn refuse_reversed_windows(plan: &Arc<dyn ExecutionPlan>) -> Result<()> {
    let visit = plan.apply(|node| {
        let ours = node.downcast_ref::<WindowExec>();
        let plain = ours.map(|ours| ours.by_datafusion(node.children()[0].clone()));
        let node = plain.transpose()?.unwrap_or_else(|| node.clone());
        let windows = (node.downcast_ref().map(BoundedWindowAggExec::window_expr))
            .or(node.downcast_ref().map(WindowAggExec::window_expr));
        match windows.into_iter().flatten().find_map(reversed_function) {
            Some(name) => not_impl_err!(
                "a cluster cannot run {name} over rows that the query also sorts the opposite way; \
                 order all windows one way, or run it without the cluster"
            ),
            None => Ok(TreeNodeRecursion::Continue),
        }
    });
    visit.map(drop)
}

fn reversed_function(window: &Arc<dyn WindowExpr>) -> Option<&str> {
    let window = window.as_any().downcast_ref::<StandardWindowExpr>()?;
    let call = window.get_standard_func_expr().as_any();
    let call = call.downcast_ref::<WindowUDFExpr>()?;
    let name = call.fun().name();
    // These two are exchanged for each other, and ignore the flag.
    let needs_flag = !matches!(name, "first_value" | "last_value");
    // The flag has no accessor.
    (needs_flag && format!("{call:?}").contains("is_reversed: true")).then_some(name)
}
