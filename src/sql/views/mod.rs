//! The two views of a table, one row per dataset and one row per cell, and their plan nodes.

mod aggregate;
mod any;
mod datasets;
mod exec;
mod filter;
mod lowering;
mod narrowing;
mod points;
mod versions;
mod wire;

use std::sync::Arc;

use datafusion::logical_expr::ScalarUDF;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::ExprPlanner;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

pub use datasets::DatasetsTable;
pub(crate) use datasets::row_selector;
pub(crate) use points::explain_missing_column;
pub use points::{PointsOptions, PointsTable};
pub(crate) use wire::{decode_plan, decode_provider, encode_plan, encode_provider};

pub use crate::table::scan::Misfit;

pub(crate) fn functions() -> Vec<Arc<ScalarUDF>> {
    vec![any::function()]
}

pub(crate) fn expr_planners() -> Vec<Arc<dyn ExprPlanner>> {
    vec![Arc::new(lowering::LowerValueTests)]
}

pub(crate) fn function_rewrites() -> Vec<Arc<dyn FunctionRewrite + Send + Sync>> {
    vec![Arc::new(lowering::LowerValueTests)]
}

/// Rules that run after DataFusion's own.
pub(crate) fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    vec![Arc::new(aggregate::AggregateInScan)]
}
pub(crate) use versions::HandsValuesOn;
