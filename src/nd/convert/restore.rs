//! The dataset that a row and its record stand for.

use std::collections::{HashMap, HashSet};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::util::display::array_value_to_string;

use super::coordinates::{COORDINATES, words};
use super::dataset::{Row, Values};
use super::json::{Entries, to_ascii};
use super::lossless::in_unit;
use super::record::{Record, VariableRecord};
use super::tagged::Tagged;
use crate::nd::row::{Attributes, Dimension, NdArray};
use crate::{Error, Result};

/// What [`lossless`](super::lossless()) took, less the variables that a projection left out.
#[derive(Debug)]
pub struct Restored {
    /// In their first order.
    pub variables: Vec<RestoredVariable>,
    /// A JSON list, for a reader of tagged values: the dataset's attributes, its encoding, and
    /// for each variable its dtype, attributes and encoding.
    pub metadata: String,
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
    let is_projected = entries
        .iter()
        .any(|(name, _)| !arrays.contains_key(&**name));
    let (mut variables, mut metadata) = (Vec::new(), Vec::new());
    for (name, mut entry) in entries {
        let Some(array) = arrays.get(&*name) else {
            continue;
        };
        let listed = entry.encoding.get(COORDINATES).filter(|_| is_projected);
        let listed = listed.and_then(Tagged::read::<String>);
        if listed.is_some_and(|text| words(&text).any(|name| !arrays.contains_key(name))) {
            entry.encoding.remove(COORDINATES);
        }
        let values = values(array.values(), &mut entry);
        variables.push(RestoredVariable {
            values: values.ok_or_else(|| mismatch(format_args!("the values of '{name}'")))?,
            name,
            dims: array.dims().to_vec(),
            is_rounded: entry.rounds && array.values().data_type().is_floating(),
            pandas: entry.pandas,
            is_coordinate: entry.coord,
            has_index: entry.index,
        });
        metadata.push((
            entry.dtype,
            attrs(entry.attrs, &array.attrs)?,
            entry.encoding,
        ));
    }
    let own = record.attrs.zip(record.encoding);
    let (own, mut encoding) = own.ok_or_else(|| mismatch("the global attributes"))?;
    if is_projected {
        keep_present_dims(&mut encoding, &variables);
    }
    let attrs = attrs(own, &row.data.attrs)?;
    Ok(Some(Restored {
        variables,
        metadata: to_ascii(&(attrs, encoding, metadata)),
    }))
}

fn mismatch(part: impl std::fmt::Display) -> Error {
    Error::Damaged(format!(
        "the dataset does not match its record of original types: {part}"
    ))
}

fn values(stored: &ArrayRef, entry: &mut VariableRecord) -> Option<Values> {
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
    let rest = rest.uint16s().filter(|rest| rest.len() == stored.len())?;
    let whole = cast(&microseconds()?, &DataType::Int64).ok()?;
    let whole = whole.as_primitive::<Int64Type>();
    // The earliest times are rounded down to below the range, and come back into it.
    let ticks = (whole.values().iter().zip(rest))
        .map(|(whole, rest)| whole.wrapping_mul(1000).wrapping_add(rest.into()));
    let ticks = Int64Array::new(ticks.collect(), whole.nulls().cloned());
    let times = cast(&ticks, &in_unit(stored, TimeUnit::Nanosecond));
    times.ok().map(Values::Plain)
}

fn attrs(mut record: Entries<Tagged>, stored: &Attributes) -> Result<Entries<Tagged>> {
    let stored: HashMap<&str, &ArrayRef, foldhash::fast::RandomState> = stored.iter().collect();
    for (key, value) in record.0.iter_mut().filter(|(_, it)| it.is_in_column()) {
        let text = stored.get(&**key);
        let text = text.ok_or_else(|| mismatch(format_args!("the attribute '{key}'")))?;
        *value = match text.as_string_opt::<i32>() {
            Some(text) => Tagged::of(text.value(0)),
            None => Tagged::of(&array_value_to_string(text, 0)?),
        };
    }
    Ok(record)
}

/// Keeps the encoding from naming dimensions that no projected variable has.
fn keep_present_dims(encoding: &mut Entries<Tagged>, variables: &[RestoredVariable]) {
    const KEY: &str = "unlimited_dims";
    let tagged = encoding.get(KEY).and_then(Tagged::read::<Vec<String>>);
    if let Some([form, names @ ..]) = tagged.as_deref()
        && form == "set"
    {
        let dims = variables.iter().flat_map(|variable| &variable.dims);
        let dims: HashSet<_> = dims.map(|dim| &dim.name).collect();
        let kept = names.iter().filter(|name| dims.contains(name));
        encoding.set(KEY, Tagged::container(form, kept));
    }
}
