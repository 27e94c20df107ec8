//! The catalog as one statement sees it. The session's own is shared, and is never changed for
//! that.
//!
//! The columns of a provider are fixed. So a registered view that follows the latest version is
//! shown as a new view of that version, and with only the variables that the statement uses.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::information_schema::INFORMATION_SCHEMA;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, SchemaProvider, TableProvider};
use datafusion::common::{Result as DataFusionResult, TableReference};
use datafusion::execution::SessionState;
use datafusion::logical_expr::TableType;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use crate::Result;
use crate::sql::providers::{DatasetsTable, PointsTable, UsedNames};

/// `state` with the views that `statement` is to be planned against.
pub(super) fn with_current_views(
    state: &SessionState,
    statement: &Statement,
    used: Option<UsedNames>,
) -> Result<SessionState> {
    let mut state = state.clone();
    // A table that has vanished can still be dropped or declared anew.
    let reads_tables = match statement {
        Statement::CreateExternalTable(_) => false,
        Statement::Statement(inner) => !matches!(**inner, ast::Statement::Drop { .. }),
        _ => true,
    };
    if !reads_tables {
        return Ok(state);
    }
    let references = state.resolve_table_references(statement)?;
    let is_listing = |it: &TableReference| it.schema() == Some(INFORMATION_SCHEMA);
    let lists_tables = references.iter().any(is_listing);
    let used = used.filter(|_| !lists_tables).map(Arc::new);
    if let Some(used) = &used {
        state.config_mut().set_extension(Arc::clone(used));
    }
    let named = references.iter().filter(|it| !is_listing(it));
    let named = lists_tables.then(|| named.map(|it| it.table().to_owned()).collect());
    let views = Arc::new(Views { used, named });
    let base = Arc::clone(state.catalog_list());
    state.register_catalog_list(Arc::new(Overlay { base, views }));
    Ok(state)
}

/// How one statement sees the registered views.
#[derive(Debug)]
struct Views {
    /// `None` if it may use any variable.
    used: Option<Arc<UsedNames>>,
    /// For a statement that lists all tables, those that it names too, as `SHOW COLUMNS` does.
    named: Option<HashSet<String>>,
}

impl Views {
    /// What to show in place of `registered`, if anything.
    async fn current(
        &self,
        registered: &dyn TableProvider,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        let points = registered.downcast_ref::<PointsTable>();
        let (old, follows) = match (registered.downcast_ref::<DatasetsTable>(), points) {
            (Some(view), _) => (view.table(), view.follows_latest()),
            (_, Some(view)) => (view.table(), view.follows_latest()),
            _ => return Ok(None),
        };
        let table = if follows {
            old.latest().await?
        } else {
            old.clone()
        };
        if self.used.is_none() && table.version() == old.version() && table.schema() == old.schema()
        {
            return Ok(None);
        }
        let used = self.used.clone().unwrap_or_default();
        Ok(Some(match points.map(|view| view.options().clone()) {
            Some(options) => {
                Arc::new(PointsTable::with_variables(table, follows, options, &used).await?)
            }
            None => Arc::new(DatasetsTable::with_variables(table, follows, &used)),
        }))
    }
}

/// A list of catalogs, a catalog or a schema, which differs from `base` only in its views.
#[derive(Debug)]
struct Overlay<T: ?Sized> {
    base: Arc<T>,
    views: Arc<Views>,
}

impl<T: ?Sized> Overlay<T> {
    fn over<U: ?Sized>(&self, base: Arc<U>) -> Arc<Overlay<U>> {
        let views = Arc::clone(&self.views);
        Arc::new(Overlay { base, views })
    }
}

impl CatalogProviderList for Overlay<dyn CatalogProviderList> {
    fn catalog(&self, name: &str) -> Option<Arc<dyn CatalogProvider>> {
        Some(self.over(self.base.catalog(name)?))
    }

    fn catalog_names(&self) -> Vec<String> {
        self.base.catalog_names()
    }

    fn register_catalog(
        &self,
        name: String,
        catalog: Arc<dyn CatalogProvider>,
    ) -> Option<Arc<dyn CatalogProvider>> {
        self.base.register_catalog(name, catalog)
    }
}

impl CatalogProvider for Overlay<dyn CatalogProvider> {
    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(self.over(self.base.schema(name)?))
    }

    fn schema_names(&self) -> Vec<String> {
        self.base.schema_names()
    }
}

#[async_trait]
impl SchemaProvider for Overlay<dyn SchemaProvider> {
    async fn table(&self, name: &str) -> DataFusionResult<Option<Arc<dyn TableProvider>>> {
        let Some(registered) = self.base.table(name).await? else {
            return Ok(None);
        };
        let current = || self.views.current(registered.as_ref());
        let current = match &self.views.named {
            // One table that is out of reach must not stop the listing of all.
            Some(named) if named.is_empty() => current().await.unwrap_or_default(),
            Some(named) if !named.contains(name) => None,
            _ => current().await?,
        };
        Ok(Some(current.unwrap_or(registered)))
    }

    async fn table_type(&self, name: &str) -> DataFusionResult<Option<TableType>> {
        self.base.table_type(name).await
    }

    fn table_names(&self) -> Vec<String> {
        self.base.table_names()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.base.table_exist(name)
    }
}
