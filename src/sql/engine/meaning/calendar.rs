//! The calendar of a result's column of times.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, ident, lit};
use datafusion::physical_plan::collect;

use super::origins::{Origin, origins};
use crate::Result;
use crate::nd::convert::Dating;
use crate::sql::corrections::{is_subquery, local_plan};
use crate::sql::engine::query::Query;
use crate::table::Table;
use crate::table::scan::ColumnSource;

/// The rows that stand for a table in which the first dataset of a query has no dates. To learn
/// that none has any, all records would have to be read.
const SAMPLE: u64 = 64;

/// What the number of a row's dataset is called on its way up a plan.
const NUMBER: &str = "__dataset_of_times";

/// The functions whose result is a date of the same calendar as their last argument.
fn keeps_calendar(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(_, None)) => {
            Some(&cast.expr)
        }
        Expr::ScalarFunction(call) if call.name() == "date_trunc" => {
            // Weeks are Gregorian.
            let unit = call.args.first()?.as_literal()?.try_as_str()??;
            call.args
                .last()
                .filter(|_| !unit.eq_ignore_ascii_case("week"))
        }
        Expr::AggregateFunction(call) => {
            let picks_one = ["min", "max", "first_value", "last_value"].contains(&call.func.name());
            call.params.args.last().filter(|_| picks_one)
        }
        _ => None,
    }
}

/// How the datasets that the `index`th column comes from have their dates.
pub async fn calendar(query: &Query, index: usize) -> Result<Dating> {
    let mut all = Dating::Unknown;
    for mut origin in origins(&query.logical, index, keeps_calendar).unwrap_or_default() {
        let table = origin.view.versions.current().await?;
        origin.view.versions.pinned = Some(table.clone());
        all = all.and(dating(query, &origin, &table).await?);
    }
    Ok(all)
}

/// Each step reads more than the one before, and most queries need only the first.
async fn dating(query: &Query, origin: &Origin<'_>, table: &Table) -> Result<Dating> {
    let of_rows = async |rows: LogicalPlanBuilder| {
        let plan = local_plan(&query.state, &rows.build()?).await?;
        let batches = collect(plan, query.state.task_ctx()).await?;
        let numbers = batches
            .iter()
            .flat_map(|it| it.column(0).as_primitive::<Int64Type>().values());
        let mut numbers: Vec<_> = numbers.map(|it| *it as u64).collect();
        numbers.sort_unstable();
        table.dating(&origin.variable, &numbers).await
    };
    let scanned =
        LogicalPlanBuilder::from(numbered_scan(origin)?).filter(scan_filter(query, origin)?)?;
    let scanned = scanned.project([ident(NUMBER)])?;
    if matches!(
        of_rows(scanned.clone().limit(0, Some(1))?).await?,
        Dating::Instants
    ) {
        let rows = table.first_numbers().pop().unwrap_or_default();
        // Each fragment costs a request in an object store.
        let count = if table.num_fragments() > 8 { 8 } else { SAMPLE };
        let sample = Vec::from_iter((0..rows).step_by(rows.div_ceil(count).max(1) as usize));
        if matches!(
            table.dating(&origin.variable, &sample).await?,
            Dating::Instants
        ) {
            return Ok(Dating::Instants);
        }
    }
    Ok(match of_rows(scanned.distinct()?).await? {
        // It may fail on rows that a later filter keeps from the query itself.
        Dating::Mixed if origin.path.iter().any(|(node, _)| joins(node)) => {
            (of_rows(joined(origin)?.distinct()?).await).unwrap_or(Dating::Mixed)
        }
        found => found,
    })
}

fn joins(node: &LogicalPlan) -> bool {
    match node {
        LogicalPlan::Filter(filter) => {
            (filter.predicate.exists(|it| Ok(is_subquery(it)))).is_ok_and(|found| found)
        }
        other => matches!(other, LogicalPlan::Join(_)),
    }
}

fn numbered_scan(origin: &Origin) -> Result<LogicalPlan> {
    let source = provider_as_source(Arc::new(origin.view.clone()));
    let scan = LogicalPlanBuilder::scan(origin.scan.table_name.clone(), source, None)?.build()?;
    let number = origin
        .view
        .columns()
        .iter()
        .filter(|it| it.source == ColumnSource::Dataset);
    let number = number.map(|it| ident(it.field.name()).alias(NUMBER));
    let columns = scan
        .schema()
        .columns()
        .into_iter()
        .map(Expr::Column)
        .chain(number);
    Ok(LogicalPlan::Projection(Projection::try_new(
        columns.collect(),
        scan.into(),
    )?))
}

/// What the optimizer hands down to the scan.
fn scan_filter(query: &Query, origin: &Origin) -> Result<Expr> {
    let mut filters = Vec::new();
    // A plan that cannot be optimized as it is has all datasets count.
    if let Ok(optimized) = query.state.optimize(&query.logical) {
        optimized.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && Arc::ptr_eq(&scan.source, &origin.scan.source)
            {
                let own = scan.filters.iter().cloned().map(unnormalize_col);
                filters.push(conjunction(own).unwrap_or(lit(true)));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(filters.into_iter().reduce(Expr::or).unwrap_or(lit(true)))
}

/// The dataset of each row that passes the filters and joins below the first grouping or limit.
fn joined(origin: &Origin) -> Result<LogicalPlanBuilder> {
    let mut plan = numbered_scan(origin)?;
    for &(node, side) in &origin.path {
        plan = match node {
            _ if node.expressions().iter().any(Expr::is_volatile) => break,
            LogicalPlan::Projection(own) => {
                let exprs = own.expr.iter().cloned().chain([ident(NUMBER)]);
                LogicalPlan::Projection(Projection::try_new(exprs.collect(), plan.into())?)
            }
            LogicalPlan::Filter(_) | LogicalPlan::Join(_) | LogicalPlan::SubqueryAlias(_) => {
                let mut inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
                inputs[side] = plan;
                node.with_new_exprs(node.expressions(), inputs)?
            }
            _ => break,
        };
    }
    let rows = LogicalPlanBuilder::from(plan).filter(ident(NUMBER).is_not_null())?;
    Ok(rows.project([ident(NUMBER)])?)
}
