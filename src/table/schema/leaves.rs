//! The parts of a table's columns that a reader needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

/// A set of paths into struct columns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Leaves {
    /// Everything below this node is needed.
    whole: bool,
    children: BTreeMap<String, Leaves>,
}

impl Leaves {
    fn child(&mut self, name: &str) -> &mut Self {
        self.children.entry(name.into()).or_default()
    }

    fn node(&mut self, path: &[impl AsRef<str>]) -> &mut Self {
        path.iter()
            .fold(self, |node, name| node.child(name.as_ref()))
    }

    /// Adds the field at `path`, with all below it.
    pub fn add(&mut self, path: &[impl AsRef<str>]) {
        self.node(path).whole = true;
    }

    /// Adds exactly the leaves of `fields`.
    pub fn add_fields(&mut self, fields: &Fields) {
        for field in fields {
            let node = self.child(field.name());
            match field.data_type() {
                DataType::Struct(children) => node.add_fields(children),
                _ => node.whole = true,
            }
        }
    }

    /// The columns of `full` that are needed, in its order, each struct cut down to what is.
    pub fn schema(&self, full: &Schema) -> SchemaRef {
        Arc::new(Schema::new(self.select(full.fields())))
    }

    /// The same for fields that are not in a schema.
    pub fn select(&self, fields: &[FieldRef]) -> Fields {
        let selected = fields.iter().filter_map(|field| {
            let node = self.children.get(field.name())?;
            node.select_in(field)
        });
        selected.collect()
    }

    fn select_in(&self, field: &FieldRef) -> Option<FieldRef> {
        let children = match field.data_type() {
            DataType::Struct(children) if !self.whole => children,
            _ => return Some(field.clone()),
        };
        let kept = self.select(children);
        (!kept.is_empty())
            .then(|| Arc::new(Field::clone(field).with_data_type(DataType::Struct(kept))))
    }
}

/// `field` with only the leaves under those `paths` that start with its name. Without such a
/// path it stays whole.
pub(crate) fn with_leaves(field: &FieldRef, paths: &[Vec<&str>]) -> FieldRef {
    let mut leaves = Leaves::default();
    for path in paths.iter().filter(|path| path[0] == field.name()) {
        leaves.add(path);
    }
    let narrowed = leaves.select(std::slice::from_ref(field));
    narrowed.first().unwrap_or(field).clone()
}
