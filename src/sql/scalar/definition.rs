//! The glue between a function's definition and DataFusion.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{DataFusionError, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ExpressionPlacement, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::nd;
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

#[derive(Debug)]
pub(super) struct Definition {
    pub(super) help: Help,
    pub(super) arity: RangeInclusive<usize>,
    /// The children of the first argument that `invoke` touches. A scan may leave out the others.
    pub(super) reads: Option<&'static [&'static str]>,
    /// Whether stats can rule a dataset out for a test of the result.
    pub(super) stats: StatsUse,
    /// Whether some valid nd value makes it fail. Then it must not be moved below a filter.
    pub(super) fallible: bool,
    /// Checks the types of the arguments, and gives that of the result.
    pub(super) returns: fn(&[DataType]) -> Result<DataType>,
    pub(super) invoke: fn(&[ArrayRef]) -> Result<ArrayRef>,
}

impl Definition {
    pub(super) fn udf(&'static self) -> Arc<ScalarUDF> {
        Arc::new(ScalarUDF::new_from_impl(Function {
            definition: self,
            signature: Signature::user_defined(Volatility::Immutable),
            documentation: self.help.documentation(),
        }))
    }
}

#[derive(Debug)]
struct Function {
    definition: &'static Definition,
    signature: Signature,
    documentation: Documentation,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.definition.help.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    // DataFusion buries an error from here under a list of candidate signatures, so types are
    // checked in `return_type` and the kernels cast their own arguments.
    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let syntax = self.definition.help.syntax;
        if !self.definition.arity.contains(&types.len()) {
            return plan_err!("{syntax} does not take {} arguments", types.len());
        }
        match (self.definition.returns)(types) {
            Err(DataFusionError::Plan(cause)) => plan_err!("{syntax}: {cause}"),
            result => result,
        }
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let types = args.arg_fields.iter().map(|field| field.data_type());
        let result = self.return_type(&types.cloned().collect::<Vec<_>>())?;
        let field = match nd::value_type(&result) {
            Some(values) => {
                nd::variable_field(self.name(), values.clone(), nd::attr_fields(&result))
                    .with_data_type(result)
            }
            None => Field::new(self.name(), result, true),
        };
        Ok(Arc::new(field))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constant = args
            .args
            .iter()
            .all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        let result = (self.definition.invoke)(&ColumnarValue::values_to_arrays(&args.args)?)?;
        Ok(if constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?)
        } else {
            ColumnarValue::Array(result)
        })
    }

    fn placement(&self, args: &[ExpressionPlacement]) -> ExpressionPlacement {
        match args {
            [variable, rest @ ..]
                if !self.definition.fallible
                    && variable.should_push_to_leaves()
                    && rest.iter().all(|a| *a == ExpressionPlacement::Literal) =>
            {
                ExpressionPlacement::MoveTowardsLeafNodes
            }
            _ => ExpressionPlacement::KeepInPlace,
        }
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.documentation)
    }
}
