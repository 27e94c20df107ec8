//! Checks a batch from outside, and brings it into the one form that the writer works on.
//!
//! In that form, all below a null struct is null, no column or attribute is null throughout, and
//! no struct is empty: Lance can write an empty struct, but then fails to read or grow it.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray, UInt32Array, make_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields, Schema};

use crate::nd::{self, Casting, Column, GLOBAL_ATTRS, batch_of, cast_leaf};
use crate::table::schema::{
    MergedSchema, assemble, inexact, names, own_metadata, storable_type, union,
};
use crate::{Error, Result};

/// Checks `batch`, and gives it the writer's form. Only if it is `annotated` may it have the
/// hidden columns for key, source and record.
pub(super) fn admit(batch: &RecordBatch, casting: Casting, annotated: bool) -> Result<RecordBatch> {
    let mut seen = HashSet::new();
    let mut columns = Vec::with_capacity(batch.num_columns());
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let name = field.name();
        if !seen.insert(name) {
            return Err(Error::Format(format!("column '{name}' appears twice")));
        }
        refuse_nul(field)?;
        let is_variable = nd::is_variable(field);
        let is_annotation =
            annotated && !is_variable && names::is_hidden(name) && names::is_content(name);
        let admitted = if is_annotation {
            let stored = if name == names::RESTORE {
                DataType::Binary
            } else {
                DataType::Utf8
            };
            let array = cast_leaf(array, &stored)?;
            is_used(&array).then(|| (Field::new(name, stored, true), array))
        } else if names::is_hidden(name) || (name == GLOBAL_ATTRS && is_variable) {
            return Err(Error::SchemaMismatch(format!(
                "the name '{name}' is reserved: no variable may be called {GLOBAL_ATTRS} or start \
                 with __stats__"
            )));
        } else if is_variable || name == GLOBAL_ATTRS {
            nd::validate_column(field, array)?;
            tidy(field, array, casting)
                .map_err(|error| error.about(format_args!("column '{name}'")))?
        } else {
            return Err(Error::InvalidTable(format!(
                "column '{name}' is not an nd array: it lacks the extension name nd_arrow.array"
            )));
        };
        columns.extend(admitted);
    }
    nd::validate_sizes(batch)?;
    batch_from(columns, batch.num_rows())
}

/// Arrow's C interface cannot carry such a name, so Python could not read the table.
fn refuse_nul(field: &Field) -> Result<()> {
    if field.name().contains('\0') {
        let name = field.name();
        return Err(Error::Format(format!(
            "the name {name:?} has a NUL character"
        )));
    }
    children(field)
        .iter()
        .try_for_each(|child| refuse_nul(child))
}

/// The writer's form of a batch that was read from a table, or sliced from an admitted one.
pub(crate) fn used_parts(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(batch.num_columns());
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        columns.extend(match names::is_hidden(field.name()) {
            true => is_used(array).then(|| (Field::clone(field), array.clone())),
            false => tidy(field, array, Casting::No)?,
        });
    }
    batch_from(columns, batch.num_rows())
}

/// Casts an admitted batch to the types of `columns`, which have absorbed it.
pub(super) fn conform(batch: RecordBatch, columns: &MergedSchema) -> Result<RecordBatch> {
    if columns.holds_unchanged(batch.schema_ref()) {
        return Ok(batch);
    }
    let (rows, parts) = (batch.num_rows(), [batch]);
    assemble(
        &parts,
        &Arc::new(Schema::new(union(&parts, columns.fields()))),
        rows,
    )
}

