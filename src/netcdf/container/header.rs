//! What a file says about its variables, before any decoding.

use std::borrow::Cow;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use foldhash::HashSet;

use crate::nd::convert::{Entries, Tagged, in_group};
use crate::netcdf::refusal::{Refusal, Result};

/// The groups of a file that make one dataset.
pub struct Contents {
    /// As netCDF4 calls it.
    pub format: &'static str,
    /// Parents come first.
    pub groups: Vec<(Header, Box<dyn Container>)>,
    /// The groups and variables that the dataset lacks.
    pub left_out: Vec<String>,
}

/// The contents of a classic file, or of one group.
pub struct Header {
    /// From the dataset's root, whose own is empty.
    pub path: String,
    /// Those that the group itself declares.
    pub dims: Vec<Dim>,
    pub variables: Vec<Stored>,
    pub attrs: Entries<Attr>,
}

pub struct Dim {
    pub name: String,
    pub size: u64,
    pub is_unlimited: bool,
}

/// A variable as the file has it.
pub struct Stored {
    pub name: String,
    pub axes: Vec<Axis>,
    pub kind: Kind,
    /// Whether NumPy would be handed big-endian numbers.
    pub is_big_endian: bool,
    pub attrs: Entries<Attr>,
    /// Its filters and chunks, under xarray's names.
    pub settings: Vec<(&'static str, Tagged)>,
    pub user_type: Option<UserType>,
}

/// A compound type or an enum, as the file has declared it.
pub struct UserType {
    pub name: String,
    /// Those of an enum, with their numbers.
    pub labels: Vec<(String, i128)>,
}

/// The fields of a compound type, and the bytes that hold them all.
#[derive(Debug, Clone, PartialEq)]
pub struct Compound {
    pub size: usize,
    pub parts: Vec<Part>,
}

/// A field of a compound type. It has no strings.
#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub name: String,
    pub offset: usize,
    pub shape: Vec<u32>,
    pub kind: Kind,
    pub is_big_endian: bool,
}

pub struct Axis {
    pub name: String,
    pub size: u64,
    /// The path of the group that declares its dimension.
    pub group: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Number(DataType),
    /// Read as uint8.
    Char,
    /// Read as UTF-8, and only whole.
    String,
    /// Read as its bytes.
    Compound(Compound),
}

/// The value of an attribute.
#[derive(Debug, Clone)]
pub enum Attr {
    Text(String),
    /// Any number of strings but one.
    Texts(Vec<String>),
    /// The characters of a `_FillValue`.
    Bytes(Vec<u8>),
    /// One number is a scalar.
    Numbers(ArrayRef),
    /// The bytes of the `_FillValue` of a compound type.
    Compound(Box<Compound>, Vec<u8>),
}

/// Reads the values of a file.
pub trait Container {
    /// A part of the header's variable with this index, flat and in C order.
    fn read(&self, index: usize, variable: &Stored, region: &[Range<u64>]) -> Result<ArrayRef>;
}

impl Stored {
    /// What a step along each axis passes over, where an element takes `width`.
    pub fn strides(&self, width: u64) -> Vec<u64> {
        let mut strides = vec![width; self.axes.len()];
        for axis in (1..strides.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(self.axes[axis].size);
        }
        strides
    }

    /// The region of all its values.
    pub fn whole(&self) -> Vec<Range<u64>> {
        self.axes.iter().map(|axis| 0..axis.size).collect()
    }
}

impl Axis {
    /// The name of its dimension in a row.
    pub fn full_name(&self) -> Cow<'_, str> {
        match self.group.is_empty() {
            true => Cow::Borrowed(&self.name),
            false => Cow::Owned(in_group(&self.group, &self.name)),
        }
    }
}

impl Kind {
    /// The bytes of one value, or of the reference to a string.
    pub fn width(&self) -> u64 {
        match self {
            Self::Number(number) => number.primitive_width().unwrap_or(1) as u64,
            Self::Char => 1,
            Self::String => 16,
            Self::Compound(compound) => compound.size as u64,
        }
    }
}

impl Attr {
    /// An attribute of characters. netCDF4 drops NULs, and replaces what is not UTF-8.
    pub(super) fn of_characters(name: &str, bytes: &[u8]) -> Self {
        match name {
            "_FillValue" => Self::Bytes(bytes.to_vec()),
            _ => Self::Text(without_nuls(String::from_utf8_lossy(bytes).into_owned())),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

pub(super) fn without_nuls(text: String) -> String {
    match text.contains('\0') {
        true => text.replace('\0', ""),
        false => text,
    }
}

impl Header {
    pub(super) fn check_names(&self) -> Result<()> {
        let mut seen = HashSet::default();
        let lists = self.variables.iter().map(|variable| &variable.attrs);
        for attrs in lists.chain([&self.attrs]) {
            seen.clear();
            if let Some((name, _)) = attrs.0.iter().find(|(name, _)| !seen.insert(name)) {
                return Err(Refusal::Suspect(format!("the attribute '{name}' twice")));
            }
        }
        Ok(())
    }
}

pub(super) fn no_group(group: &str) -> Refusal {
    Refusal::Failed(format!("the file has no group '{group}'"))
}
