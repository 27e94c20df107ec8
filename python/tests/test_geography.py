"""`nd_distance` against a haversine in NumPy, and `nd_within` against shapely."""

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

import lance_nd
from casts import create
from effort import effort
from plans import metric, rows

DATELINE = "POLYGON((170 -10, 190 -10, 190 10, 170 10, 170 -10))"
REGIONS = [
    DATELINE,
    "POLYGON((-190 -10, -190 10, -170 10, -170 -10, -190 -10))",
    "polygon z ((-30 0 1, 20 5 1, 0 40 1, -30 0 1))",
    "POLYGON((-180 70, 180 70, 180 90, -180 90, -180 70))",
    "POLYGON((0 -90, 360 -90, 360 -60, 100 -75, 0 -60, 0 -90))",
    "POLYGON((300 0, 400 0, 400 50, 300 50, 300 0), (350 10, 370 10, 370 30, 350 30, 350 10))",
    "MULTIPOLYGON(((0 0, 30 0, 30 30, 0 0)), ((0 0, 0 20, 40 20, 0 0)), ((-90 -50, -60 -50, "
    "-60 -20, -90 -50)))",
    shapely.MultiPolygon([shapely.box(x, 0, x + 4, 30) for x in range(0, 200, 5)]).wkt,
    "POLYGON EMPTY",
]


def haversine(lat, lon, lat2, lon2):
    lat, lon, lat2, lon2 = (np.radians(np.asarray(it, float)) for it in (lat, lon, lat2, lon2))
    a = np.sin((lat2 - lat) / 2) ** 2 + np.cos(lat) * np.cos(lat2) * np.sin((lon2 - lon) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(np.minimum(a, 1)))


def covered(wkt, lat, lon):
    parts = shapely.get_parts(shapely.from_wkt(wkt))
    lon = np.asarray(lon, float)
    turns = [lon + 360 * turn for turn in range(-4, 5)]
    return np.any([shapely.intersects_xy(it, x, lat) for it in parts for x in turns], axis=0)


@pytest.fixture(scope="module", params=["float64", "float32", "int16"])
def world(request, tmp_path_factory):
    """A position in each dataset, many on edges and poles, in both conventions and past them."""
    rng = np.random.default_rng(3)
    lat = np.concatenate([rng.uniform(-90, 90, 300), rng.integers(-9, 10, 300) * 10])
    lon = np.concatenate([rng.uniform(-180, 360, 300), rng.integers(-40, 90, 300) * 10])
    lat, lon = lat.astype(request.param), lon.astype(request.param)
    datasets = [
        xr.Dataset({"id": ("z", [number]), "lat": y, "lon": x})
        for number, (y, x) in enumerate(zip(lat, lon, strict=True))
    ]
    return create(str(tmp_path_factory.mktemp("world") / "t"), datasets, stats=True).uri, lat, lon


def matching(uri, condition):
    """The ids in both views, which must agree, and the datasets that stats have ruled out."""
    points = f"SELECT id FROM nd_points('{uri}', 'id') WHERE {condition}"
    condition = condition.replace("lat, lon", "nd_min(lat), nd_max(lon)")
    datasets = f"SELECT nd_min(id) FROM nd_datasets('{uri}') WHERE {condition}"
    assert sorted(rows(points)) == sorted(rows(datasets))
    pruned = min(metric(query, "datasets_pruned") for query in (points, datasets))
    return sorted(id for (id,) in rows(points)), pruned


