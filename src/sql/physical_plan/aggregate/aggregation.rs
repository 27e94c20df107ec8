//! The aggregation that a scan is given.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::functions_aggregate::count::Count;
use datafusion::logical_expr::AggregateUDFImpl;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;

use super::groups::is_flat;
use crate::sql::corrections::beneath_extreme;
use crate::sql::physical_plan::formulas::Expression;
use crate::sql::physical_plan::points::PointsExec;

/// A `GROUP BY` over the columns of a scan.
#[derive(Debug)]
pub(crate) struct Aggregation {
    /// DataFusion's node, whose first phase this is. It never runs.
    pub node: AggregateExec,
    pub(super) keys: Vec<Expression>,
    pub(super) calls: Vec<Call>,
    /// The keys, then the state of each call as DataFusion's final phase takes it.
    pub(super) schema: SchemaRef,
}

/// One aggregate function.
#[derive(Debug)]
pub(super) struct Call {
    pub function: Arc<AggregateFunctionExpr>,
    /// Followed by those of its `ORDER BY`.
    pub arguments: Vec<Expression>,
    pub filter: Option<Expression>,
}

impl Aggregation {
    /// The first phase of `node`, if `points` can do it. They give what the input of `node` gives.
    pub(crate) fn of(node: &AggregateExec, points: &PointsExec) -> Option<Self> {
        let keys = node.group_expr().expr().iter();
        let keys = keys.map(|(key, _)| points.on_columns(key));
        let keys: Vec<_> = keys.collect::<Option<_>>()?;
        let mut fields = node.schema().fields()[..keys.len()].to_vec();
        if !node.group_expr().is_single() || !fields.iter().all(|it| is_flat(it.data_type())) {
            return None;
        }
        let mut calls = Vec::new();
        for (function, filter) in node.aggr_expr().iter().zip(node.filter_expr()) {
            let order = function.order_bys().iter().map(|it| it.expr.clone());
            let arguments = function.expressions().into_iter().chain(order);
            let arguments = arguments.map(|argument| points.on_columns(&argument));
            fields.extend(function.state_fields().ok()?);
            calls.push(Call {
                function: function.clone(),
                arguments: arguments.collect::<Option<_>>()?,
                filter: match filter {
                    Some(filter) => Some(points.on_columns(filter)?),
                    None => None,
                },
            });
        }
        Some(Self {
            node: node.clone(),
            keys,
            calls,
            schema: Schema::new(fields).into(),
        })
    }
}

impl Call {
    /// Whether this is DataFusion's function `F`, without `DISTINCT` or `ORDER BY`. It is known by
    /// type, since a host may give the name to a function of its own.
    pub(super) fn is<F: AggregateUDFImpl>(&self) -> bool {
        let function = &self.function;
        beneath_extreme(function.fun()).inner().is::<F>()
            && !function.is_distinct()
            && function.order_bys().is_empty()
    }

    /// Whether this is `count(*)`.
    pub(super) fn counts_rows(&self) -> bool {
        let mut constants = self.arguments.iter().map(|it| it.downcast_ref::<Literal>());
        self.is::<Count>() && constants.all(|it| it.is_some_and(|it| !it.value().is_null()))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let arguments: Vec<_> = self.arguments.iter().map(ToString::to_string).collect();
        let distinct = if self.function.is_distinct() {
            "DISTINCT "
        } else {
            ""
        };
        let name = self.function.fun().name();
        write!(f, "{name}({distinct}{})", arguments.join(", "))?;
        (self.filter.iter()).try_for_each(|filter| write!(f, " FILTER (WHERE {filter})"))
    }
}
