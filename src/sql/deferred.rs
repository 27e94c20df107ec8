//! A table whose one batch is computed when a plan executes, never while it is planned.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, project_schema};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use crate::table::runtime;

/// Makes the columns of the result.
pub(crate) type Work = BoxFuture<'static, crate::Result<Vec<arrow::array::ArrayRef>>>;

/// Makes the [`Work`] for one execution.
pub(crate) type Job = Arc<dyn Fn(Arc<TaskContext>) -> Work + Send + Sync>;

type Outcome = Shared<BoxFuture<'static, crate::Result<RecordBatch>>>;

#[derive(Clone)]
pub(crate) struct DeferredTable {
    /// What `EXPLAIN` shows. It holds no credentials.
    label: String,
    schema: SchemaRef,
    job: Job,
    /// Present for a change, so that all scans and executions share one run of it.
    outcome: Option<Arc<OnceLock<Outcome>>>,
}

impl DeferredTable {
    /// A table whose job only reads, and runs on each execution.
    pub(crate) fn listing(label: String, schema: SchemaRef, job: Job) -> Self {
        Self {
            label,
            schema,
            job,
            outcome: None,
        }
    }

    /// A table whose job runs at most once.
    pub(crate) fn change(label: String, schema: SchemaRef, job: Job) -> Self {
        Self {
            outcome: Some(Arc::default()),
            ..Self::listing(label, schema, job)
        }
    }

    pub(crate) fn is_change(&self) -> bool {
        self.outcome.is_some()
    }

    fn run(&self, context: Arc<TaskContext>) -> Outcome {
        let start = || {
            let (job, schema) = (Arc::clone(&self.job), Arc::clone(&self.schema));
            let work = async move { Ok(RecordBatch::try_new(schema, job(context).await?)?) };
            async move { runtime::run(work).await }.boxed().shared()
        };
        match &self.outcome {
            Some(outcome) => outcome.get_or_init(start).clone(),
            None => start(),
        }
    }
}

impl fmt::Debug for DeferredTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

#[async_trait]
impl TableProvider for DeferredTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(project_schema(&self.schema, projection)?),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Ok(Arc::new(DeferredExec {
            table: self.clone(),
            projection: projection.cloned(),
            properties: Arc::new(properties),
        }))
    }
}

/// Reports no statistics: with a known row count, `count(*)` would skip the work.
#[derive(Debug)]
struct DeferredExec {
    table: DeferredTable,
    projection: Option<Vec<usize>>,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for DeferredExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => f.write_str(&self.table.label),
            _ => write!(f, "{}: {}", self.name(), self.table.label),
        }
    }
}

impl ExecutionPlan for DeferredExec {
    fn name(&self) -> &str {
        if self.table.is_change() {
            "NdChangeExec"
        } else {
            "NdListingExec"
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        _partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (table, projection) = (self.table.clone(), self.projection.clone());
        let batch = async move {
            let batch = table.run(context).await?;
            Ok(match projection {
                Some(projection) => batch.project(&projection)?,
                None => batch,
            })
        };
        let stream = RecordBatchStreamAdapter::new(self.schema(), batch.into_stream());
        Ok(Box::pin(stream))
    }
}
