//! Follows the columns of a result back to variables, for their attributes and calendars.
//!
//! The views' own fields have neither. DataFusion would hand them on to values that they do not
//! describe, and every query would have to read them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::FieldMetadata;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Distinct, Expr, LogicalPlan, LogicalPlanBuilder, Projection, TableScan, ident, lit,
};
use datafusion::physical_plan::collect;

use super::query::Query;
use crate::Result;
use crate::nd::convert::{COORDINATES, DateKind, Dating};
use crate::nd::links::LinkKind;
use crate::nd::row::Attributes;
use crate::sql::corrections::local_plan;
use crate::sql::providers::PointsTable;
use crate::table::reader::common_attrs;
use crate::table::scan::ColumnSource;

/// A variable of a points view.
struct Origin<'a> {
    scan: &'a TableScan,
    view: PointsTable,
    variable: String,
}

/// The operand of an expression whose value keeps the meaning in question.
type Passes = fn(&Expr) -> Option<&Expr>;

/// The functions whose result is a date of the same calendar as their last argument.
fn keeps_calendar(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(..)) => {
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

/// All that the `index`th column of `plan` comes from, unless anything else is among that.
fn origins(plan: &LogicalPlan, index: usize, passes: Passes) -> Option<Vec<Origin<'_>>> {
    use LogicalPlan as Plan;

    let itself;
    let mut expr = match plan {
        Plan::TableScan(scan) => {
            let view = source_as_provider(&scan.source).ok()?;
            let view = view.downcast_ref::<PointsTable>()?.clone();
            let variable = plan.schema().field(index).name().clone();
            let column = view
                .columns()
                .iter()
                .find(|it| *it.field.name() == variable)?;
            let is_variable = matches!(column.source, ColumnSource::Elements { .. });
            return is_variable.then(|| {
                vec![Origin {
                    scan,
                    view,
                    variable,
                }]
            });
        }
        Plan::SubqueryAlias(_) | Plan::Union(_) => {
            let all = plan
                .inputs()
                .into_iter()
                .map(|it| origins(it, index, passes));
            return Some(
                all.collect::<Option<Vec<_>>>()?
                    .into_iter()
                    .flatten()
                    .collect(),
            );
        }
        Plan::Projection(projection) => &projection.expr[index],
        Plan::Distinct(Distinct::On(on)) => &on.select_expr[index],
        Plan::Aggregate(groups) => {
            let keys = groups.group_expr.iter().flat_map(|it| match it {
                Expr::GroupingSet(set) => set.distinct_expr(),
                key => vec![key],
            });
            let first = plan.schema().fields().len() - groups.aggr_expr.len();
            match index.checked_sub(first) {
                Some(at) => &groups.aggr_expr[at],
                None => keys.into_iter().nth(index)?,
            }
        }
        Plan::Filter(_)
        | Plan::Sort(_)
        | Plan::Limit(_)
        | Plan::Window(_)
        | Plan::Join(_)
        | Plan::Distinct(_) => {
            itself = Expr::from(plan.schema().qualified_field(index));
            &itself
        }
        _ => return None,
    };
    let column = loop {
        expr = match expr {
            Expr::Column(column) => break column,
            Expr::Alias(alias) => &alias.expr,
            other => passes(other)?,
        };
    };
    let place = |input: &LogicalPlan| input.schema().maybe_index_of_column(column);
    let (input, index) = plan
        .inputs()
        .into_iter()
        .find_map(|it| Some((it, place(it)?)))?;
    origins(input, index, passes)
}

/// For each column that is a variable as it is stored, the attributes on which its datasets agree.
pub async fn attributes(query: &Query) -> Result<Vec<Attributes>> {
    attributes_in(&query.logical).await
}

/// The schema of the result, with those as the metadata of its fields.
pub async fn described_schema(query: &Query) -> Result<SchemaRef> {
    let schema = query.schema();
    let mut fields = schema.fields().to_vec();
    for (field, attrs) in fields.iter_mut().zip(attributes(query).await?) {
        (Arc::make_mut(field).metadata_mut()).extend(as_metadata(&attrs)?);
    }
    Ok(Schema::new_with_metadata(fields, schema.metadata().clone()).into())
}

