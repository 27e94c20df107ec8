//! A query of one of our sessions, as a table for a host that cannot see into it.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};

use crate::nd::batch_of;
use crate::sql::corrections::{local_plan, with_watched_inputs};

/// The rows of `plan`, which runs in `state` each time that they are read.
pub(crate) fn enclosed(state: SessionState, plan: LogicalPlan) -> Result<Arc<dyn TableProvider>> {
    // Only the analyzer settles the types, and only the physical plan what may be NULL.
    let analyzed =
        (state.analyzer()).execute_and_check(plan.clone(), state.config_options(), |_, _| ())?;
    let fields = analyzed.schema().fields().iter();
    let fields = fields.map(|it| Field::clone(it).with_nullable(true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let query = Enclosed {
        schema: schema.clone(),
        query: Arc::new((state, plan)),
    };
    Ok(Arc::new(StreamingTable::try_new(
        schema,
        vec![Arc::new(query)],
    )?))
}

#[derive(Debug)]
struct Enclosed {
    schema: SchemaRef,
    query: Arc<(SessionState, LogicalPlan)>,
}

impl PartitionStream for Enclosed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (query, schema) = (self.query.clone(), self.schema.clone());
        // Planning needs the deep stacks of our own threads.
        let started = crate::Session::global().runtime().run(async move {
            let (state, plan) = query.as_ref();
            let plan = with_watched_inputs(local_plan(state, plan).await?)?;
            Ok(execute_stream(plan, state.task_ctx())?)
        });
        let batches = stream::once(started).err_into::<datafusion::common::DataFusionError>();
        let batches = batches.try_flatten().and_then(move |batch| {
            let batch = batch_of(schema.clone(), batch.columns().to_vec(), batch.num_rows());
            std::future::ready(batch.map_err(Into::into))
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
