//! What the variables of a file say about each other: bounds, texts and coordinates.

use arrow::array::Array;
use arrow::util::display::array_value_to_string;
use foldhash::{HashMap, HashSet};

use super::attrs::Attrs;
use super::time::is_time;
use super::variable::Source;
use crate::nd::convert::{COORDINATES, Dataset, Tagged, words};
use crate::netcdf::chunks::Chunk;
use crate::netcdf::container::{Attr, Container, Header, Kind, Stored, count};
use crate::netcdf::refusal::{Refusal, Result};

/// About what a variable takes besides its values.
const VARIABLE_BYTES: u64 = 2048;

/// Gives the dataset of a file, or chunks of it.
pub struct Decoder {
    header: Header,
    container: Box<dyn Container>,
    /// The data variables, and then the coordinates.
    sources: Vec<Source>,
    lossless: bool,
}

impl Decoder {
    pub fn new(mut header: Header, container: Box<dyn Container>, lossless: bool) -> Result<Self> {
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
            Source::new(index, last.is_some_and(|it| !in_use.contains(&*it.name)))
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
        if own.is_some_and(|list| list.text().is_some()) {
            header.attrs.remove(COORDINATES);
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

    /// The size of a dimension that some decoded variable has.
    pub fn size_of(&self, dimension: &str) -> Option<u64> {
        let mut axes = self.variables().flat_map(|(it, stored)| it.axes(stored));
        axes.find_map(|axis| (axis.name == dimension).then_some(axis.size))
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
        let printed = self.header.attrs.get(name).map(|value| match value {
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

    pub fn decode(&mut self, chunk: &Chunk<'_>) -> Result<Dataset> {
        let mut variables = Vec::with_capacity(self.sources.len());
        for source in &mut self.sources {
            let stored = &self.header.variables[source.index];
            let region = chunk.region(&stored.axes);
            let decoded = source.decode(stored, &*self.container, &region, self.lossless);
            variables.push(decoded.map_err(|refusal| refusal.about(&stored.name))?);
        }
        let (attrs, mut encoding) = Attrs::new(&self.header.attrs).finish()?;
        self.header.unlimited.sort();
        let unlimited = Tagged::container("set", &self.header.unlimited);
        encoding.set("unlimited_dims", unlimited);
        Ok(Dataset {
            variables,
            attrs,
            encoding,
        })
    }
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
