"""SQL sees what a file means, and `get` what xarray gives unless that is wrong."""

from datetime import datetime, timedelta

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from both_paths import natively
from casts import assert_same, create
from raw_files import add, assert_same_raw, cells, exported, ingest_both_ways, one_variable

pytestmark = pytest.mark.filterwarnings("ignore")
DAYS = "days since 1950-01-01"
f4, i2 = np.float32, np.int16


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.nc"


def as_netcdf4(file):
    with netCDF4.Dataset(file) as root:
        return root["v"][:].tolist()


@pytest.mark.parametrize(
    ("dtype", "values", "attrs"),
    [
        *((dtype, [1, None, 3], {}) for dtype in ["i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]),
        ("f4", [None, None], {}),
        ("i2", [1, None, 9], {"missing_value": i2(9)}),
        ("i8", [1, None, 9], {"missing_value": 9}),
        ("i2", [1, None], {"scale_factor": f4(0.5), "add_offset": f4(3)}),
        ("i4", [1, None], {"scale_factor": 0.25}),
        ("i4", [1, -2147483647], {"scale_factor": f4(0.5), "_FillValue": -2147483647}),
        ("i2", [1, -32767], {"_FillValue": 5}),
        ("i2", [1, -32767, -1], {"_Unsigned": "true", "missing_value": i2(-1)}),
        ("i2", [1, 7], {"units": "days", "_FillValue": 7}),
        ("i2", [1, -1, -2], {"units": "days", "_FillValue": -1, "_Unsigned": "true"}),
        ("i8", [1, 7], {"_FillValue": 7}),
        ("i8", [1, -(2**63)], {"_FillValue": 7}),
        ("u8", [1, 2], {"_FillValue": 7}),
        ("i8", [2**60 + 1, 7], {"_FillValue": 7}),
        ("u8", [2**64 - 3, 7], {"missing_value": np.uint64(7)}),
    ],
)
@pytest.mark.parametrize("options", [{}, {"chunks": {"n2": 1, "n3": 1}}], ids=["whole", "chunks"])
def test_sql_masks_as_netcdf4_does(file, dtype, values, attrs, options):
    uri = ingest_both_ways(one_variable(file, dtype, values, **attrs), **options)
    assert cells(uri) == as_netcdf4(file)
    would_round = dtype[1] == "8" and any(map(attrs.get, ["_FillValue", "missing_value"]))
    would_round &= any(it is None or it > 2**53 for it in values)
    assert_same(lance_nd.open(uri).get(file), xr.load_dataset(file, mask_and_scale=not would_round))


@pytest.mark.parametrize("units", ["m", "days"])
def test_unsigned_with_a_capital(file, units):
    one_variable(file, "i2", [-2, 1, 7], _Unsigned="True", _FillValue=7, units=units)
    uri = ingest_both_ways(file)
    assert cells(uri) == as_netcdf4(file) == [65534, 1, None]
    assert_same_raw(exported(uri, file), file)


def test_every_value_of_a_byte_is_data(file):
    assert cells(ingest_both_ways(one_variable(file, "u1", [255, 1]))) == [255, 1]


def test_masked_integers_share_a_column_whether_they_would_round_or_not(tmp_path, uri):
    for name, value in [("a", 1), ("b", 2**60 + 1), ("c", 2)]:
        one_variable(tmp_path / f"{name}.nc", "i8", [value, -1], _FillValue=-1)
    assert lance_nd.ingest(f"{tmp_path}/*.nc", uri).added == 3
    assert cells(uri) == [1, None, 2**60 + 1, None, 2, None]
    assert_same(lance_nd.open(uri).get(tmp_path / "c.nc"), xr.load_dataset(tmp_path / "c.nc"))


def test_chunks_of_a_large_variable_join_although_only_some_would_round(file, uri):
    values = np.arange(2**21 + 2)
    values[[0, -2, -1]] = -1, -1, 2**60 + 1
    xr.Dataset({"v": ("x", values)}).to_netcdf(file, encoding={"v": {"_FillValue": -1}})
    assert natively([file], uri, chunks={"x": 2**20}) == {}
    assert_same(lance_nd.open(uri).get(file), xr.load_dataset(file, mask_and_scale=False))


def test_a_lossless_writer_hides_default_fills_too_and_a_plain_one_does_not(file, tmp_path):
    dataset = xr.load_dataset(one_variable(file, "i2", [1, None]))
    assert cells(create(tmp_path / "a.lance", dataset, casting="lossless").uri) == [1, None]
    assert cells(create(tmp_path / "b.lance", dataset).uri) == [1, -32767]


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "julian"])
@pytest.mark.parametrize("dtype", ["f8", "i4"])
@pytest.mark.parametrize("fill", [{}, {"_FillValue": 999999}], ids=["default", "stated"])
@pytest.mark.parametrize("days", [[None, 365], [365, None, -110000], [None, None]], ids=str)
@pytest.mark.parametrize("options", [{}, {"chunks": {"n2": 1, "n3": 1}}], ids=["whole", "chunks"])
def test_a_missing_time_is_missing(file, calendar, dtype, fill, days, options):
    one_variable(file, dtype, days, units=DAYS, calendar=calendar, **fill)
    dates = [None if it is None else cftime.num2date(it, DAYS, calendar) for it in days]
    expected = [date and datetime(date.year, date.month, date.day) for date in dates]
    uri = ingest_both_ways(file, **options)
    assert cells(uri) == expected
    found = lance_nd.open(uri).get(file)["v"].values
    assert (
        found.tolist() == dates
        if found.dtype == object
        else found.astype("M8[us]").tolist() == expected
    )


