//! The attributes of a group or a variable.

use std::sync::Arc;

use arrow::array::PrimitiveArray;
use hdf5_reader::{Attribute, Datatype, Hdf5File, StringSize};
use netcdf_reader::nc4::attributes::is_internal_attribute;

use super::messages::creation_order;
use super::types::{kind, without_labels};
use super::values::with_number_type;
use crate::nd::convert::Entries;
use crate::netcdf::container::header::{Attr, Kind};
use crate::netcdf::refusal::{Refusal, Result};

/// Those of the `stored` ones that NetCDF shows, in its order. `own` is the type of their variable.
pub(super) fn attributes(
    file: &Hdf5File,
    address: u64,
    mut stored: Vec<Attribute>,
    own: Option<&Datatype>,
) -> Result<Entries<Attr>> {
    stored.retain(|attribute| !is_internal_attribute(&attribute.name));
    if stored.len() > 1 {
        let order = creation_order(file, address)?;
        stored.sort_by_key(|attribute| order.get(attribute.name.as_bytes()));
    }
    let convert = |mut attribute: Attribute| {
        if matches!(own, Some(own @ Datatype::Enum { .. }) if *own == attribute.datatype) {
            attribute.datatype = without_labels(&attribute.datatype).clone();
        }
        let value = value(&attribute)?;
        Ok((attribute.name, value))
    };
    stored.into_iter().map(convert).collect()
}

fn value(attribute: &Attribute) -> Result<Attr> {
    let (name, count) = (&attribute.name, attribute.num_elements()?);
    let unknown = || Refusal::declined(format_args!("the type of attribute '{name}'"));
    if attribute.shape.len() > 1 || matches!(attribute.datatype, Datatype::Enum { .. }) {
        return Err(unknown());
    }
    if let Datatype::String {
        size: StringSize::Fixed(size),
        ..
    } = attribute.datatype
    {
        // NetCDF takes an array of longer texts for strings.
        let is_characters = attribute.shape.is_empty() || count == 0;
        let bytes = attribute
            .raw_data
            .get(..(count.min(1) * u64::from(size)) as usize);
        let bytes = bytes.filter(|_| is_characters).ok_or_else(unknown)?;
        return Ok(Attr::of_characters(name, bytes));
    }
    match kind(&attribute.datatype).ok_or_else(unknown)? {
        Kind::Number(number) => with_number_type!(number, T => {
            let numbers = PrimitiveArray::<T>::new(attribute.read_1d()?.into(), None);
            Ok(Attr::Numbers(Arc::new(numbers)))
        }),
        Kind::Compound(_) if name != "_FillValue" || count != 1 => Err(unknown()),
        Kind::Compound(compound) => {
            let bytes = attribute.raw_data.get(..compound.size);
            Ok(Attr::Compound(
                Box::new(compound),
                bytes.ok_or_else(unknown)?.into(),
            ))
        }
        _ => match attribute.decoded_strings.as_deref() {
            Some([only]) => Ok(Attr::Text(only.clone())),
            Some(texts) => Ok(Attr::Texts(texts.to_vec())),
            None => Err(Refusal::Suspect(format!("the text of attribute '{name}'"))),
        },
    }
}

/// Whether the attribute is of characters that are not UTF-8.
pub(super) fn is_other_encoding(attribute: &Attribute) -> bool {
    matches!(
        attribute.datatype,
        Datatype::String {
            size: StringSize::Fixed(_),
            ..
        }
    ) && str::from_utf8(&attribute.raw_data).is_err()
}
