//! Follows the keys of a query back to the stored datasets that they come from.
//!
//! A dataset's source and record are no columns in SQL. Where each result row stems from one stored
//! row, they are added to the plan here, and travel with the key.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, TableScan};

use crate::nd::GLOBAL_ATTRS;
use crate::sql::providers::DatasetsTable;
use crate::table::Table;
use crate::table::names::{RESTORE, SOURCE};

/// Where the rows of a query got their keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// From the query's own text.
    Literal,
    /// From stored rows that the query leaves as they are, though it may drop variables.
    Unchanged,
    /// From stored rows whose records do not describe the result.
    Changed,
    /// They cannot be followed, as through a grouping or a table in memory.
    Unknown,
}

/// Where the keys of a query come from, and in which column it has them.
#[derive(Clone)]
pub(super) struct KeyColumn {
    pub index: usize,
    pub origin: Origin,
    /// Whether they are the stored keys. Under another key, a row no longer stands for its file.
    pub is_as_stored: bool,
    /// The nd columns that are those of the stored rows.
    pub unchanged: Vec<String>,
}

/// `plan`, with the columns [`SOURCE`] and [`RESTORE`] if its column `key` leads to stored rows.
/// `written` are the positions of its nd columns.
pub(super) fn trace(
    plan: &LogicalPlan,
    key: usize,
    written: &[usize],
) -> Result<(LogicalPlan, KeyColumn)> {
    let found = |origin, is_as_stored, unchanged| KeyColumn {
        index: key,
        origin,
        is_as_stored,
        unchanged,
    };
    let traced = match follow(plan, key)? {
        Ok(traced) => traced,
        Err(origin) => return Ok((plan.clone(), found(origin, false, Vec::new()))),
    };
    let columns = plan.schema().columns();
    let is_as_stored = traced.stored.contains_key(&columns[key]);
    let columns = || written.iter().map(|index| &columns[*index]);
    let unchanged = columns().filter(|column| traced.stored.get(column) == Some(&column.name));
    let unchanged: Vec<_> = unchanged.map(|column| column.name.clone()).collect();
    let is_unchanged = unchanged.len() == written.len()
        // A record refers to the text in the global attributes.
        && (!traced.has_global_attrs || columns().any(|column| column.name == GLOBAL_ATTRS));
    let origin = if is_unchanged {
        Origin::Unchanged
    } else {
        Origin::Changed
    };
    Ok((traced.plan, found(origin, is_as_stored, unchanged)))
}

/// The tables whose datasets `plan` reads.
pub(super) fn tables_read(plan: &LogicalPlan) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    plan.apply(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Ok(provider) = source_as_provider(&scan.source)
            && let Some(view) = provider.downcast_ref::<DatasetsTable>()
        {
            tables.push(view.table().clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(tables)
}

struct Traced {
    plan: LogicalPlan,
    /// The columns that are columns of the stored row, and their names there.
    stored: HashMap<Column, String>,
    has_global_attrs: bool,
}

fn follow(plan: &LogicalPlan, key: usize) -> Result<Result<Traced, Origin>> {
    use LogicalPlan::{Filter, Join, Limit, Sort, SubqueryAlias, Window};
    let (inputs, columns) = (plan.inputs(), plan.schema().columns());
    let wanted = match plan {
        LogicalPlan::TableScan(scan) => return annotated(scan),
        LogicalPlan::Projection(projection) => {
            let used = projection.expr[key].column_refs();
            match Vec::from_iter(used).as_slice() {
                [] => return Ok(Err(Origin::Literal)),
                [only] => (*only).clone(),
                _ => return Ok(Err(Origin::Unknown)),
            }
        }
        SubqueryAlias(named) => named.input.schema().columns().swap_remove(key),
        Filter(_) | Sort(_) | Limit(_) | Window(_) | Join(_) => columns[key].clone(),
        _ => return Ok(Err(Origin::Unknown)),
    };
    let mut places = inputs.iter().enumerate();
    let Some((side, key)) = places
        .find_map(|(side, input)| Some((side, input.schema().maybe_index_of_column(&wanted)?)))
    else {
        return Ok(Err(Origin::Unknown));
    };
    let below = match follow(inputs[side], key)? {
        Ok(below) => below,
        Err(origin) => return Ok(Err(origin)),
    };

    let (plan, sources): (_, Vec<Option<Column>>) = match plan {
        LogicalPlan::Projection(projection) => {
            let added = below.plan.schema().columns().into_iter();
            let added = added.filter(|column| [SOURCE, RESTORE].contains(&column.name.as_str()));
            let exprs = projection
                .expr
                .iter()
                .cloned()
                .chain(added.map(Expr::Column));
            let wider = Projection::try_new(exprs.collect(), Arc::new(below.plan))?;
            let sources = projection.expr.iter().map(plain_column);
            (LogicalPlan::Projection(wider), sources.collect())
        }
        _ => {
            let sources = match plan {
                SubqueryAlias(named) => named.input.schema().columns(),
                _ => columns.clone(),
            };
            let mut inputs: Vec<_> = inputs.into_iter().cloned().collect();
            inputs[side] = below.plan;
            let wider = plan.with_new_exprs(plan.expressions(), inputs)?;
            (wider, sources.into_iter().map(Some).collect())
        }
    };
    let stored = columns.into_iter().zip(sources);
    let stored =
        stored.filter_map(|(column, from)| Some((column, below.stored.get(&from?)?.clone())));
    Ok(Ok(Traced {
        plan,
        stored: stored.collect(),
        has_global_attrs: below.has_global_attrs,
    }))
}

fn annotated(scan: &TableScan) -> Result<Result<Traced, Origin>> {
    let provider = source_as_provider(&scan.source).ok();
    let view = provider
        .as_ref()
        .and_then(|it| it.downcast_ref::<DatasetsTable>());
    let is_whole = scan.projection.is_none() && scan.filters.is_empty() && scan.fetch.is_none();
    let Some(view) = view.filter(|_| is_whole) else {
        return Ok(Err(Origin::Unknown));
    };
    let source = provider_as_source(Arc::new(view.annotated()));
    let columns = scan.projected_schema.columns().into_iter();
    Ok(Ok(Traced {
        plan: LogicalPlanBuilder::scan(scan.table_name.clone(), source, None)?.build()?,
        stored: columns
            .map(|column| (column.clone(), column.name))
            .collect(),
        has_global_attrs: view.table().field(GLOBAL_ATTRS).is_some(),
    }))
}

/// A cast of a key to text loses nothing. Nor does one of a struct, or the query has been refused.
fn plain_column(expr: &Expr) -> Option<Column> {
    match expr {
        Expr::Column(column) => Some(column.clone()),
        Expr::Alias(alias) => plain_column(&alias.expr),
        Expr::Cast(cast)
            if cast.field.data_type().is_string()
                || matches!(cast.field.data_type(), DataType::Struct(_)) =>
        {
            plain_column(&cast.expr)
        }
        _ => None,
    }
}
