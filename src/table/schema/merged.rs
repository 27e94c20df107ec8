//! The columns that a table will have, as more data is offered to it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};

use super::leaves::Leaves;
use super::marks::{ColumnMarks, Marks};
use super::names;
use super::table_schema::TableSchema;
use crate::nd::{self, Casting, GLOBAL_ATTRS, Numeral, type_name};
use crate::{Error, Result};

/// The most variables in one table.
const MAX_VARIABLES: usize = 20_000;

/// The content columns of a table: all but the stats, which follow from them.
#[derive(Debug, Clone, Default)]
pub(crate) struct MergedSchema(Arc<Index>);

#[derive(Debug, Clone, Default)]
struct Index {
    fields: Vec<FieldRef>,
    positions: HashMap<String, usize>,
    marks: ColumnMarks,
}

impl MergedSchema {
    pub fn of(table: &TableSchema) -> Self {
        let mut columns = Self::default();
        let fields = table.arrow.fields().iter().zip(&table.stored.fields);
        for (field, stored) in fields.filter(|(field, _)| is_kept(field)) {
            columns.set(field.clone());
            columns.set_marks(field.name(), Marks::recorded(stored).unwrap_or_default());
        }
        columns
    }

    pub fn fields(&self) -> &[FieldRef] {
        &self.0.fields
    }

    pub fn get(&self, name: &str) -> Option<&FieldRef> {
        Some(&self.0.fields[*self.0.positions.get(name)?])
    }

    pub fn value_type(&self, variable: &str) -> Option<&DataType> {
        let field = self
            .get(variable)
            .filter(|_| names::is_variable(variable))?;
        nd::value_type(field.data_type())
    }

    pub fn marks(&self) -> &ColumnMarks {
        &self.0.marks
    }

    fn set_marks(&mut self, column: &str, marks: Marks) {
        if *self.0.marks.get(column).unwrap_or(&Marks::default()) != marks {
            Arc::make_mut(&mut self.0)
                .marks
                .insert(column.into(), marks);
        }
    }

    fn set(&mut self, field: FieldRef) {
        let Index {
            fields, positions, ..
        } = Arc::make_mut(&mut self.0);
        let position = *positions
            .entry(field.name().clone())
            .or_insert(fields.len());
        match fields.get_mut(position) {
            Some(old) => *old = field,
            None => fields.push(field),
        }
    }

    /// Whether this is a clone of `other` that has not grown or widened since.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The variables whose type is another than in `before`.
    pub fn widened_since(&self, before: &Self) -> Vec<(String, DataType)> {
        let pairs = self.fields().iter().zip(before.fields());
        let changed = pairs
            .filter(|(now, then)| !Arc::ptr_eq(now, then))
            .filter_map(|(now, _)| {
                let (name, to) = (now.name(), self.value_type(now.name())?);
                (before.value_type(name) != Some(to)).then(|| (name.clone(), to.clone()))
            });
        changed.collect()
    }

    /// Whether every leaf of `schema` is here with the same type.
    pub fn holds_unchanged(&self, schema: &Schema) -> bool {
        let mut fields = schema.fields().iter().filter(|field| is_kept(field));
        fields.all(|field| {
            self.get(field.name())
                .is_some_and(|own| contains(own, field))
        })
    }

