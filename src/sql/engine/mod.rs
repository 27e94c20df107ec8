//! Our own sessions: those of the shell and of Python's `lance_nd.sql`.
//!
//! Beyond what a host gets, they keep the case of identifiers, bind parameters, refuse SQL that
//! would overflow the stack, and show the columns that a registered table has gained.

mod json;
pub(crate) mod meaning;
mod memory;
mod named_uris;
mod overlay;
mod query;
mod statement;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::logical_expr::{self, LogicalPlan, LogicalPlanBuilder, SetVariable};
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;

use super::functions::DefaultStorage;
use super::install::own_context;
use super::planner::parse_script;
use super::write::Warnings;
use crate::{Error, Result};

#[cfg(feature = "shell")]
pub(crate) use json::nested_as_text;
#[cfg(feature = "shell")]
pub(crate) use memory::{MEMORY_LIMIT, TEMP_DIRECTORY};
pub use query::Query;
pub(crate) use query::Remote;

pub use super::planner::Params;

/// A session with every function installed. Its async methods must run on our runtime.
#[derive(Clone)]
pub struct Engine {
    context: SessionContext,
    remote: Option<Remote>,
}

impl Engine {
    /// A session without tables.
    pub fn new() -> Result<Self> {
        let context = own_context()?;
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
        if memory::set(&self.context, &variable, Some(value))? {
            return Ok(());
        }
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

    /// The session as `statement` sees it, for a planner other than ours.
    #[cfg(feature = "shell")]
    pub(crate) fn context_for(&self, statement: &Statement) -> Result<SessionContext> {
        let state = overlay::with_current_views(&self.context.state(), statement, None)?;
        Ok(SessionContext::new_with_state(state))
    }

    /// Parses the statements of a script.
    pub fn parse(&self, script: &str, params: &Params) -> Result<Vec<Statement>> {
        let settings = Arc::clone(self.context.state_ref().read().config_options());
        parse_script(script, params, &settings.sql_parser)
    }

    /// Plans a statement. One that defines or sets something takes effect here; any other
    /// when the query is executed.
    pub async fn plan(&self, statement: Statement) -> Result<Query> {
        if memory::execute(&self.context, &statement).await? {
            let nothing = LogicalPlanBuilder::empty(false).build()?;
            return Query::new(self.context.state(), nothing, None, false).await;
        }
        statement::plan(&self.context, self.remote.as_ref(), statement).await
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
