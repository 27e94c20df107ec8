//! A dataset as a row that suits SQL, with the record that restores it exactly.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, UInt16Array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};

use super::coordinates::mark;
use super::dataset::{Attribute, Dataset, Field, Group, Row, Shown, Values, Variable};
use super::hidden::hide;
use super::json::Entries;
use super::names::{free_name, in_group, number_repeats};
use super::record::{GroupRecord, Position, Record, VariableRecord};
use super::tagged::Tagged;
use crate::nd::row::{Attributes, Dimension, NdArray, NdRecordBatch};
use crate::nd::{Note, Notes, Numeral, is_exact};
use crate::{Error, Result};

/// The row of `dataset`, which is a chunk if it has a `position`.
pub fn lossless(dataset: Dataset, position: Option<Position>) -> Result<Row> {
    let mut columns = Columns::new(&dataset);
    for variable in dataset.variables {
        let name = variable.name.clone();
        (columns.add(variable)).map_err(|error| error.about(format_args!("variable '{name}'")))?;
    }
    let Columns {
        mut arrays,
        entries,
        mut notes,
        ..
    } = columns;
    let (mut attrs, attrs_record) = pack_attrs(dataset.attrs);
    let groups = dataset.groups.0.into_iter().map(|(path, group)| {
        let record = pack_group(&path, group, &mut attrs)?;
        notes.add(Note::Groups, &path);
        Ok((path, record))
    });
    let groups = groups.collect::<Result<_>>()?;
    let is_coordinate: Vec<_> = entries.iter().map(|(_, entry)| entry.coord).collect();
    mark(&mut arrays, &mut attrs, &is_coordinate)?;
    let all_attrs = arrays.iter().map(|(_, array)| &array.attrs).chain([&attrs]);
    let is_numeral = |(key, value): (_, &ArrayRef)| Numeral::of_attribute(key, value).is_some();
    let record = Record {
        numerals: all_attrs.flat_map(Attributes::iter).any(is_numeral),
        variables: Some(Entries(entries)),
        attrs: Some(attrs_record),
        encoding: Some(dataset.encoding),
        groups,
        layout: dataset.layout,
        chunk: position,
    };
    Ok(Row {
        data: NdRecordBatch::try_new(arrays, attrs, None)?,
        record: Some(record.to_bytes()?),
        notes,
    })
}

/// The columns of a row so far, and their entries in its record.
#[derive(Default)]
struct Columns {
    arrays: Vec<(Arc<str>, NdArray)>,
    entries: Vec<(String, VariableRecord)>,
    notes: Notes,
    /// The names of all variables and dimensions, if any name is to be generated.
    taken: HashSet<String>,
}

impl Columns {
    fn new(dataset: &Dataset) -> Self {
        let is_odd = |variable: &Variable| {
            let dims = &variable.dims;
            matches!(variable.values, Values::Fields(_))
                || (1..dims.len()).any(|axis| dims[..axis].contains(&dims[axis]))
        };
        let mut columns = Self::default();
        if dataset.variables.iter().any(is_odd) {
            for variable in &dataset.variables {
                let dims = variable.dims.iter().map(|dim| &dim.name);
                columns.taken.extend(dims.chain([&variable.name]).cloned());
            }
        }
        columns
    }

    fn add(&mut self, mut variable: Variable) -> Result<()> {
        let original_dims = number_repeats(&mut variable.dims, &self.taken);
        if original_dims.is_some() {
            let dims: Vec<_> = variable.dims.iter().map(|dim| &*dim.name).collect();
            let subject = format!("{}({})", variable.name, dims.join(", "));
            self.notes.add(Note::RepeatedDimension, subject);
        }
        let (attrs, attrs_record) = pack_attrs(variable.attrs);
        let mut entry = VariableRecord {
            dims: original_dims,
            pandas: variable.pandas,
            coord: variable.is_coordinate,
            index: variable.has_index,
            attrs: attrs_record,
            encoding: variable.encoding,
            ..VariableRecord::new(variable.dtype)
        };
        let Values::Fields(fields) = variable.values else {
            let values = pack(variable.values, variable.shown, &mut entry)?;
            self.push(
                variable.name,
                NdArray::try_new(values, variable.dims, attrs)?,
                entry,
            );
            return Ok(());
        };
        self.notes.add(Note::Fields, &variable.name);
        for Field {
            name,
            shape,
            dtype,
            values,
        } in fields
        {
            let column = self.generate(format!("{}.{name}", variable.name));
            let own_dims = shape.into_iter().enumerate().map(|(axis, size)| Dimension {
                name: self.generate(format!("{column}_{axis}")),
                size,
            });
            let dims = variable.dims.iter().cloned().chain(own_dims).collect();
            let mut own = VariableRecord {
                name: Some(variable.name.clone()),
                compound: Some(entry.dtype.clone()),
                dtype,
                ..entry.clone()
            };
            let values = pack(values, Shown::default(), &mut own)?;
            self.push(column, NdArray::try_new(values, dims, attrs.clone())?, own);
        }
        Ok(())
    }

