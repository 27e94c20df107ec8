//! The filters that a view takes over from DataFusion, and what each is decided by.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions::core::get_field;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TypeSignature, ident, lit};

use crate::Result;
use crate::nd::any::ValueSet;
use crate::nd::{self, ATTRS};
use crate::sql::corrections::{Nan, in_plain_comparisons, in_the_open};
use crate::sql::scalar::function_info;
use crate::table::predicate::{
    Compiler, GET_FIELD, Meaning, StatsFilter, StatsUse, Translation, Translator,
};
use crate::table::scan::{ColumnSource, ScanDescription, Selection, ViewColumn};

/// A view takes over every filter that it can evaluate by itself.
pub(crate) fn filter_support(filter: &Expr) -> TableProviderFilterPushDown {
    let needs_host = filter.exists(|expr| {
        Ok(match expr {
            // Every function that crossed the FFI has such a signature. It would get its constants
            // as arrays, which many refuse.
            Expr::ScalarFunction(call) => {
                call.func.signature().type_signature == TypeSignature::UserDefined
                    && call.name() != GET_FIELD
                    && function_info(call.name()).reads.is_none()
                    && function_info(call.name()).stats == StatsUse::Nothing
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
pub(crate) fn column_names(filters: &[Expr]) -> Vec<&str> {
    let columns = filters.iter().flat_map(Expr::column_refs);
    let mut names: Vec<&str> = columns.map(|column| column.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The filters of a scan, ready to run.
#[derive(Debug)]
pub(crate) struct Pushdown {
    /// Chooses datasets.
    pub selection: Arc<Selection>,
    /// In the points view, the values that each of these variables must have in a cell.
    pub element_sets: Vec<(String, ValueSet)>,
    /// In the points view, the other conjuncts that choose among the cells.
    pub on_cells: Vec<Expr>,
    exact: Vec<Expr>,
    stats: StatsFilter,
    /// The conjuncts that are checked on the values.
    on_values: Vec<Expr>,
}

impl Pushdown {
    pub(crate) fn new(scan: &ScanDescription, props: &ExecutionProps) -> Result<Self> {
        let schema = stored_schema(scan);
        let filters = scan
            .filters
            .iter()
            .map(|filter| plain(filter, &scan.filter_columns));
        let filters: Vec<Expr> = filters.collect::<Result<_>>()?;
        let conjuncts: Vec<&Expr> = filters.iter().flat_map(split_conjunction).collect();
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
            functions: function_info,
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
        translation.set_aside(may_fail);

        let mut on_cells = Vec::new();
        if scan.anchor.is_some() {
            on_cells = as_written(&|stored| translation.remainder.contains(stored));
            translation.remainder.clear();
        }
        let compiler = Compiler {
            schema: &schema,
            functions: function_info,
            props,
        };
        let selection = Arc::new(Selection::new(&translation, &compiler)?);
        let Translation {
            stats, elements, ..
        } = translation;
        Ok(Self {
            selection,
            element_sets: elements,
            on_cells,
            exact,
            stats,
            on_values,
        })
    }

    /// Whether some filter is checked on the values.
    pub(super) fn tests_values(&self) -> bool {
        !self.on_values.is_empty()
    }
}

impl fmt::Display for Pushdown {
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

/// `filter` without the corrections that a scan has no need of, and which would hide it from stats.
fn plain(filter: &Expr, columns: &[ViewColumn]) -> Result<Expr> {
    let is_never_nan = |expr: &Expr| match expr {
        Expr::Column(Column { name, .. }) => columns.iter().any(|column| {
            column.field.name() == name
                && matches!(column.source, ColumnSource::Elements { .. })
                && column.field.data_type().is_numeric()
        }),
        Expr::ScalarFunction(call) => {
            [StatsUse::GivesElement, StatsUse::Distance].contains(&function_info(call.name()).stats)
        }
        _ => false,
    };
    let known = |expr: &Expr| is_never_nan(expr).then_some(Nan::Never);
    Ok(in_plain_comparisons(in_the_open(filter.clone())?, known)?.data)
}

/// Whether some values could make `conjunct` an error.
fn may_fail(conjunct: &Expr) -> bool {
    let found = conjunct.exists(|expr| {
        Ok(match expr {
            Expr::Cast(_) => true,
            Expr::BinaryExpr(binary) => binary.op.is_numerical_operators(),
            Expr::ScalarFunction(call) => call.name() != GET_FIELD,
            _ => false,
        })
    });
    found.unwrap_or(true)
}

/// The stored columns behind the filters, typed as the view shows them.
fn stored_schema(scan: &ScanDescription) -> Schema {
    let mut fields: Vec<FieldRef> = Vec::new();
    for column in &scan.filter_columns {
        let variable = match &column.source {
            ColumnSource::Elements { .. } => column.field.name(),
            ColumnSource::Attribute { variable, .. } => variable,
            ColumnSource::Stored(name) => {
                fields.extend(column.stored_field());
                name
            }
            ColumnSource::Dataset | ColumnSource::Index(_) => continue,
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
            ColumnSource::Elements { .. } if field.name() == variable => {
                value_type = field.data_type().clone();
            }
            ColumnSource::Attribute {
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
                Some(ColumnSource::Stored(stored)) => ident(stored),
                Some(ColumnSource::Attribute { variable, key }) => {
                    get_field().call(vec![ident(variable), lit(ATTRS), lit(key)])
                }
                _ => ident(name),
            },
        ))
    });
    Ok(stored?.data)
}
