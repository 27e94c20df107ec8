//! Queries under faults in the table below them.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use datafusion::physical_plan::collect;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::prelude::SessionContext;

use super::providers::PointsTable;
use crate::Result;
use crate::table::fault_tests::undecodable_table;

#[tokio::test]
async fn lance_reads_what_our_decoder_fails_on() -> Result<()> {
    // Small rows are read whole, and large ones in parts.
    for length in [1000, 100_000] {
        let table = undecodable_table(length).await?;
        let points = PointsTable::new(table, false, Default::default()).await?;
        let context = SessionContext::new();
        context.register_table("p", Arc::new(points))?;
        let query = context
            .sql("SELECT sum(v) FROM p WHERE _index_x >= 300")
            .await?;
        let plan = query.create_physical_plan().await?;
        let sums = collect(plan.clone(), context.task_ctx()).await?;
        let expected: usize = (300..length).chain(length + 300..2 * length).sum();
        assert_eq!(
            sums[0].column(0).as_primitive::<Float64Type>().value(0),
            expected as f64
        );
        let shown = DisplayableExecutionPlan::with_metrics(plan.as_ref()).indent(false);
        let shown = shown.to_string();
        assert!(shown.contains("decoder_fallbacks=") && !shown.contains("decoder_fallbacks=0"));
    }
    Ok(())
}
