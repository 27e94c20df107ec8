//! The rules in their order.

use arrow::buffer::NullBuffer;

use super::calendar_times::show_times;
use super::missing::{as_integers, default_fills, stated_fills};
use super::storage::Storage;
use super::valid_range::within_range;
use crate::Result;
use crate::nd::convert::{Dataset, Position, Row, Variable, lossless};
use crate::nd::{Note, Notes};
use crate::netcdf::cf::variable::ORIGINAL_NAME;

/// What SQL is to see in a dataset beyond its values.
#[derive(Debug, Clone, Copy)]
pub struct Meaning {
    /// Fills are NULL.
    pub masks: bool,
    /// Months and years are times.
    pub times: bool,
    /// Values outside their valid range are NULL.
    pub valid_range: bool,
}

/// The lossless row of `dataset`, which is a chunk if it has a `position`.
pub fn meant_row(
    mut dataset: Dataset,
    position: Option<Position>,
    meaning: Meaning,
) -> Result<Row> {
    let mut notes = Notes::default();
    for variable in &mut dataset.variables {
        let masked = mask(variable, meaning, &mut notes);
        masked.map_err(|error| error.about(format_args!("variable '{}'", variable.name)))?;
        if let Some(name) = variable
            .encoding
            .get(ORIGINAL_NAME)
            .and_then(|it| it.read::<String>())
        {
            notes.add(
                Note::ScalarOfDimension,
                format!("{name} as {}", variable.name),
            );
        }
    }
    if meaning.times {
        show_times(&mut dataset.variables, &mut notes)?;
    }
    let mut row = lossless(dataset, position)?;
    row.notes.extend(notes);
    Ok(row)
}

fn mask(variable: &mut Variable, meaning: Meaning, notes: &mut Notes) -> Result<()> {
    let Some(storage) = Storage::of(variable) else {
        return Ok(());
    };
    let (mut valid, mut integers) = (None, None);
    let mut hide = |more: Option<NullBuffer>, note: Option<Note>| {
        if let Some(note) = note.filter(|_| more.is_some()) {
            notes.add(note, &variable.name);
        }
        valid = NullBuffer::union(valid.as_ref(), more.as_ref());
    };
    if meaning.masks {
        hide(default_fills(&storage)?, Some(Note::DefaultFills));
        hide(
            stated_fills(&storage)?,
            storage.is_unmasked().then_some(Note::UnmaskedIntegers),
        );
        if let Some((numbers, to)) = as_integers(&storage) {
            hide(numbers, None);
            integers = Some(to);
        }
    }
    if meaning.valid_range {
        hide(within_range(&storage)?, Some(Note::InvalidValues));
    }
    (variable.shown.valid, variable.shown.integers) = (valid, integers);
    Ok(())
}
