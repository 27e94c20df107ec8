//! Sorts the conditions of a points scan by how few elements can decide them.

use arrow::array::{ArrayRef, BooleanBufferBuilder, new_null_array};
use arrow::buffer::BooleanBuffer;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;

use super::elements::Elements;
use crate::nd::any::ValueSet;
use crate::nd::batch_of;
use crate::nd::broadcast::Segment;
use crate::sql::physical_plan::pushdown::column_names;
use crate::table::predicate::{Compiler, Condition, FunctionInfo};
use crate::table::scan::{ColumnSource, ViewColumn};
use crate::{Error, Result};

/// The most elements that an expression is evaluated on at once.
const BLOCK: usize = 1 << 16;

/// The conditions that choose among the cells of a dataset.
#[derive(Debug, Default)]
pub(crate) struct CellConditions {
    /// Conditions on one column, which are evaluated before it is broadcast.
    pub(super) on_elements: Vec<(ViewColumn, ElementCondition)>,
    /// All others, which are evaluated on the cells that those leave.
    pub(super) on_cells: Option<(Vec<ViewColumn>, Condition)>,
}

#[derive(Debug)]
pub(super) enum ElementCondition {
    Set(ValueSet),
    Expression(Condition),
}

impl CellConditions {
    /// `sets` and `conjuncts` name `columns`.
    pub(crate) fn new(
        columns: &[ViewColumn],
        sets: Vec<(String, ValueSet)>,
        conjuncts: &[Expr],
        props: &ExecutionProps,
    ) -> Result<Self> {
        let column = |name: &str| {
            let found = columns.iter().find(|column| column.field.name() == name);
            found.ok_or_else(|| Error::Internal(format!("the filter column '{name}' is missing")))
        };
        let schema = ViewColumn::schema(columns);
        let compiler = Compiler {
            schema: &schema,
            functions: FunctionInfo::unknown,
            props,
        };
        // Compiling cuts a struct down to the fields that the condition reads.
        let inputs = |condition: &Condition| -> Result<Vec<ViewColumn>> {
            let fields = condition.schema.fields().iter().cloned();
            let inputs = fields.map(|field| {
                Ok(ViewColumn {
                    source: column(field.name())?.source.clone(),
                    field,
                })
            });
            inputs.collect()
        };

        let mut conditions = Self::default();
        for (name, set) in sets {
            conditions
                .on_elements
                .push((column(&name)?.clone(), ElementCondition::Set(set)));
        }
        let mut groups: Vec<(Option<&str>, Vec<Expr>)> = Vec::new();
        for conjunct in conjuncts {
            let own = match column_names(std::slice::from_ref(conjunct))[..] {
                [only] if is_coarse(column(only)?) => Some(only),
                _ => None,
            };
            match groups.iter_mut().find(|group| group.0 == own) {
                Some(group) => group.1.push(conjunct.clone()),
                None => groups.push((own, vec![conjunct.clone()])),
            }
        }
        for (own, conjuncts) in groups {
            let Some(condition) = compiler.all(&conjuncts)? else {
                continue;
            };
            let mut inputs = inputs(&condition)?;
            match own {
                Some(_) => conditions
                    .on_elements
                    .push((inputs.remove(0), ElementCondition::Expression(condition))),
                None => conditions.on_cells = Some((inputs, condition)),
            }
        }
        Ok(conditions)
    }
}

/// Whether the column has far fewer elements than the anchor has cells.
pub(super) fn is_coarse(column: &ViewColumn) -> bool {
    !matches!(column.source, ColumnSource::Elements { coarse: false, .. })
}

impl ElementCondition {
    /// The outcome for each of `elements`.
    pub(super) fn evaluate(&self, elements: &Elements) -> Result<BooleanBuffer> {
        if let (Self::Set(set), Elements::Values(values)) = (self, elements) {
            return set.mask(values);
        }
        let mut passes = BooleanBufferBuilder::new(elements.len());
        for start in (0..elements.len()).step_by(BLOCK) {
            let len = BLOCK.min(elements.len() - start);
            let block = elements.gather(&[Segment {
                start: Some(start),
                step: 1,
                len,
            }])?;
            passes.append_buffer(&self.evaluate_plain(block)?);
        }
        Ok(passes.finish())
    }

    /// The outcome where a dataset lacks the column.
    pub(super) fn evaluate_null(&self, column: &ViewColumn) -> Result<bool> {
        Ok(self
            .evaluate_plain(new_null_array(column.field.data_type(), 1))?
            .value(0))
    }

    fn evaluate_plain(&self, values: ArrayRef) -> Result<BooleanBuffer> {
        match self {
            Self::Set(set) => set.mask(&values),
            Self::Expression(condition) => {
                let rows = values.len();
                condition.evaluate(&batch_of(condition.schema.clone(), vec![values], rows)?)
            }
        }
    }
}
