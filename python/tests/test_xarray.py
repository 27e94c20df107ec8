"""The plain conversion between xarray and nd-arrow, alone and through a table."""

import cftime
import dask.array
import numpy as np
import pytest
import xarray as xr

import lance_nd
from lance_nd import NdArray, NdRecordBatch


def through_table(uri, dataset, **scan):
    with lance_nd.create(uri) as writer:
        writer.write(dataset)
    (row,) = writer.table.scan(**scan)
    return row


@pytest.fixture
def grid():
    return xr.Dataset(
        {
            "sst": (("y", "x"), np.arange(6.0).reshape(2, 3), {"units": "K"}),
            "edge": ("x", [1, 2, 3]),
        },
        coords={
            "x": [10, 20, 30],
            "lat": (("y", "x"), np.ones((2, 3))),
            "height": 2.0,
            "name": ("station", ["a", "bc"]),
        },
        attrs={"title": "grid"},
    )


def test_coordinates_are_listed_as_in_cf(grid):
    row = NdRecordBatch.from_xarray(grid)
    assert row.keys() == list(grid.variables)
    assert list(row["sst"].attrs.items()) == [("units", "K"), ("coordinates", "lat height")]
    assert row["edge"].attrs == {"coordinates": "height"}
    assert row["x"].attrs == row["lat"].attrs == {}
    assert row.attrs == {"title": "grid", "coordinates": "name"}
    assert grid.attrs == {"title": "grid"}
    xr.testing.assert_identical(row.to_xarray(), grid)


def test_the_result_behaves_as_any_dataset(grid):
    back = NdRecordBatch.from_xarray(grid.chunk()).to_xarray()
    xr.testing._assert_internal_invariants(back, check_default_indexes=True)
    xr.testing.assert_identical(back.sel(x=[20]).mean("y"), grid.sel(x=[20]).mean("y"))
    back["sst"][0, 0] = 9
    assert back["sst"].sum() == 24


@pytest.mark.parametrize("project", [[], ["sst"], ["sst", "lat"], ["x"], ["edge", "x", "name"]])
def test_any_projection_converts(uri, grid, project):
    expected = grid.drop_vars(set(grid.variables) - set(project))
    xr.testing.assert_identical(through_table(uri, grid, project=project).to_xarray(), expected)


@pytest.mark.parametrize("name", ["a b", "a.b", "a:b", "`", "Καλημέρα", "1", "a/b", "values"])
def test_any_name_works_for_a_variable_a_coordinate_or_a_key(uri, name):
    dataset = xr.Dataset(
        {name: ("x", [1.0], {name: 1})}, {f"{name} c": ("x", [2]), "c": 3}, {name: "v"}
    )
    xr.testing.assert_identical(through_table(uri, dataset).to_xarray(), dataset)


def test_an_ambiguous_list_of_coordinates_is_refused():
    with pytest.raises(ValueError, match="ambiguous"):
        NdRecordBatch.from_xarray(xr.Dataset({"a b": 1}, {"a": 2, "b": 3}))


def test_the_coordinates_attribute_is_reserved():
    attrs = {"coordinates": "a"}
    for dataset in xr.Dataset({"v": ((), 1, attrs)}), xr.Dataset(attrs=attrs):
        with pytest.raises(ValueError, match="'coordinates' is reserved"):
            NdRecordBatch.from_xarray(dataset)
    with pytest.raises(TypeError, match="must be a str"):
        NdRecordBatch({}, {"coordinates": 1}).to_xarray()


def test_data_arrays(grid):
    sst = grid["sst"]
    xr.testing.assert_identical(NdRecordBatch.from_xarray(sst).to_xarray()["sst"], sst)
    assert NdRecordBatch.from_xarray(xr.DataArray([1])).keys() == ["data"]
    xr.testing.assert_identical(NdRecordBatch.from_xarray(grid["x"]).to_xarray()["x"], grid["x"])
    bare = NdArray.from_xarray(sst).to_xarray("sst")
    xr.testing.assert_identical(bare, sst.drop_vars(sst.coords))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": 1}, "got dict"),
        (xr.Dataset({1: 1}), "names must be str"),
        (xr.Dataset({"v": ((1,), [1])}), "names must be str"),
        (xr.Dataset(attrs={1: 1}), "names must be str"),
        (xr.Dataset({"v": 1j}), "variable 'v'.*complex"),
        (xr.Dataset({"v": (("a", "b"), [[1]])}).stack(z=["a", "b"]), "reset_index"),
    ],
)
def test_what_cannot_be_converted(data, message):
    with pytest.raises(TypeError, match=message):
        NdRecordBatch.from_xarray(data)


