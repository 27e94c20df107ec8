//! Cuts the struct columns of a scan down to the leaves that its consumer names.

use std::sync::Arc;

use datafusion::physical_expr::expressions::{Column, IsNotNullExpr, IsNullExpr, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::exec::ScanExec;
use super::filter::fields_read;
use crate::nd::{self, DIM_SIZES};
use crate::table::predicate::GET_FIELD;
use crate::table::scan::{ViewColumn, narrow};

/// `scan` with only the leaves that `exprs` read, if that leaves any out. Columns keep their
/// positions, so `exprs` stay valid.
pub(super) fn narrowed<'a>(
    scan: &'a ScanExec,
    exprs: impl Iterator<Item = &'a Arc<dyn PhysicalExpr>>,
) -> Option<ScanExec> {
    let columns = &scan.scan.columns;
    let mut paths = Vec::new();
    for expr in exprs {
        collect_paths(expr, columns, &mut paths);
    }
    let narrow = |column: &ViewColumn| ViewColumn {
        field: if column.is_stored() {
            narrow(&column.field, &paths)
        } else {
            column.field.clone()
        },
        source: column.source.clone(),
    };
    let narrowed: Vec<_> = columns.iter().map(narrow).collect();
    (narrowed != *columns).then(|| scan.with_columns(narrowed))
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
            false => call.and_then(fields_read),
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
