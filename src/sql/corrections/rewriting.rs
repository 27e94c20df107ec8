//! What the corrections that rewrite a plan have in common. None changes the columns of a node.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Projection};
use datafusion::optimizer::AnalyzerRule;

/// Rewrites each node once its types are coerced. A scheduler or `EXECUTE` analyzes a plan again,
/// so a second rewrite must do no harm.
#[derive(Debug)]
pub(crate) struct NodeRewrite {
    pub(super) name: &'static str,
    pub(super) rewrite: fn(LogicalPlan) -> Result<LogicalPlan>,
}

impl AnalyzerRule for NodeRewrite {
    fn name(&self) -> &str {
        self.name
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite = |node| (self.rewrite)(node).map(Transformed::yes);
        Ok(rewrite_nodes(plan, rewrite)?.data)
    }
}

/// Applies `change` to each node, from the leaves up, and also inside subqueries.
pub(super) fn rewrite_nodes(
    plan: LogicalPlan,
    change: impl FnMut(LogicalPlan) -> Result<Transformed<LogicalPlan>>,
) -> Result<Transformed<LogicalPlan>> {
    // To look for subqueries, DataFusion builds every expression anew.
    match plan.exists(|node| has_part(node, is_subquery))? {
        true => plan.transform_up_with_subqueries(change),
        false => plan.transform_up(change),
    }
}

pub(crate) fn is_subquery(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_) | Expr::SetComparison(_)
    )
}

/// Whether an expression of `node` has a part that is `wanted`.
pub(super) fn has_part(node: &LogicalPlan, wanted: fn(&Expr) -> bool) -> Result<bool> {
    let end = node.apply_expressions(|expr| {
        Ok(match expr.exists(|part| Ok(wanted(part)))? {
            true => TreeNodeRecursion::Stop,
            false => TreeNodeRecursion::Continue,
        })
    })?;
    Ok(end == TreeNodeRecursion::Stop)
}

/// The columns that the expressions of `node` can name.
pub(super) fn input_schema(node: &LogicalPlan) -> Result<DFSchemaRef> {
    Ok(match (node, node.inputs().as_slice()) {
        (LogicalPlan::TableScan(scan), _) if !scan.filters.is_empty() => Arc::new(
            DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())?,
        ),
        (_, [only]) => Arc::clone(only.schema()),
        (_, inputs) => Arc::new(merge_schema(inputs)),
    })
}

/// Applies `change` to each part of each expression of `node`, from the inside out. A node
/// without a part that it `concerns` is spared the work.
pub(super) fn rewrite_parts(
    node: LogicalPlan,
    concerns: fn(&Expr) -> bool,
    change: impl Fn(Expr, &DFSchema) -> Result<Expr>,
) -> Result<LogicalPlan> {
    if !has_part(&node, concerns)? {
        return Ok(node);
    }
    let schema = input_schema(&node)?;
    keeping_names(node, |expr| {
        let changed = expr.transform_up(|part| change(part, &schema).map(Transformed::yes));
        Ok(changed?.data)
    })
}

/// Applies `change` to each expression of `node`.
pub(super) fn keeping_names(
    node: LogicalPlan,
    change: impl Fn(Expr) -> Result<Expr>,
) -> Result<LogicalPlan> {
    let names = (!matches!(node, LogicalPlan::Sort(_))).then(|| NamePreserver::new(&node));
    let changed = node.map_expressions(|expr| match &names {
        Some(_) if matches!(expr, Expr::GroupingSet(_)) => {
            expr.map_children(|key| under_its_name(key, &change).map(Transformed::yes))
        }
        Some(names) => Ok(Transformed::yes(names.save(&expr).restore(change(expr)?))),
        None => change(expr).map(Transformed::yes),
    });
    Ok(changed?.data)
}

/// What `change` makes of `expr`, as a column of the same name.
pub(super) fn under_its_name(
    expr: Expr,
    change: impl FnOnce(Expr) -> Result<Expr>,
) -> Result<Expr> {
    let name = NamePreserver::new_for_projection().save(&expr);
    Ok(name.restore(change(expr)?))
}

