//! Puts the leaves that several files hold together, in a schema that may have more or wider ones.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, SchemaRef};

use crate::Result;
use crate::nd::{batch_of, cast_leaf};

/// A batch of `schema` from `parts`, which hold different leaves of the same rows.
/// A leaf that none of them has is null.
pub(crate) fn assemble(
    parts: &[RecordBatch],
    schema: &SchemaRef,
    rows: usize,
) -> Result<RecordBatch> {
    if let [only] = parts
        && only.schema_ref() == schema
    {
        return Ok(only.clone());
    }
    let mut by_name = std::collections::HashMap::<&str, Vec<&ArrayRef>>::new();
    for part in parts {
        for (field, column) in part.schema_ref().fields().iter().zip(part.columns()) {
            by_name.entry(field.name()).or_default().push(column);
        }
    }
    let columns = schema.fields().iter().map(|field| {
        let pieces = by_name.get(field.name().as_str());
        assemble_array(pieces.map_or(&[], Vec::as_slice), field, rows, None)
            .map_err(|error| error.about(format_args!("column '{}'", field.name())))
    });
    batch_of(schema.clone(), columns.collect::<Result<_>>()?, rows)
}

fn assemble_array(
    pieces: &[&ArrayRef],
    target: &Field,
    rows: usize,
    parent_nulls: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let data_type = target.data_type();
    let (children, nulls) = match (data_type, pieces) {
        (_, [only]) if only.data_type() == data_type && only.null_count() == 0 => {
            return Ok(Arc::clone(only));
        }
        // Lance's own compaction leaves nulls in an `attrs` that a fragment lacked.
        (DataType::Struct(children), _) if !target.is_nullable() => (children, parent_nulls),
        (_, [only]) if only.data_type() == data_type => return Ok(Arc::clone(only)),
        (DataType::Struct(children), [first, ..]) => (children, first.nulls()),
        (_, [first, ..]) => return cast_leaf(first, data_type),
        (_, []) => return Ok(new_null_array(data_type, rows)),
    };
    let arrays = children.iter().map(|child| {
        let parents = pieces.iter().filter_map(|piece| piece.as_struct_opt());
        let pieces = parents.filter_map(|parent| parent.column_by_name(child.name()));
        assemble_array(&pieces.collect::<Vec<_>>(), child, rows, nulls)
    });
    let arrays = arrays.collect::<Result<_>>()?;
    let fitted = StructArray::try_new_with_length(children.clone(), arrays, nulls.cloned(), rows);
    Ok(Arc::new(fitted?))
}
