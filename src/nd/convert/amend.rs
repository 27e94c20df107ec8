//! Changes the record of a stored row, for an edit that leaves its values alone.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type};

use super::coordinates::{COORDINATES, is_index, words};
use super::dataset::Attribute;
use super::json::Entries;
use super::lossless::pack_attr;
use super::names::{in_group, split_group};
use super::outline::{Holding, plain_dtype};
use super::record::{Record, VariableRecord};
use super::restore::keep_present_dims;
use super::tagged::Tagged;
use crate::nd::row::{Attributes, NdRecordBatch};
use crate::nd::{GLOBAL_ATTRS, type_name};
use crate::{Error, Result};

/// The attributes that decoding applies to the values, and moves to the encoding.
const APPLIED: [&str; 8] = [
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "_Unsigned",
    "_Encoding",
    "units",
    "calendar",
];

/// An attribute to set or to remove.
#[derive(Debug, Clone)]
pub struct AttrChange {
    pub(crate) key: String,
    /// What SQL is to see.
    pub(crate) shown: Option<ArrayRef>,
    /// What a record is to say, and the same without the help of a column.
    recorded: Option<(Tagged, Tagged)>,
}

impl AttrChange {
    /// `None` removes the attribute.
    pub fn new(key: String, value: Option<Attribute>) -> Result<Self> {
        if key == COORDINATES || key.is_empty() || key.contains('\0') {
            return Err(Error::InvalidArgument(match key == COORDINATES {
                true => format!(
                    "the attribute '{COORDINATES}' says which variables are coordinates; to \
                     change that, write the dataset again under its key"
                ),
                false => format!("{key:?} cannot be the name of an attribute"),
            }));
        }
        let (mut shown, mut recorded) = (None, None);
        if let Some(value) = value {
            let whole = match &value {
                Attribute::Text(text) => Tagged::of(text),
                Attribute::Other { tagged, .. } => tagged.clone(),
            };
            let packed = pack_attr(&key, value);
            (recorded, shown) = (Some((packed.0, whole)), packed.1);
        }
        let is_empty = |it: &ArrayRef| it.as_list_opt::<i32>().map(|it| it.value_length(0));
        Ok(Self {
            shown: shown.filter(|it| is_empty(it) != Some(0)),
            key,
            recorded,
        })
    }

    /// The same for the one element of an array, which removes the attribute if it is null.
    pub(crate) fn of_array(key: String, value: ArrayRef) -> Result<Self> {
        if value.logical_null_count() > 0 {
            return Self::new(key, None);
        }
        let items = value.as_list_opt::<i32>().map(|list| list.value(0));
        let items = items.filter(|items| items.logical_null_count() == 0);
        let is_number = |it: &DataType| it.is_integer() || it.is_floating();
        let tagged = match (value.data_type(), items) {
            (DataType::Utf8, _) => {
                let text = value.as_string::<i32>().value(0).into();
                return Self::new(key, Some(Attribute::Text(text)));
            }
            (DataType::Boolean, _) => Tagged::of(&value.as_boolean().value(0)),
            (DataType::Int64, _) => Tagged::of(&value.as_primitive::<Int64Type>().value(0)),
            (DataType::Float64, _)
                if let number = value.as_primitive::<Float64Type>().value(0)
                    && number.is_finite() =>
            {
                Tagged::of(&number)
            }
            (number, _) if is_number(number) => Tagged::scalar(&value),
            (_, Some(items)) if is_number(items.data_type()) => Tagged::array(&items),
            (_, Some(items)) if *items.data_type() == DataType::Utf8 => {
                Tagged::container("list", items.as_string::<i32>().iter().flatten())
            }
            (other, _) => {
                return Err(Error::InvalidArgument(format!(
                    "the attribute '{key}' is {}; give text, a boolean, a number, or a list of \
                     texts or numbers without NULL",
                    type_name(other)
                )));
            }
        };
        let shown = Some(value);
        Self::new(key, Some(Attribute::Other { tagged, shown }))
    }

    /// Whether it is one of those that make times of numbers.
    pub(crate) fn is_about_times(&self) -> bool {
        ["units", "calendar"].contains(&self.key.as_str())
    }

    /// The refusal to change it on a `column` whose values have been decoded.
    pub(crate) fn was_applied(&self, column: &str) -> Error {
        Error::InvalidArgument(format!(
            "the attribute '{}' of '{column}' was applied to its values when they were read. Mend \
             it in the file or with preprocess, and ingest that again",
            self.key
        ))
    }

    fn apply(&self, attrs: &mut Entries<Tagged>, key: &str, has_column: bool) {
        match &self.recorded {
            Some((short, _)) if has_column => attrs.set(key, short.clone()),
            Some((_, whole)) => attrs.set(key, whole.clone()),
            None => drop(attrs.remove(key)),
        }
    }
}

/// The record of a row that was converted by the lossless rules.
pub(crate) struct Amended(Record);

impl Amended {
    /// `None` for a row that was converted by the plain rules.
    pub fn of(record: Option<&[u8]>) -> Result<Option<Self>> {
        let record = Record::from_bytes(record)?;
        Ok(record.variables.is_some().then_some(Self(record)))
    }

    /// Whether the file of `column` had a scale or an offset for it.
    pub fn was_packed(&self, column: &str) -> bool {
        let mut entry = self.0.variables.iter().filter_map(|it| it.get(column));
        entry.any(|it| {
            (it.encoding
                .get("scale_factor")
                .or(it.encoding.get("add_offset")))
            .is_some()
        })
    }

