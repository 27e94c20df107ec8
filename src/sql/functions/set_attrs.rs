//! `nd_set_attrs`

use std::sync::Arc;

use arrow::compute::cast;
use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::Result;
use crate::nd::convert::AttrChange;
use crate::sql::help::Help;
use crate::sql::planner::planning_state;
use crate::sql::stored_types::stored_type;
use crate::sql::write::Where;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_set_attrs",
    syntax: "nd_set_attrs(uri, variable, attributes[, where][, options])",
    description: "Sets a struct of attributes on a variable, or with NULL for it on the dataset. \
                  A NULL value removes one. where is a WHERE condition on nd_datasets. Returns \
                  edited, version. Options: where, storage.",
    example: "SELECT * FROM nd_set_attrs('data.lance', 'TEMP', {'units': 'degC'})",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let variable = arguments.optional_text("variable")?;
    let changes = arguments.fields("attributes")?.into_iter();
    let changes = changes.map(|(key, value)| {
        AttrChange::of_array(key, cast(&value, &stored_type(value.data_type()))?)
    });
    let changes: Vec<_> = changes.collect::<Result<_>>()?;
    let (condition, mut options) = arguments.text_or_option("where")?;
    let location = locate(uri, &mut options, session)?;
    options.finish()?;
    let condition = Where::parse(condition.as_deref(), planning_state(session)?)?;
    let edit = move |mut table: Table| {
        let (variable, changes, condition) = (variable.clone(), changes.clone(), condition.clone());
        async move {
            let selector = condition.selector(&table)?;
            let edited = table.set_attrs(variable, changes, selector).await?;
            Ok([edited, table.version()])
        }
    };
    Ok(change(&HELP, location, ["edited", "version"], edit))
}
