"""`nd_sample` against xarray's `sel(method="nearest")`."""

import datetime

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr

import lance_nd
from casts import append, create
from effort import effort
from plans import plan, rows

START = np.datetime64("2020", "ns")


def grid(lon=(0, 90, 180, 270), lat=(-30, 0, 30), days=(0, 1, 2, 3), seed=0):
    coords = {"time": START + np.array(days, "m8[D]"), "lat": np.array(lat), "lon": np.array(lon)}
    values = np.random.default_rng(seed).normal(size=[len(it) for it in coords.values()])
    return xr.Dataset({"sst": (list(coords), values)}, coords)


def sampled(uri, points, options="", variable="sst", **arguments):
    points = pd.DataFrame(points).rename_axis("number").reset_index()
    query = f"SELECT * FROM nd_sample('{uri}', '{variable}', 'SELECT * FROM p'{options})"
    found = lance_nd.sql(f"{query} ORDER BY number", {"p": points}, **arguments).to_pandas()
    pd.testing.assert_frame_equal(found.drop(columns=variable), points, check_dtype=False)
    return found[variable].to_numpy()


def selected(dataset, points):
    wanted = {name: xr.DataArray(np.asarray(values), dims="p") for name, values in points.items()}
    return dataset["sst"].sel(wanted, method="nearest").values


def random_grid(rng, kind, days=(0, 60)):
    """An uneven grid with missing cells, and its tiles in any order."""

    def uneven(low, high, size):
        return np.sort(rng.choice(np.arange(low, high), size, replace=False))

    lat = uneven(-80, 80, 9)[:: rng.choice([1, -1])].astype(kind)
    whole = grid(uneven(100, 200, 11).astype(kind), lat, uneven(*days, 7), rng)
    whole["sst"] = whole["sst"].where(whole["sst"] < 1)
    tiles = [whole]
    for dim, size in whole.sizes.items():
        step = rng.integers(1 + (dim != "time"), size + 3)
        starts = range(0, size, step)
        tiles = [it.isel({dim: slice(at, at + step)}) for it in tiles for at in starts]
    return whole, [
        tiles[at].transpose(*rng.permutation(list(whole.dims)))
        for at in rng.permutation(len(tiles))
    ]


@pytest.mark.parametrize("seed", range(effort(8, 300)))
def test_a_grid_that_is_split_in_time_and_space(uri, seed):
    rng = np.random.default_rng(seed)
    whole, tiles = random_grid(rng, rng.choice(["float32", "float64", "int16"]))
    stale = whole.assign(sst=whole["sst"] + 1).assign_attrs(stale=1)
    create(uri, [*tiles[::2], stale], stats=bool(seed % 2))
    append(uri, [xr.Dataset({"other": 1}), *tiles[1::2]]).delete("__global_attrs__.stale = 1")
    # Halves meet the ties between two cells.
    points = {
        "lon": rng.integers(160, 440, 300) / 2,
        "time": START + (rng.integers(-10, 130, 300) * 12).astype("m8[h]"),
        "lat": rng.integers(-180, 181, 300) / 2,
    }
    found = sampled(uri, points, settings={"batch_size": 8})
    np.testing.assert_array_equal(found, selected(whole, points))


@pytest.mark.parametrize(
    "lon", [np.arange(5, 360, 10), np.arange(-180, 180, 10), np.arange(-20, 21, 10)]
)
def test_longitudes_wrap(uri, lon):
    whole = grid(lon)
    create(uri, [whole.isel(lon=slice(2)), whole.isel(lon=slice(2, None))])
    wanted = np.random.default_rng(0).uniform(-720, 720, 400)
    nearest = np.abs((wanted[:, None] - lon + 180) % 360 - 180).argmin(axis=1)
    found = sampled(uri, {"time": START, "lat": 0, "lon": wanted})
    np.testing.assert_array_equal(found, whole["sst"].values[0, 1, nearest])


def test_datasets_may_differ_in_their_convention(uri):
    early, late = grid(days=[0]), grid((-180, -90, 0, 90), days=[1], seed=1)
    create(uri, [early, late])
    found = sampled(uri, {"time": START + np.array([0, 1], "m8[D]"), "lat": 0, "lon": [-80, 260]})
    assert found.tolist() == [early["sst"][0, 1, 3], late["sst"][0, 1, 1]]


