//! The attributes of a variable, of which decoding moves some to its encoding.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;

use super::compound;
use crate::nd::convert::{Attribute, Entries, Tagged};
use crate::netcdf::container::Attr;
use crate::netcdf::refusal::{Refusal, Result};

#[derive(Clone)]
pub(super) struct Attrs<'a> {
    left: Vec<&'a (String, Attr)>,
    pub encoding: Entries<Tagged>,
}

impl<'a> Attrs<'a> {
    pub fn new(stored: &'a Entries<Attr>) -> Self {
        Self {
            left: stored.0.iter().collect(),
            encoding: Entries(Vec::with_capacity(8)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a Attr> {
        let mut left = self.left.iter();
        left.find_map(|(key, value)| (key == name).then_some(value))
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.get(name)?.text()
    }

    pub fn remove(&mut self, name: &str) -> Option<&'a Attr> {
        let index = self.left.iter().position(|(key, _)| key == name)?;
        Some(&self.left.remove(index).1)
    }

    /// Goes on as if the file had this attribute too.
    pub fn assume(&mut self, attribute: &'a (String, Attr)) {
        self.left.push(attribute);
    }

    /// Moves an attribute to the encoding.
    pub fn consume(&mut self, name: &str) -> Option<&'a Attr> {
        let value = self.remove(name)?;
        self.encoding.set(name, tagged(value));
        Some(value)
    }

    /// The attributes that are left, and the encoding.
    pub fn finish(self) -> Result<(Entries<Attribute>, Entries<Tagged>)> {
        let left = self.left.into_iter();
        let attrs = left.map(|(name, value)| Ok((name.clone(), attribute(value)?)));
        Ok((attrs.collect::<Result<_>>()?, self.encoding))
    }
}

pub(super) fn tagged(value: &Attr) -> Tagged {
    match value {
        Attr::Text(text) => Tagged::of(text),
        Attr::Texts(texts) => Tagged::container("list", texts),
        Attr::Bytes(bytes) => Tagged::numpy_bytes(bytes),
        Attr::Numbers(numbers) if numbers.len() == 1 => Tagged::scalar(numbers),
        Attr::Numbers(numbers) => Tagged::array(numbers),
        Attr::Compound(compound, bytes) => compound::tagged(compound, bytes),
    }
}

fn attribute(value: &Attr) -> Result<Attribute> {
    let shown = match value {
        Attr::Text(text) => return Ok(Attribute::Text(text.clone())),
        Attr::Bytes(_) => return Err(Refusal::declined("a global _FillValue of characters")),
        Attr::Texts(texts) => Some(list(Arc::new(StringArray::from_iter_values(texts)))),
        Attr::Numbers(numbers) if numbers.len() == 1 => Some(numbers.clone()),
        Attr::Numbers(numbers) => Some(list(numbers.clone())),
        Attr::Compound(..) => None,
    };
    Ok(Attribute::Other {
        tagged: tagged(value),
        shown,
    })
}

fn list(items: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths([items.len()]);
    Arc::new(ListArray::new(item, offsets, items, None))
}
