"""The native reader stores the rows that xarray would, or declines the file."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from both_paths import assert_same_tables, is_declined, natively, through_xarray
from casts import assert_same
from effort import effort
from netcdf_samples import write_sample

# Odd files make xarray and NumPy warn.
pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = range(effort(90, 4000))


def compare(file, options):
    """Returns why the native reader and why xarray did not store the file, or `None` for each."""
    native, library = file.with_suffix(".native.lance"), file.with_suffix(".xarray.lance")
    reason = natively([file], native, **options).get(str(file))
    failure = through_xarray([file], library, **options).get(str(file))
    if failure is None and reason is not None:
        assert is_declined(reason), reason
    elif failure is None:
        assert_same_tables(native, library)
        if options["casting"] == "lossless":
            expected = _loaded(file, options.get("group"), library)
            if expected is not None:
                assert_same(lance_nd.open(native).get(file), expected)
    return reason, failure


def _loaded(file, group, library):
    """xarray's dataset, unless even the table that xarray filled does not give it back."""
    try:
        expected = xr.load_dataset(file, group=group)
        assert_same(lance_nd.open(library).get(file), expected)
    except (AssertionError, ValueError, TypeError, OverflowError):
        return None
    return expected


@pytest.mark.parametrize("seed", SEEDS)
def test_both_paths_store_the_same(seed, tmp_path):
    file = tmp_path / "sample.nc"
    compare(file, write_sample(file, seed))


def test_most_files_are_read_by_both_paths(tmp_path):
    """Otherwise the comparison could pass without comparing anything."""
    files = [tmp_path / f"{seed}.nc" for seed in range(30)]
    outcomes = [compare(file, write_sample(file, seed)) for seed, file in enumerate(files)]
    assert np.mean([outcome == (None, None) for outcome in outcomes]) > 0.7


def test_a_variable_that_is_short_along_an_inner_unlimited_dimension(tmp_path, uri):
    """xarray is no measure here: the NetCDF library gives [[1, 2, 3], [4, -1, -1]]."""
    file = tmp_path / "short.nc"
    with netCDF4.Dataset(file, "w") as root:
        root.createDimension("x", 2)
        root.createDimension("time", None)
        root.createVariable("time", "i4", "time")[:3] = [0, 1, 2]
        root.createVariable("v", "i4", ("x", "time"), fill_value=-1)[:, :2] = [[1, 2], [3, 4]]
    assert natively([file], uri) == {}
    found = lance_nd.open(uri).get(file)["v"]
    np.testing.assert_array_equal(found, [[1, 2, np.nan], [3, 4, np.nan]])


@pytest.mark.parametrize("date", ["2000-01-01 UTC", "2000-01-01Z", "2000-01-01T3", "2000-1-1 0"])
def test_dates_that_only_cftime_reads(date, tmp_path):
    file = tmp_path / "time.nc"
    with netCDF4.Dataset(file, "w") as root:
        root.createDimension("x", 2)
        time = root.createVariable("time", "f8", "x")
        time.units, time[:] = f"seconds since {date}", [0, 1.2345678912]
    assert compare(file, {"casting": "lossless"})[1] is None


def test_a_short_variable_in_a_file_without_fills(tmp_path):
    """The library pads it with the default fill, not with its own."""
    file = tmp_path / "short.nc"
    with netCDF4.Dataset(file, "w") as root:
        root.set_fill_off()
        root.createDimension("time", None)
        root.createVariable("time", "i4", "time")[:3] = [0, 1, 2]
        root.createVariable("v", "i4", "time", fill_value=-1)[:1] = 5
    assert is_declined(natively([file], tmp_path / "table.lance")[str(file)])


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("layout", ["usual", "precision", "offset", "exponent"])
def test_numbers_with_a_layout_of_their_own_are_left_to_xarray(tmp_path, uri, libver, layout):
    kind = (h5py.h5t.IEEE_F32LE if layout == "exponent" else h5py.h5t.STD_I16LE).copy()
    if layout == "exponent":
        kind.set_fields(31, 25, 6, 0, 25)
        kind.set_ebias(31)
    elif layout != "usual":
        kind.set_precision(12)
        kind.set_offset(2 if layout == "offset" else 0)
    with h5py.File(file := tmp_path / "a.nc", "w", libver=libver) as root:
        root.create_dataset("x", data=np.arange(3.0)).make_scale("x")
        variable = h5py.Dataset(h5py.h5d.create(root.id, b"v", kind, h5py.h5s.create_simple((3,))))
        variable[:] = [-2, 0, 3]
        variable.dims[0].attach_scale(root["x"])
    assert bool(natively([file], uri)) == (layout != "usual")
    lance_nd.ingest(file, uri, workers=1)
    assert lance_nd.open(uri).get(file)["v"].values.tolist() == [-2, 0, 3]
