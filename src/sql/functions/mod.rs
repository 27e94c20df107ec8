//! Table functions, one per file. Readers and changers are listed apart.

mod arguments;
mod cleanup;
mod compact;
mod datasets;
mod delete;
mod fragments;
mod points;
mod restore;
mod variables;
mod versions;
mod widen;
mod write;

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};

pub(crate) use arguments::{Arguments, Options};

use super::deferred::DeferredTable;
use super::help::Help;
use crate::{Location, Result, Table};

pub(crate) static READERS: [Definition; 5] = [
    datasets::DEFINITION,
    fragments::DEFINITION,
    points::DEFINITION,
    variables::DEFINITION,
    versions::DEFINITION,
];

pub(crate) static CHANGERS: [Definition; 6] = [
    cleanup::DEFINITION,
    compact::DEFINITION,
    delete::DEFINITION,
    restore::DEFINITION,
    widen::DEFINITION,
    write::DEFINITION,
];

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) help: Help,
    call: fn(Arguments, &dyn Session) -> Result<Arc<dyn TableProvider>>,
}

impl TableFunctionImpl for &'static Definition {
    fn call_with_args(
        &self,
        args: TableFunctionArgs,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        let arguments = Arguments::new(&self.help, args.exprs())?;
        Ok((self.call)(arguments, args.session())?)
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
fn change<const N: usize, F>(
    help: &Help,
    location: Location,
    columns: [&str; N],
    apply: impl Fn(Table) -> F + Clone + Send + Sync + 'static,
) -> Arc<dyn TableProvider>
where
    F: Future<Output = Result<[u64; N]>> + Send,
{
    Arc::new(DeferredTable::change(
        format!("{} {location}", help.name),
        counts_schema(&columns),
        Arc::new(move |_| {
            let (location, apply) = (location.clone(), apply.clone());
            Box::pin(async move { Ok(counts_row(&apply(Table::open(location).await?).await?)) })
        }),
    ))
}

/// A reader that describes the table.
fn listing<F>(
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
    let mut options = arguments.options()?;
    let source = super::source::Source::new(uri, &mut options, session)?;
    options.finish()?;
    let (table, follow) = source.open_blocking()?;
    Ok(Arc::new(DeferredTable::listing(
        format!("{} {}", help.name, table.location()),
        Arc::new(Schema::new(fields)),
        Arc::new(move |_| {
            let table = table.clone();
            Box::pin(async move { list(if follow { table.latest().await? } else { table }).await })
        }),
    )))
}
