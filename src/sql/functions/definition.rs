//! What a table function is made of, and the two usual kinds: a change and a listing.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::Expr;

use super::arguments::Arguments;
use super::table_request::TableRequest;
use crate::Result;
use crate::sql::help::Help;
use crate::sql::physical_plan::Deferred;
use crate::sql::providers::DeferredTable;
use crate::table::{Location, Table};

/// An offset, since a named zone needs a time zone database in every consumer.
pub(super) const UTC: &str = "+00:00";

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) help: Help,
    pub(super) call: fn(Arguments, &dyn Session) -> Result<Arc<dyn TableProvider>>,
}

impl Definition {
    /// The table that a call with these arguments stands for.
    pub(crate) fn plan(
        &'static self,
        arguments: &[Expr],
        session: &dyn Session,
    ) -> Result<Arc<dyn TableProvider>> {
        (self.call)(Arguments::new(&self.help, arguments)?, session)
    }
}

/// The schema of a change's result.
pub(crate) fn counts_schema(names: &[&str]) -> SchemaRef {
    let field = |name: &&str| Field::new(*name, DataType::UInt64, false);
    Arc::new(Schema::new(names.iter().map(field).collect::<Vec<_>>()))
}

/// The columns of a change's result.
pub(crate) fn counts_row(counts: &[u64]) -> Vec<ArrayRef> {
    let column = |&count| Arc::new(UInt64Array::from(vec![count])) as ArrayRef;
    counts.iter().map(column).collect()
}

/// A change that opens the latest version when it executes, and reports some counts.
pub(super) fn change<const N: usize, F>(
    help: &Help,
    location: Location,
    columns: [&str; N],
    apply: impl Fn(Table) -> F + Clone + Send + Sync + 'static,
) -> Arc<dyn TableProvider>
where
    F: Future<Output = Result<[u64; N]>> + Send,
{
    Arc::new(DeferredTable(Deferred::change(
        help.name,
        &location.clone(),
        counts_schema(&columns),
        Arc::new(move |_| {
            let (location, apply) = (location.clone(), apply.clone());
            Box::pin(async move { Ok(counts_row(&apply(Table::open(location).await?).await?)) })
        }),
    )))
}

/// A reader that describes the table.
pub(super) fn listing<F>(
    help: &Help,
    mut arguments: Arguments,
    session: &dyn Session,
    fields: Vec<Field>,
    list: fn(Table) -> F,
) -> Result<Arc<dyn TableProvider>>
where
    F: Future<Output = Result<Vec<ArrayRef>>> + Send + 'static,
{
    let uri = arguments.text("uri")?;
    listing_of(help, uri, arguments, session, fields, list)
}

/// The same for one whose `arguments` have only the options left.
pub(super) fn listing_of<F>(
    help: &Help,
    uri: String,
    arguments: Arguments,
    session: &dyn Session,
    fields: Vec<Field>,
    list: impl Fn(Table) -> F + Clone + Send + Sync + 'static,
) -> Result<Arc<dyn TableProvider>>
where
    F: Future<Output = Result<Vec<ArrayRef>>> + Send + 'static,
{
    let mut options = arguments.options()?;
    let request = TableRequest::by_path_or_name(uri, &mut options, session)?;
    options.finish()?;
    let (table, follow) = request.open_blocking()?;
    Ok(Arc::new(DeferredTable(Deferred::listing(
        help.name,
        &table.location().clone(),
        Arc::new(Schema::new(fields)),
        Arc::new(move |_| {
            let (table, list) = (table.clone(), list.clone());
            Box::pin(async move { list(if follow { table.latest().await? } else { table }).await })
        }),
    ))))
}
