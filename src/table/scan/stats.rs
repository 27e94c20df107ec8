//! Evaluates a stats filter on the stored bounds.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch, StructArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::logical_expr::Expr;
use futures::future::try_join_all;

use super::chunk::{Chunk, ScanCounters};
use crate::nd::any::BoundsVerdict;
use crate::nd::{batch_of, variable_field};
use crate::table::handle::Table;
use crate::table::predicate::{Compiler, Condition, StatsFilter};
use crate::table::schema::names::stats_column;
use crate::table::schema::stats;
use crate::{Error, Result};

/// A stats filter, ready to run.
#[derive(Debug)]
pub(super) struct StatsStage {
    filter: StatsFilter,
    /// The variables that it names, and their stats columns.
    variables: Vec<String>,
    bounds: SchemaRef,
    exact: HashMap<Expr, Condition>,
}

impl StatsStage {
    /// `None` if the filter keeps every dataset.
    pub(super) fn new(filter: &StatsFilter, compiler: &Compiler) -> Result<Option<Self>> {
        let (mut fields, mut exact) = (Vec::<FieldRef>::new(), HashMap::new());
        let mut variables = Vec::new();
        for leaf in filter.leaves() {
            match leaf {
                StatsFilter::Bounds { variable, .. } if !variables.contains(variable) => {
                    let field = stats::field(compiler.schema.field_with_name(variable)?);
                    fields.extend(field.map(FieldRef::new));
                    variables.push(variable.clone());
                }
                StatsFilter::Exact(expr) => {
                    exact.insert(expr.clone(), compiler.compile(expr.clone())?);
                }
                _ => {}
            }
        }
        Ok((*filter != StatsFilter::Unknown).then(|| Self {
            filter: filter.clone(),
            variables,
            bounds: Schema::new(fields).into(),
            exact,
        }))
    }

    pub(super) async fn judge(
        &self,
        table: &Table,
        chunk: &Chunk,
        counters: &ScanCounters,
    ) -> Result<BoundsVerdict> {
        let mut exact = HashMap::new();
        for (expr, condition) in &self.exact {
            let batch = chunk.read(table, &condition.schema, counters).await?;
            // A failure decides nothing here. The remainder meets it again, if the row is left.
            exact.extend(condition.evaluate(&batch).ok().map(|passed| (expr, passed)));
        }
        let columns = self.variables.iter().zip(self.bounds.fields());
        let columns = columns.map(|(variable, field)| async {
            let bounds = table.bounds(chunk.fragment, variable, field, &counters.reads);
            chunk.pick(&bounds.await?)
        });
        let bounds = batch_of(
            self.bounds.clone(),
            try_join_all(columns).await?,
            chunk.len(),
        )?;
        evaluate(&self.filter, &bounds, &exact)
    }
}

impl Chunk {
    /// The `min` and `max` of a variable's `values` in each row, if the table has them. The struct
    /// is null where a row lacks the variable.
    pub(crate) async fn bounds(
        &self,
        table: &Table,
        values: &Field,
        counters: &ScanCounters,
    ) -> Result<Option<StructArray>> {
        let variable = variable_field(values.name(), values.data_type().clone(), Fields::empty());
        let Some(field) = stats::field(&variable).filter(|_| table.has_stats()) else {
            return Ok(None);
        };
        let (field, reads) = (field.into(), &counters.reads);
        let bounds = table.bounds(self.fragment, values.name(), &field, reads);
        Ok(self.pick(&bounds.await?)?.as_struct_opt().cloned())
    }
}

fn evaluate(
    filter: &StatsFilter,
    bounds: &RecordBatch,
    exact: &HashMap<&Expr, BooleanBuffer>,
) -> Result<BoundsVerdict> {
    let all = || BooleanBuffer::new_set(bounds.num_rows());
    let none = || BooleanBuffer::new_unset(bounds.num_rows());
    let verdict = |possible, certain| BoundsVerdict { possible, certain };
    match filter {
        StatsFilter::Exact(expr) if let Some(passed) = exact.get(expr) => {
            Ok(verdict(passed.clone(), passed.clone()))
        }
        StatsFilter::Unknown | StatsFilter::Exact(_) => Ok(verdict(all(), none())),
        StatsFilter::And(parts) => parts.iter().try_fold(verdict(all(), all()), |a, part| {
            let b = evaluate(part, bounds, exact)?;
            Ok(verdict(&a.possible & &b.possible, &a.certain & &b.certain))
        }),
        StatsFilter::Or(parts) => parts.iter().try_fold(verdict(none(), none()), |a, part| {
            let b = evaluate(part, bounds, exact)?;
            Ok(verdict(&a.possible | &b.possible, &a.certain | &b.certain))
        }),
        StatsFilter::Bounds {
            variable,
            set,
            sufficient,
            ..
        } => {
            let malformed =
                || Error::InvalidTable(format!("the stats of '{variable}' are malformed"));
            let stats = bounds.column_by_name(&stats_column(variable));
            let stats = stats
                .and_then(|stats| stats.as_struct_opt())
                .ok_or_else(malformed)?;
            let end = |name| stats.column_by_name(name).ok_or_else(malformed);
            let found = set.judge(end("min")?, end("max")?)?;
            let present = stats
                .nulls()
                .map_or_else(all, |nulls| nulls.inner().clone());
            let certain = if *sufficient {
                &found.certain & &present
            } else {
                none()
            };
            Ok(verdict(&found.possible & &present, certain))
        }
    }
}
