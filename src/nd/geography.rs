//! Positions on the Earth, in degrees: distances, regions, and the boxes around them.

use std::f64::consts::{FRAC_PI_2, PI};

use geo::indexed::IntervalTreeMultiPolygon;
use geo::orient::Direction;
use geo::{
    BoundingRect, Coord, Distance, HaversineMeasure, Intersects, LineString, MultiPolygon, Orient,
    Point, Polygon, Validation,
};
use wkt::Wkt;

const RADIUS_KM: f64 = 6371.0088;

/// The vertices of a region lie within so many degrees of Greenwich.
pub(crate) const FAR_LONGITUDE: f64 = 720.0;

/// The radians by which a box is wider than its circle: more than any rounding of a distance.
const MARGIN: f64 = 1e-6;

/// A region with more parts has one box around them all.
const MAX_BOXES: usize = 32;

const EAST: [&str; 6] = [
    "degrees_east",
    "degree_east",
    "degrees_e",
    "degree_e",
    "degreese",
    "degreee",
];
const NORTH: [&str; 6] = [
    "degrees_north",
    "degree_north",
    "degrees_n",
    "degree_n",
    "degreesn",
    "degreen",
];

fn is_among(text: &str, all: &[&str]) -> bool {
    all.iter().any(|it| it.eq_ignore_ascii_case(text.trim()))
}

/// One of the two coordinates of a position.
#[derive(Clone, Copy)]
pub(crate) enum Angle {
    Latitude,
    Longitude,
}

impl Angle {
    /// Whether a variable of this name usually is one.
    pub(crate) fn is_named(self, variable: &str) -> bool {
        let usual = match self {
            Self::Latitude => ["lat", "latitude", "nav_lat", "grid_latitude"],
            Self::Longitude => ["lon", "longitude", "nav_lon", "grid_longitude"],
        };
        is_among(variable.rsplit('/').next().unwrap_or(variable), &usual)
    }

    /// Whether CF gives these units to it alone.
    pub(crate) fn has_units(self, units: &str) -> bool {
        match self {
            Self::Latitude => is_among(units, &NORTH),
            Self::Longitude => is_among(units, &EAST),
        }
    }

    /// Whether a variable with these attributes is one, in degrees.
    pub(crate) fn is(self, variable: &str, units: &str, standard_name: &str) -> bool {
        let may_be_degrees = units.is_empty() || units.to_ascii_lowercase().starts_with("deg");
        let is_named = self.is_named(variable) || self.is_named(standard_name);
        self.has_units(units) || (may_be_degrees && is_named)
    }
}

/// The point, unless its latitude is beyond 90 or a number is not finite.
pub(crate) fn position(lat: f64, lon: f64) -> Option<Point> {
    // The index of a region tells −0.0 from 0.0.
    (lat.abs() <= 90.0 && lon.is_finite()).then(|| Point::new(lon + 0.0, lat + 0.0))
}

/// Kilometres along a great circle.
pub(crate) fn distance(from: Point, to: Point) -> f64 {
    HaversineMeasure::new(RADIUS_KM).distance(from, to)
}

/// The least and greatest latitude and longitude of an area. Longitudes hold modulo 360.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub lat: [f64; 2],
    pub lon: [f64; 2],
}

impl Bounds {
    /// Around all points within `km` of `centre`.
    pub(crate) fn near(centre: Point, km: f64) -> Self {
        let (lat, reach) = (centre.y().to_radians(), km.max(0.0) / RADIUS_KM + MARGIN);
        let lon = centre.x().rem_euclid(360.0);
        let has_pole = lat.abs() + reach >= FRAC_PI_2;
        let half_width = match has_pole || centre.x().abs() > FAR_LONGITUDE {
            true => 180.0,
            false => (reach.sin() / lat.cos()).min(1.0).asin().to_degrees(),
        };
        Self {
            lat: [lat - reach, lat + reach].map(|it| it.to_degrees().clamp(-90.0, 90.0)),
            lon: [lon - half_width, lon + half_width],
        }
    }

    /// Around all points that are at least `km` from `centre`.
    pub(crate) fn far(centre: Point, km: f64) -> Self {
        let antipode = Point::new(centre.x() + 180.0, -centre.y());
        Self::near(antipode, PI * RADIUS_KM - km)
    }

