//! DataFusion's rules that move field access down to the scans fail on some valid queries. They
//! only save reading, so such a query is planned without them.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;

use super::idle_rules::optimize;
use crate::Result;

/// The physical plan that runs in this process.
pub(crate) async fn local_plan(
    state: &SessionState,
    logical: &LogicalPlan,
) -> Result<Arc<dyn ExecutionPlan>> {
    if let Ok(plan) = physical_plan(state, logical).await {
        return Ok(plan);
    }
    physical_plan(&without_leaf_pushdown(state), logical).await
}

async fn physical_plan(
    state: &SessionState,
    logical: &LogicalPlan,
) -> Result<Arc<dyn ExecutionPlan>> {
    let (planner, optimized) = (state.query_planner(), optimize(state, logical)?);
    Ok(planner.create_physical_plan(&optimized, state).await?)
}

pub(crate) fn without_leaf_pushdown(state: &SessionState) -> SessionState {
    let mut state = state.clone();
    let optimizer = &mut state.config_mut().options_mut().optimizer;
    optimizer.enable_leaf_expression_pushdown = false;
    state
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_fails_on_a_field_that_a_view_selects_and_filters() {
        let script = |setting| {
            [
                setting,
                "CREATE TABLE t AS SELECT {'units': 'K'} AS attrs, 1 AS n",
                "CREATE VIEW more AS SELECT attrs, n, 2 * n AS unused FROM t",
                "SELECT attrs.units, attrs, n FROM more WHERE attrs.units LIKE 'K%'",
            ]
        };
        let off = "SET datafusion.optimizer.enable_leaf_expression_pushdown = false";
        assert_eq!(answer(&script(off)).await.unwrap(), "K");
        assert!(answer(&script("SELECT 1")).await.is_err());
    }
}
