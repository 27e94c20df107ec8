//! Questions about DataFusion's physical expressions.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr,
    Literal, NegativeExpr, NotExpr, TryCastExpr,
};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::joins::{HashExpr, HashTableLookupExpr};

use super::extent::is_coarse;
use crate::table::scan::ViewColumn;

pub(crate) type Expression = Arc<dyn PhysicalExpr>;

/// Deeper or larger expressions are computed whole, which bounds our stack and our planning time.
const MAX_DEPTH: usize = 32;
const MAX_PARTS: usize = 512;

/// Each projection that is put into another can multiply the size. It may add so many parts.
const MAX_GROWTH: usize = 4096;

fn parts(expr: &Expression) -> impl Iterator<Item = (&Expression, usize)> {
    let mut unseen = vec![(expr, 0)];
    std::iter::from_fn(move || {
        let (part, depth) = unseen.pop()?;
        unseen.extend(part.children().into_iter().map(|it| (it, depth + 1)));
        Some((part, depth))
    })
}

/// The positions of the columns that `expr` reads.
pub(crate) fn columns_of(expr: &Expression) -> BTreeSet<usize> {
    let columns = parts(expr).filter_map(|(part, _)| part.downcast_ref::<Column>());
    columns.map(Column::index).collect()
}

/// Whether `expr` may be taken apart.
pub(crate) fn is_small(expr: &Expression) -> bool {
    let mut counted = parts(expr).filter(|it| !it.0.is::<Literal>()).enumerate();
    counted.all(|(number, (_, depth))| number < MAX_PARTS && depth < MAX_DEPTH)
}

/// Whether `expr` reads only coarse `columns`, or only one of text.
pub(super) fn repeats(expr: &Expression, columns: &[ViewColumn]) -> bool {
    let read: Vec<_> = columns_of(expr).iter().map(|it| &columns[*it]).collect();
    match read[..] {
        [] => false,
        [only] if only.field.data_type().is_string() => true,
        _ => read.into_iter().all(is_coarse),
    }
}

/// Whether a part of `expr` is worth computing before it is broadcast.
pub(crate) fn has_own_shape(expr: &Expression, columns: &[ViewColumn]) -> bool {
    is_small(expr) && parts(expr).any(|(part, _)| !part.is::<Column>() && repeats(part, columns))
}

/// `expr` with the `inputs` in place of its columns, or with the same columns if there are none.
/// `None` unless all its parts are known to depend on nothing but their arguments.
pub(crate) fn inlined(expr: &Expression, inputs: Option<&[Expression]>) -> Option<Expression> {
    if !parts(expr).all(|(part, _)| is_pure(part.as_ref())) {
        return None;
    }
    let Some(inputs) = inputs else {
        return Some(expr.clone());
    };
    let mut growth = 0;
    let replaced = expr.clone().transform_down(|part| {
        let column = part.downcast_ref::<Column>();
        Ok(match column.map(|column| &inputs[column.index()]) {
            Some(input) => {
                growth += parts(input).take(MAX_GROWTH + 2).count() - 1;
                Transformed::new(input.clone(), true, TreeNodeRecursion::Jump)
            }
            None => Transformed::no(part),
        })
    });
    Some(replaced.ok()?.data).filter(|_| growth <= MAX_GROWTH)
}

/// A lambda, for one, finds its variables by their position among the columns.
fn is_pure(part: &dyn PhysicalExpr) -> bool {
    macro_rules! is_one_of {
        ($($kind:ty),*) => { $(part.is::<$kind>())||* };
    }
    let is_plain = is_one_of!(Column, Literal, BinaryExpr, CastExpr, TryCastExpr, CaseExpr)
        || is_one_of!(InListExpr, IsNullExpr, IsNotNullExpr, NotExpr, NegativeExpr)
        || is_one_of!(LikeExpr, ScalarFunctionExpr, ScalarSubqueryExpr)
        || is_one_of!(HashExpr, HashTableLookupExpr);
    is_plain && !part.is_volatile_node()
}