    fn generate(&mut self, name: String) -> String {
        let name = free_name(name, |it| self.taken.contains(it));
        self.taken.insert(name.clone());
        name
    }

    fn push(&mut self, column: String, array: NdArray, entry: VariableRecord) {
        self.arrays.push((column.as_str().into(), array));
        self.entries.push((column, entry));
    }
}

/// The values that SQL sees. `record` gets what it takes to undo that.
fn pack(values: Values, shown: Shown, record: &mut VariableRecord) -> Result<ArrayRef> {
    let mut values = match (values, shown.dates) {
        (Values::Plain(numbers), Some(dates)) => {
            record.numbers = Some(Tagged::array(&numbers));
            return Ok(Arc::new(dates.pack()?.0));
        }
        (Values::Plain(values), _) => match values.data_type() {
            DataType::Timestamp(TimeUnit::Nanosecond, _)
            | DataType::Duration(TimeUnit::Nanosecond) => to_microseconds(&values, record)?,
            _ => values,
        },
        (Values::Text(values, form), _) => {
            record.text = Some(form);
            values
        }
        (Values::Dates(dates), _) => {
            let (times, form) = dates.pack()?;
            record.calendar = Some(form);
            Arc::new(times)
        }
        (Values::Fields(_), _) => return Err(Error::Internal("a field has fields".into())),
    };
    // Even if nothing is hidden, its type tells that these integers were floats.
    let all = || {
        shown
            .integers
            .as_ref()
            .map(|_| NullBuffer::new_valid(values.len()))
    };
    if let Some(valid) = &shown.valid.or_else(all) {
        let hidden;
        (values, hidden) = hide(&values, valid)?;
        record.hidden = Some(hidden);
    }
    record.rounds = values.data_type().is_integer() && !is_exact(&values, &DataType::Float64);
    match &shown.integers {
        Some(integers) => Ok(cast(&values, integers)?),
        None => Ok(values),
    }
}

/// Adds the attributes of a group to the `global` ones, and gives its record.
fn pack_group(path: &str, group: Group, global: &mut Attributes) -> Result<GroupRecord> {
    let attrs = group.attrs.0.into_iter().map(|(key, value)| {
        let column = in_group(path, &key);
        let is_free = global.get(&column).is_none();
        let (tagged, shown) = match value {
            Attribute::Text(text) if !is_free => (Tagged::of(&text), None),
            value => pack_attr(&column, value),
        };
        if let Some(shown) = shown.filter(|_| is_free) {
            global.set(&column, shown)?;
        }
        Ok((key, tagged))
    });
    Ok(GroupRecord {
        attrs: attrs.collect::<Result<_>>()?,
        encoding: group.encoding,
    })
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

/// The record of an attribute, and what SQL sees of it.
pub(super) fn pack_attr(key: &str, value: Attribute) -> (Tagged, Option<ArrayRef>) {
    match value {
        Attribute::Other { tagged, shown } => (tagged, shown),
        Attribute::Text(text) => {
            let shown = Arc::new(StringArray::from_iter_values([&text]));
            match Numeral::of_attribute(key, &*shown) {
                // A table may turn it into a number.
                Some(_) => (Tagged::of(&text), Some(shown)),
                None => (Tagged::in_column(), Some(shown)),
            }
        }
    }
}

/// The attributes to store for SQL, and their record.
pub(super) fn pack_attrs(attrs: Entries<Attribute>) -> (Attributes, Entries<Tagged>) {
    let mut stored = Vec::with_capacity(attrs.0.len());
    let record = attrs.0.into_iter().map(|(key, value)| {
        let (tagged, shown) = pack_attr(&key, value);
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
