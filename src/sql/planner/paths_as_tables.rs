//! `SELECT * FROM 'stations.parquet'`

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::dynamic_file::DynamicListTableFactory;
use datafusion::prelude::SessionContext;

/// What `SessionContext::enable_url_table` does, without building the session anew.
pub(crate) fn allow_paths_as_tables(context: &SessionContext) {
    let files = DynamicListTableFactory::default();
    files.session_store().with_state(context.state_weak_ref());
    let catalogs = Arc::clone(context.state_ref().read().catalog_list());
    let catalogs = DynamicFileCatalog::new(catalogs, Arc::new(Paths(files)));
    context.register_catalog_list(Arc::new(catalogs));
}

#[derive(Debug)]
struct Paths(DynamicListTableFactory);

#[async_trait]
impl UrlTableFactory for Paths {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        // The planner also looks up the name of each table function, which is not worth any I/O.
        if !name.contains(['.', '/']) {
            return Ok(None);
        }
        if name.trim_end_matches('/').ends_with(".lance") && !name.contains("://") {
            return plan_err!(
                "query a lance-nd table as nd_datasets('{name}') or nd_points('{name}')"
            );
        }
        self.0.try_new(name).await
    }
}
