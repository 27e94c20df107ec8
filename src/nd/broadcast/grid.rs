//! The shapes of a variable in many datasets, and the grid that an anchor spans.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, StringArray, UInt32Array};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Field, UInt32Type};

use super::runs::Run;
use crate::nd::column::item_range;
use crate::{Error, Result};

/// The dimension names of a variable.
#[derive(Clone, Debug)]
pub(crate) enum DimNames {
    /// The same in every dataset.
    Fixed(Vec<String>),
    /// A list per dataset.
    Stored(ListArray),
}

/// The dimensions of one variable, one row per dataset.
#[derive(Clone, Debug)]
pub(crate) struct Shapes {
    lists: ListArray,
    sizes: ScalarBuffer<u32>,
    names: Names,
}

#[derive(Clone, Debug)]
enum Names {
    Fixed(Vec<String>),
    Stored(OffsetBuffer<i32>, StringArray),
}

impl Shapes {
    /// Pairs sizes with names. A null list of sizes marks a dataset without the variable.
    pub(crate) fn new(sizes: ListArray, names: DimNames) -> Result<Self> {
        let malformed = || Error::Format("dimension names and sizes do not agree".into());
        let mut present = (0..sizes.len()).filter(|row| sizes.is_valid(*row));
        let (names, agree) = match names {
            DimNames::Fixed(names) => {
                let agree = present.all(|row| sizes.value_length(row) as usize == names.len());
                (Names::Fixed(names), agree)
            }
            DimNames::Stored(lists) => {
                let agree = present.all(|row| sizes.value_length(row) == lists.value_length(row));
                let text = lists.values().as_string_opt().ok_or_else(malformed)?;
                (Names::Stored(lists.offsets().clone(), text.clone()), agree)
            }
        };
        let flat = sizes.values().as_primitive_opt::<UInt32Type>();
        let flat = flat.filter(|_| agree).ok_or_else(malformed)?;
        Ok(Self {
            sizes: flat.values().clone(),
            lists: sizes,
            names,
        })
    }

    /// The shapes of a variable that has at most the one dimension `names`, from its `values`.
    pub(crate) fn of_values(values: &ListArray, names: &[String]) -> Result<Self> {
        let rank = |row| usize::from(values.is_valid(row)) * names.len();
        let sized = (0..values.len()).filter(|row| rank(*row) > 0);
        let sizes = UInt32Array::from_iter_values(sized.map(|row| values.value_length(row) as u32));
        let lists = ListArray::try_new(
            Field::new_list_field(DataType::UInt32, false).into(),
            OffsetBuffer::from_lengths((0..values.len()).map(rank)),
            Arc::new(sizes),
            values.nulls().cloned(),
        );
        Self::new(lists?, DimNames::Fixed(names.to_vec()))
    }

    pub(crate) fn is_present(&self, row: usize) -> bool {
        self.lists.is_valid(row)
    }

    pub(crate) fn sizes(&self, row: usize) -> &[u32] {
        &self.sizes[item_range(&self.lists, row)]
    }

    pub(crate) fn name(&self, row: usize, axis: usize) -> &str {
        match &self.names {
            Names::Fixed(names) => &names[axis],
            Names::Stored(offsets, names) => names.value(offsets[row] as usize + axis),
        }
    }

    pub(crate) fn names(&self, row: usize) -> impl Iterator<Item = &str> {
        (0..self.sizes(row).len()).map(move |axis| self.name(row, axis))
    }

    /// The shape for a message, such as `(time: 2, lat: 3)`.
    pub(crate) fn describe(&self, row: usize) -> String {
        let axes = self.sizes(row).iter().enumerate();
        let axes = axes.map(|(axis, size)| format!("{}: {size}", self.name(row, axis)));
        format!("({})", axes.collect::<Vec<_>>().join(", "))
    }

    /// The number of elements, or `usize::MAX` if that overflows.
    pub(crate) fn elements(&self, row: usize) -> usize {
        let sizes = self.sizes(row).iter();
        sizes.fold(1, |count: usize, size| count.saturating_mul(*size as usize))
    }

    pub(super) fn fixed_names(&self) -> Option<&[String]> {
        match &self.names {
            Names::Fixed(names) => Some(names),
            Names::Stored(..) => None,
        }
    }

    /// Where the axes of `row` lie among the axes of all rows.
    pub(super) fn axes(&self, row: usize) -> Range<usize> {
        let offsets = self.lists.value_offsets();
        (offsets[row] - offsets[0]) as usize..(offsets[row + 1] - offsets[0]) as usize
    }

    pub(super) fn axis_count(&self) -> usize {
        let offsets = self.lists.value_offsets();
        (offsets[self.lists.len()] - offsets[0]) as usize
    }

    fn slice(&self, offset: usize, len: usize) -> Self {
        let names = match &self.names {
            Names::Fixed(names) => Names::Fixed(names.clone()),
            Names::Stored(offsets, names) => {
                Names::Stored(offsets.slice(offset, len), names.clone())
            }
        };
        Self {
            lists: self.lists.slice(offset, len),
            sizes: self.sizes.clone(),
            names,
        }
    }
}

/// The cells of the anchor in each dataset, numbered in C order.
#[derive(Debug)]
pub(crate) struct Grid {
    shapes: Shapes,
    cells: Vec<u32>,
}

impl Grid {
    pub(crate) fn new(shapes: Shapes) -> Result<Self> {
        let mut cells = vec![0; shapes.lists.len()];
        for (row, cells) in cells.iter_mut().enumerate() {
            if shapes.is_present(row) {
                let count = i32::try_from(shapes.elements(row)).map_err(|_| {
                    Error::Format(format!("the shape {} is too large", shapes.describe(row)))
                })?;
                *cells = count as u32;
            }
        }
        Ok(Self { shapes, cells })
    }

    pub(crate) fn shapes(&self) -> &Shapes {
        &self.shapes
    }

    /// The grid of `len` datasets, from the `offset`th.
    pub(crate) fn slice(&self, offset: usize, len: usize) -> Self {
        Self {
            shapes: self.shapes.slice(offset, len),
            cells: self.cells[offset..offset + len].to_vec(),
        }
    }

    /// All cells of `datasets`, each of which must have some.
    pub(crate) fn runs(&self, datasets: &[usize]) -> Vec<Run> {
        datasets
            .iter()
            .map(|&dataset| Run::new(dataset, 0, self.cells(dataset)))
            .collect()
    }

    /// The number of datasets.
    pub(crate) fn datasets(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells of a dataset: none if it lacks the anchor.
    pub(crate) fn cells(&self, dataset: usize) -> usize {
        self.cells[dataset] as usize
    }

    pub(super) fn axis(&self, dataset: usize, name: &str) -> Option<usize> {
        self.shapes.names(dataset).position(|own| own == name)
    }
}
