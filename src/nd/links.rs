//! The variables by which CF's ragged arrays tie samples to instances, and where they lead.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LinkKind {
    /// How many consecutive samples each instance has.
    Counts,
    /// The instance of each sample.
    Indexes,
}

impl LinkKind {
    pub(crate) const ALL: [Self; 2] = [Self::Counts, Self::Indexes];

    /// The attribute that makes a variable such a link, and names its other dimension.
    pub(crate) fn attribute(self) -> &'static str {
        match self {
            Self::Counts => "sample_dimension",
            Self::Indexes => "instance_dimension",
        }
    }
}

/// A count or index variable, as some datasets have it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub variable: String,
    pub kind: LinkKind,
    /// The text of its attribute.
    pub written: String,
    pub samples: String,
    /// `None` for the count of a single instance, which has no dimension.
    pub instances: Option<String>,
}

impl Link {
    /// The link that a variable with these dimensions and this attribute is, if any.
    pub(crate) fn new(
        variable: &str,
        kind: LinkKind,
        dims: &[&str],
        written: &str,
        is_dimension: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        // A name in a group means the dimension of the nearest group that has one.
        let name = written.trim_matches(|it: char| it.is_whitespace() || it == '/' || it == '\0');
        let groups = variable.rmatch_indices('/').map(|it| &variable[..=it.0]);
        let mut nested = groups.map(|group| format!("{group}{name}"));
        let named = nested.find(|it| is_dimension(it)).unwrap_or(name.into());
        let (samples, instances) = match (kind, dims) {
            (LinkKind::Counts, []) => (named, None),
            (LinkKind::Counts, [own]) => (named, Some(own.to_string())),
            (LinkKind::Indexes, [own]) => (own.to_string(), Some(named)),
            _ => return None,
        };
        Some(Self {
            variable: variable.into(),
            kind,
            written: written.into(),
            samples,
            instances,
        })
    }

    /// The variable's own dimension.
    pub(crate) fn along(&self) -> Option<&str> {
        match self.kind {
            LinkKind::Counts => self.instances.as_deref(),
            LinkKind::Indexes => Some(&self.samples),
        }
    }

    /// Whether `other` is another variable that ties the same samples to the same instances.
    pub(crate) fn is_twin_of(&self, other: &Self) -> bool {
        self.variable != other.variable
            && self.samples == other.samples
            && self.instances == other.instances
    }

    /// Whether the two count different samples of the same instances.
    pub(crate) fn lines_up_with(&self, other: &Self) -> bool {
        [self.kind, other.kind] == [LinkKind::Counts; 2]
            && self.instances == other.instances
            && self.samples != other.samples
    }
}

/// Whether chunks along `dim` would part samples from their instances, or from each other.
#[cfg(feature = "netcdf")]
pub(crate) fn holds_together(links: &[Link], dim: &str) -> bool {
    links.iter().any(|link| {
        link.instances.as_deref() == Some(dim)
            || (link.samples == dim && links.iter().any(|other| link.lines_up_with(other)))
    })
}

/// The other dimensions to which links lead from some.
#[derive(Default)]
pub(crate) struct Reach<'a> {
    /// Those of the instances, at any level.
    pub instances: Vec<&'a str>,
    /// Those of other samples that line up.
    pub samples: Vec<&'a str>,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(links: &'a [Link], dims: &'a [String]) -> Self {
        let (mut known, mut next) = (Vec::from_iter(dims.iter().map(String::as_str)), 0);
        while let Some(&dim) = known.get(next) {
            let leading = links.iter().filter(|link| link.samples == dim);
            for instances in leading.filter_map(|link| link.instances.as_deref()) {
                if !known.contains(&instances) {
                    known.push(instances);
                }
            }
            next += 1;
        }
        let own = || links.iter().filter(|link| dims.contains(&link.samples));
        let others = (links.iter()).filter(|other| own().any(|link| link.lines_up_with(other)));
        let samples = others.map(|other| other.samples.as_str());
        Self {
            samples: samples.filter(|dim| !known.contains(dim)).collect(),
            instances: known.split_off(dims.len()),
        }
    }

    pub(crate) fn has(&self, dim: &str) -> bool {
        self.instances.contains(&dim) || self.samples.contains(&dim)
    }
}
