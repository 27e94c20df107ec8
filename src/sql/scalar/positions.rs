//! What the functions of latitudes and longitudes share.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::{DataFusionError, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};
use geo::Point;

use super::operands::cast;
use crate::nd::geography::position;
use crate::sql::help::Help;
use crate::table::predicate::{FunctionInfo, StatsUse};

pub(super) fn info(stats: StatsUse) -> FunctionInfo {
    FunctionInfo { reads: None, stats }
}

/// An argument while a query is planned: its type, and its value if that is a constant.
pub(super) type Planned<'a> = (&'a DataType, Option<&'a ScalarValue>);

#[derive(Debug)]
pub(super) struct Geographic {
    pub help: &'static Help,
    pub returns: DataType,
    pub check: fn(&[Planned]) -> Result<()>,
    /// Takes the arguments and the number of rows.
    pub invoke: fn(&[ColumnarValue], usize) -> Result<ArrayRef>,
}

impl Geographic {
    pub(super) fn udf(self) -> Arc<ScalarUDF> {
        Arc::new(ScalarUDF::new_from_impl(Function {
            signature: Signature::user_defined(Volatility::Immutable),
            documentation: self.help.documentation(),
            definition: self,
        }))
    }
}

/// Checks the two arguments of a point.
pub(super) fn check_point(lat: &Planned, lon: &Planned) -> Result<()> {
    for (data_type, _) in [lat, lon] {
        match data_type {
            DataType::Struct(_) | DataType::List(_) => {
                return plan_err!(
                    "a position is two numbers, not arrays; query nd_points, or take an element \
                     with nd_value"
                );
            }
            _ if data_type.is_numeric() || data_type.is_null() => {}
            other => return plan_err!("a position is two numbers, not {other}"),
        }
    }
    match lat.1.map(|it| it.cast_to(&DataType::Float64)).transpose()? {
        Some(ScalarValue::Float64(Some(lat))) if lat.abs() > 90.0 => {
            plan_err!("the latitude {lat} is beyond 90; latitude comes before longitude")
        }
        _ => Ok(()),
    }
}

/// The point in each of so many rows, unless it is missing or none of the Earth's.
pub(super) fn points(
    lat: &ColumnarValue,
    lon: &ColumnarValue,
    rows: usize,
) -> Result<Vec<Option<Point>>> {
    let degrees = |value: &ColumnarValue| -> Result<Float64Array> {
        let floats = cast(&value.to_array(rows)?, &DataType::Float64)?;
        Ok(floats.as_primitive::<Float64Type>().clone())
    };
    let (lat, lon) = (degrees(lat)?, degrees(lon)?);
    let pairs = lat.iter().zip(&lon);
    Ok(pairs.map(|(lat, lon)| position(lat?, lon?)).collect())
}

#[derive(Debug)]
struct Function {
    definition: Geographic,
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

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.definition.returns.clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let types = args.arg_fields.iter().map(|field| field.data_type());
        let planned: Vec<_> = types.zip(args.scalar_arguments.iter().copied()).collect();
        match (self.definition.check)(&planned) {
            Err(DataFusionError::Plan(cause)) => {
                plan_err!("{}: {cause}", self.definition.help.syntax)
            }
            checked => checked
                .map(|()| Field::new(self.name(), self.definition.returns.clone(), true).into()),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok((self.definition.invoke)(&call.args, call.number_rows)?.into())
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.documentation)
    }
}
