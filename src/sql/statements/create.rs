//! `CREATE EXTERNAL TABLE … STORED AS LANCE_ND`

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, StructArray};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::CreateExternalTable;

use crate::sql::functions::{Options, TableRequest};
use crate::sql::providers::{DatasetsTable, PointsOptions, PointsTable};
use crate::{Error, Result};

pub(crate) const FORMAT: &str = "LANCE_ND";

#[derive(Debug)]
pub(crate) struct Factory;

#[async_trait]
impl TableProviderFactory for Factory {
    async fn create(
        &self,
        session: &dyn Session,
        statement: &CreateExternalTable,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        let (request, points) = read_statement(statement, session)?;
        let runtime = request.runtime();
        let open = async move {
            let (table, follow) = request.open().await?;
            Ok::<Arc<dyn TableProvider>, _>(match points {
                Some(points) => Arc::new(PointsTable::new(table, follow, points).await?),
                None => Arc::new(DatasetsTable::new(table, follow)),
            })
        };
        Ok(runtime.run(open).await?)
    }
}

fn read_statement(
    statement: &CreateExternalTable,
    session: &dyn Session,
) -> Result<(TableRequest, Option<PointsOptions>)> {
    if !statement.schema.fields().is_empty()
        || !statement.table_partition_cols.is_empty()
        || !statement.order_exprs.is_empty()
        || !statement.constraints.is_empty()
        || statement.unbounded
    {
        return Err(Error::InvalidArgument(format!(
            "a {FORMAT} table has its own columns and order: give only LOCATION and OPTIONS"
        )));
    }
    let mut options = options(statement)?;
    let request = TableRequest::new(statement.location.clone(), &mut options, session)?;
    let (misfit, attrs) = (options.choice("misfit")?, options.texts("attrs")?);
    let anchor = options.text("anchor")?;
    options.finish()?;
    if anchor.is_none() && (misfit.is_some() || attrs.is_some()) {
        return Err(Error::InvalidOption(
            "nd.misfit and nd.attrs are options of a points view, which needs nd.anchor".into(),
        ));
    }
    let points = anchor.map(|anchor| PointsOptions {
        anchor: Some(anchor),
        misfit: misfit.unwrap_or_default(),
        attrs: attrs.unwrap_or_default(),
    });
    Ok((request, points))
}

/// The statement's options, in the form that a table function takes them.
fn options(statement: &CreateExternalTable) -> Result<Options> {
    let mut values = BTreeMap::new();
    let mut storage = Vec::new();
    for (key, value) in &statement.options {
        if let Some(key) = key.strip_prefix("nd.storage.") {
            let value: ArrayRef = Arc::new(StringArray::from(vec![value.as_str()]));
            storage.push((key, value));
        } else if let Some(key) = key.strip_prefix("nd.") {
            values.insert(key.to_owned(), ScalarValue::from(value.as_str()));
        } else {
            // DataFusion adds this prefix to a key without a dot.
            let key = key.strip_prefix("format.").unwrap_or(key);
            return Err(Error::InvalidOption(format!(
                "{FORMAT}: unknown option '{key}'; the options are nd.anchor, nd.as_of, nd.attrs, \
                 nd.misfit, nd.storage.<key>, nd.tag, nd.version"
            )));
        }
    }
    if !storage.is_empty() {
        let storage = ScalarValue::Struct(Arc::new(StructArray::try_from(storage)?));
        values.insert("storage".to_owned(), storage);
    }
    Ok(Options::new(FORMAT, "nd.", values))
}
