//! `NOT IN (subquery)` is an anti join with a flag for its NULLs. A sort-merge join ignores the
//! flag, and the scheduler swaps the sides of a hash join, which the flag forbids. So the rule is
//! spelled out: a row goes if its comparison with any row of the subquery is true or unknown.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Join, LogicalPlan};

pub(in crate::cluster) fn spell_out_not_in(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up(|plan| match plan {
        // The join does not say which of its keys is the one of `NOT IN`.
        LogicalPlan::Join(join) if join.null_aware && join.on.len() > 1 => {
            not_impl_err!("a cluster cannot run this correlated NOT IN; use NOT EXISTS")
        }
        LogicalPlan::Join(join) if join.null_aware => {
            let keys = join.on.into_iter();
            let may_match = keys.map(|(left, right)| left.eq(right).is_not_false());
            Ok(Transformed::yes(LogicalPlan::Join(Join {
                on: Vec::new(),
                filter: conjunction(may_match.chain(join.filter)),
                null_aware: false,
                ..join
            })))
        }
        other => Ok(Transformed::no(other)),
    })
    .data()
}
