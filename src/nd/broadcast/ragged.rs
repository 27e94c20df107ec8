//! Follows the counts and indexes of one ragged dataset from the axes of its anchor.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::Float64Array;

use super::grid::Shapes;
use super::route::Route;
use crate::nd::convert::Position;
use crate::nd::links::{Link, LinkKind};

/// What the NetCDF library leaves in integers and floats that are never written. A table may
/// hold these as numbers, and a widened column has those of narrower types.
const DEFAULT_FILLS: [f64; 7] = [
    -127.0,
    -32_767.0,
    -2_147_483_647.0,
    i64::MIN as f64,
    u32::MAX as f64,
    u64::MAX as f64,
    9.969_209_968_386_869e36,
];

/// Why a dimension cannot be reached.
#[derive(Clone, Debug)]
pub(crate) enum Trouble {
    /// The counts or indexes are wrong.
    Broken(String),
    /// They are sound, but other samples do not line up with the anchor's.
    Misfit(String),
}

/// The way from an axis of the anchor to another dimension.
#[derive(Clone, Debug)]
struct Way {
    axis: usize,
    route: Arc<Route>,
    /// The variable of the last link on the way.
    by: String,
    /// The least size of that dimension, and the link that asks for it.
    needs: (usize, String),
    /// Its size, if counts lie along it.
    size: Option<usize>,
}

/// A link of a dataset, with its values.
pub(crate) type Tie<'a> = (&'a Link, Float64Array);

/// The dimensions that one dataset's links lead to.
#[derive(Debug, Default)]
pub(crate) struct Ragged(Vec<(String, Result<Way, Trouble>)>);

impl Ragged {
    /// `row` of `anchor` is the dataset, which is a chunk if it has a `position`.
    pub(crate) fn new(anchor: &Shapes, row: usize, ties: &[Tie], position: &Position) -> Self {
        let mut ragged = Self::default();
        let sizes = anchor.sizes(row);
        let is_other = |dim: &&String| anchor.names(row).all(|own| own != *dim);
        let on_axes = || {
            (0..sizes.len()).flat_map(|axis| {
                let dim = anchor.name(row, axis);
                let leading = ties.iter().filter(move |tie| tie.0.samples == dim);
                leading.map(move |tie| (axis, tie))
            })
        };
        let samples = |axis: usize| Samples::new(sizes[axis], position.get(anchor.name(row, axis)));

        for (axis, tie) in on_axes() {
            if let Some(dim) = tie.0.instances.as_ref().filter(is_other) {
                let way =
                    whole(tie.0, dim, position).and_then(|()| follow(tie, axis, samples(axis)));
                ragged.add(dim, way);
            }
        }
        let mut next = 0;
        while let Some((from, below)) = ragged.0.get(next).cloned() {
            for tie in ties.iter().filter(|tie| tie.0.samples == from) {
                if let Some(dim) = tie.0.instances.as_ref().filter(is_other) {
                    let way = whole(tie.0, dim, position).and_then(|()| below.clone());
                    ragged.add(dim, way.and_then(|it| it.then(tie)));
                }
            }
            next += 1;
        }
        for (axis, tie) in on_axes() {
            for other in ties.iter().filter(|other| tie.0.lines_up_with(other.0)) {
                let dim = &other.0.samples;
                if is_other(&dim) && ragged.0.iter().all(|(known, _)| known != dim) {
                    let way = (tie.0.instances.iter().chain([dim]))
                        .try_for_each(|dim| whole(other.0, dim, position))
                        .and_then(|()| undisputed(tie, ties, position))
                        .and_then(|()| undisputed(other, ties, position))
                        .and_then(|()| line_up(tie, other, axis, samples(axis)));
                    ragged.0.push((dim.clone(), way));
                }
            }
        }
        ragged
    }

    /// Adds a way to the instances along `dim`. All that start from one axis must agree.
    fn add(&mut self, dim: &str, way: Result<Way, Trouble>) {
        let Some((_, known)) = self.0.iter_mut().find(|(known, _)| known == dim) else {
            return self.0.push((dim.into(), way));
        };
        if let Ok(first) = known
            && let Err(trouble) = way.and_then(|way| first.agrees_with(&way))
        {
            *known = Err(trouble);
        }
    }

    /// The axis of the anchor from which `dim`, of this `size`, is reached, and the route.
    pub(crate) fn route(
        &self,
        dim: &str,
        size: usize,
    ) -> Option<Result<(usize, Arc<Route>), Trouble>> {
        let (_, way) = self.0.iter().find(|(known, _)| known == dim)?;
        let way = way.as_ref().map_err(Trouble::clone);
        Some(way.and_then(|way| way.fits(dim, size).map(|()| (way.axis, way.route.clone()))))
    }

    pub(crate) fn bytes(&self) -> usize {
        let ways = self.0.iter().filter_map(|(_, way)| way.as_ref().ok());
        ways.map(|way| way.route.bytes()).sum()
    }
}

impl Way {
    fn fits(&self, dim: &str, size: usize) -> Result<(), Trouble> {
        match &self.needs {
            (needs, _) if *needs <= size => Ok(()),
            (_, claim) => Err(Trouble::Broken(format!(
                "{claim}, but '{dim}' has the size {size}"
            ))),
        }
    }

    fn agrees_with(&self, other: &Self) -> Result<(), Trouble> {
        match self.axis != other.axis || self.route == other.route {
            true => Ok(()),
            false => Err(Trouble::Broken(format!(
                "'{}' and '{}' disagree on the instance of a sample",
                self.by, other.by
            ))),
        }
    }

