//! DataFusion's joins for `x IN (subquery)` visit every pair of equal values, which is quadratic
//! where both sides repeat them. They also lose the answer NULL under `OR` and in a correlated
//! `NOT IN`, do not reach the select list, and for `NOT IN` do not run on a cluster.
//!
//! So the test becomes ordinary joins with the distinct values of the subquery. It is true if one
//! equals `x`. Else it is NULL if one is NULL, or if `x` is and there are any. Else it is false.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, Result, ScalarValue, not_impl_err};
use datafusion::functions_aggregate::count::count;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery, ident, lit};
use datafusion::optimizer::decorrelate::PullUpCorrelatedExpr;
use datafusion::optimizer::{Optimizer, OptimizerConfig, OptimizerRule};

const VALUE: &str = "value";

/// A constant on both sides. As a key it makes a hash or merge join of any condition; a cluster
/// cannot mark rows in a nested loop.
const ONE: &str = "one";

/// Adds the rule just before the one of DataFusion that it replaces.
pub(crate) fn join_in_subqueries(optimizer: &mut Optimizer) {
    let mut names = optimizer.rules.iter().map(|rule| rule.name());
    let position = names.position(|name| name == "decorrelate_predicate_subquery");
    (optimizer.rules).insert(position.unwrap_or(0), Arc::new(JoinInSubqueries));
}

#[derive(Debug)]
struct JoinInSubqueries;

impl OptimizerRule for JoinInSubqueries {
    fn name(&self) -> &str {
        "lance_nd_join_in_subqueries"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let mut changed = false;
        plan.transform_up_with_subqueries(|mut plan| {
            if changed {
                // A column below may have become nullable.
                plan = plan.recompute_schema()?;
            }
            if has_test(&plan)? {
                (plan, changed) = (rewrite(plan, config.alias_generator())?, true);
            }
            Ok(Transformed::new_transformed(plan, changed))
        })
    }
}

