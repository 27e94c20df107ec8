//! The aggregate `nd_interp`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, ListArray, StructArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Float64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::logical_expr::function::{
    AccumulatorArgs, AggregateFunctionSimplification, StateFieldsArgs,
};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, Expr, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;

use super::help::Help;

pub(crate) static HELP: Help = Help {
    name: "nd_interp",
    syntax: "nd_interp(y, x, levels)",
    description: "An aggregate: a list of level and value, with y interpolated linearly in x to \
                  each of the levels, and NULL outside the range of x. Rows need no order. Those \
                  with a NULL are ignored, and those with one x are averaged.",
    example: "SELECT _dataset, unnest(nd_interp(TEMP, PRES, [10, 50, 100])) \
              FROM nd_points('data.lance', 'TEMP') GROUP BY _dataset",
};

pub(super) fn function() -> Arc<AggregateUDF> {
    Arc::new(AggregateUDF::new_from_impl(Interp {
        signature: Signature::user_defined(Volatility::Immutable),
        documentation: HELP.documentation(),
    }))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Interp {
    signature: Signature,
    documentation: Documentation,
}

fn floats() -> DataType {
    DataType::new_list(DataType::Float64, true)
}

fn pair() -> Fields {
    let field = |name| Field::new(name, DataType::Float64, true);
    vec![field("level"), field("value")].into()
}

/// The types that the arguments are cast to, or what is wrong with them.
fn accepted(types: &[DataType]) -> Result<Vec<DataType>, String> {
    let [y, x, levels] = types else {
        return Err(format!("it takes 3 arguments, not {}", types.len()));
    };
    let is_number = |it: &DataType| it.is_numeric() || it.is_null();
    for (name, data_type) in [("y", y), ("x", x)] {
        let advice = match data_type {
            _ if is_number(data_type) => continue,
            DataType::Struct(_) | DataType::List(_) => "; query nd_points",
            _ if data_type.is_temporal() => "; date_part('epoch', …) makes seconds of a time",
            _ => "",
        };
        return Err(format!("{name} must be a number, not {data_type}{advice}"));
    }
    let levels = match levels {
        DataType::Dictionary(_, list) if **list == floats() => levels.clone(),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)
            if is_number(item.data_type()) =>
        {
            floats()
        }
        other => return Err(format!("levels must be a list of numbers, not {other}")),
    };
    Ok(vec![DataType::Float64, DataType::Float64, levels])
}

impl AggregateUDFImpl for Interp {
    fn name(&self) -> &str {
        HELP.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    // DataFusion would bury an error from here, so that is left to `return_type`.
    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(accepted(types).unwrap_or_else(|_| types.to_vec()))
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        match accepted(types) {
            Ok(_) => Ok(DataType::new_list(DataType::Struct(pair()), true)),
            Err(cause) => plan_err!("{}: {cause}", HELP.syntax),
        }
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if args.is_distinct {
            return plan_err!("{} does not take DISTINCT", HELP.name);
        }
        let mut curve = Curve::default();
        // Constant levels are known even without a row.
        if let Some(levels) = args
            .exprs
            .last()
            .and_then(|it| it.downcast_ref::<Literal>())
        {
            curve.note_levels(&levels.value().to_array()?)?;
        }
        Ok(Box::new(curve))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |part| Field::new(format_state_name(args.name, part), floats(), true).into();
        Ok(["y", "x", "levels"].map(field).into())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    /// DataFusion repeats a constant for each row. Of a dictionary, it repeats only the key.
    fn simplify(&self) -> Option<AggregateFunctionSimplification> {
        Some(Box::new(|mut call, _| {
            if let Some(Expr::Literal(levels, _)) = call.params.args.last_mut()
                && levels.data_type() == floats()
            {
                *levels = ScalarValue::Dictionary(DataType::Int8.into(), levels.clone().into());
            }
            Ok(Expr::AggregateFunction(call))
        }))
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.documentation)
    }
}

/// The rows of one group.
#[derive(Debug, Default)]
struct Curve {
    /// Each is x and y.
    points: Vec<[f64; 2]>,
    /// NaN stands for NULL.
    levels: Option<Vec<f64>>,
}

