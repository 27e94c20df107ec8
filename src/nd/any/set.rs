//! The set of values that pass a test. NaN and null are in no set.

use arrow::datatypes::DataType;

use super::domain::{Literal, Order, equal_keys, keys};
use crate::{Error, Result};

/// A comparison of an element, on the left, with a literal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

/// A union of intervals of one value type.
///
/// It is held as sorted edges, each the first value inside or outside an interval in turn. A
/// value is in the set when an odd number of edges is at or below it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueSet {
    data_type: DataType,
    pub(super) edges: Edges,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Edges {
    Keys(Vec<i128>),
    Text(Vec<String>),
}

impl ValueSet {
    /// Every value of `data_type`.
    pub(crate) fn all(data_type: &DataType) -> Result<Self> {
        let edges = match keys(data_type) {
            Some(keys) => Edges::Keys(vec![keys.start, keys.end]),
            None if data_type.is_string() => Edges::Text(vec![String::new()]),
            None => {
                return Err(Error::InvalidArgument(format!(
                    "values of type {data_type} cannot be compared"
                )));
            }
        };
        let data_type = data_type.clone();
        Ok(Self { data_type, edges })
    }

    /// No value of `data_type`.
    pub(crate) fn none(data_type: &DataType) -> Result<Self> {
        Ok(Self::all(data_type)?.complement())
    }

    /// The values of `data_type` for which `value <comparison> literal` holds.
    pub(crate) fn compare(
        data_type: &DataType,
        comparison: Comparison,
        literal: &Literal,
        order: Order,
    ) -> Result<Self> {
        let all = Self::all(data_type)?;
        let mismatch = || {
            Error::InvalidArgument(format!(
                "values of type {data_type} cannot be compared with {literal}"
            ))
        };
        let edges = match (&all.edges, literal) {
            (Edges::Text(all), Literal::Text(text)) => {
                Edges::Text(select(all, comparison, text.clone(), format!("{text}\0")))
            }
            (Edges::Text(_), _) => return Err(mismatch()),
            (Edges::Keys(all), _) => {
                let equal = equal_keys(data_type, literal, order).ok_or_else(mismatch)?;
                let unordered =
                    order == Order::Ieee && matches!(literal, Literal::Float(v) if v.is_nan());
                Edges::Keys(match (unordered, comparison) {
                    (true, Comparison::NotEq) => all.clone(),
                    (true, _) => Vec::new(),
                    (false, _) => select(all, comparison, equal.start, equal.end),
                })
            }
        };
        Ok(Self { edges, ..all })
    }

    /// The values of `data_type` that equal one of `literals`.
    pub(crate) fn members(
        data_type: &DataType,
        literals: &[Literal],
        order: Order,
    ) -> Result<Self> {
        match literals {
            [] => Self::none(data_type),
            [only] => Self::compare(data_type, Comparison::Eq, only, order),
            _ => {
                let (left, right) = literals.split_at(literals.len() / 2);
                let left = Self::members(data_type, left, order)?;
                Ok(left.union(&Self::members(data_type, right, order)?))
            }
        }
    }

    /// The values in both sets, which must be of one type.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a && b)
    }

    /// The values in either set, which must be of one type.
    pub(crate) fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a || b)
    }

    /// The other values of the type.
    pub(crate) fn complement(&self) -> Self {
        let edges = match (&self.edges, keys(&self.data_type)) {
            (Edges::Keys(edges), Some(all)) => {
                Edges::Keys(merge(&[all.start, all.end], edges, |a, b| a && !b))
            }
            (Edges::Text(edges), _) => Edges::Text(merge(&[String::new()], edges, |a, b| a && !b)),
            (Edges::Keys(_), None) => unreachable!("only a type with keys has key edges"),
        };
        let data_type = self.data_type.clone();
        Self { data_type, edges }
    }

    fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
        let edges = match (&self.edges, &other.edges) {
            (Edges::Keys(a), Edges::Keys(b)) => Edges::Keys(merge(a, b, keep)),
            (Edges::Text(a), Edges::Text(b)) => Edges::Text(merge(a, b, keep)),
            _ => unreachable!("sets are combined only for one variable"),
        };
        let data_type = self.data_type.clone();
        Self { data_type, edges }
    }
}

/// The edges of a comparison, given the first value at or above the literal and the first above.
fn select<K: Ord + Clone>(all: &[K], comparison: Comparison, equal: K, above: K) -> Vec<K> {
    let inside = |a, b| a && b;
    let outside = |a: bool, b: bool| a && !b;
    match comparison {
        Comparison::Eq => merge(all, &[equal, above], inside),
        Comparison::NotEq => merge(all, &[equal, above], outside),
        Comparison::Lt => merge(all, &[equal], outside),
        Comparison::LtEq => merge(all, &[above], outside),
        Comparison::Gt => merge(all, &[above], inside),
        Comparison::GtEq => merge(all, &[equal], inside),
    }
}

/// The edges of the values for which `keep(in a, in b)` holds.
fn merge<K: Ord + Clone>(a: &[K], b: &[K], keep: fn(bool, bool) -> bool) -> Vec<K> {
    let mut edges = Vec::new();
    let (mut i, mut j) = (0, 0);
    while let Some(edge) = a.get(i).into_iter().chain(b.get(j)).min() {
        i += a[i..].iter().take_while(|other| *other == edge).count();
        j += b[j..].iter().take_while(|other| *other == edge).count();
        if keep(i % 2 == 1, j % 2 == 1) != (edges.len() % 2 == 1) {
            edges.push(edge.clone());
        }
    }
    edges
}