@pytest.mark.parametrize("casting", ["no", "lossless"])
@pytest.mark.parametrize("zeros", [dask.array.zeros, lambda shape: np.broadcast_to(0.0, shape)])
def test_a_variable_too_large_for_a_row_is_refused_before_it_is_loaded(uri, casting, zeros):
    dataset = xr.Dataset({"v": (("y", "x"), zeros((2**20, 2**20)))})
    with pytest.raises(ValueError, match="'v'.*2147483647.*chunks"):
        lance_nd.create(uri, casting=casting).write(dataset)


def test_a_writer_decodes_bytes_and_leaves_out_empty_arrays(uri):
    attrs = {"list": [], "tuple": (), "array": np.zeros(0), "text": "", "bytes": b"ok"}
    dataset = xr.Dataset({"v": ("x", np.array([b"a ", b"b"]), attrs)}, attrs=attrs)
    dataset["v"].encoding["dtype"] = "S1"
    before = dataset.copy(deep=True)
    back = through_table(uri, dataset).to_xarray()
    assert back["v"].values.tolist() == ["a ", "b"]
    assert back.attrs == back["v"].attrs == {"text": "", "bytes": "ok"}
    assert back["v"].encoding == {}
    xr.testing.assert_identical(dataset, before)


def test_bytes_that_are_not_utf8_name_their_variable():
    with pytest.raises(UnicodeDecodeError, match="variable 'v'"):
        NdRecordBatch.from_xarray(xr.Dataset({"v": ("x", np.array([b"\xff"]))}))


def dates(*fields, calendar):
    values = np.array([own and cftime.datetime(*own, calendar=calendar) for own in fields])
    return NdArray.from_numpy(values, ["time"])


@pytest.mark.parametrize(
    ("calendar", "fields", "expected"),
    [
        ("julian", (1500, 1, 1), "1500-01-10"),
        ("standard", (1500, 1, 1), "1500-01-10"),
        ("julian", (1973, 2, 25, 23, 59), "1973-03-10T23:59"),
        ("standard", (2500, 3, 1), "2500-03-01"),
        ("proleptic_gregorian", (1500, 1, 1), "1500-01-01"),
        ("noleap", (1, 3, 1), "0001-03-01"),
        ("all_leap", (2000, 2, 29), "2000-02-29"),
        ("360_day", (5000, 12, 30, 1, 2, 3, 4), "5000-12-30T01:02:03.000004"),
    ],
)
def test_cftime_dates(calendar, fields, expected):
    array = dates(fields, None, calendar=calendar)
    assert (array.dtype, array.values.null_count) == ("timestamp[us]", 1)
    assert array.to_numpy()[0] == np.datetime64(expected)


def test_cftime_dates_that_are_refused():
    with pytest.raises(ValueError, match="convert_calendar"):
        dates((2001, 2, 29), calendar="360_day")
    with pytest.raises(ValueError, match="not supported"):
        dates((2001, 1, 1), calendar="")
    mixed = np.array([cftime.DatetimeNoLeap(2000, 1, 1), cftime.Datetime360Day(2000, 1, 1)])
    with pytest.raises(ValueError, match="one calendar"):
        NdArray.from_numpy(mixed, ["time"])


def test_argo_files_come_back_with_bytes_as_text(uri, corpus):
    sources = [xr.open_dataset(path) for path in sorted((corpus / "argo_core").rglob("*.nc"))]
    with lance_nd.create(uri) as writer:
        writer.write(sources)
    assert (writer.table.count_rows(), writer.table.version) == (101, 1)
    decode = np.frompyfunc(lambda item: item.decode() if isinstance(item, bytes) else item, 1, 1)
    for row, source in zip(writer.table.scan(), sources, strict=True):
        with source:
            expected = source.copy().load()
        for variable in expected.variables.values():
            if variable.dtype.kind in "OS":
                variable.values = np.asarray(decode(variable.values), object)
        xr.testing.assert_identical(row.to_xarray(), expected)
