//! The dataset that a row and its record stand for.

use std::collections::{HashMap, HashSet};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit, UInt16Type};
use arrow::util::display::array_value_to_string;

use super::coordinates::{COORDINATES, words};
use super::dataset::{Row, Values};
use super::hidden::reveal;
use super::json::{Entries, to_ascii};
use super::lossless::in_unit;
use super::names::{in_group, split_group};
use super::record::{Record, VariableRecord};
use super::tagged::Tagged;
use crate::nd::row::{Attributes, Dimension, NdArray};
use crate::{Error, Result};

/// What [`lossless`](super::lossless()) took, less the variables that a projection left out.
#[derive(Debug)]
pub struct Restored {
    /// In their first order.
    pub variables: Vec<RestoredVariable>,
    /// A JSON list, for a reader of tagged values: the dataset's attributes, its encoding, an
    /// object with those two for each group, and for each variable its dtype, attributes and
    /// encoding, and the dtype of which it is a field or null. The fields of one follow each other.
    pub metadata: String,
    /// Whether some variables were left out.
    pub is_projected: bool,
}

/// One variable of a [`Restored`] dataset.
#[derive(Debug)]
pub struct RestoredVariable {
    /// Its name.
    pub name: String,
    /// Outermost first.
    pub dims: Vec<Dimension>,
    /// Numbers have the type to which the table has widened them.
    pub values: Values,
    /// Whether that type has changed some of them.
    pub is_rounded: bool,
    /// The name of pandas' type, if that held the text.
    pub pandas: Option<String>,
    /// Whether it is a coordinate.
    pub is_coordinate: bool,
    /// Whether the dataset has an index on it.
    pub has_index: bool,
}

/// `None` for a row that was converted by the plain rules.
pub fn restore(row: &Row) -> Result<Option<Restored>> {
    let record = Record::from_bytes(row.record.as_deref())?;
    let Some(Entries(entries)) = record.variables else {
        return Ok(None);
    };
    let arrays: HashMap<&str, &NdArray> = row.data.variables().collect();
    let absent = entries.iter().filter(|(it, _)| !arrays.contains_key(&**it));
    let absent: HashSet<_> = absent
        .map(|(it, entry)| entry.name.as_ref().unwrap_or(it).clone())
        .collect();
    let is_projected = !absent.is_empty();
    let (mut variables, mut metadata) = (Vec::new(), Vec::new());
    for (column, mut entry) in entries {
        let Some(array) = arrays.get(&*column) else {
            continue;
        };
        // Without the other fields, one is a variable of its own.
        let name = entry.name.take().filter(|name| !absent.contains(name));
        let compound = entry.compound.take().filter(|_| name.is_some());
        let listed = entry.encoding.get(COORDINATES).filter(|_| is_projected);
        let listed = listed.and_then(Tagged::read::<String>).unwrap_or_default();
        if words(&listed).any(|it| absent.contains(&in_group(split_group(&column).0, it))) {
            entry.encoding.remove(COORDINATES);
        }
        let mut dims = array.dims().to_vec();
        for (dim, name) in dims.iter_mut().zip(entry.dims.take().unwrap_or_default()) {
            dim.name = name;
        }
        let is_rounded = entry.rounds && array.values().data_type().is_floating();
        let values = values(array.values(), &mut entry, is_rounded);
        variables.push(RestoredVariable {
            values: values.ok_or_else(|| mismatch(format_args!("the values of '{column}'")))?,
            name: name.unwrap_or(column),
            dims,
            is_rounded,
            pandas: entry.pandas,
            is_coordinate: entry.coord,
            has_index: entry.index,
        });
        let attrs = attrs(entry.attrs, &array.attrs, "")?;
        metadata.push((entry.dtype, attrs, entry.encoding, compound));
    }
    let own = record.attrs.zip(record.encoding);
    let (own, mut encoding) = own.ok_or_else(|| mismatch("the global attributes"))?;
    if is_projected {
        let dims = variables.iter().flat_map(|variable| &variable.dims);
        keep_present_dims(&mut encoding, &dims.map(|dim| &*dim.name).collect());
    }
    let groups = record.groups.0.into_iter().map(|(path, group)| {
        let attrs = attrs(group.attrs, &row.data.attrs, &path)?;
        Ok((path, (attrs, group.encoding)))
    });
    let groups: Entries<_> = groups.collect::<Result<_>>()?;
    let attrs = attrs(own, &row.data.attrs, "")?;
    Ok(Some(Restored {
        variables,
        metadata: to_ascii(&(attrs, encoding, groups, metadata)),
        is_projected,
    }))
}

