//! Values of a compound type, as NumPy holds them and as a column for each field.

use arrow::datatypes::DataType;
use serde_json::{Value, json};

use crate::nd::convert::{Tagged, dtype_of};
use crate::netcdf::container::{Compound, Kind, Part};

/// A field that has none of its own.
pub(super) struct Leaf<'a> {
    /// With dots between the names of nested fields.
    pub name: String,
    pub shape: Vec<u32>,
    part: &'a Part,
    /// Where each of its elements lies in a value of the outermost type.
    offsets: Vec<usize>,
}

fn elements(part: &Part) -> usize {
    part.shape.iter().map(|&size| size as usize).product()
}

pub(super) fn leaves(compound: &Compound) -> Vec<Leaf<'_>> {
    compound.parts.iter().flat_map(leaves_of).collect()
}

fn leaves_of(part: &Part) -> Vec<Leaf<'_>> {
    let starts = (0..elements(part)).map(|index| part.offset + index * part.kind.width() as usize);
    let Kind::Compound(inner) = &part.kind else {
        return vec![Leaf {
            name: part.name.clone(),
            shape: part.shape.clone(),
            part,
            offsets: starts.collect(),
        }];
    };
    let mut leaves = leaves(inner);
    for leaf in &mut leaves {
        let within = |start| leaf.offsets.iter().map(move |offset| start + offset);
        leaf.offsets = starts.clone().flat_map(within).collect();
        leaf.name = format!("{}.{}", part.name, leaf.name);
        leaf.shape = [&part.shape[..], &leaf.shape].concat();
    }
    leaves
}

impl Leaf<'_> {
    /// That of its numbers, unless it has characters.
    pub fn number_type(&self) -> Option<&DataType> {
        match &self.part.kind {
            Kind::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Its elements in these values of the outermost type, in the machine's byte order.
    pub fn bytes<'b>(&self, values: impl Iterator<Item = &'b [u8]>) -> Vec<u8> {
        let (mut bytes, width) = (Vec::new(), self.part.kind.width() as usize);
        for value in values {
            (self.offsets.iter()).for_each(|&at| bytes.extend_from_slice(&value[at..at + width]));
        }
        if self.part.is_big_endian != cfg!(target_endian = "big") {
            bytes.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        bytes
    }
}

/// The type as netCDF4 gives it, with the padding of a C struct, and its alignment.
fn aligned(compound: &Compound) -> (Compound, usize) {
    let (mut end, mut widest) = (0_usize, 1);
    let parts = compound.parts.iter().map(|part| {
        let (kind, alignment) = match &part.kind {
            Kind::Compound(inner) => {
                let (inner, alignment) = aligned(inner);
                (Kind::Compound(inner), alignment)
            }
            kind => (kind.clone(), kind.width() as usize),
        };
        let offset = end.next_multiple_of(alignment);
        (end, widest) = (
            offset + elements(part) * kind.width() as usize,
            widest.max(alignment),
        );
        Part {
            offset,
            kind,
            ..part.clone()
        }
    });
    let parts = parts.collect();
    (
        Compound {
            size: end.next_multiple_of(widest),
            parts,
        },
        widest,
    )
}

/// NumPy's description of an aligned type, tagged. Padding is a field without a name.
fn description(compound: &Compound) -> Value {
    let (mut fields, mut end) = (vec![json!("list")], 0);
    let padding = |bytes: usize| (bytes > 0).then(|| json!(["tuple", "", format!("|V{bytes}")]));
    for part in &compound.parts {
        fields.extend(padding(part.offset - end));
        let dtype = match &part.kind {
            Kind::Compound(inner) => description(inner),
            Kind::Number(number) => json!(dtype_of(number)),
            _ => json!("|S1"),
        };
        let shape =
            (!part.shape.is_empty()).then(|| json!(Tagged::container("tuple", &part.shape)));
        fields.push(
            [json!("tuple"), json!(part.name), dtype]
                .into_iter()
                .chain(shape)
                .collect(),
        );
        end = part.offset + elements(part) * part.kind.width() as usize;
    }
    fields.extend(padding(compound.size - end));
    fields.into()
}

pub(super) fn dtype(compound: &Compound) -> Tagged {
    Tagged::of(&("compound", description(&aligned(compound).0)))
}

/// The one value with these `bytes`.
pub(super) fn tagged(compound: &Compound, bytes: &[u8]) -> Tagged {
    let target = aligned(compound).0;
    let mut memory = vec![0; target.size];
    for (from, to) in leaves(compound).iter().zip(leaves(&target)) {
        let (own, width) = (
            from.bytes([bytes].into_iter()),
            to.part.kind.width() as usize,
        );
        for (&place, element) in to.offsets.iter().zip(own.chunks(width)) {
            memory[place..place + width].copy_from_slice(element);
        }
    }
    Tagged::of_memory(&dtype(compound), &memory)
}
