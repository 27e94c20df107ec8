//! What decoding forgets of a file, and an export needs. `docs/record.md` specifies the JSON.

use serde::{Serialize, Serializer};

use super::attrs::tagged;
use crate::nd::convert::{Attribute, Entries, Tagged, Variable};
use crate::netcdf::container::{Attr, Header, Kind};

#[derive(Serialize)]
pub(super) struct Layout<'a> {
    pub format: &'static str,
    pub groups: Entries<GroupLayout<'a>>,
}

#[derive(Serialize)]
pub(super) struct GroupLayout<'a> {
    dims: Vec<(&'a str, u64, bool)>,
    attrs: Vec<Taken<'a>>,
    /// In the file's order.
    #[serde(serialize_with = "as_object")]
    variables: Vec<(&'a str, Vec<Taken<'a>>)>,
    /// The name of the type of each compound variable.
    #[serde(skip_serializing_if = "Entries::is_empty")]
    types: Entries<&'a str>,
}

/// An attribute that decoding has taken, with its position.
#[derive(Serialize)]
#[serde(untagged)]
enum Taken<'a> {
    InEncoding(usize, &'a str),
    Dropped(usize, &'a str, Tagged),
}

fn as_object<S: Serializer>(pairs: &[(&str, Vec<Taken<'_>>)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().map(|(name, taken)| (name, taken)))
}

impl<'a> GroupLayout<'a> {
    /// `attrs` are those that decoding has left the group.
    pub fn new(header: &'a Header, attrs: &Entries<Attribute>) -> Self {
        let dims = header.dims.iter();
        let compounds = header
            .variables
            .iter()
            .filter(|it| matches!(it.kind, Kind::Compound(_)));
        let types =
            compounds.filter_map(|it| Some((it.name.clone(), &*it.user_type.as_ref()?.name)));
        Self {
            types: types.collect(),
            dims: dims
                .map(|dim| (&*dim.name, dim.size, dim.is_unlimited))
                .collect(),
            attrs: taken(&header.attrs.0, attrs, &Entries::default()),
            variables: header
                .variables
                .iter()
                .map(|it| (&*it.name, Vec::new()))
                .collect(),
        }
    }

    /// Enters the variable with this index, which has the attributes `stored` in the file.
    pub fn add(&mut self, index: usize, stored: &'a [(String, Attr)], decoded: &Variable) {
        self.variables[index].1 = taken(stored, &decoded.attrs, &decoded.encoding);
    }
}

/// Those that are `left` have kept their order.
fn taken<'a>(
    stored: &'a [(String, Attr)],
    left: &Entries<Attribute>,
    encoding: &Entries<Tagged>,
) -> Vec<Taken<'a>> {
    let mut left = left.0.iter().map(|(name, _)| name).peekable();
    let gone = stored
        .iter()
        .enumerate()
        .filter(|(_, (name, _))| left.next_if_eq(&name).is_none());
    let describe = |(position, (name, value)): (usize, &'a (String, Attr))| {
        // In an encoding, this name is that of the stored type.
        match name != "dtype" && encoding.get(name).is_some() {
            true => Taken::InEncoding(position, name),
            false => Taken::Dropped(position, name, tagged(value)),
        }
    };
    gone.map(describe).collect()
}
