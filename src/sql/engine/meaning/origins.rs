//! The variables that a column of a plan comes from.

use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, TableScan};

use crate::sql::providers::PointsTable;
use crate::table::scan::ColumnSource;

/// A variable of a points view.
pub(super) struct Origin<'a> {
    pub scan: &'a TableScan,
    pub view: PointsTable,
    pub variable: String,
    /// The nodes above the scan, upwards, each with the number of the input that leads to it.
    pub path: Vec<(&'a LogicalPlan, usize)>,
}

/// The operand of an expression whose value keeps the meaning in question.
type Passes = fn(&Expr) -> Option<&Expr>;

/// All that the `index`th column of `plan` comes from, unless anything else is among that.
pub(super) fn origins(plan: &LogicalPlan, index: usize, passes: Passes) -> Option<Vec<Origin<'_>>> {
    use LogicalPlan as Plan;

    let inputs = plan.inputs();
    let below = |side: usize, index| {
        let mut found = origins(inputs[side], index, passes)?;
        (found.iter_mut()).for_each(|it| it.path.push((plan, side)));
        Some(found)
    };
    let itself;
    let mut expr = match plan {
        Plan::TableScan(scan) => {
            let view = source_as_provider(&scan.source).ok()?;
            let view = view.downcast_ref::<PointsTable>()?.clone();
            let (variable, path) = (plan.schema().field(index).name().clone(), Vec::new());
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
                    path,
                }]
            });
        }
        Plan::SubqueryAlias(_) | Plan::Union(_) => {
            let all: Option<Vec<_>> = (0..inputs.len()).map(|side| below(side, index)).collect();
            return Some(all?.into_iter().flatten().collect());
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
        | Plan::Unnest(_)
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
    let place = |side: usize| Some((side, inputs[side].schema().maybe_index_of_column(column)?));
    let (side, index) = (0..inputs.len()).find_map(place)?;
    below(side, index)
}
