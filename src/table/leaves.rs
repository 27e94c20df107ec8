//! The parts of a table's columns that a reader needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use serde::{Deserialize, Serialize};

use crate::nd::{self, DIM_SIZES};

/// A set of paths into struct columns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Leaves {
    /// Everything below this node is needed.
    whole: bool,
    /// It matters where this node is null.
    presence: bool,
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

    /// Adds what evaluating `expr` needs.
    pub fn add_expr(&mut self, expr: &Expr) {
        // The closure never fails.
        let _ = expr.apply(|expr| {
            if let Expr::IsNull(inner) | Expr::IsNotNull(inner) = expr
                && let Expr::Column(column) = inner.as_ref()
            {
                self.child(&column.name).presence = true;
            } else if let Some(path) = field_path(expr) {
                self.add(&path);
            } else {
                return Ok(TreeNodeRecursion::Continue);
            }
            Ok(TreeNodeRecursion::Jump)
        });
    }

    /// The columns of `full` that are needed, in its order, each struct cut down to what is.
    pub fn schema(&self, full: &Schema) -> SchemaRef {
        Arc::new(Schema::new(self.narrow(full.fields())))
    }

    /// The same for fields that are not in a schema.
    pub fn narrow(&self, fields: &[FieldRef]) -> Fields {
        let narrowed = fields.iter().filter_map(|field| {
            let node = self.children.get(field.name())?;
            node.narrow_field(field)
        });
        narrowed.collect()
    }

    fn narrow_field(&self, field: &FieldRef) -> Option<FieldRef> {
        let children = match field.data_type() {
            DataType::Struct(children) if !self.whole => children,
            _ => return Some(field.clone()),
        };
        let kept = match self.presence {
            false => self.narrow(children),
            // The smallest leaf that every file with this variable has.
            true if nd::is_variable(field) => {
                let mut with_sizes = self.clone();
                with_sizes.add(&[DIM_SIZES]);
                with_sizes.narrow(children)
            }
            true => return Some(field.clone()),
        };
        (!kept.is_empty())
            .then(|| Arc::new(Field::clone(field).with_data_type(DataType::Struct(kept))))
    }
}

/// The column and the struct fields that `expr` names, if it does nothing else.
pub(crate) fn field_path(expr: &Expr) -> Option<Vec<&str>> {
    match expr {
        Expr::Column(column) => Some(vec![&column.name]),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (parent, names) = call.args.split_first()?;
            let mut path = field_path(parent)?;
            for name in names {
                path.push(name.as_literal()?.try_as_str()??);
            }
            Some(path)
        }
        _ => None,
    }
}
