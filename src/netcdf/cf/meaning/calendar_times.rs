//! Numbers that still have the units of a time.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashMap;

use crate::Result;
use crate::nd::convert::{Attribute, Values, Variable, in_group, split_group};
use crate::nd::{Note, Notes};
use crate::netcdf::cf::time::Months;

fn text<'a>(variable: &'a Variable, name: &str) -> Option<&'a str> {
    match variable.attrs.get(name)? {
        Attribute::Text(text) => Some(text),
        Attribute::Other { .. } => None,
    }
}

fn time_units(variable: &Variable) -> Option<&str> {
    text(variable, "units").filter(|units| units.split_whitespace().any(|word| word == "since"))
}

/// Gives those in months or years their dates, and notes the others.
pub(super) fn show_times(variables: &mut [Variable], notes: &mut Notes) -> Result<()> {
    let bounded = variables.iter().enumerate().filter_map(|(index, time)| {
        let bounds = time_units(time).and(text(time, "bounds"))?;
        Some((in_group(split_group(&time.name).0, bounds), index))
    });
    let times_of_bounds: HashMap<_, _> = bounded.collect();
    for index in 0..variables.len() {
        let variable = &variables[index];
        let time = times_of_bounds
            .get(&variable.name)
            .map(|&time| &variables[time]);
        let with_units = time.filter(|_| variable.attrs.get("units").is_none());
        let (Some(units), Values::Plain(numbers)) =
            (time_units(with_units.unwrap_or(variable)), &variable.values)
        else {
            continue;
        };
        if !numbers.data_type().is_numeric() {
            continue;
        }
        let calendar = text(variable, "calendar").or_else(|| text(time?, "calendar"));
        let numbers = cast(numbers, &DataType::Float64)?;
        let is_valid = |at| {
            variable
                .shown
                .valid
                .as_ref()
                .is_none_or(|it| it.is_valid(at))
        };
        let numbers = numbers.as_primitive::<Float64Type>().iter().enumerate();
        let numbers = numbers.map(|(at, number)| number.filter(|_| is_valid(at)));
        let dates =
            Months::new(units, calendar.unwrap_or("standard")).and_then(|it| it.dates(numbers));
        let note = if dates.is_some() {
            Note::CalendarMonths
        } else {
            Note::UndecodedTimes
        };
        notes.add(note, &variable.name);
        variables[index].shown.dates = dates;
    }
    Ok(())
}
