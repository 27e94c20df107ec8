//! HDF5's types as the kinds of NetCDF.

use arrow::datatypes::DataType;
use hdf5_reader::messages::datatype::CompoundField;
use hdf5_reader::{ByteOrder, Datatype, StringSize, VarLenKind};

use crate::netcdf::container::header::{Compound, Kind, Part};

/// That of an enum is that of its numbers. `None` for a type that we do not read.
pub(super) fn kind(datatype: &Datatype) -> Option<Kind> {
    Some(Kind::Number(match *without_labels(datatype) {
        Datatype::FixedPoint { size, signed, .. } => match (size, signed) {
            (1, true) => DataType::Int8,
            (2, true) => DataType::Int16,
            (4, true) => DataType::Int32,
            (8, true) => DataType::Int64,
            (1, false) => DataType::UInt8,
            (2, false) => DataType::UInt16,
            (4, false) => DataType::UInt32,
            (8, false) => DataType::UInt64,
            _ => return None,
        },
        Datatype::FloatingPoint { size: 4, .. } => DataType::Float32,
        Datatype::FloatingPoint { size: 8, .. } => DataType::Float64,
        Datatype::String { ref size, .. } => {
            return match size {
                StringSize::Fixed(1) => Some(Kind::Char),
                StringSize::Fixed(_) => None,
                StringSize::Variable => Some(Kind::String),
            };
        }
        Datatype::VarLen {
            kind: VarLenKind::String,
            ..
        } => return Some(Kind::String),
        Datatype::Compound { size, ref fields } => {
            return compound(size, fields).map(Kind::Compound);
        }
        _ => return None,
    }))
}

pub(super) fn is_big_endian(datatype: &Datatype) -> bool {
    matches!(without_labels(datatype),
        Datatype::FixedPoint { byte_order, .. } | Datatype::FloatingPoint { byte_order, .. }
        if *byte_order == ByteOrder::BigEndian)
}

/// The type of the numbers of an enum, or else the type itself.
pub(super) fn without_labels(datatype: &Datatype) -> &Datatype {
    match datatype {
        Datatype::Enum { base, .. } => base,
        other => other,
    }
}

/// Whether netCDF4 cannot read the type, or no column can hold it.
pub(super) fn has_no_column(datatype: &Datatype) -> bool {
    fn is_unfit_field(field: &Datatype) -> bool {
        match field {
            Datatype::Array { base, .. } => is_unfit_field(base),
            Datatype::String { size, .. } => *size != StringSize::Fixed(1),
            Datatype::VarLen { .. } | Datatype::Enum { .. } => true,
            other => has_no_column(other),
        }
    }
    match datatype {
        Datatype::Opaque { .. } | Datatype::VarLen { .. } => kind(datatype).is_none(),
        Datatype::Compound { fields, .. } => fields.iter().any(|it| is_unfit_field(&it.datatype)),
        _ => false,
    }
}

/// `None` also if the fields do not fit in the size.
fn compound(size: u32, fields: &[CompoundField]) -> Option<Compound> {
    let mut room = u64::from(size);
    let parts = fields.iter().map(|field| {
        let (datatype, dims) = match &field.datatype {
            Datatype::Array { base, dims } => (&**base, &dims[..]),
            other => (other, &[][..]),
        };
        let is_enum = matches!(datatype, Datatype::Enum { .. });
        let kind = kind(datatype).filter(|it| *it != Kind::String && !is_enum)?;
        let bytes = dims.iter().copied().fold(kind.width(), u64::saturating_mul);
        room = room.checked_sub(bytes)?;
        (bytes > 0 && u64::from(field.byte_offset) + bytes <= size.into()).then(|| Part {
            name: field.name.clone(),
            offset: field.byte_offset as usize,
            shape: dims.iter().map(|&size| size as u32).collect(),
            kind,
            is_big_endian: is_big_endian(datatype),
        })
    });
    Some(Compound {
        size: size as usize,
        parts: parts
            .collect::<Option<_>>()
            .filter(|_| !fields.is_empty())?,
    })
}