@pytest.mark.parametrize(
    ("name", "attrs", "position"),
    [("x", {"units": "degrees_east"}, 0), ("x", {"units": "m"}, 3), ("lon", {"units": "km"}, 3)],
)
def test_a_longitude_is_known_by_its_units(uri, name, attrs, position):
    create(uri, xr.Dataset({"sst": ("i", np.arange(4)), name: ("i", [0, 90, 180, 270], attrs)}))
    assert sampled(uri, {name: [350]}).tolist() == [position]


def test_tolerances_and_missing_positions(uri):
    whole = grid()
    create(uri, whole)
    hours = np.array([6, 7, 0, 0, 0, 0, "NaT", 0], "m8[h]")
    points = {
        "time": START + hours,
        "lat": [2, 0, 2.1, 0, 0, None, 0, 0],
        "lon": [0, 0, 0, 359, 358, 0, 0, np.inf],
    }
    options = ", {'tolerance': {'time': INTERVAL '6 hours', 'lat': 2, 'lon': 1.5}}"
    value = whole["sst"].values[0, 1, 0]
    expected = [value, np.nan, np.nan, value, np.nan, np.nan, np.nan, np.nan]
    np.testing.assert_array_equal(sampled(uri, points, options), expected)
    given = {"tolerance": {"time": datetime.timedelta(hours=6), "lat": 2, "lon": 1.5}}
    np.testing.assert_array_equal(sampled(uri, points, ", $1", params=[given]), expected)
    assert np.isnan(sampled(uri, {"time": START, "lat": [90.5], "lon": 0})).all()


@pytest.mark.parametrize(
    "time",
    ["'2020-01-03'", "DATE '2020-01-03'", "CAST('2020-01-03T20:00:00+10:00' AS TIMESTAMPTZ)"],
)
def test_forms_of_a_time(uri, time):
    create(uri, grid())
    point = f"SELECT {time} AS time, 0 AS lat, 0 AS lon"
    query = f"SELECT sst FROM nd_sample('{uri}', 'sst', $$ {point} $$)"
    assert rows(query) == [(grid()["sst"][2, 1, 0],)]


def test_scalar_text_and_unnamed_dimensions(uri):
    whole = grid().expand_dims(member=["r1", "r2"], depth=[0.0])
    whole["sst"] = whole["sst"] * xr.DataArray([1, 2], dims="member")
    create(uri, [whole.isel(time=day).assign(number=day) for day in range(4)])
    points = {"member": ["r2", "r1", "r3"], "time": whole["time"].values[1:], "lat": 0, "lon": 0}
    expected = [whole["sst"][1, 0, 1, 1, 0], whole["sst"][0, 0, 2, 1, 0], np.nan]
    np.testing.assert_array_equal(sampled(uri, points), expected)


@pytest.mark.parametrize("kind", ["int8", "bool", "U2", "M8[s]", "float16"])
def test_any_type_of_value(uri, kind):
    values = (np.arange(5000) % 7).astype(kind)
    create(uri, xr.Dataset({"sst": ("x", values)}, {"x": np.arange(5000)}))
    wanted = [4999, 3, 3, 0, 2000]
    np.testing.assert_array_equal(sampled(uri, {"x": wanted}).astype(kind), values[wanted])


def test_datasets_on_unlike_grids_are_each_matched_on_their_own(uri):
    tenths = np.arange(0, 3600, dtype="float32") / 10
    datasets = [
        grid(tenths, days=[0, 1]),
        grid(tenths - 180, days=[2, 3], seed=1),
        grid(np.arange(0, 360, 7, "float32"), lat=(-20, 5, 20), days=[4, 5], seed=2),
    ]
    create(uri, datasets)
    rng = np.random.default_rng(0)
    for dataset in datasets:
        lon = rng.uniform(dataset["lon"].min(), dataset["lon"].max(), 200)
        points = {
            "time": rng.choice(dataset["time"], 200),
            "lat": rng.uniform(-25, 25, 200),
            "lon": lon,
        }
        np.testing.assert_array_equal(sampled(uri, points), selected(dataset, points))