fn batch_from(columns: Vec<(Field, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    batch_of(Arc::new(Schema::new(fields)), arrays, rows)
}

fn is_used(array: &ArrayRef) -> bool {
    array.logical_null_count() < array.len()
}

/// A variable or the global attributes in the writer's form, unless no row has it.
fn tidy(field: &Field, array: &ArrayRef, casting: Casting) -> Result<Option<(Field, ArrayRef)>> {
    if !is_used(array) {
        return Ok(None);
    }
    let (mut tidied, arrays, nulls) = match field.name() == GLOBAL_ATTRS {
        true => {
            let (fields, arrays) = used_attrs(array.as_struct(), None)?;
            if fields.is_empty() {
                return Ok(None);
            }
            // The struct is null just where a dataset has no attribute.
            let nulls = arrays
                .iter()
                .map(|attr| attr.nulls().map(|nulls| nulls.inner().clone()));
            let nulls = nulls
                .reduce(|a, b| a.zip(b).map(|(a, b)| &a | &b))
                .flatten();
            (
                nd::global_attrs_field(fields),
                arrays,
                nulls.map(NullBuffer::new),
            )
        }
        false => {
            let (field, arrays) = tidy_variable(field.name(), Column::new(array)?, casting)?;
            (field, arrays, array.nulls().cloned())
        }
    };
    tidied.metadata_mut().extend(own_metadata(field));
    let array = StructArray::try_new(children(&tidied), arrays, nulls)?;
    Ok(Some((tidied, Arc::new(array))))
}

fn children(field: &Field) -> Fields {
    match field.data_type() {
        DataType::Struct(children) => children.clone(),
        _ => Fields::empty(),
    }
}

fn tidy_variable(name: &str, column: Column, casting: Casting) -> Result<(Field, Vec<ArrayRef>)> {
    let nulls = column.nulls.filter(|nulls| nulls.null_count() > 0);
    let (attr_fields, attrs) = match column.attrs {
        Some(attrs) => used_attrs(attrs, nulls)?,
        None => Default::default(),
    };
    let given = storable_type(column.values.values().data_type())?;
    let offered = casting.offered_type(&given);
    let field = nd::variable_field(name, offered.clone(), attr_fields.clone());
    let lists = [column.values, column.dim_names, column.dim_sizes];
    let lists = lists.map(|list| masked(&(Arc::new(list.clone()) as ArrayRef), nulls));
    let mut arrays = Vec::with_capacity(4);
    for (list, child) in lists.into_iter().zip(&children(&field)) {
        let list = list?;
        if arrays.is_empty()
            && given != offered
            && !nd::is_exact(&nd::used_items(list.as_list()), &offered)
        {
            return Err(inexact(name, &given, &offered));
        }
        arrays.push(cast_leaf(&list, child.data_type())?);
    }
    if !attrs.is_empty() {
        arrays.push(Arc::new(StructArray::try_new(
            attr_fields,
            attrs,
            nulls.cloned(),
        )?));
    }
    Ok((field, arrays))
}

/// The attributes that some row has, each null wherever a struct above it is.
fn used_attrs(attrs: &StructArray, above: Option<&NullBuffer>) -> Result<(Fields, Vec<ArrayRef>)> {
    let nulls = NullBuffer::union(attrs.nulls(), above).filter(|nulls| nulls.null_count() > 0);
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (field, array) in attrs.fields().iter().zip(attrs.columns()) {
        if !is_used(array) {
            continue;
        }
        let about = |error: Error| error.about(format_args!("attribute '{}'", field.name()));
        let stored = storable_type(field.data_type()).map_err(about)?;
        let array = masked(&cast_leaf(array, &stored).map_err(about)?, nulls.as_ref())?;
        if is_used(&array) {
            fields.push(Field::new(field.name(), stored, true));
            arrays.push(array);
        }
    }
    Ok((fields.into(), arrays))
}

/// `array`, null also where `nulls` is, and with no list items hidden there.
fn masked(array: &ArrayRef, nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
    let Some(nulls) =
        nulls.filter(|&nulls| array.nulls() != Some(nulls) || array.data_type().is_nested())
    else {
        return Ok(array.clone());
    };
    let both = NullBuffer::union(array.nulls(), Some(nulls));
    let Some(list) = array.as_list_opt::<i32>() else {
        return Ok(make_array(
            array.to_data().into_builder().nulls(both).build()?,
        ));
    };
    if (0..list.len()).any(|row| nulls.is_null(row) && list.value_length(row) > 0) {
        let rows = UInt32Array::new((0..list.len() as u32).collect(), both);
        return Ok(take(array, &rows, None)?);
    }
    let (item, offsets, values, _) = list.clone().into_parts();
    Ok(Arc::new(ListArray::try_new(item, offsets, values, both)?))
}
