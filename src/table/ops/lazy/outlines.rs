//! Reads the shapes, types and coordinates of rows, but not their data variables.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, StructArray};
use arrow::datatypes::UInt32Type;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use futures::TryStreamExt;

use crate::nd::convert::{
    COORDINATES, Holding, Outlined, Position, RestoredVariable, Row, outline, to_ascii,
};
use crate::nd::row::{AttributeColumns, Dimension, NdArray, NdRecordBatch};
use crate::nd::{ATTRS, DIM_NAMES, DIM_SIZES, GLOBAL_ATTRS, VALUES, item_range};
use crate::table::handle::Table;
use crate::table::reader::{BATCH_BYTES, BATCH_ROWS, Reads};
use crate::table::scan::Chunk;
use crate::table::schema::Leaves;
use crate::table::schema::names::{self, RESTORE};
use crate::{Error, Result};

const ROWS_AT_ONCE: usize = 1024;

/// Some rows. What several of them have in common is here once.
#[derive(Default)]
pub struct Outlines {
    /// In the order in which they were asked for.
    pub rows: Vec<OutlinedRow>,
    /// Each is the JSON of a list of variables.
    pub forms: Vec<String>,
    /// Each with its values.
    pub coordinates: Vec<RestoredVariable>,
    form_numbers: HashMap<String, usize>,
    /// By how they are read and a hash of their stored values: those values, and their number.
    coordinate_numbers: HashMap<(String, u64), Vec<(ArrayRef, usize)>>,
}

/// One of [`Outlines`].
pub struct OutlinedRow {
    /// The number of its form.
    pub form: usize,
    /// The number of each coordinate of that form.
    pub coordinates: Vec<usize>,
    /// Where it lies in its dataset.
    pub position: Position,
}

impl Outlines {
    fn add_row(&mut self, variables: &[Outlined], position: Position) {
        let (json, next) = (to_ascii(variables), self.forms.len());
        let form = *self.form_numbers.entry(json.clone()).or_insert(next);
        self.forms.extend((form == next).then_some(json));
        self.rows.push(OutlinedRow {
            form,
            coordinates: Vec::new(),
            position,
        });
    }

    fn coordinate(&mut self, variable: &Outlined, stored: ArrayRef) -> Result<usize> {
        let mut hashes = vec![0; stored.len()];
        create_hashes([&stored], &RandomState::default(), &mut hashes)?;
        let hash = (hashes.iter()).fold(0, |all: u64, it| all.rotate_left(1).wrapping_add(*it));
        let alike = self.coordinate_numbers.entry((variable.reading(), hash));
        let alike = alike.or_default();
        if let Some((_, number)) = alike
            .iter()
            .find(|(other, _)| other.as_ref() == stored.as_ref())
        {
            return Ok(*number);
        }
        self.coordinates.push(variable.restored(&stored)?);
        alike.push((stored, self.coordinates.len() - 1));
        Ok(self.coordinates.len() - 1)
    }
}

impl Table {
    /// The rows with these numbers. They have the `wanted` variables and the coordinates that fit
    /// these, or else all variables outside groups.
    pub(crate) async fn outlines(
        &self,
        numbers: &[u64],
        wanted: Option<&[String]>,
    ) -> Result<Outlines> {
        let (mut outlines, reads) = (Outlines::default(), Reads::default());
        for chunk in self.chunks_of(numbers)? {
            let (mut leaves, mut holdings) = (Leaves::default(), HashMap::new());
            for name in self.fragment_variables(chunk.fragment) {
                leaves.add(&[&name, DIM_NAMES]);
                leaves.add(&[&name, DIM_SIZES]);
                leaves.add(&[&name, ATTRS, "units"]);
                leaves.add(&[&name, ATTRS, COORDINATES]);
                let holding = self.holding(chunk.fragment, &name, &reads).await?;
                holdings.insert(name, holding);
            }
            leaves.add(&[GLOBAL_ATTRS, COORDINATES]);
            leaves.add(&[RESTORE]);
            let schema = leaves.schema(&self.schema());
            let reader = self.reader(chunk.fragment, schema, &reads).await?;
            let mut batches = reader.stream(chunk.ranges().to_vec(), ROWS_AT_ONCE, BATCH_BYTES);
            let mut offset = 0;
            while let Some(batch) = batches.try_next().await? {
                let mut coordinates = Vec::new();
                for row in hollow_rows(&batch)? {
                    let (mut variables, position) = outline(&row, |it| holdings[it].clone())?;
                    keep_wanted(&mut variables, wanted);
                    outlines.add_row(&variables, position);
                    variables.retain(|it| it.is_coordinate);
                    coordinates.push(variables);
                }
                let chunk = chunk.slice(offset, batch.num_rows());
                offset += batch.num_rows();
                self.add_coordinates(&chunk, coordinates, &mut outlines)
                    .await?;
            }
        }
        Ok(outlines)
    }

    async fn holding(&self, fragment: usize, column: &str, reads: &Reads) -> Result<Holding> {
        let field = (self.elements_field(column)).ok_or_else(|| self.no_such_variable(column))?;
        let counts = self.value_counts(fragment, column, reads).await?;
        Ok(Holding {
            value_type: field.data_type().clone(),
            may_have_nulls: counts.is_none_or(|it| it.missing > 0),
        })
    }

