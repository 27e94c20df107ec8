//! Makes a new table of some datasets, with their keys, sources and records.

use futures::TryStreamExt;

use super::choose::Selector;
use super::compact::inflated;
use crate::table::handle::Table;
use crate::table::schema::{ColumnOptions, MergedSchema};
use crate::table::store::Location;
use crate::table::write::{WriteOptions, Writer};
use crate::{Error, Result};

impl Table {
    /// The copy has one version, and the types, encodings and stats of this table.
    pub(crate) async fn copy(&self, target: Location, selector: &Selector) -> Result<Self> {
        let schema = self.table_schema();
        let encoding = |name: String| {
            let options = ColumnOptions::of(schema.stored_field(&name)?);
            Some((name, options))
        };
        let options = WriteOptions {
            stats: self.has_stats(),
            column_defaults: schema.settings.defaults.clone(),
            column_options: self.variables().into_iter().filter_map(encoding).collect(),
            marks: MergedSchema::of(schema).marks().clone(),
            ..WriteOptions::default()
        };
        let mut writer = match Writer::new(&target, options).await {
            Err(Error::TableExists(_)) => Err(Error::TableExists(format!(
                "a table exists at '{target}', and a copy must be a new one"
            ))),
            other => other,
        }?;
        if let Err(error) = self.thorough().copy_rows(selector, &mut writer).await {
            // The first error is the one to report.
            let _ = writer.abort().await;
            return Err(error);
        }
        writer.finish().await
    }

    async fn copy_rows(&self, selector: &Selector, writer: &mut Writer) -> Result<()> {
        let rows = self.select_whole(selector).await?;
        let numbers = rows.iter().zip(self.first_numbers());
        let numbers =
            numbers.flat_map(|(rows, first)| rows.set_indices().map(move |it| first + it as u64));
        let numbers: Vec<_> = numbers.collect();
        if numbers.is_empty() {
            return Err(Error::InvalidArgument(format!(
                "no dataset of table '{}' matches, so there is nothing to copy",
                self.location()
            )));
        }
        let mut batches = self.read_rows(&numbers, None)?;
        while let Some(batch) = batches.try_next().await? {
            writer.write_annotated(vec![inflated(batch)?]).await?;
        }
        Ok(())
    }
}