    /// Grows and widens to take data of `schema` with these `marks`. After an error, part of that
    /// may have happened.
    pub fn absorb(&mut self, schema: &Schema, marks: &ColumnMarks, casting: Casting) -> Result<()> {
        let none = Marks::default();
        for field in schema.fields().iter().filter(|field| is_kept(field)) {
            let (name, offered) = (field.name(), marks.get(field.name()).unwrap_or(&none));
            let Some(own) = self.get(name).cloned() else {
                self.set(field.clone());
                self.set_marks(
                    name,
                    with_numerals(offered, field, |key| offered.numerals.get(key).copied()),
                );
                continue;
            };
            let known = self.0.marks.get(name).cloned().unwrap_or_default();
            let mut merged = own.clone();
            if !contains(&own, field) {
                merged = Arc::new(merge(&own, field, casting, [&known, offered])?);
                self.set(merged.clone());
            }
            let (before, new, after) = (attrs_of(&own), attrs_of(field), attrs_of(&merged));
            let numeral = |key: &str| {
                let (known, offered) = (known.numerals.get(key), offered.numerals.get(key));
                match (before.find(key), new.find(key)) {
                    (None, _) => offered.copied(),
                    (_, None) => known.copied(),
                    // A list that goes into a column of single texts becomes JSON.
                    (Some((_, a)), Some((_, b))) => {
                        let is_list = after.find(key)?.1.data_type().is_nested();
                        known?.join(*offered?).filter(|_| a == b || is_list)
                    }
                }
            };
            if !known.numerals.is_empty() || !offered.numerals.is_empty() {
                self.set_marks(name, with_numerals(&known, &merged, numeral));
            }
        }
        let variables = || {
            self.fields()
                .iter()
                .filter(|field| names::is_variable(field.name()))
        };
        if self.fields().len() > MAX_VARIABLES && variables().count() > MAX_VARIABLES {
            return Err(Error::SchemaMismatch(format!(
                "a table holds at most {MAX_VARIABLES} variables"
            )));
        }
        Ok(())
    }

    /// Gives a variable a type to which its own casts safely.
    pub fn widen(&mut self, variable: &str, to: &DataType) -> Result<()> {
        let Some((own, from)) = self.get(variable).zip(self.value_type(variable)) else {
            return Err(Error::InvalidArgument(format!(
                "cannot widen '{variable}': the table has no such variable"
            )));
        };
        if !nd::can_cast_safely(from, to) {
            return Err(Error::InvalidArgument(format!(
                "cannot widen '{variable}' from {} to {}: values could change",
                type_name(from),
                type_name(to)
            )));
        }
        let wide = nd::variable_field(
            variable,
            storable_type(to)?,
            nd::attr_fields(own.data_type()),
        );
        self.set(Arc::new(wide.with_metadata(own.metadata().clone())));
        Ok(())
    }
}

/// The attributes in a column, which may be that of the global ones.
pub(crate) fn attrs_of(column: &Field) -> Fields {
    match column.data_type() {
        DataType::Struct(attrs) if column.name() == GLOBAL_ATTRS => attrs.clone(),
        other => nd::attr_fields(other),
    }
}

/// `marks` with the `numeral` of each text attribute of `column`.
fn with_numerals(
    marks: &Marks,
    column: &Field,
    numeral: impl Fn(&str) -> Option<Numeral>,
) -> Marks {
    let attrs = attrs_of(column);
    let texts = attrs
        .iter()
        .filter(|it| nd::item_type(it.data_type()).is_string());
    Marks {
        numerals: texts
            .filter_map(|it| Some((it.name().clone(), numeral(it.name())?)))
            .collect(),
        sibling_of: marks.sibling_of.clone(),
    }
}

fn is_kept(field: &Field) -> bool {
    names::is_content(field.name()) || field.name() == names::PLACEHOLDER
}

fn contains(own: &Field, other: &Field) -> bool {
    match (own.data_type(), other.data_type()) {
        (DataType::Struct(own), DataType::Struct(other)) => other
            .iter()
            .all(|child| (own.find(child.name())).is_some_and(|(_, own)| contains(own, child))),
        (own, other) => own == other,
    }
}

fn mismatch(subject: String, stored: &DataType, new: &DataType, casting: Casting) -> Error {
    let advice = match casting {
        Casting::Lossless => "no type holds both; rename or drop it before it is written".into(),
        _ => format!("casting='{casting}' does not allow that"),
    };
    Error::SchemaMismatch(format!(
        "{subject} is {} here but {} in the table, and {advice}",
        type_name(new),
        type_name(stored)
    ))
}