@pytest.mark.parametrize("seed", range(effort(8, 300)))
def test_a_grid_that_is_split_and_changes_over_time(uri, seed):
    rng = np.random.default_rng(seed)
    periods = [random_grid(rng, "float64", (start, start + 20)) for start in (0, 20, 40)]
    create(uri, [tile for _, tiles in periods for tile in tiles])
    for whole, _ in periods:
        halves = {
            name: rng.integers(2 * it.min(), 2 * it.max() + 1, 200) / 2
            for name, it in {"lon": whole["lon"].values, "lat": whole["lat"].values}.items()
        }
        hours = rng.integers(np.ptp(whole["time"].values) // np.timedelta64(1, "h"), size=200)
        points = halves | {"time": whole["time"].values[0] + hours.astype("m8[h]")}
        np.testing.assert_array_equal(sampled(uri, points), selected(whole, points))


def test_the_nearest_time_chooses_the_grid_also_for_a_point_outside(uri):
    early = grid(days=[0, 5, 10]).expand_dims(depth=[0.494])
    late = grid(lat=(-20, 20), days=[11, 12], seed=1).expand_dims(depth=[0.506])
    create(uri, [early, late])
    for dataset, hours in [(early, [-99, 0, 251]), (late, [252, 264, 999])]:
        time = START + np.array(hours, "m8[h]")
        points = {"lat": [-80, 1, 80], "depth": [0] * 3, "lon": [10] * 3, "time": time}
        np.testing.assert_array_equal(sampled(uri, points), selected(dataset, points))


def test_regions_side_by_side_have_their_own_steps(uri):
    west, east = grid((0, 2, 4), days=[0, 2, 4]), grid((6, 7, 8), (-25, 5, 25), [1, 3], seed=1)
    create(uri, [west, east])
    for dataset, lon in [(west, [-9, 1, 4.5]), (east, [5.9, 7, 20])]:
        points = {"time": START + np.array([1, 2, 3], "m8[D]"), "lat": [0, 5, 20], "lon": lon}
        np.testing.assert_array_equal(sampled(uri, points), selected(dataset, points))


def test_a_gap_beside_a_tile_across_greenwich_is_null(uri):
    whole = grid(np.arange(0, 360, 10), days=[0, 1])
    create(uri, [whole.isel(lon=[34, 35, 0, 1]), whole.isel(lon=slice(2, 34), time=[0])])
    found = sampled(uri, {"time": whole["time"].values[1], "lat": 0, "lon": [170, -9]})
    np.testing.assert_array_equal(found, [np.nan, whole["sst"][1, 1, 35]])


def test_a_text_is_not_taken_for_its_neighbours_on_another_grid(uri):
    def members(names, x):
        values = np.ones((len(names), len(x)))
        return xr.Dataset({"sst": (("member", "x"), values)}, {"member": names, "x": x})

    create(uri, [members(["a", "b", "c"], [0, 1]), members(["a", "c"], [8, 9])])
    np.testing.assert_array_equal(sampled(uri, {"member": ["b", "c"], "x": 9}), [np.nan, 1])


def test_a_scalar_counts_if_it_is_a_time_or_has_a_tolerance(uri):
    days = START + np.arange(2).astype("m8[D]")
    create(
        uri, [xr.Dataset({"sst": ("x", [n]), "time": days[n], "id": n}, {"x": [0]}) for n in (0, 1)]
    )
    points = {"x": 0, "time": days, "id": 1}
    assert sampled(uri, points).tolist() == [0, 1]
    np.testing.assert_array_equal(sampled(uri, points, ", {'tolerance': {'id': 0}}"), [np.nan, 1])
    with pytest.raises((lance_nd.LanceNdError, ValueError), match="'time' is Int64, but"):
        sampled(uri, points | {"time": [0, 1]})


def test_overlaps_must_agree_and_a_gap_is_null(uri):
    whole = grid()
    create(uri, [whole.isel(time=[0, 1]), whole.isel(time=[1, 2], lon=[0, 1])])
    points = {"time": whole["time"].values[[1, 2]], "lat": 0, "lon": [0, 180]}
    np.testing.assert_array_equal(sampled(uri, points), [whole["sst"][1, 1, 0], np.nan])
    append(uri, grid(days=[1], seed=1))
    with pytest.raises(lance_nd.LanceNdError, match=r"dataset 0 .*dataset 2 .*another value"):
        sampled(uri, points)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (grid(days=[9, 9]), "dataset 1 .*its 'time' has the nearest value twice"),
        (grid(days=[9]).drop_vars("lat"), "dataset 1 .*coordinate along 'lat'"),
    ],
)
def test_datasets_that_form_no_grid(uri, other, message):
    create(uri, [grid(), other])
    with pytest.raises(lance_nd.LanceNdError, match=message):
        sampled(uri, {"time": [START + np.timedelta64(9, "D")], "lat": 0, "lon": 0})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'SST', 'SELECT 1 AS lat'", "'SST' is not a variable.*'sst'"),
        ("'sst', 'SELECT 1 AS y'", "no column .* it has 'time', 'lat'"),
        ("'sst', 'SELECT now() AS time, 1 AS latitude, 1 AS lon'", "coordinate along 'lat'"),
        ("'sst', 'SELECT 5 AS time'", "'time' is Int64, but .* is Timestamp"),
        ("'sst', 'SELECT 1 AS lat, 2 AS sst'", "has a column 'sst' already"),
        ("'sst', 'SELECT 1 AS lat', {'tolerance': {'depth': 1}}", "'depth' is not among"),
        ("'sst', 'SELECT now() AS time', {'tolerance': {'time': 1}}", "takes an interval"),
        ("'sst', 'SELECT 1 AS lat', {'tolerance': {'lat': -1}}", "0 or more"),
        ("'sst', 'SELECT 1 AS lat', {'tolerance': 1}", "must be a struct"),
        ("'sst', 'SELECT * FROM nd_compact(''x'')'", "a SELECT that changes nothing"),
        ("'buoy', 'SELECT 1 AS y, 2 AS x'", "both lie along 'station'"),
    ],
)
def test_mistakes(uri, arguments, message):
    create(uri, grid().assign(dict.fromkeys(["buoy", "y", "x"], ("station", [1, 2]))))
    with pytest.raises((lance_nd.LanceNdError, ValueError), match=message):
        rows(f"SELECT * FROM nd_sample('{uri}', {arguments})")