def test_distances():
    rng = np.random.default_rng(0)
    points = pd.DataFrame(rng.uniform(-1, 1, (500, 4)) * [90, 400, 90, 400], columns=list("abcd"))
    points.iloc[:3] = [[90, 0, 90, 77], [10, 20, -10, 200], [5, -170, 5, 190]]
    found = lance_nd.sql("SELECT nd_distance(a, b, c, d) FROM p", {"p": points}).to_arrow()[0]
    np.testing.assert_allclose(found, haversine(*points.T.values), rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("wkt", REGIONS, ids=range(len(REGIONS)))
def test_regions_match_and_prune(world, wkt):
    uri, lat, lon = world
    expected = np.flatnonzero(covered(wkt, lat, lon)).tolist()
    found, pruned = matching(uri, f"nd_within(lat, lon, '{wkt}')")
    assert found == expected
    assert pruned > 400 if expected else "EMPTY" in wkt
    assert len(matching(uri, f"NOT nd_within(lat, lon, '{wkt}')")[0]) == 600 - len(expected)


@pytest.mark.parametrize("seed", range(effort(6, 200)))
def test_circles_match_and_prune(world, seed):
    (uri, lat, lon), rng = world, np.random.default_rng(seed)
    centre = [(90, 0), (-85, 100), (0, 180), (60, -1)][seed] if seed < 4 else None
    y, x = centre or (rng.uniform(-90, 90), rng.uniform(-400, 400))
    km, distances = rng.uniform(1200, 2500), haversine(lat, lon, y, x)
    for condition, expected in [
        (f"nd_distance(lat, lon, {y}, {x}) < {km}", distances < km),
        (f"{km} >= nd_distance({y}, {x}, lat, lon)", distances <= km),
        (f"nd_distance(lat, lon, {y}, {x}) > {20015 - km}", distances > 20015 - km),
        (
            f"nd_distance(lat, lon, {y}, {x}) BETWEEN 500 AND {km}",
            (distances - km <= 0) & (distances >= 500),
        ),
    ]:
        found, pruned = matching(uri, condition)
        assert found == np.flatnonzero(expected).tolist(), condition
        assert pruned > 400, condition


def test_regions_may_be_a_column():
    regions = pd.DataFrame({"wkt": [*REGIONS, None]})
    query = "SELECT nd_within(5, -175, wkt) FROM regions"
    expected = [bool(covered(wkt, 5, -175)) for wkt in REGIONS]
    assert [it for (it,) in rows(query, tables={"regions": regions})] == [*expected, None]


def test_a_long_coastline_is_not_repeated_for_each_row(uri):
    wkt = shapely.Point(0, 0).buffer(30, quad_segs=4000).wkt
    lat, lon = np.random.default_rng(0).uniform(-40, 40, (2, 20_000))
    create(uri, xr.Dataset({"lat": ("obs", lat), "lon": ("obs", lon)}))
    assert len(wkt) * 8192 > 2**31
    query = f"SELECT nd_within(lat, lon, $1) FROM nd_points('{uri}')"
    found = lance_nd.sql(query, params=[wkt]).to_arrow()[0]
    np.testing.assert_array_equal(found, shapely.intersects_xy(shapely.from_wkt(wkt), lon, lat))


def test_a_position_that_is_none_gives_null():
    points = pd.DataFrame({"lat": [90.5, -99999, None, 0, 0], "lon": [0, 0, 0, None, np.inf]})
    query = f"SELECT nd_distance(lat, lon, 0, 0), nd_within(lat, lon, '{DATELINE}') FROM p"
    assert rows(query, tables={"p": points}) == [(None, None)] * 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("nd_distance(lat, lon, 120, 40) < 5", "the latitude 120 is beyond 90"),
        ("nd_distance(-45.5 * 2, 0, lat, lon) < 5", "the latitude -91 is beyond 90"),
        (f"nd_within(91, lon, '{DATELINE}')", "the latitude 91 is beyond 90"),
        ("nd_distance(lat, lon, 1) < 5", "takes 4 arguments, not 3"),
        ("nd_distance(lat, 'east', 1, 2) < 5", "a position is two numbers, not Utf8"),
        ("nd_within(lat, lon, 5)", "wkt must be text"),
        ("nd_within(lat, lon, 'POINT(1 2)')", "no POLYGON or MULTIPOLYGON"),
        ("nd_within(lat, lon, '')", "no POLYGON or MULTIPOLYGON"),
        ("nd_within(lat, lon, repeat('GEOMETRYCOLLECTION(', 100000))", "no POLYGON"),
        ("nd_within(lat, lon, 'POLYGON((0 0, 1 0, 1')", "no valid WKT"),
        ("nd_within(lat, lon, 'POLYGON((0 0, 1 0, 1 1, 0 1))')", "not closed"),
        ("nd_within(lat, lon, 'POLYGON((0 0, 1 0, 0 0))')", "at least 3 distinct points"),
        ("nd_within(lat, lon, 'POLYGON((0 0, 1 1, 1 0, 0 1, 0 0))')", "self-intersection"),
        ("nd_within(lat, lon, 'POLYGON((0 100, 1 0, 1 1, 0 100))')", "longitude, then latitude"),
        ("nd_within(lat, lon, 'POLYGON((0 0, 5e5 0, 1 1, 0 0))')", "500000 is beyond 720"),
        (f"nd_within(lat, lon, '{DATELINE}, {DATELINE}')", "text after its last bracket"),
    ],
)
def test_mistakes_are_errors_even_where_no_row_is_read(uri, call, message):
    create(uri, xr.Dataset({"lat": ("obs", [0.0]), "lon": ("obs", [0.0])}), stats=True)
    with pytest.raises(lance_nd.LanceNdError, match=message):
        rows(f"SELECT lat FROM nd_points('{uri}') WHERE lon > 5 AND {call}")