    /// Around the parts of a region.
    pub(crate) fn of_region(wkt: &str) -> Result<Vec<Self>, String> {
        let parts = polygons(wkt)?;
        Ok(match parts.0.len() <= MAX_BOXES {
            true => parts
                .iter()
                .filter_map(|it| Self::of(it.bounding_rect()))
                .collect(),
            false => Vec::from_iter(Self::of(parts.bounding_rect())),
        })
    }

    fn of(rect: Option<geo::Rect>) -> Option<Self> {
        rect.map(|rect| Self {
            lat: [rect.min().y, rect.max().y],
            lon: [rect.min().x, rect.max().x],
        })
    }
}

/// Polygons whose edges are straight in longitude and latitude.
pub(crate) struct Region {
    index: IntervalTreeMultiPolygon<f64>,
    bounds: Option<Bounds>,
}

impl Region {
    /// The parts of a multipolygon may overlap.
    pub(crate) fn parse(wkt: &str) -> Result<Self, String> {
        let parts = polygons(wkt)?;
        for part in &parts {
            (part.check_validation()).map_err(|fault| format!("its {fault}"))?;
        }
        // The index counts windings, so holes must run against their shells.
        let parts = parts.orient(Direction::Default);
        Ok(Self {
            index: IntervalTreeMultiPolygon::new(&parts),
            bounds: Bounds::of(parts.bounding_rect()),
        })
    }

    /// Whether the point is inside or on an edge, at any turn of its longitude.
    pub(crate) fn covers(&self, point: Point) -> bool {
        let Some(Bounds { lat, lon }) = self.bounds else {
            return false;
        };
        let (x, y) = match point.x_y() {
            (x, y) if x.abs() > FAR_LONGITUDE => (x.rem_euclid(360.0), y),
            near => near,
        };
        let [first, last] = lon.map(|end| (end - x) / 360.0);
        let turns = (first.floor() as i32..=last.ceil() as i32).map(f64::from);
        let mut xs = turns.map(|turn| x + 360.0 * turn);
        (lat[0]..=lat[1]).contains(&y)
            && xs.any(|x| (lon[0]..=lon[1]).contains(&x) && self.index.intersects(&Coord { x, y }))
    }
}

fn polygons(text: &str) -> Result<MultiPolygon, String> {
    let other_kind = || "it is no POLYGON or MULTIPOLYGON".to_owned();
    // The parser recurses into collections, and ignores whatever follows the last bracket.
    let start: String = text.trim_start().chars().take(12).collect();
    if !start.to_ascii_uppercase().contains("POLYGON") {
        return Err(other_kind());
    }
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i64::from(byte == b'(') - i64::from(byte == b')');
        byte == b')' && depth == 0
    });
    if end.is_some_and(|end| !text[end + 1..].trim().is_empty()) {
        return Err("there is text after its last bracket".into());
    }
    let parsed = text.parse::<Wkt<f64>>();
    let parts = match parsed.map_err(|fault| format!("it is no valid WKT: {fault}"))? {
        Wkt::Polygon(only) => vec![only],
        Wkt::MultiPolygon(parts) => parts.into_inner().0,
        _ => return Err(other_kind()),
    };
    let parts = parts.iter().filter_map(|part| part.rings().split_first());
    let polygon = |(shell, holes): (_, &[_])| {
        let holes: Result<_, String> = holes.iter().map(ring).collect();
        Ok(Polygon::new(ring(shell)?, holes?))
    };
    parts.map(polygon).collect()
}

fn ring(written: &wkt::types::LineString<f64>) -> Result<LineString, String> {
    let vertex = |vertex: &wkt::types::Coord<f64>| {
        let (x, y) = (vertex.x, vertex.y);
        // Published coastlines pass the poles by a rounding error.
        match (y.abs() <= 90.0 + 1e-9, x.abs() <= FAR_LONGITUDE) {
            (true, true) => Ok(Coord::from((x + 0.0, y + 0.0))),
            (false, _) => Err(format!(
                "the latitude {y} is beyond 90; a vertex is written as longitude, then latitude"
            )),
            (_, false) => Err(format!("the longitude {x} is beyond {FAR_LONGITUDE}")),
        }
    };
    let ring: LineString = written
        .coords()
        .iter()
        .map(vertex)
        .collect::<Result<_, _>>()?;
    match ring.is_closed() {
        true => Ok(ring),
        false => Err("a ring is not closed: repeat its first vertex at its end".into()),
    }
}
