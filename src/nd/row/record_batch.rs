//! One dataset: its variables, its global attributes and the grid that they share.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::SchemaRef;

use super::array::{Dimension, NdArray};
use super::attributes::Attributes;
use crate::nd::column::used_items;
use crate::{Error, Result};

/// Named arrays in which a dimension name has one size, or else size 1.
#[derive(Debug, Clone)]
pub struct NdRecordBatch {
    variables: Arc<[(Arc<str>, NdArray)]>,
    grid: Vec<Dimension>,
    /// The schema that the dataset was decoded from, whose field metadata passes through.
    pub(super) origin: Option<SchemaRef>,
    /// The dataset's attributes.
    pub attrs: Attributes,
}

impl NdRecordBatch {
    /// Checks the variables against `grid`, or against the grid that they imply.
    pub fn try_new(
        variables: Vec<(Arc<str>, NdArray)>,
        attrs: Attributes,
        grid: Option<Vec<Dimension>>,
    ) -> Result<Self> {
        let mut names = HashSet::with_capacity(variables.len());
        if let Some((name, _)) = variables.iter().find(|(name, _)| !names.insert(&**name)) {
            return Err(Error::InvalidArgument(format!(
                "variable '{name}' appears twice"
            )));
        }
        let grid = grid.unwrap_or_else(|| infer_grid(&variables));
        check_grid(&variables, &grid).map_err(Error::InvalidArgument)?;
        Ok(Self {
            variables: variables.into(),
            grid,
            origin: None,
            attrs,
        })
    }

    /// The same dataset on another grid.
    pub fn with_grid(mut self, grid: Vec<Dimension>) -> Result<Self> {
        check_grid(&self.variables, &grid).map_err(Error::InvalidArgument)?;
        self.grid = grid;
        Ok(self)
    }

    /// The variables, in order.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = (&str, &NdArray)> + Clone {
        self.variables.iter().map(|(name, array)| (&**name, array))
    }

    /// The variable called `name`.
    pub fn get(&self, name: &str) -> Option<&NdArray> {
        self.variables()
            .find_map(|(other, array)| (other == name).then_some(array))
    }

    /// The dimensions that every variable can be broadcast to.
    pub fn grid(&self) -> &[Dimension] {
        &self.grid
    }

    /// Roughly the bytes of the values and attributes, without those of a batch that they share.
    pub fn used_bytes(&self) -> usize {
        let arrays = self.variables().map(|(_, array)| array);
        let attrs = arrays
            .clone()
            .map(|array| &array.attrs)
            .chain([&self.attrs]);
        let attrs = attrs.flat_map(|attrs| attrs.iter().map(|(_, value)| value));
        arrays
            .map(NdArray::values)
            .chain(attrs)
            .map(used_bytes)
            .sum()
    }
}

fn used_bytes(array: &ArrayRef) -> usize {
    let held = array.get_buffer_memory_size();
    if held <= 1024 {
        return held;
    }
    match array.as_list_opt::<i32>() {
        Some(list) => used_bytes(&used_items(list)),
        None => array.to_data().get_slice_memory_size().unwrap_or(held),
    }
}

/// Starts from the last variable of the highest rank. A size of 1 yields to any other.
fn infer_grid(variables: &[(Arc<str>, NdArray)]) -> Vec<Dimension> {
    let all = variables.iter().map(|(_, array)| array.dims());
    let widest = all.clone().max_by_key(|dims| dims.len());
    let mut grid = widest.unwrap_or_default().to_vec();
    for dim in all.flatten() {
        match grid.iter_mut().find(|known| known.name == dim.name) {
            Some(known) if known.size == 1 => known.size = dim.size,
            Some(_) => {}
            None => grid.push(dim.clone()),
        }
    }
    grid
}

fn check_grid(variables: &[(Arc<str>, NdArray)], grid: &[Dimension]) -> Result<(), String> {
    let mut sizes = HashMap::with_capacity(grid.len());
    for Dimension { name, size } in grid {
        if name.is_empty() {
            return Err("a dimension has an empty name".into());
        }
        if sizes.insert(name, *size).is_some() {
            return Err(format!("dimension '{name}' appears twice in the target"));
        }
    }
    for (variable, array) in variables {
        for Dimension { name, size } in array.dims() {
            match sizes.get(name) {
                Some(expected) if size == expected || *size == 1 => {}
                Some(expected) => {
                    return Err(format!(
                        "dimension '{name}' has size {size} in variable '{variable}', \
                         but size {expected} in the dataset"
                    ));
                }
                None => {
                    return Err(format!(
                        "dimension '{name}' of variable '{variable}' is not in the target"
                    ));
                }
            }
        }
    }
    Ok(())
}
