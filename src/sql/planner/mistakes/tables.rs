//! A table that does not exist, and the tables that a plan reads.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;

use super::outline::Outline;
use crate::error::{a_few, did_you_mean, identifier, literal, nearest};
use crate::sql::providers::DatasetsTable;
use crate::table::{Location, Table};

/// A longer path would crowd out the hint that it is part of.
const LONGEST_PATH: usize = 100;

pub(super) async fn unknown_table(
    state: &SessionState,
    statement: &Statement,
    outline: &Outline,
) -> Option<String> {
    if outline.defines_table {
        return None;
    }
    for reference in state.resolve_table_references(statement).ok()? {
        let mut called = outline.table_functions.iter();
        if called.any(|name| name.eq_ignore_ascii_case(reference.table())) {
            continue;
        }
        let exists = match state.schema_for_ref(reference.clone()) {
            Ok(schema) => schema.table(reference.table()).await.ok()?.is_some(),
            Err(_) => false,
        };
        if !exists {
            return advice(state, &reference);
        }
    }
    None
}

fn advice(state: &SessionState, reference: &TableReference) -> Option<String> {
    let name = reference.to_string();
    // It may be a URL with credentials.
    let shown = literal(&Location::new(&name).to_string());
    let registered = state.schema_for_ref(TableReference::bare("")).ok()?;
    let mut registered = registered.table_names();
    registered.sort();
    let extension = name.trim_end_matches('/').rsplit_once('.');
    let advice = match extension.map(|(_, extension)| extension) {
        Some("lance") => format!("query a lance-nd table as nd_datasets({shown})"),
        Some("nc" | "nc4" | "cdf") => {
            "SQL reads tables, and nd_ingest('TABLE', 'FILES') or `lance-nd ingest FILES TABLE` \
             makes one of NetCDF files"
                .into()
        }
        Some(_) if reference.schema().is_none() => "there is no such file either".into(),
        Some("parquet" | "csv" | "json") => "a path goes in single quotes".into(),
        Some(_) => return None,
        None if state.table_functions().contains_key(&name) => {
            format!("it is a function, which takes arguments in brackets: {name}(…)")
        }
        None => match nearest(&name, registered.iter().map(String::as_str)) {
            Some(meant) => did_you_mean(&name, meant, &identifier(meant)),
            None if registered.is_empty() => {
                "none is registered. Read one by its path, as nd_datasets('data.lance')".into()
            }
            None => format!(
                "the tables are {}",
                a_few(registered.iter().map(|it| identifier(it)))
            ),
        },
    };
    Some(format!("table {shown} not found; {advice}"))
}

pub(super) fn scanned(plan: &LogicalPlan) -> Vec<(TableReference, Arc<dyn TableProvider>)> {
    let mut tables = Vec::new();
    _ = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Ok(table) = source_as_provider(&scan.source)
        {
            tables.push((scan.table_name.clone(), table));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    tables
}

/// The one datasets view that a plan reads.
pub(super) struct Source {
    /// Its name or its path.
    name: String,
    table: Table,
}

impl Source {
    pub(super) fn of(plan: &LogicalPlan) -> Option<Self> {
        let mut views = scanned(plan).into_iter().filter_map(|(name, view)| {
            let table = view.downcast_ref::<DatasetsTable>()?.table().clone();
            // DataFusion names the scan of a table function after it, with brackets.
            let name = match name.table().ends_with("()") {
                true => table.location().to_string(),
                false => name.table().to_owned(),
            };
            Some(Self { name, table })
        });
        let first = views.next()?;
        views.all(|other| other.name == first.name).then_some(first)
    }

    /// The call that gives the points of `column`, unless that is a name made in the query.
    pub(super) fn points_of(&self, column: &str) -> Option<String> {
        self.table.field(column)?;
        let uri = match self.name.len() <= LONGEST_PATH {
            true => literal(&self.name),
            false => "uri".into(),
        };
        Some(format!("nd_points({uri}, {})", literal(column)))
    }
}