    /// On by `tie`, whose samples are what this way leads to.
    fn then(self, tie: &Tie) -> Result<Self, Trouble> {
        let size = match tie.0.kind {
            LinkKind::Counts => self.needs.0,
            LinkKind::Indexes => tie.1.len(),
        };
        self.fits(&tie.0.samples, size)?;
        let samples = Samples {
            window: 0..size,
            total: self.size.unwrap_or(i32::MAX as usize),
        };
        let next = follow(tie, self.axis, samples)?;
        Ok(Self {
            route: self.route.then(&next.route).into(),
            ..next
        })
    }
}

/// Those that a dataset has, among all of the file that it is a chunk of.
struct Samples {
    window: Range<usize>,
    total: usize,
}

impl Samples {
    fn new(size: u32, cut: Option<&(u64, u64)>) -> Self {
        let (start, total) = cut.copied().unwrap_or((0, size.into()));
        Self {
            window: start as usize..start as usize + size as usize,
            total: total as usize,
        }
    }
}

/// Fails if the dataset has only a part of `dim`.
fn whole(link: &Link, dim: &str, position: &Position) -> Result<(), Trouble> {
    match position.get(dim) {
        None => Ok(()),
        Some(_) => Err(Trouble::Broken(format!(
            "the dataset is a chunk along '{dim}', which '{}' needs whole",
            link.variable
        ))),
    }
}

/// Fails if another link ties the same samples to the same instances in another way.
fn undisputed(tie: &Tie, ties: &[Tie], position: &Position) -> Result<(), Trouble> {
    for twin in ties.iter().filter(|it| tie.0.is_twin_of(it.0)) {
        let samples = || match twin.0.kind {
            LinkKind::Counts => Samples::new(i32::MAX as u32, None),
            LinkKind::Indexes => Samples::new(twin.1.len() as u32, position.get(&twin.0.samples)),
        };
        follow(tie, 0, samples())?.agrees_with(&follow(twin, 0, samples())?)?;
    }
    Ok(())
}

fn follow(tie: &Tie, axis: usize, samples: Samples) -> Result<Way, Trouble> {
    let (link, values) = tie;
    let (route, needs) = match link.kind {
        LinkKind::Counts => {
            let counts = counts_within(tie, samples.total)?;
            let claim = format!("'{}' has {} counts", link.variable, counts.len());
            let route = Route::of_counts(&counts, samples.window);
            (route, (counts.len(), claim))
        }
        LinkKind::Indexes if values.len() != samples.window.len() => {
            return Err(Trouble::Broken(format!(
                "'{}' has {} indexes, but '{}' has the size {}",
                link.variable,
                values.len(),
                link.samples,
                samples.window.len()
            )));
        }
        LinkKind::Indexes => {
            let (mut route, mut greatest) = (Route::default(), None);
            for value in values {
                let index = number(link, value)?.map(|it| it as usize);
                route.push(1, index);
                greatest = greatest.max(index);
            }
            let needs = greatest.map_or(0, |it| it + 1);
            let claim = format!("'{}' has the index {}", link.variable, needs.max(1) - 1);
            (route, (needs, claim))
        }
    };
    Ok(Way {
        axis,
        route: route.into(),
        by: link.variable.clone(),
        needs,
        size: (link.kind == LinkKind::Counts).then_some(values.len()),
    })
}

fn line_up(tie: &Tie, other: &Tie, axis: usize, samples: Samples) -> Result<Way, Trouble> {
    let own = counts_within(tie, samples.total)?;
    let theirs = counts_within(other, i32::MAX as usize)?;
    let differs = |(own, theirs): (&u32, &u32)| own != theirs && *own > 0 && *theirs > 0;
    if let Some(instance) = own.iter().zip(&theirs).position(differs) {
        return Err(Trouble::Misfit(format!(
            "instance {instance} has {} samples by '{}', and {} by '{}'",
            theirs[instance], other.0.variable, own[instance], tie.0.variable
        )));
    }
    Ok(Way {
        axis,
        route: Route::lined_up(&own, &theirs, samples.window).into(),
        by: other.0.variable.clone(),
        needs: sum(other.0, &theirs),
        size: None,
    })
}

/// The counts of `tie`, which must be for at most so many `samples`.
fn counts_within((link, values): &Tie, samples: usize) -> Result<Vec<u32>, Trouble> {
    let counts = values.iter().map(|it| Ok(number(link, it)?.unwrap_or(0)));
    let counts: Vec<u32> = counts.collect::<Result<_, _>>()?;
    match sum(link, &counts) {
        (sum, _) if sum <= samples => Ok(counts),
        (_, claim) => Err(Trouble::Broken(format!(
            "{claim}, which is more than '{}' has; they are wrong, or those of a whole file in a \
             chunk of it",
            link.samples
        ))),
    }
}

fn sum(link: &Link, counts: &[u32]) -> (usize, String) {
    let sum = counts.iter().map(|count| *count as usize).sum();
    let claim = format!("the counts in '{}' add up to {sum}", link.variable);
    (sum, claim)
}

/// A count or an index, unless it is missing.
#[inline]
fn number(link: &Link, value: Option<f64>) -> Result<Option<u32>, Trouble> {
    match value {
        Some(value) if value >= 0.0 && f64::from(value as i32) == value => Ok(Some(value as u32)),
        Some(value) if !value.is_nan() && !DEFAULT_FILLS.contains(&value) => {
            let kind = match link.kind {
                LinkKind::Counts => "count",
                LinkKind::Indexes => "index",
            };
            Err(Trouble::Broken(format!(
                "'{}' has the value {value}, which is no {kind}",
                link.variable
            )))
        }
        _ => Ok(None),
    }
}
