//! The header of one group.

use foldhash::HashMap;
use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::fill_value::FillTime;
use hdf5_reader::{Dataset, Hdf5File};
use netcdf_reader::{NcGroup, NcVariable};

use super::attributes::attributes;
use super::filters::settings;
use super::messages::has_usual_bits;
use super::types::{has_no_column, is_big_endian, kind};
use super::user_types::UserTypes;
use super::values::Datasets;
use crate::nd::convert::{in_group, split_group};
use crate::netcdf::container::header::{Axis, Container, Dim, Header, Kind, Stored};
use crate::netcdf::refusal::{Refusal, Result};

/// Before the name of a variable that is called after a dimension, but is not its coordinate.
const NO_COORDINATE: &str = "_nc4_non_coord_";

/// A group as HDF5 has it.
pub(super) struct Members {
    pub path: String,
    pub group: Group,
    pub datasets: Vec<Dataset>,
    is_ordered: bool,
}

impl Members {
    /// Those of `group`, and its children in NetCDF's order.
    pub fn of(file: &Hdf5File, path: String, group: Group) -> Result<(Self, Vec<Group>)> {
        let (mut children, datasets) = group.members()?;
        let is_ordered = has_ordered_members(file, &group)?;
        if !is_ordered {
            children.sort_by(|a, b| a.name().cmp(b.name()));
        }
        Ok((
            Self {
                path,
                group,
                datasets,
                is_ordered,
            },
            children,
        ))
    }

    /// Declines what is no variable that we read, or that we may leave out.
    pub fn check_is_netcdf(&self, may_leave_out: bool) -> Result<()> {
        for dataset in self
            .datasets
            .iter()
            .filter(|it| !(may_leave_out && has_no_column(it.dtype())))
        {
            let has = |name| dataset.attribute(name).is_ok();
            let reason = if kind(dataset.dtype()).is_none() {
                "an opaque or variable-length type, text of a fixed length, or a type that NetCDF lacks"
            } else if dataset.ndim() > 0 && !has("DIMENSION_LIST") && !has("CLASS") {
                "plain HDF5, without named dimensions"
            } else {
                continue;
            };
            return Err(Refusal::declined(reason).about(&in_group(&self.path, dataset.name())));
        }
        Ok(())
    }
}

/// Gives the headers of groups, parents first.
pub(super) struct Reader<'a> {
    file: &'a Hdf5File,
    types: UserTypes<'a>,
    /// By path, as NetCDF sees them.
    groups: HashMap<String, NcGroup>,
    /// The size of each dimension so far, by its full name.
    sizes: HashMap<String, u64>,
    pub left_out: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Hdf5File, root: NcGroup, types: UserTypes<'a>) -> Self {
        let (mut groups, mut waiting) = (HashMap::default(), vec![(String::new(), root)]);
        while let Some((path, mut group)) = waiting.pop() {
            waiting.extend(
                group
                    .groups
                    .drain(..)
                    .map(|it| (in_group(&path, &it.name), it)),
            );
            groups.insert(path, group);
        }
        Self {
            file,
            types,
            groups,
            sizes: HashMap::default(),
            left_out: Vec::new(),
        }
    }

    pub fn group(&mut self, members: Members) -> Result<(Header, Box<dyn Container>)> {
        let Members {
            path,
            group,
            datasets,
            is_ordered,
        } = members;
        let twice = || Refusal::Suspect("it is there twice".into());
        let mut netcdf = self.groups.remove(&path).ok_or_else(twice)?;
        if !is_ordered {
            netcdf.variables.sort_by(|a, b| a.name.cmp(&b.name));
        }
        let mut by_name: HashMap<_, _> = (datasets.into_iter())
            .map(|dataset| (dataset.name().to_owned(), dataset))
            .collect();
        let is_own = |name: &str| {
            by_name
                .get(name)
                .is_some_and(|it| it.attribute("CLASS").is_ok())
        };
        let dims = netcdf
            .dimensions
            .into_iter()
            .filter(|dim| is_own(&dim.name));
        let dims = dims.map(|dim| Dim {
            name: dim.name,
            size: dim.size,
            is_unlimited: dim.is_unlimited,
        });
        let dims: Vec<_> = dims.collect();
        (self.sizes).extend(
            dims.iter()
                .map(|dim| (in_group(&path, &dim.name), dim.size)),
        );

        let (mut variables, mut datasets) = (Vec::new(), Vec::new());
        for variable in netcdf.variables {
            let name = in_group(&path, &variable.name);
            let dataset = by_name
                .remove(&variable.name)
                .ok_or_else(|| twice().about(&name))?;
            if has_no_column(dataset.dtype()) {
                self.left_out.push(format!("variable {name}"));
                continue;
            }
            let stored = stored(self.file, &self.types, variable, dataset);
            let (mut variable, dataset) = stored.map_err(|error| error.about(&name))?;
            (variable.axes.iter_mut()).for_each(|axis| axis.group = self.owner(&path, axis).into());
            variables.push(variable);
            datasets.push(dataset);
        }
        let attrs = attributes(self.file, group.address(), group.attributes()?, None)?;
        Ok((
            Header {
                path,
                dims,
                variables,
                attrs,
            },
            Box::new(Datasets(datasets)),
        ))
    }

    /// The nearest group at or above `path` that declares the dimension, or else the root.
    fn owner<'p>(&self, mut path: &'p str, axis: &Axis) -> &'p str {
        while !path.is_empty() && self.sizes.get(&in_group(path, &axis.name)) != Some(&axis.size) {
            path = split_group(path).0;
        }
        path
    }
}

