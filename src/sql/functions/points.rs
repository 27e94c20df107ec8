//! `nd_points`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::Definition;
use super::table_request::TableRequest;
use crate::Result;
use crate::sql::help::Help;
use crate::sql::providers::{Dimensions, PointsOptions, PointsTable, UsedNames};

pub(super) const DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_points",
        syntax: "nd_points(uri[, anchor][, options])",
        description: "One row per element of the variable `anchor`, with the variables that fit \
                      its dimensions as plain columns, also through the counts and indexes of \
                      ragged arrays. Options: misfit ('error' or 'null'), \
                      attrs (a list such as ['TEMP.units']), version, tag, as_of, storage.",
        example: "SELECT avg(TEMP) FROM nd_points('data.lance', 'TEMP') WHERE depth < 100",
    },
    call,
};

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let anchor = arguments.optional_text("anchor")?;
    let mut options = arguments.options()?;
    let request = TableRequest::by_path_or_name(uri, &mut options, session)?;
    let points = PointsOptions {
        anchor,
        misfit: options.choice("misfit")?.unwrap_or_default(),
        attrs: options.texts("attrs")?.unwrap_or_default(),
    };
    options.finish()?;
    let used: Arc<UsedNames> = session.config().get_extension().unwrap_or_default();
    if let Some(table) = request.already_open()
        && let Some(dimensions) = Dimensions::known(&table)
    {
        let view = PointsTable::with_dimensions(table, dimensions, false, points, &used)?;
        return Ok(Arc::new(view));
    }
    Ok(Arc::new(request.runtime().block_on(async move {
        let (table, follow) = request.open().await?;
        PointsTable::with_variables(table, follow, points, &used).await
    })?))
}