def test_a_missing_time_is_missing_under_the_plain_rules_too(file):
    one_variable(file, "f8", [365, None], units=DAYS, calendar="noleap", _FillValue=-1)
    assert cells(ingest_both_ways(file, casting="no")) == [datetime(1951, 1, 1), None]


@pytest.mark.parametrize(
    ("units", "calendar", "number", "expected"),
    [
        ("months since 1979-01-01", "standard", 3.5, datetime(1979, 4, 16)),
        ("months since 1979-01-01", "standard", -0.5, datetime(1978, 12, 16, 12)),
        ("Months since 2000-1-31 6:00:00 UTC", "gregorian", 1, datetime(2000, 2, 29, 6)),
        ("months since 2000-01-01", "noleap", 1.5, datetime(2000, 2, 15)),
        ("months since 1960-01-01", "360", 0.5, datetime(1960, 1, 16)),
        ("month since 1960-03", "standard", 12, datetime(1961, 3, 1)),
        ("months since 0000-01-01 00:00:00", "standard", 18, datetime(1, 7, 1)),
        ("years since 1900", "standard", 100.5, datetime(2000, 7, 2)),
        ("years since 2000-01-01", "360_day", 1.25, datetime(2001, 4, 1)),
    ],
)
def test_months_and_years_are_those_of_the_calendar(file, units, calendar, number, expected):
    with netCDF4.Dataset(file, "w") as root:
        add(root, "v", "f8", [number, None], units=units, calendar=calendar, bounds="edges")
        add(root, "edges", "f4", [[number, number], [None, None]], dims=["n2", "side"])
    uri = ingest_both_ways(file)
    assert cells(uri) == [expected, None]
    assert cells(uri, "edges") == [expected, expected, None, None]
    assert_same(lance_nd.open(uri).get(file), xr.load_dataset(file, decode_times=False))


@pytest.mark.parametrize("zone", ["0:00", "00:00"])
@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_a_zone_without_a_sign_is_no_time_of_day(file, zone, calendar):
    units = f"seconds since 2017-07-14 02:40:00 {zone}"
    uri = ingest_both_ways(one_variable(file, "f8", [0, 90], units=units, calendar=calendar))
    assert cells(uri) == netCDF4.num2date([0, 90], units, only_use_cftime_datetimes=False).tolist()
    assert_same_raw(exported(uri, file), file)


def test_a_zone_without_a_sign_may_be_named_too(file, uri):
    one_variable(file, "f8", [0], units="seconds since 2017-07-14 02:40:00 0:00 UTC")
    lance_nd.ingest(file, uri, workers=1)
    assert cells(uri) == [datetime(2017, 7, 14, 2, 40)]


@pytest.mark.parametrize("resolution", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("dtype", ["i2", "i8", "f4", "f8"])
def test_timedeltas(file, resolution, dtype):
    attrs = {"units": "hours", "dtype": f"timedelta64[{resolution}]", "_FillValue": 9}
    uri = ingest_both_ways(one_variable(file, dtype, [-6, 9], **attrs))
    assert cells(uri) == [timedelta(hours=-6), None]
    assert_same(lance_nd.open(uri).get(file), xr.load_dataset(file))


@pytest.mark.parametrize(
    ("values", "expected"), [([1.5, None], [timedelta(hours=1.5), None]), ([1e30], [1e30])]
)
def test_timedeltas_that_xarray_fails_on(file, uri, values, expected):
    one_variable(file, "f8", values, units="hours", dtype="timedelta64[ns]")
    assert lance_nd.ingest(file, uri, workers=1).failed == {}
    assert cells(uri) == expected
    assert_same_raw(exported(uri, file), file)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"decode_times": True}, 2),
        ({"decode_times": xr.coders.CFDatetimeCoder(time_unit="s")}, 2),
        ({"decode_timedelta": None}, 2),
        ({"decode_timedelta": True}, timedelta(days=2)),
    ],
)
def test_a_duration_is_a_number_with_any_xarray_unless_asked(file, uri, options, expected):
    lance_nd.ingest(
        one_variable(file, "f8", [2], units="days"), uri, workers=1, open_options=options
    )
    assert cells(uri) == [expected]


