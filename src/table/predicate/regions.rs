//! What a test of a distance or of a region implies about latitudes and longitudes.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, ident, lit};

use super::element_test::ElementTest;
use super::functions::StatsUse;
use super::stats_filter::StatsFilter;
use super::translate::Translator;
use crate::nd::any::{Comparison, Literal, Order, ValueSet};
use crate::nd::geography::{Bounds, FAR_LONGITUDE, position};

/// Degrees that cover the rounding of a turn that is added to a longitude.
const MARGIN: f64 = 1e-9;

impl Translator<'_> {
    pub(super) fn region_test(&self, expr: &Expr) -> Option<StatsFilter> {
        let ([lat, lon], boxes) = match (expr, self.arguments(expr, StatsUse::Within)) {
            (Expr::IsTrue(inner), _) => return self.region_test(inner),
            (_, Some([lat, lon, wkt])) => {
                let wkt = wkt.as_literal()?.try_as_str()??;
                ([lat, lon], Bounds::of_region(wkt).ok()?)
            }
            _ => self.distance_test(expr)?,
        };
        let inside = |bounds: &Bounds| {
            let sides = [(lat, bounds.lat, false), (lon, bounds.lon, true)];
            let sides = sides.map(|(side, ends, wraps)| self.between(side, ends, wraps));
            StatsFilter::and(sides.map(Option::unwrap_or_default).into())
        };
        (!boxes.is_empty()).then(|| StatsFilter::or(boxes.iter().map(inside).collect()))
    }

    /// The point whose distance from a constant one is bounded, and where it can lie.
    fn distance_test<'e>(&self, expr: &'e Expr) -> Option<([&'e Expr; 2], Vec<Bounds>)> {
        let call = |side| self.arguments(side, StatsUse::Distance);
        let ([lat, lon, lat2, lon2], test, operands) = ElementTest::find(expr, call)? else {
            return None;
        };
        let constant = |lat, lon| position(number(lat)?, number(lon)?);
        let (point, centre) = match constant(lat2, lon2) {
            Some(centre) => ([lat, lon], centre),
            None => ([lat2, lon2], constant(lat, lon)?),
        };
        let km = number(operands.last()?).filter(|km| km.is_finite())?;
        let bounds = match test {
            ElementTest::Compare(Comparison::Lt | Comparison::LtEq | Comparison::Eq)
            | ElementTest::Between { negated: false } => Bounds::near(centre, km),
            ElementTest::Compare(Comparison::Gt | Comparison::GtEq) => Bounds::far(centre, km),
            _ => return None,
        };
        Some((point, vec![bounds]))
    }

    /// `angle` is from `low` to `high`, and with `wraps` modulo 360.
    fn between(&self, angle: &Expr, [low, high]: [f64; 2], wraps: bool) -> Option<StatsFilter> {
        let variable = self.element_of(angle)?;
        let value_type = self.value_type(variable).filter(|it| it.is_numeric())?;
        let range = |low: f64, high: f64| {
            let side = |comparison, end| {
                ValueSet::compare(value_type, comparison, &Literal::Float(end), Order::Ieee).ok()
            };
            let from_low = side(Comparison::GtEq, low - MARGIN)?;
            Some(from_low.intersection(&side(Comparison::LtEq, high + MARGIN)?))
        };
        let set = match wraps {
            false => range(low, high)?,
            true if high - low >= 360.0 => return None,
            true => {
                let far = range(-FAR_LONGITUDE, FAR_LONGITUDE)?.complement();
                let mut turns = (-4..=4).map(|turn| 360.0 * f64::from(turn));
                turns.try_fold(far, |set, by| Some(set.union(&range(low + by, high + by)?)))?
            }
        };
        let shown = |end: f64| lit((end * 100.0).round() / 100.0);
        let source = ident(variable).between(shown(low), shown(high));
        Some(self.bounds(variable, set, false, source))
    }
}

fn number(expr: &Expr) -> Option<f64> {
    let value = expr.as_literal().filter(|it| it.data_type().is_numeric())?;
    match value.cast_to(&DataType::Float64).ok()? {
        ScalarValue::Float64(number) => number,
        _ => None,
    }
}
