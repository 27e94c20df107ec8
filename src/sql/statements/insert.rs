//! `INSERT INTO` and `INSERT OVERWRITE`
//!
//! The planner casts each column to the table's type, which rounds values and drops attributes.
//! We take those casts out, and leave it to the writer to accept or refuse the real types.

use std::sync::Arc;

use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use super::action::Action;
use crate::nd::Casting;
use crate::sql::write::{check_columns, write_rows};
use crate::table::{Mode, Table, WriteOptions};

pub(super) fn action(input: &LogicalPlan, op: InsertOp, table: Table) -> Result<Action> {
    let mode = match op {
        InsertOp::Append => Mode::Append,
        InsertOp::Overwrite => Mode::Overwrite,
        InsertOp::Replace => return not_impl_err!("REPLACE INTO a lance-nd table"),
    };
    let sources = sources(input)?;
    for source in &sources {
        check_columns(source.schema().as_arrow())?;
    }
    Ok(Arc::new(move |state| {
        let (table, sources) = (table.clone(), sources.clone());
        Box::pin(async move {
            let options = WriteOptions {
                mode,
                stats: mode == Mode::Overwrite && table.latest().await?.has_stats(),
                casting: Casting::Safe,
                ..WriteOptions::default()
            };
            let (written, _) = write_rows(
                table.absolute_location().clone(),
                options,
                false,
                sources,
                state,
            )
            .await?;
            Ok(written)
        })
    }))
}

/// The queries whose rows are inserted, with the names of the table and the types of their own.
fn sources(input: &LogicalPlan) -> Result<Vec<LogicalPlan>> {
    let LogicalPlan::Projection(projection) = input else {
        // The DataFrame API puts in no casts.
        return Ok(vec![input.clone()]);
    };
    let columns = projection.expr.iter().zip(projection.schema.fields());
    let columns: Vec<_> = columns
        .map(|(expr, field)| (uncast(expr), field.name()))
        .collect();

    let LogicalPlan::Values(values) = projection.input.as_ref() else {
        let columns = columns.iter().map(|(expr, name)| (*expr, *name));
        return Ok(vec![select(projection.input.as_ref().clone(), columns)?]);
    };
    // VALUES has casts of its own, without which each row may have another type.
    let one_row = LogicalPlanBuilder::empty(true).build()?;
    let source = |row: &Vec<Expr>| {
        let cells = columns.iter().map(|&(expr, name)| match expr {
            Expr::Column(column) => {
                Ok((uncast(&row[values.schema.index_of_column(column)?]), name))
            }
            other => Ok((other, name)),
        });
        select(one_row.clone(), cells.collect::<Result<Vec<_>>>()?)
    };
    values.values.iter().map(source).collect()
}

/// Leaves out the columns that the statement does not set.
fn select<'a>(
    input: LogicalPlan,
    columns: impl IntoIterator<Item = (&'a Expr, &'a String)>,
) -> Result<LogicalPlan> {
    let columns = columns
        .into_iter()
        .filter(|(expr, _)| !expr.as_literal().is_some_and(|value| value.is_null()))
        .map(|(expr, name)| expr.clone().alias(name));
    LogicalPlanBuilder::from(input).project(columns)?.build()
}

fn uncast(expr: &Expr) -> &Expr {
    match expr {
        Expr::Alias(alias) => uncast(&alias.expr),
        Expr::Cast(cast) => &cast.expr,
        other => other,
    }
}