    /// `chunk` has the last rows of `outlines`, and `coordinates` those of each.
    async fn add_coordinates(
        &self,
        chunk: &Chunk,
        coordinates: Vec<Vec<Outlined>>,
        outlines: &mut Outlines,
    ) -> Result<()> {
        let mut leaves = Leaves::default();
        for coordinate in coordinates.iter().flatten() {
            leaves.add(&[&coordinate.columns[0], VALUES]);
        }
        if leaves == Leaves::default() {
            return Ok(());
        }
        let (schema, reads) = (leaves.schema(&self.schema()), Reads::default());
        let reader = self.reader(chunk.fragment, schema, &reads).await?;
        let mut batches = reader.stream(chunk.ranges().to_vec(), BATCH_ROWS, BATCH_BYTES);
        let mut rows = coordinates.iter().zip(outlines.rows.len() - chunk.len()..);
        while let Some(batch) = batches.try_next().await? {
            for (row, (own, place)) in (0..batch.num_rows()).zip(&mut rows) {
                for coordinate in own {
                    let lists = batch[&coordinate.columns[0]].as_struct().column(0);
                    let stored = lists.as_list::<i32>().value(row);
                    let number = outlines.coordinate(coordinate, stored)?;
                    outlines.rows[place].coordinates.push(number);
                }
            }
        }
        Ok(())
    }

    /// The row with this number, with its attributes and its record. Its arrays are of type null.
    pub(crate) async fn hollow_row(&self, number: u64, columns: &[String]) -> Result<Row> {
        let (mut leaves, reads) = (Leaves::default(), Reads::default());
        for column in columns {
            ([DIM_NAMES, DIM_SIZES, ATTRS].iter()).for_each(|it| leaves.add(&[column, *it]));
        }
        leaves.add(&[GLOBAL_ATTRS]);
        leaves.add(&[RESTORE]);
        let chunk = self.chunks_of(&[number])?.remove(0);
        let schema = leaves.schema(&self.content_schema(chunk.fragment));
        let reader = self.reader(chunk.fragment, schema, &reads).await?;
        Ok(hollow_rows(&reader.read(chunk.ranges()).await?)?.remove(0))
    }
}

fn keep_wanted(variables: &mut Vec<Outlined>, wanted: Option<&[String]>) {
    // The view holds the values of a coordinate, which it can do only for one array.
    (variables.iter_mut()).for_each(|it| it.is_coordinate &= it.columns.len() == 1);
    let Some(wanted) = wanted else {
        return variables.retain(|it| it.group.is_empty());
    };
    let is_named = |it: &Outlined| wanted.contains(&it.name) || wanted.contains(&it.columns[0]);
    let named = || variables.iter().filter(|it| is_named(it));
    let fits = |it: &Outlined| {
        named().any(|own| it.group.is_empty() || own.group == it.group)
            && (it.dims.iter()).all(|dim| named().any(|own| own.dims.contains(dim)))
    };
    let stays = |it| is_named(it) || (it.is_coordinate && fits(it));
    let mut stays = Vec::from_iter(variables.iter().map(stays)).into_iter();
    variables.retain(|_| stays.next() == Some(true));
}

/// The rows of a batch that has shapes but no values.
fn hollow_rows(batch: &RecordBatch) -> Result<Vec<Row>> {
    let array = |variable: &StructArray, attrs: &AttributeColumns, row| {
        let [names, sizes] = [DIM_NAMES, DIM_SIZES].map(|it| variable[it].as_list::<i32>());
        let dims =
            (item_range(names, row).zip(item_range(sizes, row))).map(|(name, size)| Dimension {
                name: names.values().as_string::<i32>().value(name).into(),
                size: sizes.values().as_primitive::<UInt32Type>().value(size),
            });
        let dims: Vec<_> = dims.collect();
        let len = (dims.iter()).try_fold(1, |len: usize, it| len.checked_mul(it.size as usize));
        let len = len.ok_or_else(|| Error::Format("a shape has too many cells".into()))?;
        NdArray::try_new(Arc::new(NullArray::new(len)), dims, attrs.row(row))
    };
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let variables = columns.filter(|it| names::is_variable(it.0.name()));
    let variables = Vec::from_iter(variables.map(|(field, column)| {
        let variable = column.as_struct();
        let attrs = variable.column_by_name(ATTRS).map(AsArray::as_struct);
        (
            field.name().as_str(),
            variable,
            AttributeColumns::new(attrs),
        )
    }));
    let global = AttributeColumns::new(batch.column_by_name(GLOBAL_ATTRS).map(AsArray::as_struct));
    let records = batch.column_by_name(RESTORE).map(AsArray::as_binary::<i32>);
    let rows = (0..batch.num_rows()).map(|row| {
        let held = variables.iter().filter(|it| it.1.is_valid(row));
        let arrays = held.map(|(name, it, attrs)| Ok(((*name).into(), array(it, attrs, row)?)));
        let data = NdRecordBatch::try_new(arrays.collect::<Result<_>>()?, global.row(row), None)?;
        let record = records.filter(|it| it.is_valid(row));
        Ok(Row::new(data, record.map(|it| it.value(row).into())))
    });
    rows.collect()
}