def test_a_view_follows_the_table_and_a_version_does_not(uri):
    create(uri, xr.Dataset({"v": ("x", [1])}, {"x": [0]}))
    more = "SELECT nd_array([2], ['x'], [1]) AS v, nd_array([9], ['x'], [1]) AS x"
    script = f"""CREATE VIEW latest AS SELECT v FROM nd_sample('{uri}', 'v', 'SELECT 8 AS x');
        SELECT * FROM nd_write('{uri}', $$ {more} $$, 'append');
        SELECT latest.v, s.v AS old
        FROM latest, nd_sample('{uri}', 'v', 'SELECT 8 AS x', {{'version': 1}}) s"""
    assert rows(script) == [(2, 1)]


def test_the_points_of_many_batches_are_sampled_together(uri):
    create(uri, xr.Dataset({"v": ("x", [1])}, {"x": [0]}))
    query = f"SELECT max(v) FROM nd_sample('{uri}', 'v', 'SELECT value AS x FROM range(100000)')"
    assert plan(query).count("CoalesceBatchesExec: target_batch_size=131072") == 1


@pytest.mark.skipif(not psutil.LINUX, reason="counts bytes as Linux does")
def test_only_the_blocks_of_the_cells_are_read(uri):
    whole = grid(np.arange(360), np.arange(-90, 90), np.arange(16))
    create(uri, [whole.isel(time=slice(8)), whole.isel(time=slice(8, 16))])
    points = {"time": whole["time"].values[[3, 12]], "lat": [10, -50], "lon": [20, 300]}
    sampled(uri, points)
    before = psutil.Process().io_counters().read_chars
    found = sampled(uri, points)
    assert psutil.Process().io_counters().read_chars - before < whole["sst"].nbytes / 20
    np.testing.assert_array_equal(found, selected(whole, points))
