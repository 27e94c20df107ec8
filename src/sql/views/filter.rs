//! The filters of a scan: which ones a view takes over, and their compiled form.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions::core::get_field;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TypeSignature, ident, lit};

use super::points::CellFilter;
use crate::Result;
use crate::nd::{self, ATTRS, VALUES};
use crate::sql::scalar;
use crate::table::predicate::{
    ANY_FUNCTION, GET_FIELD, Meaning, StatsFilter, Translation, Translator,
};
use crate::table::scan::{Compiler, ScanDescription, Selection, Source, ViewColumn};

/// The children of its first argument that one of our functions reads.
pub(super) fn fields_read(function: &str) -> Option<&'static [&'static str]> {
    match function {
        ANY_FUNCTION => Some(&[VALUES]),
        other => scalar::fields_read(other),
    }
}

/// A view takes over every filter that it can evaluate by itself.
pub(super) fn pushdown(filter: &Expr) -> TableProviderFilterPushDown {
    let needs_host = filter.exists(|expr| {
        Ok(match expr {
            // Every function that crossed the FFI has such a signature. It would get its constants
            // as arrays, which many refuse.
            Expr::ScalarFunction(call) => {
                call.func.signature().type_signature == TypeSignature::UserDefined
                    && call.name() != GET_FIELD
                    && fields_read(call.name()).is_none()
            }
            Expr::Exists(_)
            | Expr::HigherOrderFunction(_)
            | Expr::InSubquery(_)
            | Expr::OuterReferenceColumn(..)
            | Expr::Placeholder(_)
            | Expr::ScalarSubquery(_)
            | Expr::ScalarVariable(..)
            | Expr::SetComparison(_) => true,
            _ => false,
        })
    });
    match filter.is_volatile() || needs_host.unwrap_or(true) {
        true => TableProviderFilterPushDown::Unsupported,
        false => TableProviderFilterPushDown::Exact,
    }
}

/// The distinct columns that `filters` name, in a fixed order.
pub(super) fn column_names(filters: &[Expr]) -> Vec<&str> {
    let columns = filters.iter().flat_map(Expr::column_refs);
    let mut names: Vec<&str> = columns.map(|column| column.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The filters of a scan, ready to run.
#[derive(Debug)]
pub(super) struct ScanFilter {
    /// Chooses datasets.
    pub selection: Arc<Selection>,
    /// Chooses cells of those datasets, in the points view.
    pub cells: CellFilter,
    exact: Vec<Expr>,
    stats: StatsFilter,
    /// The conjuncts that are checked on the values.
    on_values: Vec<Expr>,
}

impl ScanFilter {
    pub(super) fn new(scan: &ScanDescription, props: &ExecutionProps) -> Result<Self> {
        let schema = stored_schema(scan);
        let conjuncts: Vec<&Expr> = scan.filters.iter().flat_map(split_conjunction).collect();
        let stored = conjuncts
            .iter()
            .map(|conjunct| on_stored(conjunct, &scan.filter_columns));
        let stored: Vec<Expr> = stored.collect::<Result<_>>()?;
        let translator = Translator {
            schema: &schema,
            has_stats: scan.table.has_stats(),
            meaning: if scan.anchor.is_some() {
                Meaning::Points
            } else {
                Meaning::Datasets
            },
            fields_read,
        };
        let mut translation = translator.translate(&stored);
        let as_written = |keep: &dyn Fn(&Expr) -> bool| -> Vec<Expr> {
            let kept = conjuncts
                .iter()
                .zip(&stored)
                .filter(|(_, stored)| keep(stored));
            kept.map(|(conjunct, _)| Expr::clone(conjunct)).collect()
        };
        let exact = as_written(&|stored| translation.exact.contains(stored));
        let on_values = as_written(&|stored| !translation.exact.contains(stored));

        let mut cells = CellFilter::default();
        if scan.anchor.is_some() {
            let remainder = as_written(&|stored| translation.remainder.contains(stored));
            let elements = std::mem::take(&mut translation.elements);
            cells = CellFilter::new(&scan.filter_columns, elements, remainder, props)?;
            translation.remainder.clear();
        }
        let compiler = Compiler {
            schema: &schema,
            fields_read,
            props,
        };
        let selection = Arc::new(Selection::new(&translation, &compiler)?);
        let Translation { stats, .. } = translation;
        Ok(Self {
            selection,
            cells,
            exact,
            stats,
            on_values,
        })
    }
}

impl fmt::Display for ScanFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conjunction = |f: &mut fmt::Formatter, label, conjuncts: &[Expr]| {
            let texts = conjuncts
                .iter()
                .map(|conjunct| conjunct.human_display().to_string());
            match texts.collect::<Vec<_>>().as_slice() {
                [] => Ok(()),
                [only] => write!(f, ", {label}={only}"),
                texts => write!(f, ", {label}=({})", texts.join(") AND (")),
            }
        };
        conjunction(f, "lance_filter", &self.exact)?;
        if self.stats != StatsFilter::Unknown {
            write!(f, ", stats_filter={}", self.stats)?;
        }
        conjunction(f, "value_filter", &self.on_values)
    }
}

/// The stored columns behind the filters, typed as the view shows them.
fn stored_schema(scan: &ScanDescription) -> Schema {
    let mut fields: Vec<FieldRef> = Vec::new();
    for column in &scan.filter_columns {
        let variable = match &column.source {
            Source::Elements { .. } => column.field.name(),
            Source::Attribute { variable, .. } => variable,
            Source::Stored(name) => {
                fields.extend(column.stored_field());
                name
            }
            Source::Dataset | Source::Index(_) => continue,
        };
        if !fields.iter().any(|field| field.name() == variable) {
            fields.push(variable_field(variable, &scan.filter_columns).into());
        }
    }
    Schema::new(fields)
}

/// The stored form of `variable` with the values and attributes that `columns` take from it.
fn variable_field(variable: &str, columns: &[ViewColumn]) -> Field {
    let mut value_type = DataType::Null;
    let mut attrs = Vec::new();
    for ViewColumn { field, source } in columns {
        match source {
            Source::Elements { .. } if field.name() == variable => {
                value_type = field.data_type().clone();
            }
            Source::Attribute {
                variable: owner,
                key,
            } if owner == variable => {
                attrs.push(field.as_ref().clone().with_name(key));
            }
            _ => {}
        }
    }
    nd::variable_field(variable, value_type, Fields::from(attrs))
}

/// `expr` with the columns of the view replaced by what they are stored as.
fn on_stored(expr: &Expr, columns: &[ViewColumn]) -> Result<Expr> {
    let stored = expr.clone().transform_up(|expr| {
        let Expr::Column(Column { name, .. }) = &expr else {
            return Ok(Transformed::no(expr));
        };
        let column = columns.iter().find(|column| column.field.name() == name);
        Ok(Transformed::yes(
            match column.map(|column| &column.source) {
                Some(Source::Stored(stored)) => ident(stored),
                Some(Source::Attribute { variable, key }) => {
                    get_field().call(vec![ident(variable), lit(ATTRS), lit(key)])
                }
                _ => ident(name),
            },
        ))
    });
    Ok(stored?.data)
}
