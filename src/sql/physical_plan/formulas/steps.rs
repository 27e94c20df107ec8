//! Takes expressions apart into steps, of which equal ones are shared.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::expressions::{CaseExpr, CastExpr, Column};

use super::choice::{is_eager, with_tests_in_branches};
use super::extent::Extent;
use super::inspect::{Expression, columns_of, is_small, repeats};
use super::kernels::with_fast_rounding;
use crate::Result;
use crate::table::scan::ViewColumn;

/// The expressions of one scan, and the columns that they read.
#[derive(Debug, Default)]
pub(crate) struct Formulas {
    pub columns: Vec<ViewColumn>,
    pub(super) steps: Vec<Step>,
}

#[derive(Debug)]
pub(super) struct Step {
    pub action: Action,
    /// Earlier steps.
    pub arguments: Vec<usize>,
    pub extent: Extent,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Read(usize),
    /// An expression whose columns are the arguments, which the schema describes.
    Call(Expression, SchemaRef),
    /// The arguments are each `WHEN` with its `THEN`, and perhaps an `ELSE`.
    Choose,
    /// From float32 to float64, which Arrow does one value at a time.
    Widen,
}

/// One of the expressions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formula {
    pub(super) step: usize,
    /// The step that computes it as it was written, from its columns.
    pub(super) whole: usize,
}

/// What the columns of an expression refer to.
pub(crate) struct Inputs<'a> {
    pub columns: &'a [ViewColumn],
    pub schema: SchemaRef,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(columns: &'a [ViewColumn]) -> Self {
        let schema = ViewColumn::schema(columns);
        Self { columns, schema }
    }
}

impl Formulas {
    /// No expressions yet, with the columns numbered as here.
    pub(crate) fn with_same_columns(&self) -> Self {
        Self {
            columns: self.columns.clone(),
            steps: Vec::new(),
        }
    }

    /// The position of `column`, which is to be read.
    pub(crate) fn column(&mut self, column: &ViewColumn) -> usize {
        let known = self.columns.iter().position(|known| known == column);
        known.unwrap_or_else(|| {
            self.columns.push(column.clone());
            self.columns.len() - 1
        })
    }

    /// Adds an expression over `inputs`.
    pub(crate) fn add(&mut self, expr: &Expression, inputs: &Inputs) -> Result<Formula> {
        let is_column = |part: &Expression| part.is::<Column>();
        let whole = self.call(expr, inputs, &is_column)?;
        if !is_small(expr) {
            return Ok(Formula { step: whole, whole });
        }
        let expr = with_fast_rounding(expr.clone(), &inputs.schema)?;
        let step = self.step(&with_tests_in_branches(expr, &inputs.schema)?, inputs)?;
        Ok(Formula { step, whole })
    }

    /// What all of `formulas` vary with.
    pub(crate) fn extent(&self, formulas: &[Formula]) -> Extent {
        Extent::union(formulas.iter().map(|it| &self.steps[it.step].extent))
    }

    fn step(&mut self, expr: &Expression, inputs: &Inputs) -> Result<usize> {
        let Inputs { columns, schema } = inputs;
        if let Some(column) = expr.downcast_ref::<Column>() {
            let position = self.column(&columns[column.index()]);
            return Ok(self.shared(Action::Read(position), Vec::new()));
        }
        if let Some(cast) = expr.downcast_ref::<CastExpr>()
            && *cast.cast_type() == DataType::Float64
            && cast.expr().data_type(schema)? == DataType::Float32
        {
            let narrow = self.step(cast.expr(), inputs)?;
            return Ok(self.shared(Action::Widen, vec![narrow]));
        }
        let Some(case) = expr.downcast_ref::<CaseExpr>() else {
            return self.call(expr, inputs, &|part| {
                !Arc::ptr_eq(part, expr) && !columns_of(part).is_empty()
            });
        };
        // DataFusion computes a branch only where it is taken.
        if repeats(expr, columns) {
            return self.call(expr, inputs, &|part| part.is::<Column>());
        } else if !is_eager(case, columns, schema)? {
            let is_shared = |part: &Expression| part.is::<Column>() || repeats(part, columns);
            return self.call(expr, inputs, &is_shared);
        }
        let whens = case.when_then_expr().iter();
        let parts = whens.flat_map(|(when, then)| [when, then]);
        let parts = parts.chain(case.else_expr());
        let arguments = parts.map(|part| self.step(part, inputs));
        let arguments = arguments.collect::<Result<_>>()?;
        Ok(self.shared(Action::Choose, arguments))
    }

    /// The step that computes `expr` from its largest parts that are arguments.
    fn call(
        &mut self,
        expr: &Expression,
        inputs: &Inputs,
        is_argument: &dyn Fn(&Expression) -> bool,
    ) -> Result<usize> {
        let (mut arguments, mut fields) = (Vec::new(), Vec::<Field>::new());
        let call = expr.clone().transform_down(|part| {
            if !is_argument(&part) {
                return Ok(Transformed::no(part));
            }
            let step = self.step(&part, inputs)?;
            let position = arguments.iter().position(|known| *known == step);
            let position = position.unwrap_or(arguments.len());
            if position == arguments.len() {
                let field = part.return_field(&inputs.schema)?.as_ref().clone();
                fields.push(field.with_name(position.to_string()).with_nullable(true));
                arguments.push(step);
            }
            let column: Expression = Arc::new(Column::new(fields[position].name(), position));
            Ok(Transformed::new(column, true, TreeNodeRecursion::Jump))
        })?;
        let action = Action::Call(call.data, Schema::new(fields).into());
        Ok(self.shared(action, arguments))
    }

    fn shared(&mut self, action: Action, arguments: Vec<usize>) -> usize {
        let is_same = |step: &Step| {
            step.arguments == arguments
                && match (&step.action, &action) {
                    (Action::Read(known), Action::Read(new)) => known == new,
                    (Action::Call(known, _), Action::Call(new, _)) => known == new,
                    (Action::Choose, Action::Choose) | (Action::Widen, Action::Widen) => true,
                    _ => false,
                }
        };
        if let Some(known) = self.steps.iter().position(is_same) {
            return known;
        }
        let extent = match action {
            Action::Read(column) => Extent::of_column(column, &self.columns[column]),
            _ => Extent::union(arguments.iter().map(|step| &self.steps[*step].extent)),
        };
        self.steps.push(Step {
            action,
            arguments,
            extent,
        });
        self.steps.len() - 1
    }
}
