//! A table's Lance schema, and the Arrow schema that the rest of the crate sees.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};

use super::encoding::ColumnOptions;
use super::names;
use crate::nd::{self, GLOBAL_ATTRS};
use crate::{Error, Result};

const FORMAT_KEY: &str = "lance_nd:format";
const FORMAT: &str = "1";
const STATS_KEY: &str = "lance_nd:stats";
/// On a column that is stored under another name.
const NAME_KEY: &str = "lance_nd:name";

/// What a table's creator chose, kept in the metadata of its schema.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub stats: bool,
    pub defaults: ColumnOptions,
}

impl Settings {
    fn read(metadata: &HashMap<String, String>) -> Result<Self> {
        match metadata.get(FORMAT_KEY).map(String::as_str) {
            Some(FORMAT) => Ok(Self {
                stats: metadata.get(STATS_KEY).is_some_and(|on| on == "true"),
                defaults: ColumnOptions::read_defaults(metadata)?,
            }),
            Some(other) => Err(Error::InvalidTable(format!(
                "it has format {other}, and this release reads format {FORMAT}: upgrade lance-nd"
            ))),
            None => Err(Error::InvalidTable(format!(
                "it is a plain Lance table, without '{FORMAT_KEY}' in its schema's metadata"
            ))),
        }
    }

    /// The schema of a table with these settings and no columns.
    pub fn empty_schema(&self) -> LanceSchema {
        let mut metadata: HashMap<_, _> = self.defaults.as_defaults().collect();
        metadata.insert(FORMAT_KEY.into(), FORMAT.into());
        metadata.extend(self.stats.then(|| (STATS_KEY.into(), "true".into())));
        LanceSchema {
            fields: Vec::new(),
            metadata,
        }
    }
}

/// The columns of a table, or of a staged file.
#[derive(Debug)]
pub(crate) struct TableSchema {
    pub settings: Settings,
    /// The columns as stored, with field ids.
    pub stored: LanceSchema,
    /// The same columns in the same order, under their real names and without storage metadata.
    pub arrow: SchemaRef,
    positions: HashMap<String, usize>,
    /// For each leaf's field id, the position of its column.
    owners: HashMap<i32, usize>,
}

impl TableSchema {
    pub fn new(stored: LanceSchema) -> Result<Self> {
        let settings = Settings::read(&stored.metadata)?;
        let fields = stored.fields.iter().map(visible_field);
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let names = fields.iter().map(|field| field.name().clone());
        let mut owners = HashMap::new();
        for (position, column) in stored.fields.iter().enumerate() {
            owners.extend(leaf_ids(column).into_iter().map(|id| (id, position)));
        }
        Ok(Self {
            settings,
            positions: names.zip(0..).collect(),
            arrow: Arc::new(Schema::new(fields)),
            stored,
            owners,
        })
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.positions.get(column).copied()
    }

    pub fn field(&self, column: &str) -> Option<&FieldRef> {
        Some(&self.arrow.fields()[self.position(column)?])
    }

    pub fn stored_field(&self, column: &str) -> Option<&LanceField> {
        Some(&self.stored.fields[self.position(column)?])
    }

    /// The position of the column that has the leaf `id`.
    pub fn owner(&self, id: i32) -> Option<usize> {
        self.owners.get(&id).copied()
    }
}

/// The ids of the fields that have no children: those that data files hold.
pub(crate) fn leaf_ids(field: &LanceField) -> Vec<i32> {
    match field.children.is_empty() {
        true => vec![field.id],
        false => field.children.iter().flat_map(leaf_ids).collect(),
    }
}

/// Field metadata that is the user's own, and has no meaning for Lance or for us.
pub(crate) fn own_metadata(field: &Field) -> impl Iterator<Item = (String, String)> {
    let reserved = [
        "lance:",
        "lance-",
        "lance_nd:",
        "ARROW:extension:",
        "packed",
    ];
    let entries = field.metadata().iter();
    entries
        .filter(move |(key, _)| !reserved.iter().any(|prefix| key.starts_with(prefix)))
        .map(|(key, value)| (key.clone(), value.clone()))
}

/// A type without the names and the metadata that a writer put on its list items.
pub(crate) fn plain_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::List(item) => nd::list_of(plain_type(item.data_type())),
        DataType::Struct(children) => DataType::Struct(plain_fields(children)),
        other => other.clone(),
    }
}

fn plain_fields(fields: &Fields) -> Fields {
    let plain = |field: &FieldRef| Field::new(field.name(), plain_type(field.data_type()), true);
    fields.iter().map(plain).collect()
}

/// Lance panics on a type that it does not know.
fn check_type(field: &LanceField) -> Result<()> {
    let name = field.logical_type.to_string();
    let wraps_child = match name.as_str() {
        "list" | "list.struct" | "large_list" | "large_list.struct" | "map" => true,
        other => other.starts_with("fixed_size_list:struct"),
    };
    if name != "struct" && (!wraps_child || field.children.is_empty()) {
        DataType::try_from(&field.logical_type)?;
    }
    field.children.iter().try_for_each(check_type)
}

fn visible_field(stored: &LanceField) -> Result<Field> {
    check_type(stored)?;
    let name = stored.metadata.get(NAME_KEY).unwrap_or(&stored.name);
    let field = Field::from(stored);
    let data_type = field.data_type();
    if names::is_hidden(name) {
        return Ok(Field::new(name, plain_type(data_type), true));
    }
    let mut visible = match (data_type, nd::value_type(data_type)) {
        (DataType::Struct(attrs), _) if name == GLOBAL_ATTRS => {
            nd::global_attrs_field(plain_fields(attrs))
        }
        (_, Some(values)) if nd::is_variable(&field) => {
            let attrs = plain_fields(&nd::attr_fields(data_type));
            nd::variable_field(name, plain_type(values), attrs)
        }
        _ => {
            return Err(Error::InvalidTable(format!(
                "column '{name}' is not an nd array"
            )));
        }
    };
    nd::validate_column(&field, new_empty_array(data_type).as_ref())?;
    visible.metadata_mut().extend(own_metadata(&field));
    Ok(visible)
}

/// A column as Lance stores it, still without field ids.
pub(crate) fn new_column(field: &Field, options: &ColumnOptions) -> Result<LanceField> {
    let mut column = LanceField::try_from(field)?;
    column.name = names::stored_name(field.name()).into_owned();
    if column.name != *field.name() {
        column
            .metadata
            .insert(NAME_KEY.into(), field.name().clone());
    }
    options.apply(&mut column, true);
    Ok(column)
}

/// Gives a new field and all below it their ids.
pub(crate) fn assign_ids(field: &mut LanceField, parent: i32, next_id: &mut i32) {
    field.parent_id = parent;
    field.id = *next_id;
    *next_id += 1;
    for child in &mut field.children {
        assign_ids(child, field.id, next_id);
    }
}
