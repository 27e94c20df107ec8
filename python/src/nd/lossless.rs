//! The parts of an xarray dataset, on their way to the rules of the conversions and back.

use arrow::array::AsArray;
use lance_nd::internal::convert::{
    AttrChange, Attribute, Dataset, Date, DateKind, Dates, Entries, Field, Group, Packing,
    RestoredVariable, Shown, Tagged, Values, Variable,
};
use lance_nd::internal::row::{Attributes, Dimension, NdArray};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use super::array::PyNdArray;
use super::{about, attributes, dims, name_of, numpy, text, value_error};
use crate::errors::OrRaise;

/// Year, month, day, hour, minute, second and microsecond.
type Fields = (i64, u8, i64, i64, i64, i64, i64);
/// The calendar, the class, whether there is a year 0, and the JSON of a missing date.
type Kind = (String, String, bool, String);

/// The elements of one variable.
#[pyclass(name = "Values", module = "lance_nd._lance_nd", frozen)]
pub(super) struct PyValues(Values);

#[pymethods]
impl PyValues {
    /// Without `copy`, a large array is used where it lies.
    #[staticmethod]
    fn plain(array: &Bound<'_, PyAny>, copy: bool) -> PyResult<Self> {
        let convert = if copy { numpy::to_arrow } else { numpy::view };
        Ok(Self(Values::Plain(convert(array)?)))
    }

    /// `None` if the array holds anything but text and missing values.
    #[staticmethod]
    fn text(array: &Bound<'_, PyAny>, padded_str: bool) -> PyResult<Option<Self>> {
        let code = numpy::type_code(array)?.unwrap_or_default();
        let packed = text::pack(array, &code, Packing::Lossless { padded_str })?;
        Ok(packed.map(|(values, form)| Self(Values::Text(values, form))))
    }

    #[staticmethod]
    fn dates(fields: Vec<Option<Fields>>, kind: Kind) -> PyResult<Self> {
        let date = |(year, month, day, hour, minute, second, microsecond): Fields| Date {
            year,
            month,
            offset: ((((day - 1) * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000
                + microsecond,
        };
        let (name, class, has_year_zero, missing) = kind;
        let kind = DateKind {
            name,
            class,
            has_year_zero,
            missing: Tagged::from_json(missing).or_raise()?,
        };
        let values = fields.into_iter().map(|it| it.map(date)).collect();
        Ok(Self(Values::Dates(Dates { kind, values })))
    }

    /// Each field has a name, its shape in one element, the JSON of its dtype, and its values.
    #[staticmethod]
    fn fields(fields: Vec<(String, Vec<u32>, String, Bound<'_, Self>)>) -> PyResult<Self> {
        let fields = fields.into_iter().map(|(name, shape, dtype, values)| {
            let (dtype, values) = (Tagged::from_json(dtype).or_raise()?, values.get().0.clone());
            Ok(Field {
                name,
                shape,
                dtype,
                values,
            })
        });
        Ok(Self(Values::Fields(fields.collect::<PyResult<_>>()?)))
    }

    /// Dates as the plain rules store them: a NumPy array of this shape, and its mask.
    fn timestamps<'py>(&self, shape: &Bound<'py, PyTuple>) -> PyResult<numpy::Parts<'py>> {
        match &self.0 {
            Values::Dates(dates) => {
                numpy::from_arrow(shape, &dates.timestamps().map_err(value_error)?)
            }
            Values::Plain(values) | Values::Text(values, _) => numpy::from_arrow(shape, values),
            Values::Fields(_) => Err(not_one_array()),
        }
    }
}

/// The fields of a Python `Described`.
#[derive(FromPyObject)]
pub(super) struct Described<'py> {
    name: String,
    sizes: Bound<'py, PyAny>,
    dtype: String,
    pandas: Option<String>,
    values: Bound<'py, PyValues>,
    attrs: Vec<Entry<'py>>,
    encoding: Vec<(String, String)>,
    is_coordinate: bool,
    has_index: bool,
}

/// The name of an attribute, and either its text, or its JSON and what SQL is to see of it.
pub(crate) type Entry<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

/// The attributes of a group, and its encoding.
type Metadata<'py> = (Vec<Entry<'py>>, Vec<(String, String)>);

/// The variables, the metadata of the root and of each other group, and the JSON of the layout.
pub(super) type DescribedDataset<'py> = (
    Vec<Described<'py>>,
    Metadata<'py>,
    Vec<(String, Metadata<'py>)>,
    Option<String>,
);

fn not_one_array() -> PyErr {
    PyTypeError::new_err("compound values are not one array")
}

fn group((attrs, encoding): Metadata<'_>) -> PyResult<Group> {
    Ok(Group {
        attrs: self::attrs(attrs)?,
        encoding: tagged(encoding)?,
    })
}

