//! What the variables of one group say about each other: bounds, texts and coordinates.

use arrow::array::Array;
use arrow::util::display::array_value_to_string;
use foldhash::{HashMap, HashSet};

use super::attrs::Attrs;
use super::layout::GroupLayout;
use super::time::is_time;
use super::variable::Source;
use crate::nd::convert::{COORDINATES, Group, Tagged, Variable, free_name, in_group, words};
use crate::nd::links::{Link, LinkKind};
use crate::netcdf::chunks::Chunk;
use crate::netcdf::container::{Attr, Axis, Container, Header, Kind, Stored, count};
use crate::netcdf::refusal::{Refusal, Result};

/// About what a variable takes besides its values.
const VARIABLE_BYTES: u64 = 2048;

/// Gives the variables of a group, or chunks of them.
pub(super) struct GroupDecoder {
    header: Header,
    container: Box<dyn Container>,
    /// The data variables, and then the coordinates.
    sources: Vec<Source>,
    lossless: bool,
}

impl GroupDecoder {
    pub fn new(mut header: Header, container: Box<dyn Container>, lossless: bool) -> Result<Self> {
        let mut renamed = rename_scalars(&mut header.variables, lossless);
        let own_attrs: Vec<_> = header.variables.iter().map(|it| it.attrs.0.len()).collect();
        give_units_to_bounds(&mut header.variables);
        let variables = &header.variables;
        let own = header.attrs.get(COORDINATES);
        let lists = variables
            .iter()
            .map(|it| it.attrs.get(COORDINATES))
            .chain([own]);
        let listed: HashSet<_> = lists.filter_map(|it| it?.text()).flat_map(words).collect();
        let in_use = dimensions_in_use(variables);
        let sources = variables.iter().enumerate().map(|(index, stored)| {
            let last = stored.axes.last().filter(|_| stored.kind == Kind::Char);
            let is_joined = last.is_some_and(|it| !in_use.contains(&*it.name));
            Source::new(index, is_joined, own_attrs[index], renamed.remove(&index))
        });
        let mut sources: Vec<_> = sources.collect();
        let axes = (sources.iter().zip(variables)).flat_map(|(source, stored)| source.axes(stored));
        let dimensions: HashSet<_> = axes.map(|axis| &*axis.name).collect();
        // Any variable that is called after a dimension is a coordinate, but keeps its place.
        sources.sort_by_key(|source| {
            let stored = &variables[source.index];
            listed.contains(&*stored.name) || source.has_index(stored)
        });
        for source in &mut sources {
            let stored = &variables[source.index];
            let is_dimension = dimensions.contains(&*stored.name);
            if is_dimension && source.axes(stored).is_empty() {
                let reason = "a scalar with the name of a dimension";
                return Err(Refusal::declined(reason).about(&stored.name));
            }
            source.is_coordinate = is_dimension || listed.contains(&*stored.name);
        }
        Ok(Self {
            header,
            container,
            sources,
            lossless,
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    fn variables(&self) -> impl Iterator<Item = (&Source, &Stored)> {
        let sources = self.sources.iter();
        sources.map(|source| (source, &self.header.variables[source.index]))
    }

    /// Those of each variable when it is decoded.
    pub fn axes(&self) -> impl Iterator<Item = &[Axis]> {
        self.variables().map(|(source, stored)| source.axes(stored))
    }

    /// Its count and index variables.
    pub fn links(&self, is_dimension: impl Fn(&str) -> bool) -> Vec<Link> {
        let mut links = Vec::new();
        for ((source, stored), kind) in self
            .variables()
            .flat_map(|it| LinkKind::ALL.map(|kind| (it, kind)))
        {
            if let Some(Attr::Text(written)) = stored.attrs.get(kind.attribute()) {
                let dims: Vec<_> = source.axes(stored).iter().map(Axis::full_name).collect();
                let dims: Vec<&str> = dims.iter().map(AsRef::as_ref).collect();
                let name = in_group(&self.header.path, &stored.name);
                links.extend(Link::new(&name, kind, &dims, written, &is_dimension));
            }
        }
        links
    }

    /// About what a decoded chunk takes.
    pub fn bytes(&self, chunk: &Chunk<'_>) -> u64 {
        let bytes = self.variables().map(|(source, stored)| {
            let axes = source.axes(stored);
            let has = |name| stored.attrs.get(name).is_some();
            let width = match &stored.kind {
                // Each text has an offset, and two lengths while it is packed.
                Kind::Char => stored
                    .axes
                    .get(axes.len())
                    .map_or(1, |it| it.size)
                    .saturating_add(12),
                Kind::Number(_) if has("scale_factor") || has("add_offset") => 8,
                kind if has("_FillValue") || has("missing_value") => kind.width().max(4),
                kind => kind.width(),
            };
            count(&chunk.region(axes))
                .saturating_mul(width)
                .saturating_add(VARIABLE_BYTES)
        });
        bytes.fold(0, u64::saturating_add)
    }

    /// A global attribute as Python prints it.
    pub fn printed_attribute(&self, name: &str) -> Result<Option<String>> {
        let printed = self.attrs().get(name).map(|value| match value {
            Attr::Text(text) => Ok(text.clone()),
            Attr::Numbers(number) if number.len() == 1 && number.data_type().is_integer() => {
                Ok(array_value_to_string(number, 0)?)
            }
            _ => Err(Refusal::declined(
                "a key that is neither a text nor an integer",
            )),
        });
        printed.transpose()
    }

    /// Those of the group, without its list of coordinates.
    fn attrs(&self) -> Attrs<'_> {
        let mut attrs = Attrs::new(&self.header.attrs);
        if attrs.text(COORDINATES).is_some() {
            attrs.remove(COORDINATES);
        }
        attrs
    }

    /// Adds its part of a chunk to `variables`.
    pub fn decode(
        &mut self,
        chunk: &Chunk<'_>,
        variables: &mut Vec<Variable>,
    ) -> Result<(Group, GroupLayout<'_>)> {
        let (attrs, mut encoding) = self.attrs().finish()?;
        let (header, path) = (&self.header, &self.header.path);
        let mut layout = GroupLayout::new(header, &attrs);
        for source in &mut self.sources {
            let stored = &header.variables[source.index];
            let (name, region) = (in_group(path, &stored.name), chunk.region(&stored.axes));
            let variable = source.decode(stored, &*self.container, &region, self.lossless);
            let variable = variable.map_err(|refusal| refusal.about(&name))?;
            layout.add(source.index, &stored.attrs.0[..source.own_attrs], &variable);
            let has_index = variable.has_index && path.is_empty();
            variables.push(Variable {
                name,
                has_index,
                ..variable
            });
        }
        let unlimited = header.dims.iter().filter(|dim| dim.is_unlimited);
        let mut unlimited: Vec<_> = unlimited.map(|dim| &dim.name).collect();
        unlimited.sort();
        encoding.set("unlimited_dims", Tagged::container("set", unlimited));
        Ok((Group { attrs, encoding }, layout))
    }
}

/// xarray cannot hold a scalar beside a dimension of its name. Returns the old names by index.
fn rename_scalars(variables: &mut [Stored], lossless: bool) -> HashMap<usize, String> {
    let axes = variables.iter().flat_map(|it| &it.axes);
    let dimensions: HashSet<_> = axes.map(|axis| &*axis.name).collect();
    let is_taken =
        |name: &str| dimensions.contains(name) || variables.iter().any(|it| it.name == name);
    let clashes = (variables.iter().enumerate())
        .filter(|(_, it)| lossless && it.axes.is_empty() && dimensions.contains(&*it.name));
    let names: Vec<_> = clashes
        .map(|(index, it)| (index, free_name(it.name.clone(), is_taken)))
        .collect();
    let rename =
        |(index, name): (usize, _)| (index, std::mem::replace(&mut variables[index].name, name));
    names.into_iter().map(rename).collect()
}

/// The bounds of a time have its units and its calendar, unless they name their own.
fn give_units_to_bounds(variables: &mut [Stored]) {
    if variables.iter().all(|it| it.attrs.get("bounds").is_none()) {
        return;
    }
    let names = variables.iter().map(|variable| variable.name.clone());
    let by_name: HashMap<String, usize> = names.zip(0..).collect();
    for time in 0..variables.len() {
        let text = |name| variables[time].attrs.get(name).and_then(Attr::text);
        let bounds = text("bounds").filter(|_| text("units").is_some_and(is_time));
        let Some(&bounds) = bounds.and_then(|name| by_name.get(name)) else {
            continue;
        };
        for name in ["units", "calendar"] {
            if let Some(value) = variables[time].attrs.get(name).cloned()
                && variables[bounds].attrs.get(name).is_none()
            {
                variables[bounds].attrs.set(name, value);
            }
        }
    }
}

/// The names that cannot be a dimension of characters: those of variables, and of dimensions that
/// some variable has for anything else.
fn dimensions_in_use(variables: &[Stored]) -> HashSet<&str> {
    let uses = variables.iter().flat_map(|variable| {
        let last = variable.axes.last().filter(|_| variable.kind == Kind::Char);
        let names = variable.axes.iter().map(|axis| &*axis.name);
        let others = names.filter(move |name| last.is_none_or(|last| last.name != *name));
        others.chain([&*variable.name])
    });
    uses.collect()
}