    pub fn has_groups(&self) -> bool {
        !self.0.groups.is_empty()
    }

    pub fn to_bytes(&self) -> Result<Arc<[u8]>> {
        self.0.to_bytes()
    }

    /// An attribute `group/name` is one of that group, if the dataset has it.
    pub fn set_global_attr(&mut self, change: &AttrChange) {
        let (root, (path, name)) = (
            self.0.attrs.get_or_insert_default(),
            split_group(&change.key),
        );
        let mut groups = self.0.groups.0.iter_mut();
        match groups.find(|(own, _)| own == path && root.get(&change.key).is_none()) {
            Some((_, group)) => change.apply(&mut group.attrs, name, true),
            None => change.apply(root, &change.key, true),
        }
    }

    /// The fields of a compound variable share its attributes.
    pub fn set_attr(&mut self, column: &str, change: &AttrChange) -> Result<()> {
        let (entries, key) = (self.0.variables.get_or_insert_default(), &*change.key);
        let whole = entries.get(column).filter(|it| it.compound.is_some());
        let whole = whole.and_then(|it| it.name.clone());
        for (own, entry) in &mut entries.0 {
            if own != column && (whole.is_none() || entry.name != whole) {
                continue;
            }
            let is_applied = APPLIED.contains(&key) && entry.encoding.get(key).is_some();
            let dates_numbers = entry.numbers.is_some() && change.is_about_times();
            if is_applied || dates_numbers {
                return Err(change.was_applied(column));
            }
            change.apply(&mut entry.attrs, key, own == column);
        }
        Ok(())
    }

    /// Leaves out `columns`. `dims` are those that the other columns have.
    pub fn drop_columns(&mut self, columns: &[String], dims: &HashSet<&str>) {
        let entries = &mut self.0.variables.get_or_insert_default().0;
        let dropped = entries.extract_if(.., |(column, _)| columns.contains(column));
        let names: HashSet<_> = dropped.map(|(own, it)| it.name.unwrap_or(own)).collect();
        for (column, entry) in entries {
            // Without the other fields, one is a variable of its own.
            if entry.name.as_ref().is_some_and(|name| names.contains(name)) {
                (entry.name, entry.compound) = (None, None);
            }
            let listed = entry.encoding.get(COORDINATES);
            let listed = listed.and_then(Tagged::read::<String>).unwrap_or_default();
            let stays = |it: &&str| !names.contains(&in_group(split_group(column).0, it));
            match Vec::from_iter(words(&listed).filter(stays)) {
                kept if kept.len() == words(&listed).count() => {}
                kept if kept.is_empty() => drop(entry.encoding.remove(COORDINATES)),
                kept => entry.encoding.set(COORDINATES, Tagged::of(&kept.join(" "))),
            }
        }
        keep_present_dims(self.0.encoding.get_or_insert_default(), dims);
    }

    /// Makes it the record of `row`, which has the `unchanged` columns of its own row, and others
    /// that come back by the plain rules.
    pub fn follow(&mut self, row: &NdRecordBatch, unchanged: &[String]) -> Result<()> {
        let entries = self.0.variables.get_or_insert_default();
        let changed = entries.0.iter().filter(|it| !unchanged.contains(&it.0));
        let changed: Vec<_> = changed
            .map(|(column, it)| (column.clone(), it.coord))
            .collect();
        let gone = Vec::from_iter(changed.iter().map(|it| it.0.clone()));
        self.drop_columns(&gone, &row.grid().iter().map(|it| &*it.name).collect());
        let entries = self.0.variables.get_or_insert_default();
        for (column, array) in row.variables() {
            if entries.get(column).is_some() {
                continue;
            }
            let holding = Holding {
                value_type: array.values().data_type().clone(),
                may_have_nulls: array.values().null_count() > 0,
            };
            let dtype = plain_dtype(&holding).0.ok_or_else(|| {
                let name = type_name(&holding.value_type);
                Error::InvalidArgument(format!("NumPy has no type for '{column}', which is {name}"))
            })?;
            let index = is_index(column, array.dims());
            let entry = VariableRecord {
                coord: index || changed.contains(&(column.into(), true)),
                index,
                attrs: recorded(&array.attrs)?,
                ..VariableRecord::new(Tagged::of(&dtype))
            };
            entries.set(column, entry);
        }
        if !unchanged.iter().any(|it| it == GLOBAL_ATTRS) {
            self.0.attrs = Some(Entries::default());
            (self.0.groups.0.iter_mut()).for_each(|it| it.1.attrs = Entries::default());
            changes_to(&row.attrs)?
                .iter()
                .for_each(|it| self.set_global_attr(it));
        }
        Ok(())
    }
}

fn changes_to(attrs: &Attributes) -> Result<Vec<AttrChange>> {
    let own = attrs.iter().filter(|(key, _)| *key != COORDINATES);
    (own.map(|(key, value)| AttrChange::of_array(key.into(), value.clone()))).collect()
}

fn recorded(attrs: &Attributes) -> Result<Entries<Tagged>> {
    let mut entries = Entries::default();
    (changes_to(attrs)?.iter()).for_each(|it| it.apply(&mut entries, &it.key, true));
    Ok(entries)
}
