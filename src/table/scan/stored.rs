//! Reads the values, shapes and attributes of single variables.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, new_empty_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};

use super::chunk::{Chunk, ScanCounters};
use crate::nd::broadcast::{DimNames, Run, Shapes};
use crate::nd::{self, ATTRS, DIM_NAMES, DIM_SIZES, VALUES};
use crate::table::handle::Table;
use crate::table::reader::{Coding, ListLeaf};
use crate::table::schema::names::KEY;
use crate::table::schema::with_leaves;
use crate::{Error, Result};

/// Some rows of a table.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub table: &'a Table,
    pub chunk: &'a Chunk,
    pub counters: &'a ScanCounters,
}

impl<'a> Stored<'a> {
    /// `dims` are those of the variable, if they are the same in all datasets.
    pub(crate) async fn shapes(self, variable: &str, dims: &Option<Vec<String>>) -> Result<Shapes> {
        let names = match dims {
            Some(dims) => DimNames::Fixed(dims.clone()),
            None => DimNames::Stored(self.by_lance(variable, DIM_NAMES, &DataType::Null).await?),
        };
        let sizes = self.list(variable, DIM_SIZES, &DataType::Null, Coding::TextOnly);
        Shapes::new(sizes.await?, names)
            .map_err(|error| error.about(format_args!("variable '{variable}'")))
    }

    /// The values of a variable of this type; null where it is absent.
    pub(crate) async fn values(self, variable: &Field, coding: Coding) -> Result<ListArray> {
        let (name, value_type) = (variable.name(), variable.data_type());
        self.list(name, VALUES, value_type, coding).await
    }

    /// The same for a reader of parts, if the page decoder knows their pages.
    pub(crate) async fn values_leaf(self, variable: &str) -> Result<Option<ListLeaf>> {
        self.leaf(variable, VALUES).await
    }

    /// Some elements, for which only their blocks are read. The dataset of a run is a position in
    /// the chunk, and `sizes` has the number of elements that each must have.
    pub(crate) async fn elements(
        self,
        variable: &Field,
        sizes: &[usize],
        runs: &[Run],
    ) -> Result<ArrayRef> {
        let name = variable.name();
        if let Some(leaf) = self.values_leaf(name).await?
            && let Some(located) = leaf.locate(self.chunk.ranges()).await?
        {
            if located
                .iter()
                .zip(sizes)
                .any(|(it, size)| it.len() != *size)
            {
                let message = format!("variable '{name}': its values do not fit their shape");
                return Err(Error::Format(message));
            }
            let part = |run: &Run| located[run.dataset()].part(run.start(), run.len());
            let parts: Vec<_> = runs.iter().map(part).collect();
            if let Some(values) = leaf.read_items(&parts).await? {
                return Ok(cast(&values, variable.data_type())?);
            }
        }
        self.cut_from_rows(variable, runs).await
    }

    /// Some elements, for which whole rows are read. The dataset of a run is a position in the chunk.
    pub(crate) async fn cut_from_rows(self, variable: &Field, runs: &[Run]) -> Result<ArrayRef> {
        let (name, value_type) = (variable.name(), variable.data_type());
        let mut parts = vec![new_empty_array(value_type)];
        for runs in runs.chunk_by(|a, b| a.dataset() == b.dataset()) {
            let chunk = &self.chunk.slice(runs[0].dataset(), 1);
            let row = Stored { chunk, ..self }.by_lance(name, VALUES, value_type);
            let all = row.await?.value(0);
            let own: Vec<_> = runs
                .iter()
                .map(|it| all.slice(it.start(), it.len()))
                .collect();
            // A slice would keep its whole row in memory.
            parts.push(joined(&[own, vec![parts[0].clone()]].concat())?);
        }
        joined(&parts)
    }

    /// An attribute of a variable, if the table has it as text.
    pub(crate) async fn text_attribute(
        self,
        variable: &str,
        key: &str,
    ) -> Result<Option<ArrayRef>> {
        let has_text = |field: &&FieldRef| {
            let attrs = nd::attr_fields(field.data_type());
            (attrs.find(key)).is_some_and(|(_, it)| *it.data_type() == DataType::Utf8)
        };
        let Some(field) = self.table.field(variable).filter(has_text) else {
            return Ok(None);
        };
        let field = with_leaves(field, &[vec![variable, ATTRS, key]]);
        self.attribute(field).await.map(Some)
    }

    /// The only attribute of the variable `field`.
    pub(crate) async fn attribute(self, field: FieldRef) -> Result<ArrayRef> {
        let variable = self.column(field).await?;
        Ok(variable.as_struct().column(0).as_struct().column(0).clone())
    }

    /// The leaves of one column.
    pub(crate) async fn column(self, field: FieldRef) -> Result<ArrayRef> {
        let schema = Arc::new(Schema::new([field]));
        let batch = self.chunk.read(self.table, &schema, self.counters).await?;
        Ok(batch.column(0).clone())
    }

    /// The position of each row among those of the table.
    pub(crate) fn numbers(self) -> impl Iterator<Item = i64> + use<'a> {
        let earlier = self.table.fragments()[..self.chunk.fragment].iter();
        let first: u64 = earlier.map(|info| info.rows).sum();
        self.chunk.rows().map(move |row| (first + row) as i64)
    }

    /// Names the `row`th dataset for a message.
    pub(crate) async fn describe(self, row: usize) -> Result<String> {
        let chunk = &self.chunk.slice(row, 1);
        let row = Stored { chunk, ..self };
        let mut text = format!("dataset {}", row.numbers().next().unwrap_or_default());
        if let Some(field) = self.table.field(KEY) {
            let keys = row.column(field.clone()).await?;
            if let Some(keys) = keys.as_string_opt::<i32>().filter(|keys| keys.is_valid(0)) {
                text += &format!(" ('{}')", keys.value(0));
            }
        }
        Ok(format!("{text} of {}", self.table.location()))
    }

    async fn leaf(self, variable: &str, child: &str) -> Result<Option<ListLeaf>> {
        let (fragment, reads) = (self.chunk.fragment, &self.counters.reads);
        self.table.list_leaf(fragment, variable, child, reads).await
    }

    /// A list child of a variable whose values are of `value_type`; null where it is absent.
    async fn list(
        self,
        variable: &str,
        child: &str,
        value_type: &DataType,
        coding: Coding,
    ) -> Result<ListArray> {
        if let Some(leaf) = self.leaf(variable, child).await?
            && let Some(lists) = leaf.read_rows(self.chunk.ranges(), coding).await?
        {
            return Ok(lists);
        }
        self.by_lance(variable, child, value_type).await
    }

    async fn by_lance(
        self,
        variable: &str,
        child: &str,
        value_type: &DataType,
    ) -> Result<ListArray> {
        let field = nd::variable_field(variable, value_type.clone(), Fields::empty());
        let field = with_leaves(&field.into(), &[vec![variable, child]]);
        let parent = self.column(field).await?;
        let (item, offsets, values, nulls) =
            parent.as_struct().column(0).as_list().clone().into_parts();
        let nulls = NullBuffer::union(nulls.as_ref(), parent.nulls());
        Ok(ListArray::try_new(item, offsets, values, nulls)?)
    }
}

fn joined(parts: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?)
}