def test_months_stay_numbers_if_times_are_not_to_be_decoded(file, uri):
    one_variable(file, "f8", [2], units="months since 1979-01-01")
    assert lance_nd.ingest(file, uri, workers=1, open_options={"decode_times": False}).notes == {}
    assert cells(uri) == [2]


@pytest.mark.parametrize(
    ("number", "attrs"),
    [
        (1, {"units": "seconds since launch"}),
        (1, {"units": "fortnights since 2000-01-01"}),
        (1, {"units": "hour since 0000-01-01 00:00:00"}),
        (1, {"units": DAYS, "calendar": "none"}),
        (2_000_000_000, {"units": DAYS}),
        (100_000_000, {"units": DAYS, "calendar": "noleap"}),
    ],
)
def test_times_that_cannot_be_read_stay_numbers(file, uri, number, attrs):
    with netCDF4.Dataset(file, "w") as root:
        add(root, "v", "i4", [number, None], _FillValue=-1, bounds="edges", **attrs)
        add(root, "edges", "f8", [[number] * 2] * 2, dims=["n2", "side"])
        add(root, "good", "i4", 1, units=DAYS)
    table = ingest_both_ways(file)
    assert cells(table) == [number, None]
    expected = xr.load_dataset(file, decode_times=False).assign(
        good=np.datetime64("1950-01-02", "ns")
    )
    assert_same(lance_nd.open(table).get(file), expected)
    notes = lance_nd.ingest(file, uri).notes
    assert notes == {str(file): ["times that cannot be decoded stay numbers: edges, v"]}
    assert lance_nd.ingest(file, f"{uri}2", casting="no", workers=1).failed


@pytest.mark.parametrize(
    ("dtype", "values", "attrs"),
    [
        ("f4", [-0.0, -1, 5, 6], {"valid_range": f4([0, 5])}),
        ("i2", [-1, 0, 9], {"valid_min": i2(0)}),
        ("i4", [-1, 0, 9, 8], {"valid_max": 0.0, "_FillValue": 8}),
        (
            "i2",
            [1, 2, 3, 4],
            {"valid_range": i2([2, 3]), "scale_factor": f4(0.5), "add_offset": f4(9)},
        ),
        ("i2", [1, 2, 3], {"valid_min": i2(2), "scale_factor": -0.5}),
        ("i2", [5, -7, -5], {"valid_range": i2([0, -6]), "_Unsigned": "true"}),
    ],
)
def test_valid_ranges_count_on_request(file, uri, dtype, values, attrs):
    table = ingest_both_ways(one_variable(file, dtype, values, **attrs), valid_range=True)
    assert cells(table) == as_netcdf4(file)
    assert_same(lance_nd.open(table).get(file), xr.load_dataset(file))
    assert lance_nd.ingest(file, uri).notes == {}
    assert cells(uri).count(None) == ("_FillValue" in attrs)


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_the_valid_range_of_a_time(file, calendar):
    one_variable(
        file, "f8", [-1, 0, 0.5, 0.75], units=DAYS, calendar=calendar, valid_range=[0, 0.5]
    )
    table = ingest_both_ways(file, valid_range=True)
    assert cells(table) == [None, datetime(1950, 1, 1), datetime(1950, 1, 1, 12), None]
    assert_same(lance_nd.open(table).get(file), xr.load_dataset(file))


@pytest.mark.parametrize("resolution", ["s", "ns"])
def test_the_valid_range_of_a_timedelta(file, resolution):
    attrs = {"units": "hours", "dtype": f"timedelta64[{resolution}]", "valid_max": i2(10)}
    table = ingest_both_ways(one_variable(file, "i2", [10, 11], **attrs), valid_range=True)
    assert cells(table) == [timedelta(hours=10), None]
    assert_same(lance_nd.open(table).get(file), xr.load_dataset(file))


def test_a_valid_range_that_the_packed_type_cannot_hold_is_of_unpacked_values(file):
    one_variable(file, "i2", [1, 5, 9], scale_factor=0.5, valid_range=[1.5, 2.5])
    assert cells(ingest_both_ways(file, valid_range=True)) == [None, 2.5, None]


def test_valid_range_needs_the_lossless_casting(file, uri):
    with pytest.raises(ValueError, match="valid_range needs"):
        lance_nd.ingest(one_variable(file, "i2", [1]), uri, valid_range=True, casting="no")