pub(super) fn dataset(
    (variables, root, groups, layout): DescribedDataset<'_>,
) -> PyResult<Dataset> {
    let groups = groups
        .into_iter()
        .map(|(path, own)| Ok((path, group(own)?)));
    let variables = variables.into_iter().map(|described| {
        let (py, subject) = (
            described.sizes.py(),
            format!("variable '{}'", described.name),
        );
        variable(described).map_err(|error| about(py, error, &subject))
    });
    let (variables, root) = (variables.collect::<PyResult<_>>()?, group(root)?);
    Ok(Dataset {
        variables,
        attrs: root.attrs,
        encoding: root.encoding,
        groups: groups.collect::<PyResult<_>>()?,
        layout: layout.map(Tagged::from_json).transpose().or_raise()?,
    })
}

fn variable(described: Described<'_>) -> PyResult<Variable> {
    Ok(Variable {
        name: described.name,
        dims: dims::from_sizes(&described.sizes)?,
        dtype: Tagged::from_json(described.dtype).or_raise()?,
        pandas: described.pandas,
        values: described.values.get().0.clone(),
        attrs: attrs(described.attrs)?,
        encoding: tagged(described.encoding)?,
        is_coordinate: described.is_coordinate,
        has_index: described.has_index,
        shown: Shown::default(),
    })
}

pub(super) fn attrs(entries: Vec<Entry<'_>>) -> PyResult<Entries<Attribute>> {
    let entries = entries.into_iter().map(|(key, value)| {
        let key = name_of(&key, "attribute")?;
        if let Ok(text) = value.cast::<PyString>() {
            return Ok((key, Attribute::Text(text.to_str()?.into())));
        }
        let (json, shown): (String, Option<Bound<'_, PyAny>>) = value.extract()?;
        let attribute = Attribute::Other {
            tagged: Tagged::from_json(json).or_raise()?,
            shown: shown.map(|it| attributes::value(&key, &it)).transpose()?,
        };
        Ok((key, attribute))
    });
    entries.collect()
}

fn tagged(entries: Vec<(String, String)>) -> PyResult<Entries<Tagged>> {
    let entries = entries.into_iter();
    (entries.map(|(key, json)| Ok((key, Tagged::from_json(json).or_raise()?)))).collect()
}

/// The fields of a Python `Restored`.
pub(crate) fn restored(py: Python<'_>, variable: RestoredVariable) -> PyResult<Bound<'_, PyAny>> {
    let values = match variable.values {
        Values::Plain(values) => {
            // The names go beside the array, which could not hold one twice.
            let axes = variable
                .dims
                .iter()
                .enumerate()
                .map(|(axis, dim)| Dimension {
                    name: axis.to_string(),
                    size: dim.size,
                });
            let array = NdArray::try_new(values, axes.collect(), Attributes::default());
            PyNdArray(array.or_raise()?).into_bound_py_any(py)?
        }
        Values::Fields(_) => return Err(not_one_array()),
        Values::Text(values, form) => text::unpack(py, values.as_string(), &form)?.into_any(),
        Values::Dates(own) => dates(py, own)?,
    };
    let names = PyTuple::new(py, variable.dims.iter().map(|dim| &dim.name))?;
    let shape = PyTuple::new(py, variable.dims.iter().map(|dim| dim.size))?;
    let roles = (variable.is_coordinate, variable.has_index);
    let (name, is_rounded, pandas) = (variable.name, variable.is_rounded, variable.pandas);
    (
        name, names, shape, values, is_rounded, pandas, roles.0, roles.1,
    )
        .into_bound_py_any(py)
}

/// The arguments of `calendars.to_objects`.
pub(crate) fn dates(py: Python<'_>, Dates { kind, values }: Dates) -> PyResult<Bound<'_, PyAny>> {
    let fields = |date: Date| -> Fields {
        let (seconds, rest) = (date.offset / 1_000_000, date.offset % 1_000_000);
        let (day, hour, minute) = (seconds / 86_400 + 1, seconds / 3600 % 24, seconds / 60 % 60);
        (date.year, date.month, day, hour, minute, seconds % 60, rest)
    };
    let fields: Vec<_> = values.into_iter().map(|it| it.map(fields)).collect();
    let kind: Kind = (
        kind.name,
        kind.class,
        kind.has_year_zero,
        kind.missing.json().into(),
    );
    (fields, kind).into_bound_py_any(py)
}

/// Sets the attributes `entries`, and removes those called `removed`.
pub(crate) fn attr_changes(
    entries: Vec<Entry<'_>>,
    removed: Vec<String>,
) -> PyResult<Vec<AttrChange>> {
    let set = attrs(entries)?
        .0
        .into_iter()
        .map(|(key, value)| (key, Some(value)));
    let all = set.chain(removed.into_iter().map(|key| (key, None)));
    all.map(|(key, value)| AttrChange::new(key, value).or_raise())
        .collect()
}