/// NetCDF lists the members of any other group by name.
fn has_ordered_members(file: &Hdf5File, group: &Group) -> Result<bool> {
    let header = file.get_or_parse_header(group.address())?;
    let mut messages = header.messages.iter();
    Ok(messages.any(|it| matches!(it, HdfMessage::LinkInfo(info) if info.creation_order_tracked)))
}

/// Whether the NetCDF library pads the dataset with the value that the reader does.
fn has_fill(file: &Hdf5File, dataset: &Dataset) -> Result<bool> {
    // The reader gives this name to the code with which HDF5 says "never".
    let is_off =
        |it: &_| matches!(it, HdfMessage::FillValue(fill) if fill.fill_time == FillTime::Always);
    let header = file.get_or_parse_header(dataset.address())?;
    let has_value = dataset.fill_value().is_some_and(|it| it.value.is_some());
    Ok(has_value && !header.messages.iter().any(is_off))
}

fn stored(
    file: &Hdf5File,
    types: &UserTypes<'_>,
    variable: NcVariable,
    dataset: Dataset,
) -> Result<(Stored, Dataset)> {
    // A variable may have been written for only a part of an unlimited dimension.
    let shape = variable.shape();
    if shape != dataset.shape() && !has_fill(file, &dataset)? {
        return Err(Refusal::declined(
            "fewer values than its dimensions, and no fill",
        ));
    }
    let kind = kind(dataset.dtype()).ok_or_else(|| Refusal::declined("its type"))?;
    let user_type = types.find(dataset.dtype())?;
    if matches!(kind, Kind::Number(_))
        && user_type.is_none()
        && !has_usual_bits(file, dataset.address())?
    {
        return Err(Refusal::declined("numbers of a type of the file's own"));
    }
    let dataset = dataset.with_padded_shape(&shape)?;
    let axes = variable.dimensions.into_iter().map(|dim| Axis {
        name: dim.name,
        size: dim.size,
        group: String::new(),
    });
    let axes: Vec<_> = axes.collect();
    let name = variable.name.strip_prefix(NO_COORDINATE);
    let stored = Stored {
        name: name.unwrap_or(&variable.name).into(),
        kind,
        is_big_endian: is_big_endian(dataset.dtype()),
        attrs: attributes(
            file,
            dataset.address(),
            dataset.attributes(),
            Some(dataset.dtype()),
        )?,
        settings: settings(file, &dataset, &axes)?,
        axes,
        user_type,
    };
    Ok((stored, dataset))
}
