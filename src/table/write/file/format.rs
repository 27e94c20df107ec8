//! The options with which the data files of one table are written.

use std::collections::HashMap;

use arrow::datatypes::Schema;
use lance_core::datatypes::Schema as LanceSchema;

use crate::Result;
use crate::table::handle::Table;
use crate::table::schema::{ColumnOptions, Settings, assign_ids, encoding, new_column};

/// How the data files of one table are written.
#[derive(Debug, Clone)]
pub(crate) struct FileFormat {
    pub settings: Settings,
    /// For columns that the table does not have yet.
    column_options: HashMap<String, ColumnOptions>,
    table: Option<Table>,
}

impl FileFormat {
    pub fn new(
        settings: Settings,
        column_options: HashMap<String, ColumnOptions>,
        table: Option<Table>,
    ) -> Self {
        Self {
            settings,
            column_options,
            table,
        }
    }

    pub fn for_table(table: &Table, column_options: HashMap<String, ColumnOptions>) -> Self {
        Self::new(
            table.table_schema().settings.clone(),
            column_options,
            Some(table.clone()),
        )
    }

    /// A column keeps the options that it was added with.
    pub fn options(&self, column: &str) -> ColumnOptions {
        let stored = self
            .table
            .as_ref()
            .and_then(|table| table.table_schema().stored_field(column));
        match (stored, self.column_options.get(column)) {
            (Some(stored), _) => ColumnOptions::of(stored),
            (None, Some(own)) => own.over(&self.settings.defaults),
            (None, None) => self.settings.defaults.clone(),
        }
    }

    pub fn file_schema(&self, schema: &Schema) -> Result<LanceSchema> {
        let mut next_id = 0;
        let fields = schema.fields().iter().map(|field| {
            let mut column = new_column(field, &self.options(field.name()))?;
            encoding::free_nested_lists(&mut column);
            assign_ids(&mut column, -1, &mut next_id);
            Ok(column)
        });
        Ok(LanceSchema {
            fields: fields.collect::<Result<_>>()?,
            metadata: HashMap::new(),
        })
    }
}
