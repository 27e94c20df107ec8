//! What a row would come back as, told without its values.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, TimeUnit};
use serde::Serialize;

use super::coordinates::unmarked;
use super::dataset::{Row, Values};
use super::json::to_ascii;
use super::names::split_group;
use super::record::{Position, Record, VariableRecord};
use super::restore::{RestoredVariable, mismatch, values};
use super::tagged::{Tagged, dtype_of};
use crate::Result;
use crate::nd::row::{Dimension, NdArray};

/// How a table holds a column.
#[derive(Clone)]
pub(crate) struct Holding {
    pub value_type: DataType,
    pub may_have_nulls: bool,
}

/// One variable of a row. Its JSON is for the Python package.
#[derive(Serialize)]
pub(crate) struct Outlined {
    pub name: String,
    /// One, or one for each field.
    pub columns: Vec<String>,
    pub dims: Vec<String>,
    shape: Vec<u32>,
    /// `None` for values that NumPy cannot hold.
    dtype: Option<Tagged>,
    pub is_coordinate: bool,
    is_plain: bool,
    /// Empty for the root.
    pub group: String,
    /// Whether each element is its stored one, so that some can be read without the rest.
    is_direct: bool,
    /// What then stands for a null, if not NaN or NaT: an array of one element.
    fill: Option<Tagged>,
    /// The fill value of integers that were left unmasked.
    unmasked: Option<Tagged>,
    units: Option<String>,
    /// Empty for dates that are all missing.
    calendar: Option<String>,
    #[serde(skip)]
    entry: Option<VariableRecord>,
}

/// The variables of a row that holds no values, and where it lies in its dataset.
pub(crate) fn outline(
    row: &Row,
    holding: impl Fn(&str) -> Holding,
) -> Result<(Vec<Outlined>, Position)> {
    let record = Record::from_bytes(row.record.as_deref())?;
    let position = record.chunk.unwrap_or_default();
    let Some(entries) = record.variables else {
        let (_, listed, indexed) = unmarked(&row.data)?;
        let variables = row.data.variables().map(|(name, array)| Outlined {
            is_coordinate: listed.iter().chain(&indexed).any(|it| it == name),
            ..Outlined::plain(name, array, &holding(name))
        });
        return Ok((variables.collect(), position));
    };
    let mut variables: Vec<Outlined> = Vec::new();
    for (column, entry) in entries.0 {
        let Some(array) = row.data.get(&column) else {
            continue;
        };
        match variables.last_mut() {
            Some(last) if entry.compound.is_some() && entry.name.as_ref() == Some(&last.name) => {
                last.columns.push(column);
            }
            _ => {
                let mut own = Outlined::recorded(&column, array, &holding(&column), entry);
                let group = Some(split_group(&own.name).0);
                let group = group.filter(|path| record.groups.get(path).is_some());
                own.group = group.unwrap_or_default().into();
                variables.push(own);
            }
        }
    }
    Ok((variables, position))
}

impl Outlined {
    fn plain(column: &str, array: &NdArray, holding: &Holding) -> Self {
        let units = array.attrs.get("units");
        let (dtype, is_direct) = plain_dtype(holding);
        Self {
            name: column.into(),
            columns: vec![column.into()],
            dims: array.dims().iter().map(|it| it.name.clone()).collect(),
            shape: array.dims().iter().map(|it| it.size).collect(),
            dtype: dtype.map(|it| Tagged::of(&it)),
            is_coordinate: false,
            is_plain: true,
            group: String::new(),
            is_direct,
            fill: None,
            unmasked: None,
            units: units.and_then(|it| Some(it.as_string_opt::<i32>()?.value(0).into())),
            calendar: None,
            entry: None,
        }
    }

    fn recorded(column: &str, array: &NdArray, holding: &Holding, entry: VariableRecord) -> Self {
        let mut own = Self::plain(column, array, holding);
        let stored = &holding.value_type;
        let is_rounded = entry.rounds && stored.is_floating();
        let hides_one = |it: &Tagged| it.numbers().is_some_and(|it| it.len() <= 1);
        own.is_direct &= (entry.calendar.is_none() && entry.nanoseconds.is_none())
            && (entry.numbers.is_none() && entry.compound.is_none() && !is_rounded)
            && (entry.hidden.as_ref()).is_none_or(|it| !stored.is_temporal() && hides_one(it));
        own.fill = entry.hidden.clone().filter(|_| own.is_direct);
        let fill = entry.attrs.get("_FillValue");
        own.unmasked = fill.or(entry.attrs.get("missing_value")).cloned();
        own.calendar = entry.calendar.as_ref().map(|it| it.kind().name);
        if stored.is_temporal() && entry.dtype.read() == Some("|O") {
            own.calendar.get_or_insert_default();
            own.is_direct = false;
        }
        (own.is_coordinate, own.is_plain) = (entry.coord, false);
        own.name = entry.name.clone().unwrap_or(own.name);
        if entry.compound.is_some() {
            let prefix = format!("{column}_");
            own.dims.retain(|dim| !dim.starts_with(&prefix));
            own.shape.truncate(own.dims.len());
        }
        for (dim, name) in own.dims.iter_mut().zip(entry.dims.iter().flatten()) {
            dim.clone_from(name);
        }
        if !is_rounded {
            own.dtype = Some(entry.compound.as_ref().unwrap_or(&entry.dtype).clone());
        }
        own.entry = Some(entry);
        own
    }

    /// All that decides what its stored values come back as.
    pub fn reading(&self) -> String {
        let entry = self.entry.as_ref().map(|it| {
            let forms = (&it.text, &it.calendar, &it.pandas);
            (forms, &it.nanoseconds, &it.hidden, &it.numbers)
        });
        to_ascii(&(&self.name, &self.shape, &self.dtype, entry))
    }

    /// The variable with these `stored` values. It must have one column.
    pub fn restored(&self, stored: &ArrayRef) -> Result<RestoredVariable> {
        let mut entry = self.entry.clone();
        let rounds = entry.as_ref().is_none_or(|it| it.rounds);
        let is_rounded = rounds && stored.data_type().is_floating();
        let values = match &mut entry {
            Some(entry) => values(stored, entry, is_rounded),
            None => Some(Values::Plain(stored.clone())),
        };
        let dims = self.dims.iter().cloned().zip(self.shape.iter().copied());
        Ok(RestoredVariable {
            name: self.name.clone(),
            dims: dims.map(|(name, size)| Dimension { name, size }).collect(),
            values: values
                .ok_or_else(|| mismatch(format_args!("the values of '{}'", self.name)))?,
            is_rounded,
            has_index: entry.as_ref().is_some_and(|it| it.index),
            pandas: entry.and_then(|it| it.pandas),
            is_coordinate: self.is_coordinate,
        })
    }
}

/// NumPy's type by the plain rules, and whether it has a fixed width.
pub(super) fn plain_dtype(holding: &Holding) -> (Option<String>, bool) {
    let time = |kind, unit: &TimeUnit| format!("{kind}8[{}]", unit.to_string().replace('µ', "u"));
    let dtype = match &holding.value_type {
        floats if floats.is_floating() => dtype_of(floats),
        whole if whole.is_integer() || *whole == DataType::Boolean => {
            match holding.may_have_nulls {
                true => dtype_of(&DataType::Float64),
                false => dtype_of(whole),
            }
        }
        DataType::Timestamp(unit, None) => time('M', unit),
        DataType::Duration(unit) => time('m', unit),
        other => return (other.is_string().then(|| "|O".into()), false),
    };
    (Some(dtype), true)
}
