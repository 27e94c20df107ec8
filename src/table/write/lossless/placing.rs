//! Finds the columns of a table that hold a batch without changing a value.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};

use super::attributes::{attribute_name, attribute_values, attributes_as_text, numerals};
use super::siblings::{renamed, sibling_name};
use crate::Result;
use crate::nd::{self, Casting, Column, Note, Notes, Numeral};
use crate::table::handle::Table;
use crate::table::schema::{ColumnMarks, MergedSchema, attrs_of, names};
use crate::table::write::admit::used_parts;

/// The state of a writer, as it will be with the batches so far.
pub struct Placing<'a> {
    pub base: Option<&'a Table>,
    pub columns: MergedSchema,
    /// The variables that are known to have integers which float64 cannot hold.
    pub beyond_float: HashSet<String>,
    pub placed: Placed,
}

#[derive(Default)]
pub struct Placed {
    pub batches: Vec<RecordBatch>,
    /// By the key of the dataset.
    pub notes: Vec<(String, Notes)>,
}

/// Whether a column takes some values.
#[derive(PartialEq)]
enum Fit {
    All,
    /// It would round at least one of them.
    Some,
    None,
}

impl Placing<'_> {
    /// Absorbs an admitted batch. A variable that does not fit moves to a sibling if its rows have
    /// records, and is otherwise left for the writer to refuse.
    pub async fn add(&mut self, batch: RecordBatch) -> Result<()> {
        let mut waiting = vec![batch];
        while let Some(batch) = waiting.pop() {
            match self.with_siblings(batch.clone()).await? {
                Some((batch, siblings)) => self.absorb(batch, siblings)?,
                None => {
                    for row in (0..batch.num_rows()).rev() {
                        waiting.push(used_parts(&batch.slice(row, 1))?);
                    }
                }
            }
        }
        Ok(())
    }

    /// The batch, and each sibling in it with its variable. `None` if its rows differ in that.
    async fn with_siblings(
        &mut self,
        mut batch: RecordBatch,
    ) -> Result<Option<(RecordBatch, Vec<(String, String)>)>> {
        let (schema, mut siblings) = (batch.schema(), Vec::new());
        let has_records = schema.column_with_name(names::RESTORE).is_some();
        for (index, field) in schema.fields().iter().enumerate().filter(|_| has_records) {
            let (variable, stored) = (field.name(), self.columns.value_type(field.name()));
            if stored.is_none() || stored == nd::value_type(field.data_type()) {
                continue;
            }
            let values = nd::used_items(Column::new(batch.column(index))?.values);
            let mut column = variable.clone();
            loop {
                let is_ours = column == *variable || self.may_be_sibling(&column, variable, &batch);
                match self.fit(&column, &values).await {
                    Fit::All if is_ours => break,
                    Fit::Some if is_ours && batch.num_rows() > 1 => return Ok(None),
                    _ if column == *variable => column = sibling_name(variable, values.data_type()),
                    _ => column.push('_'),
                }
            }
            if column != *variable
                && let Some(moved) = renamed(&batch, index, &column)?
            {
                batch = moved;
                siblings.push((column, variable.clone()));
            }
        }
        Ok(Some((batch, siblings)))
    }

    fn may_be_sibling(&self, column: &str, variable: &str, batch: &RecordBatch) -> bool {
        let marks = self.columns.marks().get(column);
        let is_one = marks.is_some_and(|it| it.sibling_of.as_deref() == Some(variable));
        batch.column_by_name(column).is_none() && (is_one || self.columns.get(column).is_none())
    }

    async fn fit(&mut self, column: &str, values: &ArrayRef) -> Fit {
        let Some(stored) = self.columns.value_type(column) else {
            return Fit::All;
        };
        let Some(shared) = Casting::Lossless.variable_type(stored, values.data_type()) else {
            return Fit::None;
        };
        if !nd::is_exact(values, &shared) {
            return Fit::Some;
        }
        if shared == DataType::Float64 && nd::widening_can_round(stored) {
            if !self.beyond_float.contains(column) && self.base_would_round(column).await {
                self.beyond_float.insert(column.into());
            }
            if self.beyond_float.contains(column) {
                return Fit::None;
            }
        }
        Fit::All
    }

    /// After any other error, the writer's own check of the widening reports it.
    async fn base_would_round(&self, variable: &str) -> bool {
        let mut wide = self.columns.clone();
        let check = async {
            wide.widen(variable, &DataType::Float64)?;
            match self.base {
                Some(base) => base.latest().await?.check_exact(variable, &wide).await,
                None => Ok(()),
            }
        };
        matches!(check.await, Err(crate::Error::SchemaMismatch(_)))
    }

    fn absorb(&mut self, batch: RecordBatch, siblings: Vec<(String, String)>) -> Result<()> {
        let mut marks: ColumnMarks = numerals(&batch);
        for (column, variable) in siblings {
            let (subject, values) = (format!("{variable} as {column}"), &batch[&column]);
            self.note(&batch, |row| values.is_valid(row), Note::Sibling, &subject);
            marks.entry(column).or_default().sibling_of = Some(variable);
        }
        let before = self.columns.clone();
        (self.columns).absorb(batch.schema_ref(), &marks, Casting::Lossless)?;
        if !before.holds_unchanged(batch.schema_ref()) {
            self.note_text(&batch, &before)?;
        }
        self.beyond_float.extend(variables_beyond_float(&batch));
        self.placed.batches.push(batch);
        Ok(())
    }

    fn note_text(&mut self, batch: &RecordBatch, before: &MergedSchema) -> Result<()> {
        let schema: &Schema = batch.schema_ref();
        for (column, key) in attributes_as_text(schema, before, &self.columns) {
            let field = schema.field_with_name(&column)?;
            let Some((index, _)) = attrs_of(field).find(&key) else {
                continue;
            };
            let values = &attribute_values(field, &batch[&column])[index];
            let is_numeral = |row| Numeral::of_attribute(&key, &values.slice(row, 1)).is_some();
            let has_others = (0..values.len()).any(|row| values.is_valid(row) && !is_numeral(row));
            let is_cause = |row| values.is_valid(row) && !(has_others && is_numeral(row));
            let subject = attribute_name(&column, &key);
            self.note(batch, is_cause, Note::TextAttribute, &subject);
        }
        Ok(())
    }

    fn note(
        &mut self,
        batch: &RecordBatch,
        has: impl Fn(usize) -> bool,
        kind: Note,
        subject: &str,
    ) {
        let keys = batch.column_by_name(names::KEY);
        let keys = keys.into_iter().flat_map(|keys| keys.as_string::<i32>());
        for (_, key) in keys.enumerate().filter(|(row, _)| has(*row)) {
            let mut notes = Notes::default();
            notes.add(kind, subject);
            self.placed.notes.extend(key.map(|key| (key.into(), notes)));
        }
    }
}

fn variables_beyond_float(batch: &RecordBatch) -> impl Iterator<Item = String> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let beyond = columns.filter(|(field, array)| {
        nd::value_type(field.data_type()).is_some_and(DataType::is_integer)
            && Column::new(array as &dyn Array).is_ok_and(|column| {
                !nd::is_exact(&nd::used_items(column.values), &DataType::Float64)
            })
    });
    beyond.map(|(field, _)| field.name().clone())
}
