//! The groups of a file as one dataset.

use super::group::GroupDecoder;
use super::layout::Layout;
use crate::nd::convert::{Dataset, Entries, Tagged};
use crate::nd::links::holds_together;
use crate::netcdf::chunks::Chunk;
use crate::netcdf::container::{Axis, Contents};
use crate::netcdf::refusal::Result;

/// Gives the dataset of a file, or chunks of it.
pub struct Decoder {
    format: &'static str,
    /// The root comes first.
    groups: Vec<GroupDecoder>,
    /// The groups and variables of the file that the dataset lacks.
    pub left_out: Vec<String>,
}

impl Decoder {
    pub fn new(contents: Contents, lossless: bool) -> Result<Self> {
        let groups = contents.groups.into_iter();
        let groups = groups.map(|(header, values)| GroupDecoder::new(header, values, lossless));
        Ok(Self {
            format: contents.format,
            groups: groups.collect::<Result<_>>()?,
            left_out: contents.left_out,
        })
    }

    /// The size of a dimension along which it can be cut: some variable has it, none twice, and
    /// ragged arrays stay right.
    pub fn size_of(&self, dimension: &str) -> Option<u64> {
        let all = || self.groups.iter().flat_map(GroupDecoder::axes);
        let is_dimension = |name: &str| all().flatten().any(|axis| axis.full_name() == name);
        let links = self.groups.iter().flat_map(|it| it.links(is_dimension));
        if holds_together(&links.collect::<Vec<_>>(), dimension) {
            return None;
        }
        let mut size = None;
        for axes in all() {
            let mut uses = axes.iter().filter(|axis| axis.full_name() == dimension);
            size = uses.next().map(|axis: &Axis| axis.size).or(size);
            if uses.next().is_some() {
                return None;
            }
        }
        size
    }

    /// About what a decoded chunk takes.
    pub fn bytes(&self, chunk: &Chunk<'_>) -> u64 {
        let bytes = self.groups.iter().map(|group| group.bytes(chunk));
        bytes.fold(0, u64::saturating_add)
    }

    /// A global attribute as Python prints it.
    pub fn printed_attribute(&self, name: &str) -> Result<Option<String>> {
        self.groups[0].printed_attribute(name)
    }

    pub fn decode(&mut self, chunk: &Chunk<'_>) -> Result<Dataset> {
        let (mut variables, mut groups) = (Vec::new(), Entries::default());
        let mut layout = Layout {
            format: self.format,
            groups: Entries::default(),
        };
        for decoder in &mut self.groups {
            let path = decoder.header().path.clone();
            let (group, own) = decoder.decode(chunk, &mut variables)?;
            groups.0.push((path.clone(), group));
            layout.groups.0.push((path, own));
        }
        let root = groups.remove("").unwrap_or_default();
        Ok(Dataset {
            variables,
            attrs: root.attrs,
            encoding: root.encoding,
            groups,
            layout: Some(Tagged::of(&layout)),
        })
    }
}
