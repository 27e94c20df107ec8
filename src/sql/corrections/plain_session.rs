//! DataFusion without our corrections.

use arrow::util::display::array_value_to_string;
use datafusion::common::Result;
use datafusion::prelude::SessionContext;

/// The first value that the last of `statements` gives.
pub(super) async fn answer(statements: &[&str]) -> Result<String> {
    let (context, mut batches) = (SessionContext::new(), Vec::new());
    for statement in statements {
        batches = context.sql(statement).await?.collect().await?;
    }
    batches.retain(|batch| batch.num_rows() > 0);
    Ok(array_value_to_string(batches[0].column(0), 0)?)
}
