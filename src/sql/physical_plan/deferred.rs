//! The plan node of a change or a listing, whose one batch is computed when the plan executes.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, project_schema};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use crate::table::Location;
use crate::table::session::Runtime;

/// Makes the columns of the result.
pub(crate) type Work = BoxFuture<'static, crate::Result<Vec<arrow::array::ArrayRef>>>;

/// Makes the [`Work`] for one execution.
pub(crate) type Job = Arc<dyn Fn(Arc<TaskContext>) -> Work + Send + Sync>;

type Outcome = Shared<BoxFuture<'static, crate::Result<RecordBatch>>>;

/// A job, and what it gives.
#[derive(Clone)]
pub(crate) struct Deferred {
    /// What `EXPLAIN` shows. It holds no credentials.
    pub label: String,
    pub schema: SchemaRef,
    runtime: Runtime,
    job: Job,
    /// Present for a change, so that all scans and executions share one run of it.
    outcome: Option<Arc<OnceLock<Outcome>>>,
}

impl fmt::Debug for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl Deferred {
    /// A job that only reads the table at `location`, and runs on each execution.
    pub fn listing(name: &str, location: &Location, schema: SchemaRef, job: Job) -> Self {
        Self {
            label: format!("{name} {location}"),
            schema,
            runtime: location.session().runtime(),
            job,
            outcome: None,
        }
    }

    /// A job that runs at most once.
    pub fn change(name: &str, location: &Location, schema: SchemaRef, job: Job) -> Self {
        Self {
            outcome: Some(Arc::default()),
            ..Self::listing(name, location, schema, job)
        }
    }

    pub fn is_change(&self) -> bool {
        self.outcome.is_some()
    }

    fn run(&self, context: Arc<TaskContext>) -> Outcome {
        let start = || {
            let (job, schema) = (Arc::clone(&self.job), Arc::clone(&self.schema));
            let work = async move { Ok(RecordBatch::try_new(schema, job(context).await?)?) };
            self.runtime.clone().run(work).boxed().shared()
        };
        match &self.outcome {
            Some(outcome) => outcome.get_or_init(start).clone(),
            None => start(),
        }
    }
}

/// Reports no statistics: with a known row count, `count(*)` would skip the work.
#[derive(Debug)]
pub(crate) struct DeferredExec {
    deferred: Deferred,
    projection: Option<Vec<usize>>,
    properties: Arc<PlanProperties>,
}

impl DeferredExec {
    pub fn new(deferred: Deferred, projection: Option<&Vec<usize>>) -> Result<Self> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(project_schema(&deferred.schema, projection)?),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Ok(Self {
            deferred,
            projection: projection.cloned(),
            properties: Arc::new(properties),
        })
    }
}

impl DisplayAs for DeferredExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => f.write_str(&self.deferred.label),
            _ => write!(f, "{}: {}", self.name(), self.deferred.label),
        }
    }
}

impl ExecutionPlan for DeferredExec {
    fn name(&self) -> &str {
        if self.deferred.is_change() {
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
        let (deferred, projection) = (self.deferred.clone(), self.projection.clone());
        let batch = async move {
            let batch = deferred.run(context).await?;
            Ok(match projection {
                Some(projection) => batch.project(&projection)?,
                None => batch,
            })
        };
        let stream = RecordBatchStreamAdapter::new(self.schema(), batch.into_stream());
        Ok(Box::pin(stream))
    }
}
