//! `nd_variables`

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListBuilder, StringArray, StringBuilder, StructArray, UInt64Array,
};
use arrow::datatypes::{DataType, Field};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;

use super::definition::{Definition, listing};
use crate::nd::{self, ATTRS, DIM_NAMES};
use crate::sql::help::Help;
use crate::table::Table;
use crate::table::schema::Leaves;
use crate::{Error, Result};

const HELP: Help = Help {
    name: "nd_variables",
    syntax: "nd_variables(uri[, options])",
    description: "One row per variable: name, type, dims (each distinct list), datasets (how many \
                  have it), units (each distinct value). Options: version, tag, as_of, storage.",
    example: "SELECT * FROM nd_variables('data.lance')",
};

pub(super) const DEFINITION: Definition = Definition {
    help: HELP,
    call: |arguments, session| listing(&HELP, arguments, session, fields(), list),
};

const UNITS: &str = "units";

fn fields() -> Vec<Field> {
    let texts = DataType::new_list(DataType::Utf8, true);
    vec![
        Field::new("name", DataType::Utf8, false),
        Field::new("type", DataType::Utf8, false),
        Field::new("dims", DataType::new_list(texts.clone(), true), false),
        Field::new("datasets", DataType::UInt64, false),
        Field::new(UNITS, texts, false),
    ]
}

/// What the datasets that are not deleted hold of one variable.
#[derive(Default)]
struct Census {
    datasets: u64,
    dims: BTreeSet<Vec<String>>,
    units: BTreeSet<String>,
}

impl Census {
    fn add(&mut self, variable: &StructArray) -> Result<()> {
        let lists = variable.column_by_name(DIM_NAMES);
        let lists = lists.and_then(|lists| lists.as_list_opt::<i32>());
        let Some((lists, names)) =
            lists.and_then(|lists| Some((lists, lists.values().as_string_opt::<i32>()?)))
        else {
            return Err(Error::Format(format!("a variable has no {DIM_NAMES}")));
        };
        let rows = || (0..variable.len()).filter(|&row| variable.is_valid(row));
        self.datasets += rows().count() as u64;

        let dims = |row: usize| -> Vec<&str> {
            let offsets = lists.value_offsets();
            let items = offsets[row]..offsets[row + 1];
            items.map(|item| names.value(item as usize)).collect()
        };
        for list in rows().map(dims).collect::<BTreeSet<_>>() {
            self.dims.insert(list.into_iter().map(Into::into).collect());
        }

        let attrs = variable.column_by_name(ATTRS);
        if let Some(units) = attrs.and_then(|attrs| attrs.as_struct_opt()?.column_by_name(UNITS)) {
            let text = ArrayFormatter::try_new(units, &FormatOptions::default())?;
            for row in rows().filter(|&row| units.is_valid(row)) {
                self.units.insert(text.value(row).try_to_string()?);
            }
        }
        Ok(())
    }
}

async fn take_census(table: &Table) -> Result<HashMap<String, Census>> {
    let schema = table.schema();
    let mut census = HashMap::<String, Census>::new();
    for fragment in 0..table.num_fragments() {
        let mut leaves = Leaves::default();
        for name in table.fragment_variables(fragment) {
            leaves.add(&[&name, DIM_NAMES]);
            let attrs = nd::attr_fields(schema.field_with_name(&name)?.data_type());
            if attrs.find(UNITS).is_some() {
                leaves.add(&[&name, ATTRS, UNITS]);
            }
        }
        let narrowed = leaves.schema(&schema);
        if narrowed.fields().is_empty() {
            continue;
        }
        let mut batches = table.read_live(fragment, narrowed).await?;
        while let Some(batch) = batches.try_next().await? {
            for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                let entry = census.entry(field.name().clone()).or_default();
                entry.add(column.as_struct())?;
            }
        }
    }
    Ok(census)
}

async fn list(table: Table) -> Result<Vec<ArrayRef>> {
    let mut census = take_census(&table).await?;
    let (schema, names) = (table.schema(), table.variables());
    let mut types = StringBuilder::new();
    let mut dims = ListBuilder::new(ListBuilder::new(StringBuilder::new()));
    let mut datasets = Vec::new();
    let mut units = ListBuilder::new(StringBuilder::new());
    for name in &names {
        let stored = schema.field_with_name(name)?.data_type();
        types.append_value(nd::value_type(stored).unwrap_or(stored).to_string());
        let census = census.remove(name).unwrap_or_default();
        for list in census.dims {
            dims.values().append_value(list.into_iter().map(Some));
        }
        dims.append(true);
        datasets.push(census.datasets);
        units.append_value(census.units.into_iter().map(Some));
    }
    Ok(vec![
        Arc::new(StringArray::from(names)),
        Arc::new(types.finish()),
        Arc::new(dims.finish()),
        Arc::new(UInt64Array::from(datasets)),
        Arc::new(units.finish()),
    ])
}
