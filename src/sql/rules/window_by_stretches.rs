//! The optimizer rule that spares a window its sort, if it is partitioned by coarse columns of a
//! points scan. A window by `_dataset` is also spared its shuffle.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{Distribution, ExecutionPlan, Partitioning};

use super::compute_in_scan::as_scan;
use crate::sql::physical_plan::{Expression, WindowExec, columns_of, is_coarse};
use crate::table::scan::ColumnSource;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct WindowByStretches;

impl PhysicalOptimizerRule for WindowByStretches {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let may_rely = plan.exists(|node| Ok(pairs_partitions(node)))?;
        let rewritten = plan.transform_down(|plan| {
            Ok(match rewrite(&plan, may_rely) {
                Some(window) => Transformed::yes(Arc::new(window) as Plan),
                None => Transformed::no(plan),
            })
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_window_by_stretches"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether `node` needs equal keys of several inputs in partitions with the same number.
fn pairs_partitions(node: &Plan) -> bool {
    let is_hashed = |it: &Distribution| matches!(it, Distribution::HashPartitioned(_));
    node.children().len() > 1
        && (node.required_input_distribution().iter().any(is_hashed)
            || matches!(node.properties().partitioning, Partitioning::Hash(..)))
}

/// With `keeps_shuffle`, rows stay in the partitions that their hashes name.
fn rewrite(plan: &Plan, keeps_shuffle: bool) -> Option<WindowExec> {
    let window = WindowExec::of(plan)?;
    let input = window.children()[0].clone();
    let shuffle = input.downcast_ref::<RepartitionExec>();
    let source = shuffle.map_or(&input, RepartitionExec::input);
    let points = as_scan(source)?;
    let columns = &points.scan.description.columns;
    let is_dataset = |key: &Expression| {
        let key = points.on_columns(key);
        let column = key.as_ref().and_then(|key| key.downcast_ref::<Column>());
        column.is_some_and(|column| columns[column.index()].source == ColumnSource::Dataset)
    };
    let repeats = |key: &Expression| {
        let read = points.on_columns(key).map(|key| columns_of(&key));
        read.is_some_and(|read| read.iter().all(|it| is_coarse(&columns[*it])))
    };
    let is_shuffled_by_dataset = match shuffle.map(RepartitionExec::partitioning) {
        Some(Partitioning::Hash(keys, _)) => !keeps_shuffle && keys.iter().any(is_dataset),
        other => other.is_none(),
    };
    let first = window.keys().first()?;
    if is_dataset(&first.expr) && !first.options.descending && is_shuffled_by_dataset {
        return Some(window.on_datasets(source.clone()));
    }
    let has_stretches = window.keys().iter().all(|key| repeats(&key.expr));
    has_stretches.then_some(window)
}
