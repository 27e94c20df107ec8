"""An export gives the file back, as netCDF4 reads it raw."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from casts import assert_same, create
from effort import effort
from lance_nd._cli import main
from netcdf_samples import FORMATS, write_sample
from raw_files import add, assert_same_raw, groups, one_variable

pytestmark = pytest.mark.filterwarnings("ignore")
f4, i2 = np.float32, np.int16


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.nc"


def export(uri, file):
    output = file.with_name("exported.nc")
    assert CliRunner().invoke(main, ["export", uri, str(output)]).output == "1 exported\n"
    return output


def round_trip(file, **options):
    uri = str(file.with_suffix(".lance"))
    assert lance_nd.ingest(file, uri, workers=1, **options).failed == {}
    return export(uri, file)


CASES = [
    ("i2", [0, -25536, -1], {"_FillValue": -1, "_Unsigned": "true", "scale_factor": f4(0.0015)}),
    ("i2", [0, -25536, -1], {"scale_factor": 0.5, "_Unsigned": "true"}),
    ("i1", [0, -128, -6], {"_Unsigned": "true"}),
    (
        "i2",
        [-32767, 32767, 5],
        {"add_offset": f4(273.15), "scale_factor": f4(0.001), "missing_value": i2(5)},
    ),
    ("i4", [1, -2147483647], {"scale_factor": f4(0.5), "_FillValue": -2147483647}),
    ("f4", [1.1, None, np.nan], {"scale_factor": 3.0, "add_offset": 1.0}),
    ("f4", [1.1, np.nan], {"scale_factor": 0.1, "_FillValue": np.nan}),
    ("f4", [1, np.nan], {"missing_value": 1e20}),
    ("i4", [1, 9], {"missing_value": np.nan}),
    ("i4", [1, 9], {"units": "days", "_FillValue": 9}),
    (
        "f8",
        [25000.123456, None],
        {"units": "days since 1950-01-01 00:00:00 UTC", "_FillValue": 999999},
    ),
    ("f8", [0.5, None], {"calendar": "gregorian", "units": "hours since 1-1-1 00:00:0.0"}),
    ("i4", [17600000, 17600006], {"units": "hours since 1-1-1"}),
    ("f4", [0.5, 11.5], {"units": "months since 1960-01-01", "calendar": "360_day"}),
    ("f4", [0.5, 11.5], {"units": "months since 1960-01-01"}),
    ("i2", [3, 4], {"units": "days since 2000-01-01", "scale_factor": 0.25, "calendar": "noleap"}),
    ("i2", [3, 4], {"units": "hours", "dtype": "timedelta64[ns]"}),
    ("i1", [0, 1], {"dtype": "bool", "comment": "é"}),
    ("S1", [[b"a", b" ", None], [None] * 3], {"_FillValue": b" "}),
    ("S1", [b"\xc3", b"\xa9", None], {"_Encoding": "utf-8"}),
]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("dtype", "values", "attrs"), CASES)
def test_stored_values_come_back(file, format, dtype, values, attrs):
    assert_same_raw(round_trip(one_variable(file, dtype, values, format, **attrs)), file)


@pytest.mark.parametrize(
    ("dtype", "values", "attrs"),
    [
        ("i2", [0, 0], {"scale_factor": f4(0), "add_offset": f4(5)}),
        ("i2", [-32766, 0], {"scale_factor": f4(1e-4), "add_offset": f4(101325)}),
        ("u2", [65534, 1], {"scale_factor": f4(1e-4), "add_offset": f4(9000)}),
        ("f8", [1, -9, None], {"units": "days since 2000-01-01", "missing_value": -9.0}),
    ],
)
def test_where_stored_values_are_lost_they_still_mean_the_same(file, dtype, values, attrs):
    output = round_trip(one_variable(file, dtype, values, **attrs))
    with netCDF4.Dataset(output) as found, netCDF4.Dataset(file) as expected:
        assert found["v"][:].tolist() == expected["v"][:].tolist()


@pytest.mark.parametrize(("dtype", "values", "attrs"), CASES[:4])
def test_so_they_do_from_a_row_that_knows_no_file(file, uri, dtype, values, attrs):
    create(uri, xr.load_dataset(one_variable(file, dtype, values, **attrs)), casting="lossless")
    assert_same(xr.load_dataset(export(uri, file)), xr.load_dataset(file))


@pytest.mark.parametrize("format", FORMATS)
def test_so_does_what_xarray_forgets(file, format):
    with netCDF4.Dataset(file, "w", format=format) as root:
        root.setncatts({"title": "a", "coordinates": "height absent", "history": ""})
        root.createDimension("unused", 7)
        root.createDimension("time", None)
        add(
            root, "time", "f8", [1], ["time"], bounds="edges", units="days since 2000-1-1", axis="T"
        )
        add(root, "edges", "f8", [[0, 2]], ["time", "side"])
        add(root, "height", "f4", 2)
    output = round_trip(file)
    assert_same_raw(output, file)
    assert output.stat().st_size <= 1.2 * file.stat().st_size


def test_enums_and_strings(file):
    with netCDF4.Dataset(file, "w") as root:
        root.createDimension("x", 3)
        kind = root.createEnumType("u1", "cloud_t", {"clear": 0, "fog": 1})
        root.createVariable("cloud", kind, "x", fill_value=255)[:2] = [1, 0]
        root.createVariable("name", str, "x", fill_value="none")[0] = "é"
        root.setncattr_string("names", ["a", "b"])
    assert_same_raw(round_trip(file), file)


@pytest.mark.parametrize(
    "change",
    [
        lambda it: it.assign(v=it["v"].copy(data=it["v"].values * 1e6 + 0.001)),
        lambda it: it.assign(big=2**40, name="é").assign_attrs(count=2**40),
        lambda it: it.assign_coords(
            time=it["time"].copy(data=it["time"].values + np.timedelta64(1, "h"))
        ),
        lambda it: it.isel(time=0).assign_coords(depth=5.0),
        lambda it: it.drop_vars("time"),
    ],
)
def test_what_preprocess_has_changed_is_not_forced_into_the_old_form(file, change):
    with netCDF4.Dataset(file, "w", format="NETCDF3_CLASSIC") as root:
        add(root, "time", "i4", [1, 2], ["time"], units="days since 2000-01-01", bounds="edges")
        add(root, "edges", "i4", [[0, 1], [1, 2]], ["time", "side"])
        add(root, "v", "i2", [1, 9], ["time"], scale_factor=0.5, _FillValue=9)
    output = round_trip(file, preprocess=change)
    xr.testing.assert_identical(xr.load_dataset(output), change(xr.load_dataset(file)))


@pytest.mark.parametrize("seed", range(effort(40, 3000)))
def test_any_file_comes_back_in_its_layout_and_with_its_meaning(file, seed):
    options = write_sample(file, seed)
    with netCDF4.Dataset(file, "r+") as root:
        for variable in (it for group in groups(root) for it in group.variables.values()):
            # xarray forgets the type of booleans, and wraps the unsigned integers of durations.
            for name in {"dtype", "units"} & set(variable.ncattrs()):
                if "since" not in variable.getncattr(name):
                    variable.delncattr(name)
            # Such packing gives one number for many.
            for name in {"scale_factor", "add_offset"} & set(variable.ncattrs()):
                is_wide = np.dtype(variable.dtype).str[1:] == "f8"
                is_wide |= "units" in variable.ncattrs() and variable.dtype == "i4"
                if variable.getncattr(name) == 0 or is_wide:
                    variable.delncattr(name)
            # float64 takes a fill of 64 bits for its neighbours.
            if (
                variable.dtype in ("i8", "u8")
                and np.size(getattr(variable, "missing_value", 0)) > 1
            ):
                variable.delncattr("missing_value")
    output = round_trip(file, chunks=options.get("chunks"))
    assert_same_raw(output, file, compare_values=False)
    lance_nd.ingest(output, again := str(file.with_name("again.lance")), workers=1)
    rows = [lance_nd.open(again).get(output), lance_nd.open(file.with_suffix(".lance")).get(file)]
    xr.testing.assert_identical(*rows)
