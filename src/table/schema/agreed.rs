//! The attributes of each variable that have one value in all rows, known without reading the table.
//!
//! The record proves agreement, and never the lack of it: the rows that differed may be deleted.

use std::collections::{BTreeMap, HashMap};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, make_comparator};
use arrow::compute::SortOptions;
use arrow::util::display::array_value_to_string;
use lance_core::datatypes::Field as LanceField;

use super::names;
use crate::Result;
use crate::nd::row::Attributes;
use crate::nd::{ATTRS, DIM_NAMES};

/// In a variable's field metadata, as JSON. It covers every data file with checksums of blocks.
const RECORD_KEY: &str = "lance_nd:agreed";

/// By key: a checksum of the attribute's type and value.
pub(crate) type Agreed = BTreeMap<String, u32>;

/// By variable, for those that some row has.
pub(crate) type AgreedByVariable = HashMap<String, Agreed>;

pub(crate) fn checksum(value: &ArrayRef) -> Result<u32> {
    let items = value
        .as_list_opt::<i32>()
        .map_or(value.clone(), |it| it.value(0));
    let items = (0..items.len()).map(|at| array_value_to_string(&items, at));
    let text = format!(
        "{} {:?}",
        value.data_type(),
        items.collect::<Result<Vec<_>, _>>()?
    );
    Ok(crc32fast::hash(text.as_bytes()))
}

/// The attributes that have one value in all the rows that have `variable`, unless none has it.
pub(crate) fn in_rows(variable: &StructArray) -> Result<Option<Attributes>> {
    let rows = || (0..variable.len()).filter(|row| variable.is_valid(*row));
    let Some(first) = rows().next() else {
        return Ok(None);
    };
    let mut agreed = Attributes::default();
    for attrs in variable
        .column_by_name(ATTRS)
        .map(ArrayRef::as_struct)
        .iter()
    {
        for (field, values) in attrs.fields().iter().zip(attrs.columns()) {
            let order = make_comparator(values, values, SortOptions::default());
            if values.logical_null_count() < values.len()
                && values.is_valid(first)
                && order.is_ok_and(|order| rows().all(|row| order(first, row).is_eq()))
            {
                agreed.set(field.name(), values.slice(first, 1))?;
            }
        }
    }
    Ok(Some(agreed))
}

/// Narrows `found` to what also holds in `batch`. Only whole variables count.
pub(crate) fn collect(batch: &RecordBatch, found: &mut AgreedByVariable) -> Result<()> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let variable = column.as_struct_opt().filter(|it| {
            names::is_variable(field.name()) && it.column_by_name(DIM_NAMES).is_some()
        });
        if let Some(attrs) = variable.map(in_rows).transpose()?.flatten() {
            let own = attrs
                .iter()
                .filter_map(|(key, it)| Some((key.into(), checksum(it).ok()?)));
            let own: Agreed = own.collect();
            let known = found
                .entry(field.name().clone())
                .or_insert_with(|| own.clone());
            known.retain(|key, checksum| own.get(key) == Some(checksum));
        }
    }
    Ok(())
}

/// What is recorded on a stored variable.
pub(crate) fn recorded(column: &LanceField) -> Agreed {
    let record = column.metadata.get(RECORD_KEY);
    (record.and_then(|it| serde_json::from_str(it).ok())).unwrap_or_default()
}

pub(crate) fn record(column: &mut LanceField, agreed: &Agreed) {
    match agreed.is_empty() {
        true => column.metadata.remove(RECORD_KEY),
        false => (column.metadata).insert(RECORD_KEY.into(), serde_json::json!(agreed).to_string()),
    };
}
