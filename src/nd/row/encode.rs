//! From one value per row to Arrow batches.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ListArray, MutableArrayData, RecordBatch, RecordBatchOptions, StringArray,
    StructArray, UInt32Array, make_array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use foldhash::HashMap;

use super::array::NdArray;
use super::attributes::Attributes;
use super::record_batch::NdRecordBatch;
use crate::nd::fields::{GLOBAL_ATTRS, global_attrs_field, variable_field};
use crate::{Error, Result};

/// Bounds the copy that joining rows makes, and keeps every 32-bit offset in range.
const BATCH_BYTES: usize = 8 << 20;
/// Bounds the nulls that rows with different variables add to each other.
const BATCH_ROWS: usize = 1024;

/// Which attributes are encoded.
#[derive(Clone, Copy)]
enum Keep {
    All,
    WithValues,
}

/// One column with a row per item. `None` gives a null row.
pub fn encode_column(name: &str, rows: &[Option<&NdArray>]) -> Result<(Field, ArrayRef)> {
    variable_column(name, rows, Keep::All)
}

/// One bare nd-arrow batch of datasets that have the same variables, in order and type.
pub fn encode_uniform(rows: &[&NdRecordBatch]) -> Result<RecordBatch> {
    let Some(first) = rows.first() else {
        return Err(Error::Format("there are no datasets to encode".into()));
    };
    if first.get(GLOBAL_ATTRS).is_some() {
        return Err(Error::Format(format!(
            "the variable name '{GLOBAL_ATTRS}' is reserved"
        )));
    }
    if let Some(index) = rows.iter().position(|row| names(row) != names(first)) {
        return Err(Error::Format(format!(
            "dataset {index} has the variables {:?}, but dataset 0 has {:?}",
            names(rows[index]),
            names(first)
        )));
    }
    batch(rows, Keep::All)
}

/// Batches for a table, which hold any datasets in order.
///
/// An absent variable is a null row, and attributes that are empty arrays are left out. A new
/// batch starts where a variable or an attribute changes its type, so the table's casting rules
/// see every type as it came.
pub fn encode_mixed(rows: &[&NdRecordBatch]) -> Result<Vec<RecordBatch>> {
    if let [_] = rows {
        return Ok(vec![batch(rows, Keep::WithValues)?]);
    }
    let mut batches = Vec::new();
    let (mut start, mut bytes) = (0, 0);
    let mut types = HashMap::default();
    for (index, row) in rows.iter().enumerate() {
        let size = row.used_bytes();
        let fits = bytes + size <= BATCH_BYTES
            && index - start < BATCH_ROWS
            && leaves(row).all(|(path, leaf)| {
                *types.entry(path).or_insert(leaf.data_type()) == leaf.data_type()
            });
        if !fits {
            if index > start {
                batches.push(batch(&rows[start..index], Keep::WithValues)?);
            }
            (start, bytes) = (index, 0);
            types.clear();
            types.extend(leaves(row).map(|(path, leaf)| (path, leaf.data_type())));
        }
        bytes += size;
    }
    if start < rows.len() {
        batches.push(batch(&rows[start..], Keep::WithValues)?);
    }
    Ok(batches)
}

fn names(row: &NdRecordBatch) -> Vec<&str> {
    row.variables().map(|(name, _)| name).collect()
}

/// A column's name, and the key if the leaf is an attribute.
type Path<'a> = (&'a str, Option<&'a str>);

fn leaves(row: &NdRecordBatch) -> impl Iterator<Item = (Path<'_>, &ArrayRef)> {
    fn attributes<'a>(
        name: &'a str,
        attrs: &'a Attributes,
    ) -> impl Iterator<Item = (Path<'a>, &'a ArrayRef)> {
        let entries = attrs.with_values();
        entries.map(move |(key, value)| ((name, Some(key)), value))
    }
    let variables = row.variables().flat_map(|(name, array)| {
        std::iter::once(((name, None), array.values())).chain(attributes(name, &array.attrs))
    });
    variables.chain(attributes(GLOBAL_ATTRS, &row.attrs))
}

/// The entries of all rows by name, in order of first appearance.
fn by_name<'a, T: Copy>(
    rows: impl ExactSizeIterator<Item = impl Iterator<Item = (&'a str, T)>>,
) -> Vec<(&'a str, Vec<Option<T>>)> {
    let count = rows.len();
    let mut columns: Vec<(&str, Vec<Option<T>>)> = Vec::new();
    let mut positions = HashMap::default();
    for (row, entries) in rows.enumerate() {
        for (name, entry) in entries {
            let position = *positions.entry(name).or_insert_with(|| {
                columns.push((name, vec![None; count]));
                columns.len() - 1
            });
            columns[position].1[row] = Some(entry);
        }
    }
    columns
}

