//! One variable of one dataset.

use arrow::array::{Array, ArrayRef};

use super::attributes::Attributes;
use crate::nd::validate::MAX_RANK;
use crate::{Error, Result};

/// A named axis.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dimension {
    /// Never empty in an array.
    pub name: String,
    /// The number of elements along the axis.
    pub size: u32,
}

/// Flat values in C order, with their dimensions and attributes.
#[derive(Debug, Clone)]
pub struct NdArray {
    values: ArrayRef,
    dims: Vec<Dimension>,
    /// The variable's attributes.
    pub attrs: Attributes,
}

impl NdArray {
    /// Checks that the dimensions have distinct names and describe exactly the values.
    pub fn try_new(values: ArrayRef, dims: Vec<Dimension>, attrs: Attributes) -> Result<Self> {
        check_shape(values.len(), &dims).map_err(Error::InvalidArgument)?;
        Ok(Self {
            values,
            dims,
            attrs,
        })
    }

    /// The values, flat and in C order. A missing element is null.
    pub fn values(&self) -> &ArrayRef {
        &self.values
    }

    /// The dimensions, outermost first. A scalar has none.
    pub fn dims(&self) -> &[Dimension] {
        &self.dims
    }
}

impl PartialEq for NdArray {
    fn eq(&self, other: &Self) -> bool {
        self.dims == other.dims && self.attrs == other.attrs && *self.values == *other.values
    }
}

fn check_shape(values: usize, dims: &[Dimension]) -> Result<(), String> {
    if dims.len() > MAX_RANK {
        let rank = dims.len();
        return Err(format!("{rank} dimensions, but the limit is {MAX_RANK}"));
    }
    for (axis, Dimension { name, .. }) in dims.iter().enumerate() {
        if name.is_empty() {
            return Err("a dimension has an empty name".into());
        }
        if dims[..axis].iter().any(|earlier| earlier.name == *name) {
            return Err(format!(
                "dimension '{name}' appears twice, which the nd-arrow encoding cannot hold"
            ));
        }
    }
    let sizes = dims.iter().map(|dim| u64::from(dim.size));
    if sizes.clone().fold(1, u64::saturating_mul) != values as u64 {
        let shape: Vec<_> = sizes.collect();
        return Err(format!(
            "the shape {shape:?} does not match the {values} values"
        ));
    }
    if i32::try_from(values).is_err() {
        return Err(format!(
            "{values} values, but one row holds at most {}; write the dataset in chunks",
            i32::MAX
        ));
    }
    Ok(())
}
