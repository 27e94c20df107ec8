//! The `coordinates` attribute, which tells coordinates from data variables as CF does.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::util::display::array_value_to_string;

use crate::nd::row::{Attributes, Dimension, NdArray, NdRecordBatch};
use crate::{Error, Result};

/// The name of the attribute.
pub(crate) const COORDINATES: &str = "coordinates";

/// Whether Python's `str.split` and `str.strip` take a character for a space.
pub(crate) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// The parts of `text` between spaces.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// A variable along just the dimension of its own name is a coordinate without a mark.
pub(super) fn is_index(name: &str, dims: &[Dimension]) -> bool {
    matches!(dims, [only] if only.name == name)
}

/// Gives the attribute to each data variable that has all the dimensions of some coordinates, and
/// to the dataset for the other coordinates. One that is there stays. Returns the new ones.
pub(super) fn mark(
    variables: &mut [(Arc<str>, NdArray)],
    attrs: &mut Attributes,
    is_coordinate: &[bool],
) -> Result<Vec<String>> {
    let all = variables.iter().zip(is_coordinate);
    let listed = all.filter(|((name, array), is)| **is && !is_index(name, array.dims()));
    let mut listed: Vec<_> = listed
        .map(|((name, array), _)| (name.clone(), array.dims().to_vec(), false))
        .collect();
    let mut marks = Vec::new();
    let mut set = |attrs: &mut Attributes, names: Vec<&str>| -> Result<()> {
        if !names.is_empty() && attrs.get(COORDINATES).is_none() {
            let text = names.join(" ");
            attrs.set(COORDINATES, Arc::new(StringArray::from(vec![&*text])))?;
            marks.push(text);
        }
        Ok(())
    };
    for ((_, array), _) in variables.iter_mut().zip(is_coordinate).filter(|it| !it.1) {
        let has = |dim: &Dimension| array.dims().iter().any(|own| own.name == dim.name);
        let fitting = listed
            .iter_mut()
            .filter(|(_, dims, _)| dims.iter().all(has));
        let names = fitting.map(|(name, _, is_taken)| {
            *is_taken = true;
            &**name
        });
        let names = names.collect();
        set(&mut array.attrs, names)?;
    }
    let rest = listed.iter().filter(|(_, _, is_taken)| !is_taken);
    set(attrs, rest.map(|(name, ..)| &**name).collect())?;
    Ok(marks)
}

/// The `names` that some of the `marks` list.
pub(super) fn listed_in<'a>(marks: &[String], names: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    // Spaces separate the names, so a name that has one is matched whole before the split.
    let spaced = names.iter().filter(|name| !words(name).eq([**name]));
    let mut spaced: Vec<_> = spaced.map(|name| (*name, format!(" {name} "))).collect();
    spaced.sort_by_key(|(name, _)| std::cmp::Reverse(name.chars().count()));
    let mut found = BTreeSet::new();
    for mark in BTreeSet::from_iter(marks) {
        let mut rest = format!(" {mark} ");
        for (name, whole) in &spaced {
            if rest.contains(whole) {
                found.insert(*name);
                rest = rest.replacen(whole, " ", 1);
            }
        }
        found.extend(words(&rest).filter_map(|word| names.get(word).copied()));
    }
    found
}

/// A row that has no record, without its marks; then the coordinates that they list, and those
/// that get an index. It fails on a mark that is no text.
pub fn unmarked(row: &NdRecordBatch) -> Result<(NdRecordBatch, Vec<String>, Vec<String>)> {
    let mut marks = Vec::new();
    let mut take = |attrs: &mut Attributes| -> Result<()> {
        marks.extend(attrs.get(COORDINATES).map(text_of).transpose()?);
        attrs.remove(COORDINATES);
        Ok(())
    };
    let mut attrs = row.attrs.clone();
    take(&mut attrs)?;
    let mut variables = Vec::new();
    for (name, array) in row.variables() {
        let mut array = array.clone();
        take(&mut array.attrs)?;
        variables.push((name.into(), array));
    }
    let listed = listed_in(&marks, &row.variables().map(|(name, _)| name).collect());
    let indexed = row
        .variables()
        .filter(|(name, it)| is_index(name, it.dims()));
    Ok((
        NdRecordBatch::try_new(variables, attrs, Some(row.grid().to_vec()))?,
        listed.into_iter().map(String::from).collect(),
        indexed.map(|(name, _)| name.into()).collect(),
    ))
}

fn text_of(value: &ArrayRef) -> Result<String> {
    if !value.data_type().is_string() {
        return Err(Error::InvalidArgument(format!(
            "the attribute '{COORDINATES}' must be a str, but is {}",
            array_value_to_string(value, 0)?
        )));
    }
    Ok(array_value_to_string(value, 0)?)
}
