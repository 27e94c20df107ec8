//! The one scan description: plain data that a plan node executes and a codec can send.

use std::str::FromStr;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::logical_expr::Expr;
use serde::{Deserialize, Serialize};

use super::partition::RowRange;
use crate::nd::links::Link;
use crate::nd::{self, ATTRS, DIM_NAMES, DIM_SIZES, VALUES};
use crate::table::handle::Table;
use crate::table::schema::with_leaves;
use crate::{Error, Result};

/// Everything that decides the rows of a scan.
#[derive(Clone, Debug)]
pub(crate) struct ScanDescription {
    /// Stands for a URI and a version.
    pub table: Arc<Table>,
    pub partitions: Vec<Vec<RowRange>>,
    /// The output. Struct types hold only the leaves to read.
    pub columns: Vec<ViewColumn>,
    /// Conditions on `filter_columns`, all of which hold for every row.
    pub filters: Vec<Expr>,
    pub filter_columns: Vec<ViewColumn>,
    /// With an anchor, a row is one of its cells; without, a dataset.
    pub anchor: Option<Anchor>,
    /// The most rows of each partition.
    pub limit: Option<usize>,
}

impl ScanDescription {
    pub(crate) fn schema(&self) -> SchemaRef {
        ViewColumn::schema(&self.columns)
    }
}

/// The variable whose cells are the rows of a points view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Anchor {
    pub variable: String,
    /// Its dimensions, if they are the same in all datasets.
    pub dims: Option<Vec<String>>,
    pub misfit: Misfit,
    /// Those that lead to the dimensions of the scan's columns, in some dataset.
    pub links: Vec<Link>,
}

/// What the points view does with a variable that does not fit the anchor in some dataset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Misfit {
    /// Reading it is an error.
    #[default]
    Error,
    /// It is NULL in that dataset.
    Null,
}

impl FromStr for Misfit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "error" => Ok(Self::Error),
            "null" => Ok(Self::Null),
            _ => Err(Error::InvalidOption(format!(
                "misfit must be 'error' or 'null', not '{text}'"
            ))),
        }
    }
}

/// A column of a view, and where its values come from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ViewColumn {
    pub field: FieldRef,
    pub source: ColumnSource,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ColumnSource {
    /// The stored column of this name.
    Stored(String),
    /// The elements of the variable that has the column's name.
    Elements {
        /// Its dimensions, if they are the same in all datasets. They are then not read.
        dims: Option<Vec<String>>,
        /// It has fewer dimensions than the anchor, or those of instances, so it is cheap to read.
        coarse: bool,
        /// In some dataset a link may lead to it. Some cells then lack an element, and some
        /// elements a cell.
        linked: bool,
    },
    Attribute {
        variable: String,
        key: String,
    },
    /// The position of the dataset among the stored rows.
    Dataset,
    /// The position of the cell along this dimension.
    Index(String),
}

impl ViewColumn {
    pub(crate) fn schema<'a>(columns: impl IntoIterator<Item = &'a Self>) -> SchemaRef {
        let fields: Fields = columns
            .into_iter()
            .map(|column| column.field.clone())
            .collect();
        Arc::new(Schema::new(fields))
    }

    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.source, ColumnSource::Stored(_))
    }

    pub(crate) fn is_linked(&self) -> bool {
        matches!(self.source, ColumnSource::Elements { linked: true, .. })
    }

    /// The stored column that this one is made from, with only the leaves that it needs.
    pub(crate) fn stored_field(&self) -> Option<FieldRef> {
        let (name, data_type) = (self.field.name(), self.field.data_type().clone());
        match &self.source {
            ColumnSource::Stored(stored) if stored == name => Some(self.field.clone()),
            ColumnSource::Stored(stored) => {
                Some(Arc::new(self.field.as_ref().clone().with_name(stored)))
            }
            ColumnSource::Elements { dims, .. } => {
                let mut paths = vec![vec![name.as_str(), VALUES], vec![name, DIM_SIZES]];
                paths.extend(dims.is_none().then(|| vec![name.as_str(), DIM_NAMES]));
                let field = nd::variable_field(name, data_type, Fields::empty());
                Some(with_leaves(&Arc::new(field), &paths))
            }
            ColumnSource::Attribute { variable, key } => {
                let attrs = Field::new_struct(ATTRS, vec![Field::new(key, data_type, true)], false);
                Some(Arc::new(Field::new_struct(variable, vec![attrs], true)))
            }
            ColumnSource::Dataset | ColumnSource::Index(_) => None,
        }
    }

    /// Fails if `table` stores one of the column's leaves with another type.
    pub(crate) fn check_types(&self, table: &Table) -> Result<()> {
        let schema = table.schema();
        let Some(wanted) = self.stored_field() else {
            return Ok(());
        };
        match schema.field_with_name(wanted.name()) {
            Ok(stored) if conflict(wanted.data_type(), stored.data_type()) => {
                Err(Error::SchemaMismatch(format!(
                    "the type of '{}' in {} has changed since the table was registered; \
                     register it again",
                    wanted.name(),
                    table.location()
                )))
            }
            _ => Ok(()),
        }
    }
}

fn conflict(wanted: &DataType, stored: &DataType) -> bool {
    match (wanted, stored) {
        (DataType::Struct(wanted), DataType::Struct(stored)) => wanted.iter().any(|child| {
            let stored = stored.find(child.name());
            stored.is_some_and(|(_, stored)| conflict(child.data_type(), stored.data_type()))
        }),
        (DataType::List(wanted), DataType::List(stored)) => {
            conflict(wanted.data_type(), stored.data_type())
        }
        _ => wanted != stored,
    }
}
