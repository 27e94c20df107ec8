//! A dataset as a row that suits SQL, with the record that restores it exactly.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, UInt16Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};

use super::coordinates::mark;
use super::dataset::{Attribute, Dataset, Row, Values, Variable};
use super::json::Entries;
use super::record::{Position, Record, VariableRecord};
use super::tagged::Tagged;
use crate::Result;
use crate::nd::is_exact;
use crate::nd::row::{Attributes, NdArray, NdRecordBatch};

/// The row of `dataset`, which is a chunk if it has a `position`.
pub fn lossless(dataset: Dataset, position: Option<Position>) -> Result<Row> {
    let is_coordinate: Vec<_> = dataset.variables.iter().map(|v| v.is_coordinate).collect();
    let mut arrays = Vec::with_capacity(is_coordinate.len());
    let mut entries = Vec::with_capacity(is_coordinate.len());
    for mut variable in dataset.variables {
        let name = std::mem::take(&mut variable.name);
        let (array, entry) =
            pack(variable).map_err(|error| error.about(format_args!("variable '{name}'")))?;
        arrays.push((name.as_str().into(), array));
        entries.push((name, entry));
    }
    let (mut attrs, attrs_record) = pack_attrs(dataset.attrs);
    mark(&mut arrays, &mut attrs, &is_coordinate)?;
    let record = Record {
        variables: Some(Entries(entries)),
        attrs: Some(attrs_record),
        encoding: Some(dataset.encoding),
        chunk: position,
    };
    Ok(Row {
        data: NdRecordBatch::try_new(arrays, attrs, None)?,
        record: Some(record.to_bytes()?),
    })
}

fn pack(variable: Variable) -> Result<(NdArray, VariableRecord)> {
    let (attrs, attrs_record) = pack_attrs(variable.attrs);
    let mut record = VariableRecord {
        pandas: variable.pandas,
        dtype: variable.dtype,
        text: None,
        calendar: None,
        nanoseconds: None,
        rounds: false,
        coord: variable.is_coordinate,
        index: variable.has_index,
        attrs: attrs_record,
        encoding: variable.encoding,
    };
    let values = match variable.values {
        Values::Text(values, form) => {
            record.text = Some(form);
            values
        }
        Values::Dates(dates) => {
            let (times, form) = dates.pack()?;
            record.calendar = Some(form);
            Arc::new(times)
        }
        Values::Plain(values) => match values.data_type() {
            DataType::Timestamp(TimeUnit::Nanosecond, _)
            | DataType::Duration(TimeUnit::Nanosecond) => to_microseconds(&values, &mut record)?,
            DataType::Int64 | DataType::UInt64 => {
                record.rounds = !is_exact(&values, &DataType::Float64);
                values
            }
            _ => values,
        },
    };
    Ok((NdArray::try_new(values, variable.dims, attrs)?, record))
}

/// Rounds down, so that no time moves into the next day.
fn to_microseconds(times: &ArrayRef, record: &mut VariableRecord) -> Result<ArrayRef> {
    let ticks = cast(times, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    let rest = ticks
        .iter()
        .map(|tick| tick.unwrap_or(0).rem_euclid(1000) as u16);
    let rest = UInt16Array::from_iter_values(rest);
    if rest.values().iter().any(|&rest| rest != 0) {
        record.nanoseconds = Some(Tagged::array(&rest));
    }
    let whole = ticks.unary::<_, Int64Type>(|tick| tick.div_euclid(1000));
    Ok(cast(&whole, &in_unit(times, TimeUnit::Microsecond))?)
}

/// The type of a duration, or else of a timestamp, in another unit.
pub(super) fn in_unit(times: &ArrayRef, unit: TimeUnit) -> DataType {
    match times.data_type() {
        DataType::Duration(_) => DataType::Duration(unit),
        _ => DataType::Timestamp(unit, None),
    }
}

/// The attributes to store for SQL, and their record: the value of each that is not text.
pub(super) fn pack_attrs(attrs: Entries<Attribute>) -> (Attributes, Entries<Tagged>) {
    let mut stored = Vec::with_capacity(attrs.0.len());
    let record = attrs.0.into_iter().map(|(key, value)| {
        let (tagged, shown) = match value {
            Attribute::Text(text) => {
                let text: ArrayRef = Arc::new(StringArray::from_iter_values([text]));
                (Tagged::in_column(), Some(text))
            }
            Attribute::Other { tagged, shown } => (tagged, shown),
        };
        stored.extend(shown.map(|shown| (key.as_str().into(), shown)));
        (key, tagged)
    });
    let record = record.collect();
    (Attributes::from_entries(stored), record)
}

/// The record of a row whose global attributes were assigned. The `unchanged` keep their types.
pub fn with_global_attrs(
    record: &[u8],
    attrs: Entries<Attribute>,
    unchanged: &[&str],
) -> Result<Arc<[u8]>> {
    let mut record = Record::from_bytes(Some(record))?;
    if let Some(old) = &mut record.attrs {
        let new = pack_attrs(attrs).1.0.into_iter();
        let new = new.filter_map(|(key, value)| match unchanged.contains(&key.as_str()) {
            // An unchanged key that the record lacks is our own list of coordinates.
            true => old.remove(&key).map(|value| (key, value)),
            false => Some((key, value)),
        });
        *old = new.collect();
    }
    record.to_bytes()
}
