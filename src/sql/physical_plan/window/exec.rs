//! The plan node, which stands for DataFusion's window on top of its sort.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet,
};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, StandardWindowExpr, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputOrderMode, PlanProperties,
};
use futures::StreamExt;

use super::collect::windowed;
use super::stretches::Windows;
use crate::sql::physical_plan::scan::explain_list;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Clone, Debug)]
pub(crate) struct WindowExec {
    input: Plan,
    windows: Arc<Windows>,
    /// The first key is `_dataset`, and the input is as a scan gives it.
    pub by_dataset: bool,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl WindowExec {
    /// In place of `node`, if that is a window on a sort which starts with the keys of its partitions.
    pub(crate) fn of(node: &Plan) -> Option<Self> {
        let functions = match node.downcast_ref::<BoundedWindowAggExec>() {
            Some(it) if it.input_order_mode == InputOrderMode::Sorted => it.window_expr(),
            _ => node.downcast_ref::<WindowAggExec>()?.window_expr(),
        };
        let sort = node.children()[0].downcast_ref::<SortExec>()?;
        let (keys, order) = sort
            .expr()
            .split_at_checked(functions[0].partition_by().len())?;
        let has_keys = |function: &Arc<dyn WindowExpr>| {
            let own = function.partition_by();
            own.len() == keys.len() && keys.iter().all(|key| own.contains(&key.expr))
        };
        let are_suited = functions
            .iter()
            .all(|it| has_keys(it) && !ignores_nulls(it));
        if keys.is_empty() || sort.fetch().is_some() || !are_suited {
            return None;
        }
        let windows = Windows {
            node: node.clone(),
            functions: functions.to_vec(),
            keys: keys.to_vec(),
            order: order.to_vec(),
        };
        let nothing = Arc::new(EmptyExec::new(sort.schema()));
        windows.by_datafusion(nothing).ok()?;
        Some(Self {
            input: sort.input().clone(),
            windows: windows.into(),
            by_dataset: false,
            properties: node.properties().clone(),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    /// The same on an `input` that has each dataset whole, in their order.
    pub(crate) fn on_datasets(self, input: Plan) -> Self {
        let properties = self.properties.as_ref().clone();
        Self {
            properties: (properties.with_partitioning(input.output_partitioning().clone())).into(),
            by_dataset: true,
            input,
            ..self
        }
    }

    /// DataFusion's nodes for the same work on `input`.
    pub(crate) fn by_datafusion(&self, input: Plan) -> Result<Plan> {
        self.windows.by_datafusion(input)
    }

    /// The keys of the partitions, in the order of the sort.
    pub(crate) fn keys(&self) -> &[PhysicalSortExpr] {
        &self.windows.keys
    }
}

/// On a whole partition at once, DataFusion's `lead` with `IGNORE NULLS` finds no value.
fn ignores_nulls(function: &Arc<dyn WindowExpr>) -> bool {
    let standard = function.as_any().downcast_ref::<StandardWindowExpr>();
    // The flag has no accessor.
    standard.is_some_and(|it| {
        format!("{:?}", it.get_standard_func_expr()).contains("ignore_nulls: true")
    })
}

impl ExecutionPlan for WindowExec {
    fn name(&self) -> &str {
        "NdWindowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn required_input_distribution(&self) -> Vec<Distribution> {
        match self.by_dataset {
            true => vec![Distribution::UnspecifiedDistribution],
            false => self.windows.node.required_input_distribution(),
        }
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.swap_remove(0);
        let properties = self.properties.as_ref().clone();
        Ok(Arc::new(Self {
            properties: (properties.with_partitioning(input.output_partitioning().clone())).into(),
            input,
            ..Arc::unwrap_or_clone(self)
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.input.execute(partition, context.clone())?;
        let sorted = MetricBuilder::new(&self.metrics).with_type(MetricType::Summary);
        let sorted = sorted.counter("sort_fallbacks", partition);
        let mut batches = windowed(
            self.windows.clone(),
            self.by_dataset,
            input,
            context,
            sorted,
        );
        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let counted = futures::stream::poll_fn(move |context| {
            baseline.record_poll(batches.poll_next_unpin(context))
        });
        let output = RecordBatchStreamAdapter::new(self.schema(), counted);
        Ok(make_cooperative(Box::pin(output)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl DisplayAs for WindowExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format != DisplayFormatType::TreeRender {
            write!(f, "{}: ", self.name())?;
        }
        write!(f, "by_dataset={}", self.by_dataset)?;
        let functions = self.windows.functions.iter().map(|it| it.name());
        explain_list("functions", functions, format, f)
    }
}
