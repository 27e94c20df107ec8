//! `nd_any`: whether some element of a variable passes a test.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result as DataFusionResult, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ExpressionPlacement, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::nd::any::Order;
use crate::nd::{self, VALUES};
use crate::sql::help::Help;
use crate::table::predicate::{ElementTest, FunctionInfo, StatsUse};
use crate::{Error, Result};

pub(super) const NAME: &str = "nd_any";

pub(super) const INFO: FunctionInfo = FunctionInfo {
    reads: Some(&[VALUES]),
    stats: StatsUse::TestsElements,
};

const HELP: Help = Help {
    name: NAME,
    syntax: "nd_any(variable, test, value...)",
    description: "Whether some element passes the test: '=', '!=', '<', '<=', '>', '>=', \
        'between', 'not between', 'in' or 'not in'. NaN and null elements never do, and an absent \
        variable gives NULL. Floats compare as float64.",
    example: "SELECT count(*) FROM nd_datasets('argo.lance') WHERE nd_any(TEMP, 'between', 17, 18)",
};

pub(crate) fn any_function() -> Arc<ScalarUDF> {
    static FUNCTION: LazyLock<Arc<ScalarUDF>> = LazyLock::new(|| {
        let signature = Signature::user_defined(Volatility::Immutable);
        Arc::new(NdAny { signature }.into())
    });
    FUNCTION.clone()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct NdAny {
    signature: Signature,
}

impl ScalarUDFImpl for NdAny {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, arg_types: &[DataType]) -> DataFusionResult<Vec<DataType>> {
        Ok(arg_types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(DataType::Boolean)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> DataFusionResult<FieldRef> {
        check(&args).map_err(|error| error.about(NAME))?;
        Ok(Arc::new(Field::new(NAME, DataType::Boolean, true)))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let found = evaluate(&args.args, args.number_rows);
        Ok(ColumnarValue::Array(
            found.map_err(|error| error.about(NAME))?,
        ))
    }

    fn placement(&self, args: &[ExpressionPlacement]) -> ExpressionPlacement {
        match args {
            [variable, rest @ ..]
                if variable.should_push_to_leaves()
                    && rest.iter().all(|arg| *arg == ExpressionPlacement::Literal) =>
            {
                ExpressionPlacement::MoveTowardsLeafNodes
            }
            _ => ExpressionPlacement::KeepInPlace,
        }
    }

    fn documentation(&self) -> Option<&Documentation> {
        static DOCUMENTATION: LazyLock<Documentation> = LazyLock::new(|| HELP.documentation());
        Some(&DOCUMENTATION)
    }
}

fn misuse() -> Error {
    let usage = HELP.syntax;
    Error::InvalidArgument(format!(
        "expected an nd variable, a test and values, as in {usage}"
    ))
}

/// Refuses at planning what would fail on every row, since stats may spare every row the test.
fn check(args: &ReturnFieldArgs) -> Result<()> {
    let ([variable, _, _, ..], [_, name, operands @ ..]) = (args.arg_fields, args.scalar_arguments)
    else {
        return Err(misuse());
    };
    let value_type = match variable.data_type() {
        DataType::List(item) => item.data_type(),
        other => nd::value_type(other).ok_or_else(misuse)?,
    };
    if let Some(name) = name {
        let name = name.try_as_str().flatten().ok_or_else(misuse)?;
        let test = ElementTest::from_name(name, operands.len())?;
        let operands: Option<Vec<_>> = operands.iter().map(|operand| operand.cloned()).collect();
        if let Some(operands) = operands {
            test.passing(value_type, &operands, Order::Ieee)?;
        }
    }
    Ok(())
}

fn evaluate(args: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
    let (variable, test) = args.split_first().ok_or_else(misuse)?;
    let lists = value_lists(&variable.to_array(rows)?)?;
    let test_at = |row| -> DataFusionResult<Vec<ScalarValue>> {
        let value = |arg: &ColumnarValue| match arg {
            ColumnarValue::Scalar(value) => Ok(value.clone()),
            ColumnarValue::Array(values) => ScalarValue::try_from_array(values, row),
        };
        test.iter().map(value).collect()
    };
    // The FFI turns constants into arrays, so rows with equal arguments are tested together.
    let constant = test
        .iter()
        .all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
    let mut found = Vec::with_capacity(rows);
    while found.len() < rows {
        let (start, test) = (found.len(), test_at(found.len())?);
        let mut end = if constant { rows } else { start + 1 };
        while end < rows && test_at(end)? == test {
            end += 1;
        }
        let (name, operands) = test.split_first().ok_or_else(misuse)?;
        let name = name.try_as_str().flatten().ok_or_else(misuse)?;
        let test = ElementTest::from_name(name, operands.len())?;
        match test.passing(&lists.value_type(), operands, Order::Ieee)? {
            Some(set) => found.extend(&set.any(&lists.slice(start, end - start))?),
            None => found.resize(end, None),
        }
    }
    Ok(Arc::new(BooleanArray::from(found)))
}

/// The values of a variable, null where it is absent.
fn value_lists(variable: &ArrayRef) -> Result<ListArray> {
    let values = match variable.as_struct_opt() {
        Some(children) => children.column_by_name(VALUES).ok_or_else(misuse)?,
        None => variable,
    };
    let (item, offsets, values, nulls) = values
        .as_list_opt()
        .ok_or_else(misuse)?
        .clone()
        .into_parts();
    let nulls = NullBuffer::union(nulls.as_ref(), variable.nulls());
    Ok(ListArray::try_new(item, offsets, values, nulls)?)
}
