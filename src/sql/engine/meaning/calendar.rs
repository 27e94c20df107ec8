//! The calendar of a result's column of times.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Projection, TableScan, ident,
};
use datafusion::physical_plan::collect;

use super::origins::{Origin, origins};
use crate::Result;
use crate::nd::convert::{DateKind, Dating};
use crate::sql::corrections::local_plan;
use crate::sql::engine::query::Query;
use crate::table::scan::ColumnSource;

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

/// The calendar of the `index`th column, if all the datasets that it comes from have dates of one.
pub async fn calendar(query: &Query, index: usize) -> Result<Option<DateKind>> {
    let mut all = Dating::Unknown;
    for origin in origins(&query.logical, index, keeps_calendar).unwrap_or_default() {
        all = all.and(dating(&query.state, origin).await?);
    }
    Ok(match all {
        Dating::Dates(kind) => Some(kind),
        Dating::Unknown | Dating::Other => None,
    })
}

async fn dating(state: &SessionState, mut origin: Origin<'_>) -> Result<Dating> {
    let table = origin.view.versions.current().await?;
    origin.view.versions.pinned = Some(table.clone());
    let (datasets, mut found) = (datasets(&origin)?, Dating::Unknown);
    // Most tables have no such calendar, which one dataset shows.
    for plan in [datasets.clone().limit(0, Some(1))?, datasets.distinct()?] {
        let batches = collect(local_plan(state, &plan.build()?).await?, state.task_ctx()).await?;
        let numbers = batches
            .iter()
            .flat_map(|it| it.column(0).as_primitive::<Int64Type>().values());
        let mut numbers: Vec<_> = numbers.map(|it| *it as u64).collect();
        numbers.sort_unstable();
        found = table.dating(&origin.variable, &numbers).await?;
        if matches!(found, Dating::Other) {
            break;
        }
    }
    Ok(found)
}

/// The dataset of each row that passes the filters and joins below the first grouping or limit.
fn datasets(origin: &Origin) -> Result<LogicalPlanBuilder> {
    let columns = |plan: &LogicalPlan| plan.schema().columns().into_iter().map(Expr::Column);
    let source = provider_as_source(Arc::new(origin.view.clone()));
    let scan = LogicalPlan::TableScan(TableScan::try_new(
        origin.scan.table_name.clone(),
        source,
        None,
        origin.scan.filters.clone(),
        None,
    )?);
    let number = origin
        .view
        .columns()
        .iter()
        .filter(|it| it.source == ColumnSource::Dataset);
    let number = number.map(|it| ident(it.field.name()).alias(NUMBER));
    let mut plan = LogicalPlan::Projection(Projection::try_new(
        columns(&scan).chain(number).collect(),
        scan.into(),
    )?);
    for &(node, side) in &origin.path {
        plan = match node {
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
