//! Our own sessions: those of the shell and of Python's `lance_nd.sql`.
//!
//! Beyond what a host gets, they keep the case of identifiers, bind parameters, refuse SQL that
//! would overflow the stack, and show the columns that a registered table has gained.

mod files;
mod json;
mod limits;
mod misread;
mod narrow;
mod params;
mod parse;
mod planning;
mod query;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, Session, TableProvider,
};
use datafusion::common::TableReference;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{self, LogicalPlan, SetVariable};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;

#[cfg(feature = "shell")]
pub(crate) use json::nested_as_text;
pub use params::Params;
#[cfg(feature = "shell")]
pub(crate) use parse::split_script;
pub(crate) use parse::{parse_predicate, parse_query};
pub(crate) use planning::{has_change, plan_statement};
pub use query::Query;
pub(crate) use query::local_plan;
#[cfg(feature = "cluster")]
pub(crate) use query::without_leaf_pushdown;

use super::source::DefaultStorage;
use super::warnings::Warnings;
use super::{with_changers, with_readers};
use crate::{Error, Result};

/// Building the functions and rules takes longer than a small query, so it is done once.
static TEMPLATE: LazyLock<Result<SessionState>> = LazyLock::new(|| {
    let mut config = SessionConfig::new()
        .with_information_schema(true)
        .with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    // pyarrow and pandas can do little with string views.
    options.sql_parser.map_string_types_to_utf8view = false;
    options.execution.parquet.schema_force_view_types = false;
    // All sessions share this environment, and a cached listing would hide new files from them.
    let environment = RuntimeEnvBuilder::new().with_object_list_cache_limit(0);
    let builder = SessionStateBuilder::new_with_default_features()
        .with_config(config)
        .with_runtime_env(environment.build_arc()?);
    Ok(with_changers(with_readers(builder)).build())
});

/// The session in which a change plans its own query or predicate.
///
/// Through the FFI the host's is out of reach, and a fresh one of ours stands in.
pub(crate) fn planning_state(session: &dyn Session) -> Result<SessionState> {
    match session.as_any().downcast_ref::<SessionState>() {
        Some(state) => Ok(state.clone()),
        None => Ok(Engine::new()?.context.state()),
    }
}

/// Optimizes a logical plan and turns it into one that runs on other machines.
pub(crate) type Remote = Arc<dyn QueryPlanner + Send + Sync>;

/// A session with every function installed. Its async methods must run on our runtime.
#[derive(Clone)]
pub struct Engine {
    context: SessionContext,
    remote: Option<Remote>,
}

impl Engine {
    /// A session without tables.
    pub fn new() -> Result<Self> {
        let mut state = TEMPLATE.clone()?;
        let names = &state.config_options().catalog;
        let catalog = MemoryCatalogProvider::new();
        catalog.register_schema(&names.default_schema, Arc::new(MemorySchemaProvider::new()))?;
        let catalogs = MemoryCatalogProviderList::new();
        catalogs.register_catalog(names.default_catalog.clone(), Arc::new(catalog));
        state.register_catalog_list(Arc::new(catalogs));
        let context = SessionContext::new_with_state(state);
        files::allow_paths_as_tables(&context);
        Ok(Self {
            context,
            remote: None,
        })
    }

    /// The DataFusion session underneath.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Sets the storage options of the tables that statements name by URI.
    pub fn set_storage_options(&self, options: HashMap<String, String>) {
        let state = self.context.state_ref();
        let storage = Arc::new(DefaultStorage(options));
        state.write().config_mut().set_extension(storage);
    }

    /// Keeps the warnings of statements from being printed. The returned function takes them.
    pub fn collect_warnings(&self) -> impl Fn() -> Vec<String> + use<> {
        let (state, warnings) = (self.context.state_ref(), Arc::<Warnings>::default());
        state.write().config_mut().set_extension(warnings.clone());
        move || warnings.take()
    }

    /// Does what `SET` does. A name without a dot is one of `datafusion.execution`.
    pub async fn set(&self, name: &str, value: &str) -> Result<()> {
        let variable = match name.contains('.') {
            true => name.to_owned(),
            false => format!("datafusion.execution.{name}"),
        };
        let value = value.to_owned();
        let statement = logical_expr::Statement::SetVariable(SetVariable { variable, value });
        let outcome = self
            .context
            .execute_logical_plan(LogicalPlan::Statement(statement));
        let invalid = |error| Error::InvalidOption(format!("setting '{name}': {error}"));
        outcome.await.map(drop).map_err(invalid)
    }

    /// Makes a table known under exactly this name.
    pub fn register(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<()> {
        self.context
            .register_table(TableReference::bare(name), table)?;
        Ok(())
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn set_remote(&mut self, remote: Remote) {
        self.remote = Some(remote);
    }

    #[cfg(feature = "shell")]
    pub(crate) fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// Parses the statements of a script.
    pub fn parse(&self, script: &str, params: &Params) -> Result<Vec<Statement>> {
        let settings = Arc::clone(self.context.state_ref().read().config_options());
        parse::parse_script(script, params, &settings.sql_parser)
    }

    /// Plans a statement. One that defines or sets something takes effect here; any other
    /// when the query is executed.
    pub async fn plan(&self, statement: Statement) -> Result<Query> {
        planning::plan(self, statement).await
    }

    /// Runs every statement of a script but the last, which it plans.
    pub async fn run(&self, script: &str, params: &Params) -> Result<Query> {
        let mut statements = self.parse(script, params)?;
        let last = statements.pop();
        let last = last.ok_or_else(|| Error::Query("the SQL text has no statement".into()))?;
        for statement in statements {
            self.plan(statement).await?.drain().await?;
        }
        self.plan(last).await
    }
}