pub(super) fn mismatch(part: impl std::fmt::Display) -> Error {
    Error::Damaged(format!(
        "the dataset does not match its record of original types: {part}"
    ))
}

pub(super) fn values(
    stored: &ArrayRef,
    entry: &mut VariableRecord,
    is_rounded: bool,
) -> Option<Values> {
    // The row was read for its attributes.
    if stored.data_type().is_null() {
        return Some(Values::Plain(stored.clone()));
    }
    if let Some(numbers) = &entry.numbers {
        return numbers
            .numbers()
            .filter(|it| it.len() == stored.len())
            .map(Values::Plain);
    }
    let stored = &match &entry.hidden {
        Some(hidden) => reveal(stored, hidden, is_rounded)?,
        None => stored.clone(),
    };
    let microseconds = || cast(stored, &in_unit(stored, TimeUnit::Microsecond)).ok();
    if let Some(form) = entry.text.take() {
        return Some(Values::Text(cast(stored, &DataType::Utf8).ok()?, form));
    }
    if let Some(form) = entry.calendar.take() {
        return form
            .unpack(microseconds()?.as_primitive_opt()?)
            .map(Values::Dates);
    }
    let Some(rest) = &entry.nanoseconds else {
        return Some(Values::Plain(stored.clone()));
    };
    let rest = rest.numbers().filter(|rest| rest.len() == stored.len())?;
    let rest = rest.as_primitive_opt::<UInt16Type>()?.values();
    let whole = cast(&microseconds()?, &DataType::Int64).ok()?;
    let whole = whole.as_primitive::<Int64Type>();
    // The earliest times are rounded down to below the range, and come back into it.
    let ticks = (whole.values().iter().zip(rest))
        .map(|(whole, &rest)| whole.wrapping_mul(1000).wrapping_add(rest.into()));
    let ticks = Int64Array::new(ticks.collect(), whole.nulls().cloned());
    let times = cast(&ticks, &in_unit(stored, TimeUnit::Nanosecond));
    times.ok().map(Values::Plain)
}

fn attrs(mut record: Entries<Tagged>, stored: &Attributes, group: &str) -> Result<Entries<Tagged>> {
    let stored: HashMap<&str, &ArrayRef, foldhash::fast::RandomState> = stored.iter().collect();
    for (key, value) in record.0.iter_mut().filter(|(_, it)| it.is_in_column()) {
        let text = match group {
            "" => stored.get(&**key),
            _ => stored.get(&*in_group(group, key)),
        };
        let text = text.ok_or_else(|| mismatch(format_args!("the attribute '{key}'")))?;
        *value = match text.as_string_opt::<i32>() {
            Some(text) => Tagged::of(text.value(0)),
            None => Tagged::of(&array_value_to_string(text, 0)?),
        };
    }
    Ok(record)
}

/// Keeps the encoding from naming dimensions other than `dims`.
pub(super) fn keep_present_dims(encoding: &mut Entries<Tagged>, dims: &HashSet<&str>) {
    const KEY: &str = "unlimited_dims";
    let tagged = encoding.get(KEY).and_then(Tagged::read::<Vec<String>>);
    if let Some([form, names @ ..]) = tagged.as_deref()
        && form == "set"
    {
        let kept = names.iter().filter(|name| dims.contains(name.as_str()));
        encoding.set(KEY, Tagged::container(form, kept));
    }
}
