//! `nd_distance`

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF};

use super::positions::{Geographic, Planned, check_point, points};
use crate::nd::geography::distance;
use crate::sql::help::Help;

pub(super) static HELP: Help = Help {
    name: "nd_distance",
    syntax: "nd_distance(lat, lon, lat2, lon2)",
    description: "The kilometres between two points, on a sphere of radius 6371.0088. NULL where \
                  the data has a latitude beyond 90.",
    example: "SELECT nd_distance(52.4, 4.9, -33.9, 151.2)",
};

pub(super) fn function() -> Arc<ScalarUDF> {
    let definition = Geographic {
        help: &HELP,
        returns: DataType::Float64,
        check,
        invoke,
    };
    definition.udf()
}

fn check(arguments: &[Planned]) -> Result<()> {
    let [lat, lon, lat2, lon2] = arguments else {
        return plan_err!("it takes 4 arguments, not {}", arguments.len());
    };
    check_point(lat, lon).and(check_point(lat2, lon2))
}

fn invoke(args: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
    let from = points(&args[0], &args[1], rows)?.into_iter();
    let pairs = from.zip(points(&args[2], &args[3], rows)?);
    let distances = pairs.map(|(from, to)| Some(distance(from?, to?)).filter(|km| !km.is_nan()));
    Ok(Arc::new(distances.collect::<Float64Array>()))
}
