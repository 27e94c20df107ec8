//! `nd_within`

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF};
use foldhash::HashMap;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::operands::{expect_text, texts};
use super::positions::{Geographic, Planned, check_point, points};
use crate::error::printable;
use crate::nd::geography::Region;
use crate::sql::help::Help;

pub(super) static HELP: Help = Help {
    name: "nd_within",
    syntax: "nd_within(lat, lon, wkt)",
    description: "Whether a point is in a POLYGON or MULTIPOLYGON, or on its edge. Vertices are \
                  longitude, then latitude, and edges are straight in both. Longitudes match \
                  modulo 360. NULL where the data has a latitude beyond 90.",
    example: "SELECT nd_within(0, -175, 'POLYGON((170 -10, 190 -10, 190 10, 170 10, 170 -10))')",
};

/// The bytes of text whose regions are kept. A coastline takes far longer to check and index than
/// a batch of points to test.
const CACHED_TEXT: u64 = 16 << 20;

/// Each region counts as at least so many of those bytes.
const LEAST_WEIGHT: u32 = 1 << 10;

/// The characters of a faulty region that an error shows.
const SHOWN: usize = 40;

pub(super) fn function() -> Arc<ScalarUDF> {
    let definition = Geographic {
        help: &HELP,
        returns: DataType::Boolean,
        check,
        invoke,
    };
    definition.udf()
}

fn region(wkt: &str) -> Result<Arc<Region>, String> {
    static REGIONS: LazyLock<Cache<String, Arc<Region>>> = LazyLock::new(|| {
        let weight = |text: &String| {
            text.len()
                .clamp(LEAST_WEIGHT as usize, CACHED_TEXT as usize)
        };
        let cache = Cache::builder().weigher(move |text, _| weight(text) as u32);
        let cache = cache.eviction_policy(EvictionPolicy::lru());
        cache.max_capacity(CACHED_TEXT).build()
    });
    let region = REGIONS.try_get_with_by_ref(wkt, || Region::parse(wkt).map(Arc::new));
    region.map_err(|fault| {
        let start: String = wkt.chars().take(SHOWN).collect();
        let rest = if start.len() < wkt.len() { "…" } else { "" };
        format!("'{}{rest}' is no valid polygon: {fault}", printable(&start))
    })
}

fn check(arguments: &[Planned]) -> Result<()> {
    let [lat, lon, (data_type, wkt)] = arguments else {
        return plan_err!("it takes 3 arguments, not {}", arguments.len());
    };
    check_point(lat, lon)?;
    expect_text(data_type, "wkt")?;
    if let Some(wkt) = wkt.and_then(|it| it.try_as_str()?) {
        region(wkt).map_err(|fault| plan_datafusion_err!("{fault}"))?;
    }
    Ok(())
}

fn invoke(args: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
    let points = points(&args[0], &args[1], rows)?;
    // A constant is not repeated for each row: it may be megabytes long.
    let (wkts, step) = match &args[2] {
        ColumnarValue::Scalar(wkt) => (texts(&wkt.to_array()?)?, 0),
        ColumnarValue::Array(wkts) => (texts(wkts)?, 1),
    };
    let (mut known, mut regions) = (HashMap::default(), Vec::with_capacity(wkts.len()));
    for wkt in &wkts {
        if let Some(wkt) = wkt.filter(|wkt| !known.contains_key(wkt)) {
            let parsed = region(wkt).map_err(|it| exec_datafusion_err!("{}: {it}", HELP.name))?;
            known.insert(wkt, parsed);
        }
        regions.push(wkt.map(|wkt| known[wkt].clone()));
    }
    let points = points.into_iter().enumerate();
    let inside = points.map(|(row, point)| Some(regions[row * step].as_ref()?.covers(point?)));
    Ok(Arc::new(inside.collect::<BooleanArray>()))
}