async fn attributes_in(plan: &LogicalPlan) -> Result<Vec<Attributes>> {
    let mut columns = Vec::new();
    for index in 0..plan.schema().fields().len() {
        let mut shared = None;
        for Origin { view, variable, .. } in origins(plan, index, |_| None).unwrap_or_default() {
            let own = view
                .versions
                .current()
                .await?
                .shared_attrs(&variable)
                .await?;
            shared = common_attrs(shared, Some(own));
        }
        let mut attrs = shared.unwrap_or_default();
        // They speak of the arrays in a dataset.
        for key in LinkKind::ALL
            .map(LinkKind::attribute)
            .into_iter()
            .chain([COORDINATES])
        {
            attrs.remove(key);
        }
        columns.push(attrs);
    }
    Ok(columns)
}

/// Attributes as the metadata of a field, less those that Arrow or Parquet would act on.
fn as_metadata(attrs: &Attributes) -> Result<HashMap<String, String>> {
    let is_plain = |key: &str| !key.starts_with("ARROW:") && !key.starts_with("PARQUET:");
    let plain = attrs.iter().filter(|(key, _)| is_plain(key));
    (plain.map(|(key, value)| Ok((key.into(), array_value_to_string(value, 0)?)))).collect()
}

/// A `COPY` to a format that has field metadata, with the attributes as that.
pub(super) async fn with_attributes_in_file(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut copy = match plan {
        LogicalPlan::Copy(copy) if ["parquet", "arrow"].contains(&&*copy.file_type.get_ext()) => {
            copy
        }
        other => return Ok(other),
    };
    let (attributes, schema) = (
        attributes_in(&copy.input).await?,
        copy.input.schema().clone(),
    );
    if attributes.iter().any(|it| it.iter().next().is_some()) {
        let columns = schema
            .columns()
            .into_iter()
            .zip(&attributes)
            .map(|(column, attrs)| {
                let (relation, name) = (column.relation.clone(), column.name.clone());
                let metadata = Some(FieldMetadata::from(as_metadata(attrs)?));
                Ok(Expr::from(column).alias_qualified_with_metadata(relation, name, metadata))
            });
        let described = Projection::try_new(columns.collect::<Result<_>>()?, copy.input)?;
        copy.input = Arc::new(LogicalPlan::Projection(described));
    }
    Ok(LogicalPlan::Copy(copy))
}

/// The calendar of the `index`th column, if all datasets that its scans choose have dates of one.
pub async fn calendar(query: &Query, index: usize) -> Result<Option<DateKind>> {
    let (state, plan) = (&query.state, query.logical.as_ref());
    let mut all = Dating::Unknown;
    for origin in origins(plan, index, keeps_calendar).unwrap_or_default() {
        let mut filters = Vec::new();
        // A plan that cannot be optimized as it is has all datasets count.
        if let Ok(optimized) = state.optimize(plan) {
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
        let filter = filters.into_iter().reduce(Expr::or).unwrap_or(lit(true));
        all = all.and(dating(state, origin, filter).await?);
    }
    Ok(match all {
        Dating::Dates(kind) => Some(kind),
        Dating::Unknown | Dating::Other => None,
    })
}

async fn dating(state: &SessionState, origin: Origin<'_>, filter: Expr) -> Result<Dating> {
    let Origin {
        mut view, variable, ..
    } = origin;
    let table = view.versions.current().await?;
    view.versions.pinned = Some(table.clone());
    let number = view
        .columns()
        .iter()
        .filter(|it| it.source == ColumnSource::Dataset);
    let number: Vec<_> = number.map(|it| ident(it.field.name())).collect();
    let scan = LogicalPlanBuilder::scan("points", provider_as_source(Arc::new(view)), None)?;
    let datasets = scan.filter(filter)?.project(number)?;
    let mut found = Dating::Unknown;
    // Most tables have no such calendar, which one dataset shows.
    for plan in [datasets.clone().limit(0, Some(1))?, datasets.distinct()?] {
        let batches = collect(local_plan(state, &plan.build()?).await?, state.task_ctx()).await?;
        let numbers = batches
            .iter()
            .flat_map(|it| it.column(0).as_primitive::<Int64Type>().values());
        let mut numbers: Vec<_> = numbers.map(|it| *it as u64).collect();
        numbers.sort_unstable();
        found = table.dating(&variable, &numbers).await?;
        if matches!(found, Dating::Other) {
            break;
        }
    }
    Ok(found)
}