impl Curve {
    fn add(&mut self, y: &dyn Array, x: &dyn Array) {
        let (y, x) = (
            y.as_primitive::<Float64Type>(),
            x.as_primitive::<Float64Type>(),
        );
        let pairs = x.iter().zip(y).filter_map(|(x, y)| Some([x? + 0.0, y?]));
        (self.points).extend(pairs.filter(|[x, y]| x.is_finite() && !y.is_nan()));
    }

    fn note_levels(&mut self, column: &ArrayRef) -> Result<()> {
        let Some(coded) = column.as_any_dictionary_opt() else {
            return self.note_lists(column.as_list(), 0..column.len());
        };
        let rows = match coded.values().len() {
            len @ 0..=1 => Vec::from_iter(0..len.min(column.len())),
            _ => coded.normalized_keys(),
        };
        self.note_lists(coded.values().as_list(), rows.into_iter())
    }

    fn note_lists(&mut self, lists: &ListArray, rows: impl Iterator<Item = usize>) -> Result<()> {
        let (items, offsets) = (
            lists.values().as_primitive::<Float64Type>(),
            lists.offsets(),
        );
        let item = |at: i32| match items.is_valid(at as usize) {
            true => items.value(at as usize),
            false => f64::NAN,
        };
        for row in rows.filter(|row| lists.is_valid(*row)) {
            let own = || (offsets[row]..offsets[row + 1]).map(item);
            let known = self.levels.get_or_insert_with(|| own().collect());
            if !own()
                .map(f64::to_bits)
                .eq(known.iter().map(|it| it.to_bits()))
            {
                return exec_err!("{}: the rows of a group have different levels", HELP.name);
            }
        }
        Ok(())
    }
}

/// `knots` ascend in x.
fn interpolate(knots: &[[f64; 2]], level: f64) -> Option<f64> {
    let above = knots.partition_point(|[x, _]| *x < level);
    let [x1, y1] = *knots.get(above)?;
    if x1 == level {
        return Some(y1);
    }
    let [x0, y0] = knots[above.checked_sub(1)?];
    Some((y1 - y0) / (x1 - x0) * (level - x0) + y0)
}

fn list(items: impl Array + 'static) -> ScalarValue {
    SingleRowListArrayBuilder::new(Arc::new(items)).build_list_scalar()
}

impl Accumulator for Curve {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(&values[0], &values[1]);
        self.note_levels(&values[2])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let (ys, xs) = (states[0].as_list::<i32>(), states[1].as_list::<i32>());
        for (y, x) in ys.iter().zip(xs.iter()).filter_map(|(y, x)| y.zip(x)) {
            self.add(&y, &x);
        }
        self.note_levels(&states[2])
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let part = |at: usize| Float64Array::from_iter_values(self.points.iter().map(|it| it[at]));
        let levels = match self.levels.clone() {
            Some(levels) => list(Float64Array::from(levels)),
            None => ScalarValue::try_from(floats())?,
        };
        Ok(vec![list(part(1)), list(part(0)), levels])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let Some(levels) = &self.levels else {
            return ScalarValue::try_from(DataType::new_list(DataType::Struct(pair()), true));
        };
        // By y too, so that a mean does not depend on the order of the rows.
        (self.points).sort_unstable_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        let mean = |same: &[[f64; 2]]| {
            let sum: f64 = same.iter().map(|[_, y]| y).sum();
            [same[0][0], sum / same.len() as f64]
        };
        let knots: Vec<_> = self
            .points
            .chunk_by(|a, b| a[0] == b[0])
            .map(mean)
            .collect();
        let column = |of: &dyn Fn(f64) -> Option<f64>| -> ArrayRef {
            let values = levels.iter().map(|it| of(*it).filter(|it| !it.is_nan()));
            Arc::new(values.collect::<Float64Array>())
        };
        let columns = vec![column(&Some), column(&|level| interpolate(&knots, level))];
        Ok(list(StructArray::try_new(pair(), columns, None)?))
    }

    fn size(&self) -> usize {
        let levels = self.levels.as_ref().map_or(0, Vec::capacity);
        size_of::<Self>() + size_of::<f64>() * (2 * self.points.capacity() + levels)
    }
}
