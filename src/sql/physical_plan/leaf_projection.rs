//! Cuts the struct columns of a scan down to the leaves that its consumer names.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::expressions::{Column, IsNotNullExpr, IsNullExpr, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use super::scan::Scan;
use crate::nd::{self, DIM_SIZES};
use crate::sql::scalar::function_info;
use crate::table::predicate::GET_FIELD;
use crate::table::scan::ViewColumn;
use crate::table::schema::with_leaves;

/// `projection` over the `node` of a scan with only the leaves that it reads, if that leaves any
/// out. Columns keep their positions, so its expressions stay valid.
pub(super) fn project_leaves(
    scan: &Scan,
    projection: &ProjectionExec,
    node: impl FnOnce(Scan) -> Arc<dyn ExecutionPlan>,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let columns = &scan.description.columns;
    let mut paths = Vec::new();
    for entry in projection.expr() {
        collect_paths(&entry.expr, columns, &mut paths);
    }
    let cut_down = |column: &ViewColumn| ViewColumn {
        field: if column.is_stored() {
            with_leaves(&column.field, &paths)
        } else {
            column.field.clone()
        },
        source: column.source.clone(),
    };
    let needed: Vec<_> = columns.iter().map(cut_down).collect();
    if needed == *columns {
        return Ok(None);
    }
    let input = node(scan.with_columns(needed));
    Ok(Some(Arc::new(ProjectionExec::try_new(
        projection.expr().to_vec(),
        input,
    )?)))
}

fn collect_paths<'a>(
    expr: &'a Arc<dyn PhysicalExpr>,
    columns: &'a [ViewColumn],
    paths: &mut Vec<Vec<&'a str>>,
) {
    let field = |expr: &Arc<dyn PhysicalExpr>| {
        Some(&columns.get(expr.downcast_ref::<Column>()?.index())?.field)
    };
    if let Some(field) = field(expr) {
        return paths.push(vec![field.name()]);
    }
    let children = expr.children();
    let call = expr
        .downcast_ref::<ScalarFunctionExpr>()
        .map(ScalarFunctionExpr::name);
    let mut rest = children.as_slice();
    if let Some((first, others)) = children.split_first()
        && let Some(field) = field(first)
    {
        let text = |expr: &&'a Arc<dyn PhysicalExpr>| {
            expr.downcast_ref::<Literal>()?.value().try_as_str()?
        };
        let read = match expr.is::<IsNullExpr>() || expr.is::<IsNotNullExpr>() {
            true => Some(&[DIM_SIZES][..]),
            false => call.and_then(|name| function_info(name).reads),
        };
        if call == Some(GET_FIELD)
            && let Some(names) = others.iter().map(text).collect::<Option<Vec<_>>>()
        {
            return paths.push([vec![field.name().as_str()], names].concat());
        } else if let Some(read) = read.filter(|_| nd::is_variable(field)) {
            paths.extend(read.iter().map(|child| vec![field.name().as_str(), child]));
            rest = others;
        }
    }
    for child in rest {
        collect_paths(child, columns, paths);
    }
}
