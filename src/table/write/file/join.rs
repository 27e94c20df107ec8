//! Joins batches that hold different leaves.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, NullBufferBuilder, RecordBatch, StructArray, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, Fields, SchemaRef};

use crate::Result;
use crate::nd::{batch_of, cast_leaf};

/// Some rows of a column or of a struct's child, and the number of the first of them.
type Placed<'a> = (usize, &'a ArrayRef);

/// One batch of `schema` with the rows of all. A leaf is null where a batch lacks it, and a run of
/// such batches costs no more than one.
pub(crate) fn join(batches: &[RecordBatch], schema: &SchemaRef) -> Result<RecordBatch> {
    let mut rows = 0;
    let parts = batches.iter().map(|batch| {
        let start = rows;
        rows += batch.num_rows();
        (start, batch.schema_ref().fields(), batch.columns())
    });
    let parts: Vec<_> = parts.collect();
    let columns = schema.fields().iter().zip(by_field(schema.fields(), parts));
    let columns = columns.map(|(field, placed)| {
        join_array(field, &placed, rows, None)
            .map_err(|error| error.about(format_args!("column '{}'", field.name())))
    });
    batch_of(schema.clone(), columns.collect::<Result<_>>()?, rows)
}

/// For each of `wanted`, the arrays of that name.
fn by_field<'a>(
    wanted: &Fields,
    parts: impl IntoIterator<Item = (usize, &'a Fields, &'a [ArrayRef])>,
) -> Vec<Vec<Placed<'a>>> {
    let mut positions: Option<HashMap<&str, usize>> = None;
    let mut placed = vec![Vec::new(); wanted.len()];
    for (start, fields, arrays) in parts {
        for (index, (field, array)) in fields.iter().zip(arrays).enumerate() {
            let position = match wanted.get(index) {
                Some(same) if same.name() == field.name() => Some(index),
                _ => {
                    let names = || wanted.iter().map(|field| field.name().as_str());
                    let positions = positions.get_or_insert_with(|| names().zip(0..).collect());
                    positions.get(field.name().as_str()).copied()
                }
            };
            if let Some(position) = position {
                placed[position].push((start, array));
            }
        }
    }
    placed
}

fn join_array(
    field: &Field,
    placed: &[Placed],
    rows: usize,
    parent_nulls: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let data_type = field.data_type();
    let DataType::Struct(children) = data_type else {
        return join_leaf(data_type, placed, rows);
    };
    // `attrs` is there wherever its variable is.
    let nulls = match field.is_nullable() {
        true => joined_nulls(placed, rows),
        false => parent_nulls.cloned(),
    };
    let parts = placed.iter().filter_map(|(start, array)| {
        let parent = array.as_struct_opt()?;
        Some((*start, parent.fields(), parent.columns()))
    });
    let arrays = children.iter().zip(by_field(children, parts));
    let arrays = arrays.map(|(child, placed)| join_array(child, &placed, rows, nulls.as_ref()));
    let arrays = arrays.collect::<Result<_>>()?;
    let joined = StructArray::try_new_with_length(children.clone(), arrays, nulls, rows)?;
    Ok(Arc::new(joined))
}

fn joined_nulls(placed: &[Placed], rows: usize) -> Option<NullBuffer> {
    let mut nulls = NullBufferBuilder::new(rows);
    let fill_to = |nulls: &mut NullBufferBuilder, row: usize| {
        if row > nulls.len() {
            nulls.append_n_nulls(row - nulls.len());
        }
    };
    for (start, array) in placed {
        fill_to(&mut nulls, *start);
        match array.nulls() {
            Some(own) => nulls.append_buffer(own),
            None => nulls.append_n_non_nulls(array.len()),
        }
    }
    fill_to(&mut nulls, rows);
    nulls.finish()
}

fn join_leaf(data_type: &DataType, placed: &[Placed], rows: usize) -> Result<ArrayRef> {
    let (mut parts, mut end) = (Vec::with_capacity(placed.len()), 0);
    for (start, array) in placed {
        if *start > end {
            parts.push(new_null_array(data_type, start - end));
        }
        parts.push(match array.data_type() == data_type {
            true => Arc::clone(array),
            false => cast_leaf(array, data_type)?,
        });
        end = start + array.len();
    }
    if rows > end || parts.is_empty() {
        parts.push(new_null_array(data_type, rows - end));
    }
    Ok(concat(
        &parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
    )?)
}