fn has_test(plan: &LogicalPlan) -> Result<bool> {
    let exprs: Vec<_> = match plan {
        LogicalPlan::Filter(filter) => vec![&filter.predicate],
        LogicalPlan::Projection(projection) => projection.expr.iter().collect(),
        LogicalPlan::Aggregate(node) => node.group_expr.iter().chain(&node.aggr_expr).collect(),
        _ => Vec::new(),
    };
    for expr in exprs {
        if expr.exists(|expr| Ok(matches!(expr, Expr::InSubquery(_))))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn rewrite(plan: LogicalPlan, aliases: &AliasGenerator) -> Result<LogicalPlan> {
    let input = plan.inputs()[0].clone();
    let mut joins = Joins { input, aliases };
    let names = NamePreserver::new(&plan);
    let mut replace_all = |exprs: Vec<Expr>| -> Result<Vec<Expr>> {
        let replaced = exprs.into_iter().map(|expr| {
            let name = names.save(&expr);
            Ok(name.restore(joins.replace(expr)?))
        });
        replaced.collect()
    };
    match plan {
        LogicalPlan::Projection(projection) => {
            let exprs = replace_all(projection.expr)?;
            joins.builder().project(exprs)?.build()
        }
        LogicalPlan::Aggregate(node) => {
            let (keys, measures) = (replace_all(node.group_expr)?, replace_all(node.aggr_expr)?);
            joins.builder().aggregate(keys, measures)?.build()
        }
        LogicalPlan::Filter(filter) => {
            let conjuncts = split_conjunction_owned(filter.predicate).into_iter();
            let conjuncts = conjuncts.map(|conjunct| joins.replace_conjunct(conjunct));
            let predicate = conjunction(conjuncts.collect::<Result<Vec<_>>>()?);
            let filtered = joins.builder().filter(predicate.unwrap_or(lit(true)))?;
            filtered.project(columns(&filter.input))?.build()
        }
        other => Ok(other),
    }
}

/// The input of a node, which gains the columns that replace its tests.
struct Joins<'a> {
    input: LogicalPlan,
    aliases: &'a AliasGenerator,
}

impl Joins<'_> {
    fn builder(&self) -> LogicalPlanBuilder {
        LogicalPlanBuilder::from(self.input.clone())
    }

    fn replace(&mut self, expr: Expr) -> Result<Expr> {
        let replaced = expr.transform_up(|expr| match &expr {
            Expr::InSubquery(test) => Ok(match self.outcome(test)? {
                Some(outcome) if test.negated => Transformed::yes(!outcome),
                Some(outcome) => Transformed::yes(outcome),
                None => Transformed::no(expr),
            }),
            _ => Ok(Transformed::no(expr)),
        });
        Ok(replaced?.data)
    }

    /// A filter treats NULL as false, so for a plain `IN` DataFusion's semi join is right.
    fn replace_conjunct(&mut self, conjunct: Expr) -> Result<Expr> {
        match conjunct {
            Expr::InSubquery(mut test) if !test.negated && !is_correlated_row(&test.subquery) => {
                if test.subquery.outer_ref_columns.is_empty() {
                    let values = test.subquery.subquery.as_ref().clone();
                    test.subquery.subquery = Arc::new(distinct(values)?.build()?);
                }
                Ok(Expr::InSubquery(test))
            }
            other => self.replace(other),
        }
    }

    /// The value of `x IN (subquery)`. `None` for a correlation that no join can express.
    fn outcome(&mut self, test: &InSubquery) -> Result<Option<Expr>> {
        let x = test.expr.as_ref().clone();
        if is_correlated_row(&test.subquery) {
            // DataFusion joins such a subquery in a projection, but not in a grouping.
            let only = self.add_column(Expr::ScalarSubquery(test.subquery.clone()))?;
            return Ok(Some(x.eq(only)));
        }
        let Some(values) = Values::of(&test.subquery)? else {
            return Ok(None);
        };
        let x = self.add_column(x)?;
        let rows = values.rows.clone();
        let found = self.mark(&values, rows.clone(), VALUE, &x)?;
        let (any, any_null) = if values.conditions.is_empty() {
            let alias = self.aliases.next("__in_counts");
            let counts = [
                count(lit(1)).alias("all"),
                count(ident(VALUE)).alias("known"),
            ];
            let counts = rows.aggregate(Vec::<Expr>::new(), counts)?.alias(&alias)?;
            // A join keeps its left side in memory unless it has estimates for both.
            self.input = counts.cross_join(self.input.clone())?.build()?;
            let [all, known] = ["all", "known"].map(|name| qualified(&alias, name));
            (all.clone().gt(lit(0i64)), all.gt(known))
        } else {
            let one = self.add_column(lit(1))?;
            let keys = values.keys.with(lit(1).alias(ONE));
            let nulls = rows.clone().filter(ident(VALUE).is_null())?;
            (
                self.mark(&values, rows.project(keys.clone())?, ONE, &one)?,
                self.mark(&values, nulls.project(keys)?, ONE, &one)?,
            )
        };
        let unknown = any_null.or(x.is_null().and(any));
        Ok(Some(found.or(unknown.and(lit(ScalarValue::Boolean(None))))))
    }

    fn add_column(&mut self, expr: Expr) -> Result<Expr> {
        let name = self.aliases.next("__in_operand");
        let exprs = columns(&self.input).chain([expr.alias(&name)]);
        self.input = self.builder().project(exprs)?.build()?;
        Ok(ident(name))
    }

    /// Whether one of `rows` has `wanted` in `column`, and meets the conditions of `values`.
    fn mark(
        &mut self,
        values: &Values,
        rows: LogicalPlanBuilder,
        column: &str,
        wanted: &Expr,
    ) -> Result<Expr> {
        let alias = self.aliases.next("__in_values");
        let rows = distinct(rows.build()?)?.alias(&alias)?.build()?;
        let mut on = vec![wanted.clone().eq(qualified(&alias, column))];
        for condition in &values.conditions {
            on.push(values.keys.requalify(condition, &alias)?);
        }
        self.input = (self.builder().join_on(rows, JoinType::LeftMark, on)?).build()?;
        Ok(qualified(&alias, "mark"))
    }
}

/// A subquery without its references to the outer query.
struct Values {
    /// Its value, and its keys.
    rows: LogicalPlanBuilder,
    keys: Keys,
    /// What ties a row to one of the outer query.
    conditions: Vec<Expr>,
}