/// `marks` are those of `own` and of `new`.
fn merge(own: &Field, new: &Field, casting: Casting, marks: [&Marks; 2]) -> Result<Field> {
    let name = own.name();
    let (own_type, new_type) = (own.data_type(), new.data_type());
    let merged = match (own_type, new_type) {
        (DataType::Struct(own), DataType::Struct(new)) if name == GLOBAL_ATTRS => {
            let subject = |key: &str| format!("global attribute '{key}'");
            nd::global_attrs_field(merge_attrs(own, new, casting, marks, subject)?)
        }
        _ => {
            let value_types = nd::value_type(own_type).zip(nd::value_type(new_type));
            let (stored, offered) = value_types.unwrap_or((own_type, new_type));
            let shared = value_types.and_then(|_| casting.variable_type(stored, offered));
            let shared = shared
                .ok_or_else(|| mismatch(format!("variable '{name}'"), stored, offered, casting))?;
            let subject = |key: &str| format!("attribute '{key}' of variable '{name}'");
            let (own, new) = (nd::attr_fields(own_type), nd::attr_fields(new_type));
            nd::variable_field(
                name,
                shared,
                merge_attrs(&own, &new, casting, marks, subject)?,
            )
        }
    };
    Ok(merged.with_metadata(own.metadata().clone()))
}

fn merge_attrs(
    own: &Fields,
    new: &Fields,
    casting: Casting,
    marks: [&Marks; 2],
    subject: impl Fn(&str) -> String,
) -> Result<Fields> {
    let mut merged = own.to_vec();
    for attr in new {
        let Some((position, stored)) = own.find(attr.name()) else {
            merged.push(attr.clone());
            continue;
        };
        let (stored, offered) = (stored.data_type(), attr.data_type());
        let as_numbers = |marks: &Marks, text, other| {
            let numeral = marks.numerals.get(attr.name());
            numeral
                .filter(|_| casting == Casting::Lossless)?
                .beside(text, other)
        };
        let numbers = (
            as_numbers(marks[0], stored, offered),
            as_numbers(marks[1], offered, stored),
        );
        let are_numerals = marks.iter().all(|it| it.numerals.contains_key(attr.name()));
        let shared = match are_numerals && casting == Casting::Lossless && stored != offered {
            // A single one goes beside a list as a number would.
            true => Some(nd::list_of(DataType::Utf8)),
            false => casting.attribute_type(
                numbers.0.as_ref().unwrap_or(stored),
                numbers.1.as_ref().unwrap_or(offered),
            ),
        };
        let shared =
            shared.ok_or_else(|| mismatch(subject(attr.name()), stored, offered, casting))?;
        merged[position] = Arc::new(Field::new(attr.name(), shared, true));
    }
    Ok(merged.into())
}

/// The leaves that any of `batches` has, with the order and the types of `columns`.
pub(crate) fn union(batches: &[RecordBatch], columns: &[FieldRef]) -> Fields {
    let mut leaves = Leaves::default();
    for alike in batches.chunk_by(|a, b| a.schema_ref() == b.schema_ref()) {
        leaves.add_fields(alike[0].schema_ref().fields());
    }
    // One leaf keeps `attrs` in the file, so that it need not become nullable in the table.
    let used = leaves.select(columns);
    let bare = used
        .iter()
        .filter(|field| nd::attr_fields(field.data_type()).is_empty());
    let bare: HashSet<_> = bare.map(|field| field.name()).collect();
    for field in columns
        .iter()
        .filter(|field| nd::is_variable(field) && bare.contains(field.name()))
    {
        if let Some(first) = nd::attr_fields(field.data_type()).first() {
            leaves.add(&[field.name(), nd::ATTRS, first.name()]);
        }
    }
    leaves.select(columns)
}

/// The type under which values of `data_type` are stored.
pub(crate) fn storable_type(data_type: &DataType) -> Result<DataType> {
    use DataType::*;
    Ok(match data_type {
        // Lance would give views back as another type.
        Utf8View => Utf8,
        BinaryView => Binary,
        Dictionary(_, values) => storable_type(values)?,
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            nd::list_of(storable_type(item.data_type())?)
        }
        Struct(_) | Map(..) | Union(..) | RunEndEncoded(..) | ListView(_) | LargeListView(_)
        | Interval(_) | Decimal32(..) | Decimal64(..) => {
            return Err(Error::SchemaMismatch(format!(
                "the type {data_type} cannot be stored"
            )));
        }
        other => other.clone(),
    })
}
