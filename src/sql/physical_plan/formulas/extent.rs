//! What a part of an expression varies with.

use std::collections::BTreeSet;

use crate::table::scan::{ColumnSource, ViewColumn};

/// Whether the column has far fewer elements than the anchor has cells.
pub(crate) fn is_coarse(column: &ViewColumn) -> bool {
    !matches!(column.source, ColumnSource::Elements { coarse: false, .. })
}

/// Some columns, and what is known of their shapes before they are read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Extent {
    pub columns: BTreeSet<usize>,
    /// The dimensions of them all, if each has the same in all datasets.
    pub dims: Option<BTreeSet<String>>,
    pub is_coarse: bool,
}

impl Extent {
    pub(super) fn of_column(position: usize, column: &ViewColumn) -> Self {
        let dims = match &column.source {
            ColumnSource::Elements { dims, .. } => dims.clone().map(BTreeSet::from_iter),
            ColumnSource::Index(dim) => Some([dim.clone()].into()),
            _ => Some(BTreeSet::new()),
        };
        Self {
            columns: [position].into(),
            dims,
            is_coarse: is_coarse(column),
        }
    }

    pub(super) fn union<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut columns, mut dims, mut is_coarse) = (BTreeSet::new(), Some(BTreeSet::new()), true);
        for part in parts {
            columns.extend(&part.columns);
            dims = dims.zip(part.dims.as_ref()).map(|(all, own)| &all | own);
            is_coarse &= part.is_coarse;
        }
        Self {
            columns,
            dims,
            is_coarse,
        }
    }

    /// Whether this part of `whole` may have fewer elements.
    pub(super) fn is_narrower(&self, whole: &Self) -> bool {
        match self.dims.as_ref().zip(whole.dims.as_ref()) {
            Some((own, all)) => own.len() < all.len(),
            None => self.columns.len() < whole.columns.len(),
        }
    }

    /// Whether both have one shape, so that computing them together costs no more elements.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.columns == other.columns
            || (self.is_coarse && other.is_coarse && self.dims.is_some() && self.dims == other.dims)
    }
}