impl Values {
    fn of(subquery: &Subquery) -> Result<Option<Self>> {
        let mut pulled = PullUpCorrelatedExpr::new();
        let mut plan = subquery.subquery.as_ref().clone();
        if !subquery.outer_ref_columns.is_empty() {
            plan = plan.rewrite(&mut pulled)?.data;
        }
        if !pulled.can_pull_up {
            return Ok(None);
        }
        if pulled.pulled_up_scalar_agg {
            // A join would lose the row that the aggregate gives for no input.
            return not_impl_err!(
                "IN with a correlated subquery that filters or joins an aggregate without GROUP BY"
            );
        }
        let inner: HashSet<_> = pulled
            .correlated_subquery_cols_map
            .values()
            .flatten()
            .collect();
        let used = pulled.join_filters.iter().flat_map(Expr::column_refs);
        let mut keys: Vec<_> = used.filter(|it| inner.contains(it)).cloned().collect();
        keys.sort();
        keys.dedup();

        let mut exprs: Vec<_> = columns(&plan).take(1).map(|it| it.alias(VALUE)).collect();
        for (index, key) in keys.iter().enumerate() {
            // An alias may have given the column another qualifier.
            let column = match plan.schema().has_column(key) {
                true => Expr::Column(key.clone()),
                false => ident(&key.name),
            };
            exprs.push(column.alias(Keys::name(index)));
        }
        Ok(Some(Self {
            rows: LogicalPlanBuilder::from(plan).project(exprs)?,
            keys: Keys(keys),
            conditions: pulled.join_filters,
        }))
    }
}

/// The columns of a subquery that its conditions name.
struct Keys(Vec<Column>);

impl Keys {
    fn name(index: usize) -> String {
        format!("key{index}")
    }

    fn with(&self, last: Expr) -> Vec<Expr> {
        let keys = (0..self.0.len()).map(|index| ident(Self::name(index)));
        keys.chain([last]).collect()
    }

    /// `condition` on the keys of the relation `alias`.
    fn requalify(&self, condition: &Expr, alias: &str) -> Result<Expr> {
        let replaced = condition.clone().transform_up(|expr| {
            let index = self.0.iter().position(|key| expr.try_as_col() == Some(key));
            Ok(match index {
                Some(index) => Transformed::yes(qualified(alias, &Self::name(index))),
                None => Transformed::no(expr),
            })
        });
        Ok(replaced?.data)
    }
}

/// Whether the subquery gives exactly one row for each outer row, as an aggregate does.
fn is_correlated_row(subquery: &Subquery) -> bool {
    let mut plan = subquery.subquery.as_ref();
    while let LogicalPlan::Projection(projection) = plan {
        plan = &projection.input;
    }
    !subquery.outer_ref_columns.is_empty()
        && matches!(plan, LogicalPlan::Aggregate(node) if node.group_expr.is_empty())
}

/// `DISTINCT` has been turned into groupings before this rule runs.
fn distinct(plan: LogicalPlan) -> Result<LogicalPlanBuilder> {
    let keys: Vec<_> = columns(&plan).collect();
    LogicalPlanBuilder::from(plan).aggregate(keys, Vec::<Expr>::new())
}

fn columns(plan: &LogicalPlan) -> impl Iterator<Item = Expr> + use<> {
    plan.schema().columns().into_iter().map(Expr::Column)
}

fn qualified(alias: &str, name: &str) -> Expr {
    Expr::Column(Column::new(Some(alias), name))
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    const TABLES: [&str; 2] = [
        "CREATE TABLE t (x INT) AS VALUES (1), (2)",
        "CREATE TABLE s (y INT) AS VALUES (1), (NULL)",
    ];

    #[tokio::test]
    async fn datafusion_takes_an_unknown_not_in_for_true() {
        let query = "SELECT count(*) FROM t WHERE x NOT IN (SELECT y FROM s) OR x > 5";
        assert_eq!(answer(&[TABLES[0], TABLES[1], query]).await.unwrap(), "1");
    }

    #[tokio::test]
    async fn datafusion_has_no_in_subquery_in_the_select_list() {
        let query = "SELECT x IN (SELECT y FROM s) FROM t";
        assert!(answer(&[TABLES[0], TABLES[1], query]).await.is_err());
    }
}
