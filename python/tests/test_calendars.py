"""Model calendars under `casting="lossless"`."""

import cftime
import numpy as np
import pytest
import xarray as xr

import lance_nd
from identical import assert_restored

CALENDARS = ["noleap", "all_leap", "360_day", "julian", "standard", "proleptic_gregorian"]


def series(calendar, year):
    time = xr.date_range(
        f"{year:04}-01-25", periods=200, freq="7h", calendar=calendar, use_cftime=True
    )
    return xr.Dataset({"v": ("time", np.arange(200))}, {"time": time})


def write(uri, datasets):
    with lance_nd.create(uri, casting="lossless", stats=True) as writer:
        writer.write(datasets)
    return writer.table


def test_all_calendars_share_a_table(uri):
    datasets = [series(calendar, year) for calendar in CALENDARS for year in (1, 1500, 2000, 2300)]
    datasets.append(xr.Dataset({"v": 1}, {"time": np.datetime64("2020-01-01", "ns")}))
    table = write(uri, datasets)
    for row, dataset in zip(table.scan(), datasets, strict=True):
        assert_restored(row.to_xarray(), dataset)
        assert (np.diff(row["time"].to_numpy().ravel()) > np.timedelta64(0, "us")).all()

    query = f"""
        SELECT date_part('year', time) AS year, date_part('month', time) AS month
        FROM nd_points('{uri}', 'v') ORDER BY _dataset, time, v DESC
    """
    result = lance_nd.sql(query).to_arrow()
    for part in "year", "month":
        expected = [getattr(dataset["time"].dt, part).values.ravel() for dataset in datasets]
        np.testing.assert_array_equal(result[part], np.concatenate(expected))


@pytest.mark.parametrize("calendar", CALENDARS)
def test_a_range_of_a_month_has_all_its_days(uri, calendar):
    dataset = series(calendar, 2300)
    write(uri, dataset)
    where = "time >= '2300-02-01' AND time < '2300-03-01'"
    result = lance_nd.sql(f"SELECT v FROM nd_points('{uri}', 'v') WHERE {where} ORDER BY v")
    np.testing.assert_array_equal(result.to_arrow()["v"], dataset["v"].sel(time="2300-02"))


@pytest.mark.parametrize(
    ("fields", "stored"),
    [
        ((2001, 2, 28, 12), "2001-02-28T12"),
        ((2001, 2, 28, 23, 59, 59, 900_000), "2001-02-28T23:59:59.799999"),
        ((2001, 2, 29), "2001-02-28T23:59:59.800000"),
        ((2001, 2, 30), "2001-02-28T23:59:59.886400"),
        ((2001, 2, 30, 23, 59, 59, 999_999), "2001-02-28T23:59:59.972799"),
        ((2004, 2, 29, 12), "2004-02-29T12"),
        ((2004, 2, 30, 12), "2004-02-29T23:59:59.843200"),
        ((-40, 3, 30), "-040-03-30"),
    ],
)
def test_days_that_gregorian_lacks_end_their_month(uri, fields, stored):
    dataset = xr.Dataset({"t": cftime.Datetime360Day(*fields)})
    (row,) = write(uri, dataset).scan()
    assert row["t"].to_numpy() == np.datetime64(stored)
    assert_restored(row.to_xarray(), dataset)


def test_bounds_with_gaps_and_arrays_without_dates(uri):
    date = cftime.datetime(2000, 2, 30, calendar="360_day")
    bounds = xr.Variable(("x", "y"), np.array([[date, None], [None, date]]), fastpath=True)
    empty = xr.Variable("x", np.array([], object), encoding={"units": "days since 2000-01-01"})
    datasets = [xr.Dataset({"t": bounds}), xr.Dataset({"t": empty})]
    for row, dataset in zip(write(uri, datasets).scan(), datasets, strict=True):
        assert_restored(row.to_xarray(), dataset)


def test_the_march_mean_of_a_noleap_model(uri, corpus):
    (path,) = (corpus / "cmip").rglob("prsn_day_*")
    write(uri, xr.load_dataset(path))
    query = f"SELECT avg(prsn) FROM nd_points('{uri}', 'prsn') WHERE date_part('month', time) = 3"
    assert lance_nd.sql(query).to_arrow()[0][0].as_py() == pytest.approx(1.0803189e-05, rel=1e-6)


@pytest.mark.parametrize("year", [1, 1677, 2000, 2262, 2300, 9999])
@pytest.mark.parametrize(
    "condition",
    [
        "time >= TIMESTAMP '{y}-02-01 00:00:00' AND time < TIMESTAMP '{y}-03-01'",
        "DATE '{y}-02-01' <= time AND time < '{y}-03-01'::timestamp",
        "time BETWEEN '{y}-02-01' AND '{y}-02-28T23:59:59.999999'",
        "date_trunc('month', time) IN ('{y}-02-01', DATE '1990-01-01')",
        "date_trunc('month', time) = date_trunc('month', TIMESTAMP '{y}-02-20')",
    ],
)
def test_every_way_to_write_a_time_reaches_every_year(uri, year, condition):
    dataset = series("noleap", year)
    write(uri, dataset)
    where = condition.format(y=f"{year:04}")
    result = lance_nd.sql(f"SELECT v FROM nd_points('{uri}', 'v') WHERE {where} ORDER BY v")
    np.testing.assert_array_equal(result.to_arrow()["v"], dataset["v"][dataset.time.dt.month == 2])


def test_datasets_are_selected_by_far_times(uri):
    write(uri, [series("360_day", year) for year in (2000, 2300, 2400)])
    for where in "time.values > TIMESTAMP '2350-01-01'", "nd_min(time) > '2350-01-01'":
        result = lance_nd.sql(f"SELECT count(*) FROM nd_datasets('{uri}') WHERE {where}")
        assert result.to_arrow()[0][0].as_py() == 1


@pytest.mark.parametrize(("part", "unit"), [("year", "Y"), ("month", "M"), ("day", "D")])
def test_date_trunc_agrees_with_numpy(uri, part, unit):
    times = np.random.default_rng(0).integers(-(10**17), 10**17, 500).astype("M8[us]")
    times[7] = "NaT"
    write(uri, xr.Dataset({"t": ("x", times)}))
    query = f"SELECT date_trunc('{part}', t) FROM nd_points('{uri}', 't') ORDER BY _index_x"
    result = lance_nd.sql(query).to_arrow()[0].to_numpy()
    np.testing.assert_array_equal(result, times.astype(f"M8[{unit}]"))


def test_date_bin_refuses_the_years_that_it_would_get_wrong(uri):
    write(uri, [series("noleap", 2000), series("noleap", 2300)])
    query = f"SELECT min(date_bin(INTERVAL '1 day', time)) FROM nd_points('{uri}', 'v') WHERE "
    near = lance_nd.sql(query + "time < '2100-01-01'").to_arrow()[0].to_numpy()
    assert near == np.datetime64("2000-01-25")
    with pytest.raises(lance_nd.LanceNdError, match="use date_trunc"):
        lance_nd.sql(query + "true").to_arrow()
