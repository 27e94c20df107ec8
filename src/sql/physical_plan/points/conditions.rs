//! Compiles the conditions of a points scan that choose among the cells of a dataset.

use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;

use crate::nd::any::ValueSet;
use crate::sql::physical_plan::formulas::Expression;
use crate::table::predicate::{Compiler, FunctionInfo};
use crate::table::scan::ViewColumn;
use crate::{Error, Result};

#[derive(Debug, Default)]
pub(super) struct CellConditions {
    /// The values that each of these variables must have.
    pub sets: Vec<(ViewColumn, ValueSet)>,
    /// All other conjuncts, each with the columns that it reads.
    pub tests: Vec<(Expression, Vec<ViewColumn>)>,
}

impl CellConditions {
    /// `sets` and `conjuncts` name `columns`.
    pub(super) fn new(
        columns: &[ViewColumn],
        sets: &[(String, ValueSet)],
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
        let mut conditions = Self::default();
        for (name, set) in sets {
            conditions.sets.push((column(name)?.clone(), set.clone()));
        }
        for conjunct in conjuncts {
            let condition = compiler.compile(conjunct.clone())?;
            // Compiling cuts a struct down to the fields that the condition reads.
            let inputs = condition.schema.fields().iter().cloned().map(|field| {
                let source = column(field.name())?.source.clone();
                Ok(ViewColumn { field, source })
            });
            let inputs = inputs.collect::<Result<_>>()?;
            conditions.tests.push((condition.expr, inputs));
        }
        Ok(conditions)
    }
}
