"""Lets the tests run with the libraries that Python 3.10 gets, as in `scripts/test-oldest`."""

from functools import partial

import pytest
import xarray as xr
from xarray.coders import CFTimedeltaCoder

# The native reader decodes as the xarray of 2026 does, which needs Python 3.11.
IS_OLD_XARRAY = xr.__version__ < "2026"
# An old xarray puts the variables of a file in another order.
in_order = sorted if IS_OLD_XARRAY else list

# Why an old library is no measure, for the tests whose names start so.
SKIPPED = {
    "xarray misses a time out of range between two ordinary ones": [
        "test_a_collection_comes_back_identical_from_one_table[imos_moorings]",
        "test_a_collection_shares_a_table[imos_moorings]",
        "test_a_time_out_of_range_between_two_ordinary_ones",
    ],
    "xarray decodes no timedelta that has a fill, and records the others differently": [
        "test_the_valid_range_of_a_timedelta",
        "test_timedeltas[",
        "test_timedeltas_that_xarray_fails_on[values0-",
    ],
    "xarray writes each group with dimensions of its own": [
        "test_a_file_is_written_back_whole_under_any_path_to_it"
    ],
    "pandas takes times in two units for different": [
        "test_a_result_minus_its_source_is_zero_everywhere[standard]"
    ],
    "NumPy 1 has no StringDType": ["test_string_dtypes_of_numpy_and_pandas"],
    "NumPy 1 scales a float32 in 32 bits": ["test_stored_values_come_back[f4-values6-"],
    "netCDF4 does not mask the default fill of an unsigned variable": [
        "test_sql_masks_as_netcdf4_does[whole-i2-values15-",
        "test_sql_masks_as_netcdf4_does[chunks-i2-values15-",
    ],
    "netCDF4 cannot read what h5py writes in its latest format": [
        f"test_numbers_with_a_layout_of_their_own_are_left_to_xarray[{layout}-latest]"
        for layout in ("precision", "offset", "exponent")
    ],
    "DuckDB 1 drops the cast": [
        "test_the_answer_is_that_of_duckdb[SELECT count(*) FROM t WHERE TRY_CAST"
    ],
}

# The files of the corpus for which an old library is no measure.
MISREAD = {
    "IMOS_ANMN-NSW_TZ_SYD100_BAD_TIMESTAMPS.nc",  # xarray misses a time out of range.
    "ref_nctest_classic.nc",  # netCDF4 masks the default fill of a byte.
}


def can_judge(path):
    return not (IS_OLD_XARRAY and path.name in MISREAD)


def pytest_configure():
    """Gives the oracle its later default. The package never calls `load_dataset`."""
    if IS_OLD_XARRAY:
        durations = CFTimedeltaCoder(decode_via_units=False)
        xr.load_dataset = partial(xr.load_dataset, decode_timedelta=durations)


def pytest_itemcollected(item):
    for reason, names in SKIPPED.items():
        if IS_OLD_XARRAY and item.name.startswith(tuple(names)):
            item.add_marker(pytest.mark.skip(f"the old {reason}"))
