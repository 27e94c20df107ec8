//! A dataset as a row, by the plain rules of the nd-arrow encoding.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::coordinates::{COORDINATES, is_index, listed_in, mark};
use super::dataset::{Dataset, Row, Values, Variable};
use super::lossless::pack_attrs;
use super::record::{Position, with_position};
use crate::nd::row::{Attributes, NdArray, NdRecordBatch};
use crate::{Error, Result};

/// The row of `dataset`, whose text was packed plainly. It is a chunk if it has a `position`.
pub fn plain(dataset: Dataset, position: Option<Position>) -> Result<Row> {
    let is_coordinate: Vec<_> = dataset.variables.iter().map(|v| v.is_coordinate).collect();
    let variables = dataset.variables.into_iter().map(|variable| {
        let name: Arc<str> = variable.name.as_str().into();
        let about = |error: Error| error.about(format_args!("variable '{name}'"));
        Ok((name.clone(), array(variable).map_err(about)?))
    });
    let variables = variables.collect::<Result<_>>()?;
    Ok(Row::new(
        marked(variables, pack_attrs(dataset.attrs).0, &is_coordinate)?,
        position.map(|at| with_position(None, at)).transpose()?,
    ))
}

fn array(variable: Variable) -> Result<NdArray> {
    let values = match variable.values {
        Values::Plain(values) | Values::Text(values, _) => values,
        Values::Dates(dates) => Arc::new(dates.timestamps()?),
        Values::Fields(_) => {
            let reason = "a compound type needs casting=\"lossless\"";
            return Err(Error::InvalidArgument(reason.into()));
        }
    };
    NdArray::try_new(values, variable.dims, pack_attrs(variable.attrs).0)
}

/// The row of these variables, with marks from which a reader can tell the coordinates again.
pub fn marked(
    mut variables: Vec<(Arc<str>, NdArray)>,
    mut attrs: Attributes,
    is_coordinate: &[bool],
) -> Result<NdRecordBatch> {
    for (name, array) in &variables {
        check_free(&array.attrs).map_err(|error| error.about(format_args!("variable '{name}'")))?;
    }
    check_free(&attrs)?;
    let marks = mark(&mut variables, &mut attrs, is_coordinate)?;
    if !marks.is_empty() {
        let all = variables.iter().zip(is_coordinate);
        let meant = all.filter(|((name, array), is)| **is && !is_index(name, array.dims()));
        let meant: BTreeSet<&str> = meant.map(|((name, _), _)| &**name).collect();
        let read = listed_in(&marks, &variables.iter().map(|(name, _)| &**name).collect());
        if read != meant {
            return Err(Error::InvalidArgument(format!(
                "spaces in the names {:?} make the list of coordinates ambiguous; rename them, or \
                 write with casting=\"lossless\"",
                Vec::from_iter(&read ^ &meant)
            )));
        }
    }
    NdRecordBatch::try_new(variables, attrs, None)
}

fn check_free(attrs: &Attributes) -> Result<()> {
    match attrs.get(COORDINATES) {
        Some(_) => Err(Error::InvalidArgument(format!(
            "the attribute '{COORDINATES}' is reserved for the names of coordinates; remove it, \
             or write with casting=\"lossless\""
        ))),
        None => Ok(()),
    }
}