fn batch(rows: &[&NdRecordBatch], keep: Keep) -> Result<RecordBatch> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (name, arrays) in by_name(rows.iter().map(|row| row.variables())) {
        let (mut field, column) = variable_column(name, &arrays, keep)
            .map_err(|error| error.about(format_args!("variable '{name}'")))?;
        let first = arrays.iter().position(Option::is_some);
        let origin = first.and_then(|row| rows[row].origin.as_ref()?.column_with_name(name));
        if let Some((_, origin)) = origin {
            let mut metadata = origin.metadata().clone();
            metadata.extend(field.metadata().clone());
            field.set_metadata(metadata);
        }
        fields.push(field);
        columns.push(column);
    }
    if let Some(attrs) = attribute_struct(rows.iter().map(|row| Some(&row.attrs)), keep)? {
        fields.push(global_attrs_field(attrs.fields().clone()).with_nullable(false));
        columns.push(Arc::new(attrs));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    let schema = Arc::new(Schema::new(fields));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

fn variable_column(name: &str, rows: &[Option<&NdArray>], keep: Keep) -> Result<(Field, ArrayRef)> {
    let present = || rows.iter().flatten();
    let parts: Vec<&dyn Array> = present().map(|row| row.values().as_ref()).collect();
    let value_type = common_type(parts.iter().copied())?;
    if i32::try_from(parts.iter().map(|part| part.len()).sum::<usize>()).is_err() {
        return Err(Error::Format(format!(
            "one batch holds at most {} values of a variable",
            i32::MAX
        )));
    }
    let value_offsets = offsets(rows, |row| row.values().len());
    let dim_offsets = offsets(rows, |row| row.dims().len());
    let dims: Vec<_> = present().flat_map(|row| row.dims()).collect();
    let dim_names = StringArray::from_iter_values(dims.iter().map(|dim| &dim.name));
    let dim_sizes = UInt32Array::from_iter_values(dims.iter().map(|dim| dim.size));
    let mut children = vec![
        list(join(&parts)?, value_offsets, true)?,
        list(Arc::new(dim_names), dim_offsets.clone(), false)?,
        list(Arc::new(dim_sizes), dim_offsets, false)?,
    ];

    let attrs = attribute_struct(rows.iter().map(|row| row.map(|row| &row.attrs)), keep)?;
    let attr_fields = attrs.as_ref().map(|attrs| attrs.fields().clone());
    children.extend(attrs.map(|attrs| Arc::new(attrs) as ArrayRef));
    let field = variable_field(name, value_type.clone(), attr_fields.unwrap_or_default());
    let DataType::Struct(child_fields) = field.data_type() else {
        return Err(Error::Internal("a variable is not a struct".into()));
    };
    let nulls = (parts.len() < rows.len())
        .then(|| rows.iter().map(Option::is_some).collect::<NullBuffer>());
    let column = StructArray::try_new(child_fields.clone(), children, nulls)?;
    Ok((field, Arc::new(column)))
}

fn offsets(rows: &[Option<&NdArray>], length: impl Fn(&NdArray) -> usize) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(rows.iter().map(|row| row.map_or(0, &length)))
}

fn list(items: ArrayRef, offsets: OffsetBuffer<i32>, nullable: bool) -> Result<ArrayRef> {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), nullable));
    Ok(Arc::new(ListArray::try_new(item, offsets, items, None)?))
}

/// A child per key of any row, or `None` without keys: Lance cannot store an empty struct.
fn attribute_struct<'a>(
    rows: impl ExactSizeIterator<Item = Option<&'a Attributes>>,
    keep: Keep,
) -> Result<Option<StructArray>> {
    let entries = rows.map(|attrs| match (attrs, keep) {
        (Some(attrs), Keep::All) => attrs.iter().collect::<Vec<_>>().into_iter(),
        (Some(attrs), Keep::WithValues) => attrs.with_values().collect::<Vec<_>>().into_iter(),
        (None, _) => Vec::new().into_iter(),
    });
    let (mut fields, mut children) = (Vec::new(), Vec::new());
    for (key, values) in by_name(entries) {
        let data_type = common_type(values.iter().flatten().map(|&value| value.as_ref()))
            .map_err(|error| error.about(format_args!("attribute '{key}'")))?;
        let null = values.contains(&None).then(|| new_null_array(data_type, 1));
        let parts = values.iter().filter_map(|value| value.or(null.as_ref()));
        let parts: Vec<&dyn Array> = parts.map(|part| part.as_ref()).collect();
        fields.push(Field::new(key, data_type.clone(), true));
        children.push(join(&parts)?);
    }
    if fields.is_empty() {
        return Ok(None);
    }
    let attrs = StructArray::try_new(Fields::from(fields), children, None)?;
    Ok(Some(attrs))
}

fn common_type<'a>(parts: impl Iterator<Item = &'a dyn Array>) -> Result<&'a DataType> {
    let mut types = parts.map(|part| part.data_type());
    let first = types.next().ok_or_else(|| {
        Error::Format("a column needs at least one array, which gives it its type".into())
    })?;
    match types.find(|other| *other != first) {
        Some(other) => Err(Error::Format(format!(
            "the type is {first} in one row and {other} in another"
        ))),
        None => Ok(first),
    }
}

/// The parts as one array. A small slice of a decoded batch is copied, so that a writer's buffer
/// does not keep that whole batch alive.
fn join(parts: &[&dyn Array]) -> Result<ArrayRef> {
    let [only] = parts else {
        return Ok(concat(parts)?);
    };
    let held = only.get_buffer_memory_size();
    if held > 1024 {
        let data = only.to_data();
        let is_nested = !data.child_data().is_empty();
        if is_nested || data.get_slice_memory_size()? < held / 4 {
            let mut copy = MutableArrayData::new(vec![&data], false, data.len());
            copy.extend(0, 0, data.len());
            return Ok(make_array(copy.freeze()));
        }
    }
    Ok(only.slice(0, only.len()))
}