/// `plan` with each column passed through `change`, which is told its position.
pub(super) fn map_columns(
    plan: Arc<LogicalPlan>,
    change: impl Fn(usize, Expr) -> Expr,
) -> Result<Arc<LogicalPlan>> {
    let columns = plan.schema().columns().into_iter().enumerate();
    let columns =
        columns.map(|(at, column)| under_its_name(column.into(), |it| Ok(change(at, it))));
    let columns: Vec<Expr> = columns.collect::<Result<_>>()?;
    if columns.iter().all(|expr| matches!(expr, Expr::Column(_))) {
        return Ok(plan);
    }
    let projection = Projection::try_new(columns, plan)?;
    Ok(Arc::new(LogicalPlan::Projection(projection)))
}

/// The subquery `members` with `change` applied to its one column, under a name of our own. The
/// old name must stay free, since joining the subquery may bring that column up again.
pub(super) fn map_member(
    members: &mut Arc<LogicalPlan>,
    change: impl FnOnce(Expr) -> Expr,
) -> Result<()> {
    if let [column] = &members.schema().columns()[..] {
        let name = format!("__member {}", column.name);
        let member = change(column.clone().into()).alias(name);
        let projection = Projection::try_new(vec![member], Arc::clone(members))?;
        *members = Arc::new(LogicalPlan::Projection(projection));
    }
    Ok(())
}

/// Whether `expr` is a comparison, `BETWEEN` or `IN` with a list.
pub(super) fn is_comparison(expr: &Expr) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    match expr {
        Expr::BinaryExpr(binary) => matches!(
            binary.op,
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom
        ),
        other => matches!(other, Expr::Between(_) | Expr::InList(_)),
    }
}

/// The values that `expr` compares, if it [is a comparison](is_comparison).
pub(super) fn compared(expr: &mut Expr) -> Vec<&mut Expr> {
    if !is_comparison(expr) {
        return Vec::new();
    }
    match expr {
        Expr::BinaryExpr(binary) => vec![&mut binary.left, &mut binary.right],
        Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
        Expr::InList(list) => [&mut *list.expr]
            .into_iter()
            .chain(&mut list.list)
            .collect(),
        _ => Vec::new(),
    }
}

/// The side of `inner = outer` that belongs to a subquery, if `conjunct` is such a test.
pub(super) fn tied_to_outer(conjunct: &mut Expr) -> Option<&mut Expr> {
    match conjunct {
        Expr::BinaryExpr(test) if test.op == Operator::Eq => {
            match (test.left.contains_outer(), test.right.contains_outer()) {
                (false, true) => Some(&mut test.left),
                (true, false) => Some(&mut test.right),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The value and the subquery that `expr` compares, if it is an `IN`, `ANY` or `ALL`.
pub(super) fn compared_with_subquery(
    expr: &mut Expr,
) -> Option<(&mut Expr, &mut Arc<LogicalPlan>)> {
    match expr {
        Expr::InSubquery(test) => Some((&mut test.expr, &mut test.subquery.subquery)),
        Expr::SetComparison(test) => Some((&mut test.expr, &mut test.subquery.subquery)),
        _ => None,
    }
}

/// Implements the methods of `ScalarUDFImpl` that describe a function, by asking the one in `self.0`.
macro_rules! describe_as_inner {
    () => {
        fn name(&self) -> &str {
            self.0.name()
        }

        fn aliases(&self) -> &[String] {
            self.0.aliases()
        }

        fn signature(&self) -> &datafusion::logical_expr::Signature {
            self.0.signature()
        }

        fn coerce_types(&self, arg_types: &[DataType]) -> Result<Vec<DataType>> {
            self.0.coerce_types(arg_types)
        }

        fn return_type(&self, arg_types: &[DataType]) -> Result<DataType> {
            self.0.return_type(arg_types)
        }

        fn return_field_from_args(
            &self,
            args: datafusion::logical_expr::ReturnFieldArgs,
        ) -> Result<arrow::datatypes::FieldRef> {
            self.0.return_field_from_args(args)
        }

        fn output_ordering(
            &self,
            inputs: &[datafusion::logical_expr::sort_properties::ExprProperties],
        ) -> Result<datafusion::logical_expr::sort_properties::SortProperties> {
            self.0.output_ordering(inputs)
        }

        fn documentation(&self) -> Option<&datafusion::logical_expr::Documentation> {
            self.0.documentation()
        }
    };
}
pub(super) use describe_as_inner;

/// Implements methods of `AggregateUDFImpl` by asking the function in `self.0`.
macro_rules! ask_inner {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> $result {
            self.0.inner().$name($($argument),*)
        })*
    };
}
pub(super) use ask_inner;
