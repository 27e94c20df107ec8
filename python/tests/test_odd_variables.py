"""One odd variable never costs a file."""

from itertools import permutations

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from distributed import Client

import lance_nd
from both_paths import natively, through_xarray
from casts import assert_same, save
from lance_nd._cli import main
from raw_files import add, assert_same_raw, cells, exported, ingest_both_ways, one_variable

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.nc"


def dims(uri, column):
    return tuple(next(lance_nd.open(uri).scan(project=[column]))[column].dims)


@pytest.fixture
def swath(file):
    with netCDF4.Dataset(file, "w") as root:
        root.title = "swath"
        add(root, "line", "i4", [10, 20], ["line"])
        data, empty = root.createGroup("data"), root.createGroup("empty")
        data.sensor, empty.level = "A", 2
        add(data, "band", "f4", [412, 443, 490], ["band"])
        add(data, "v", "f4", [[1, 2, 3], [4, 5, None]], ["line", "band"], coordinates="when")
        add(data, "when", "f8", [0, 1], ["line"], units="days since 2000-01-01")
        add(data.createGroup("flags"), "bad", "i1", [0, 0, 1], ["band"])
        add(root.createGroup("navigation"), "lat", "f8", [50, 60], ["line"])
    return file


@pytest.mark.parametrize("options", [{}, {"chunks": {"line": 1, "data/band": 2}}], ids=str)
def test_groups_are_one_dataset_in_sql_and_a_tree_in_xarray(swath, options):
    uri = ingest_both_ways(swath, **options)
    query = f"""SELECT sum("data/v"), count("data/v"), min(__global_attrs__."data/sensor")
        FROM nd_points('{uri}', 'data/v') WHERE "navigation/lat" > 55 AND "data/flags/bad" = 0"""
    assert [it[0].as_py() for it in lance_nd.sql(query).to_arrow().columns] == [9, 2, "A"]
    assert dims(uri, "data/v") == ("line", "data/band")
    table = lance_nd.open(uri)
    assert_same(table.get(swath), xr.load_dataset(swath))
    with xr.open_datatree(swath) as expected:
        xr.testing.assert_identical(table.get_tree(swath), expected)
    assert_same_raw(exported(uri, swath), swath)


def test_a_chosen_group_is_the_root_of_those_below_it(swath):
    uri = ingest_both_ways(swath, group="data")
    assert lance_nd.open(uri).variables() == ["v", "band", "when", "flags/bad"]
    assert_same(lance_nd.open(uri).get(swath), xr.load_dataset(swath, group="data"))


def test_the_plain_rules_leave_groups_out(swath, uri):
    left_out = lance_nd.ingest(swath, uri, casting="no").left_out
    assert left_out == {str(swath): ["group /data", "group /empty", "group /navigation"]}


def test_groups_do_not_follow_a_root_that_preprocess_has_reordered(swath, uri):
    lance_nd.ingest(swath, uri, workers=1, preprocess=lambda it: it.isel(line=[1, 0]))
    assert (dims(uri, "line"), dims(uri, "navigation/lat")) == (("line",), ("/line",))


def test_a_group_may_have_its_own_dimension_of_a_name_in_use(file):
    with netCDF4.Dataset(file, "w") as root:
        add(root, "v", "i4", [1, 2], ["x"])
        root.createGroup("g").createDimension("x", 3)
        add(root["g"], "v", "i4", [3, 4, 5], ["x"])
    uri = ingest_both_ways(file)
    assert (cells(uri), cells(uri, "g/v")) == ([1, 2], [3, 4, 5])
    assert_same_raw(exported(uri, file), file)
    with pytest.raises(lance_nd.LanceNdError, match="one DataTree.*export"):
        lance_nd.open(uri).get_tree(file)


def test_a_variable_may_have_a_dimension_that_its_group_hides(file):
    with netCDF4.Dataset(file, "w") as root:
        outer, group = root.createDimension("x", 3), root.createGroup("g")
        variable = group.createVariable("v", "i4", [outer, group.createDimension("x", 2)])
        variable._put(np.arange(6, dtype="i4").reshape(3, 2), [0, 0], [3, 2], [1, 1])
    uri = ingest_both_ways(file)
    assert (dims(uri, "g/v"), cells(uri, "g/v")) == (("x", "g/x"), list(range(6)))
    assert not lance_nd.open(uri).get(file).variables
    with h5py.File(exported(uri, file)) as found, h5py.File(file) as expected:
        np.testing.assert_array_equal(found["g/v"], expected["g/v"])


def test_the_groups_of_a_zarr_store(swath, tmp_path, uri):
    with xr.open_datatree(swath) as tree:
        tree.to_zarr(store := tmp_path / "swath.zarr")
    assert lance_nd.ingest(store, uri, workers=1).left_out == {}
    assert dims(uri, "data/v") == ("line", "data/band")
    xr.testing.assert_identical(lance_nd.open(uri).get_tree(store), xr.open_datatree(store))


@pytest.mark.parametrize("options", [{}, {"chunks": {"pixel": 1, "layer": 1}}], ids=str)
def test_a_repeated_dimension_is_numbered(file, options):
    kernel = np.arange(8).reshape(2, 2, 2)
    with netCDF4.Dataset(file, "w") as root:
        add(root, "v", "f4", kernel, ["pixel", "layer", "layer"])
        add(root, "other", "i4", [1, 2, 3], ["layer_2"])
    uri = ingest_both_ways(file, **options)
    assert (dims(uri, "v"), cells(uri)) == (("pixel", "layer", "layer_2_"), list(range(8)))
    found = lance_nd.open(uri).get(file).variables["v"]
    assert (found.dims, found.values.tolist()) == (("pixel", "layer", "layer"), kernel.tolist())
    assert_same_raw(exported(uri, file), file)


def test_a_scalar_with_the_name_of_a_dimension_is_renamed(file):
    with netCDF4.Dataset(file, "w", format="NETCDF3_CLASSIC") as root:
        add(root, "v", "i4", [1, 2], ["x"])
        add(root, "x", "i4", 7)
    uri = ingest_both_ways(file)
    assert cells(uri, "x_") == [7]
    assert_same_raw(exported(uri, file), file)


@pytest.mark.parametrize("options", [{}, {"preprocess": lambda it: it}], ids=["native", "xarray"])
def test_what_no_column_holds_is_left_out_and_named(file, uri, options):
    with netCDF4.Dataset(file, "w") as root:
        add(root, "v", "i4", [1, 2])
        root.createVariable("ragged", root.createVLType("i4", "ints"), "n2")[0] = np.arange(
            3, dtype="i4"
        )
    with h5py.File(file, "r+") as root:
        root.create_dataset("blob", data=np.void(b"abcd"))
    report = lance_nd.ingest(file, uri, workers=1, **options)
    assert sorted(report.left_out[str(file)]) == ["variable blob", "variable ragged"]
    assert lance_nd.open(uri).variables() == ["v"]


@pytest.mark.parametrize(
    ("dtype", "values", "attrs", "expected"),
    [
        ("i2", [1, 9], {"scale_factor": "tenths", "_FillValue": 9}, [1, None]),
        ("i2", [1, 2], {"scale_factor": [1.0, 2.0, 3.0]}, [1, 2]),
        ("i2", [1, 2], {"_Encoding": "utf-8", "scale_factor": 0.5}, [0.5, 1]),
        ("S1", [b"\xe9", b"a"], {"_Encoding": "utf-8"}, ["éa"]),
        ("S1", [b"a", b"b"], {"units": "days since 2000-01-01"}, ["ab"]),
    ],
)
def test_attributes_that_cannot_be_applied_are_not(file, uri, dtype, values, attrs, expected):
    report = lance_nd.ingest(one_variable(file, dtype, values, **attrs), uri, workers=1)
    assert "'v' is stored without applying its" in report.notes[str(file)][0]
    assert cells(uri) == expected
    assert_same_raw(exported(uri, file), file)


@pytest.mark.parametrize(
    ("scale", "expected"), [(np.int16(300), [450, 60000]), ("0.5", [0.75, 100])]
)
def test_a_scale_that_is_an_integer_or_a_numeral(file, uri, scale, expected):
    lance_nd.ingest(one_variable(file, "f4", [1.5, 200], scale_factor=scale), uri, workers=1)
    assert cells(uri) == expected
    assert_same_raw(exported(uri, file), file)


def test_a_file_that_still_fails_names_the_variable_and_the_way_out(file, uri):
    one_variable(file, "i4", [1])
    odd = np.array([{"a": "b" * 5000}])
    report = lance_nd.ingest(file, uri, workers=1, preprocess=lambda it: it.assign(odd=("x", odd)))
    assert "variable 'odd'" in report.failed[str(file)]
    assert "drop_variables" in report.failed[str(file)]
    report = lance_nd.ingest(file, uri, workers=1, preprocess=lambda it: int(str(odd) * 9))
    assert len(report.failed[str(file)]) < 500


KINDS = {"number": [1.5], "text": ["0001"], "time": np.array(["2000-01-01"], "M8[ns]")}


@pytest.mark.parametrize("order", list(permutations(KINDS)), ids="-".join)
@pytest.mark.parametrize("every", [1, 100])
def test_a_variable_of_another_kind_gets_a_sibling(tmp_path, uri, order, every):
    kinds = [*order, *order]
    files = [
        save(xr.Dataset({"v": ("x", KINDS[it])}), tmp_path / f"{n}.nc")
        for n, it in enumerate(kinds)
    ]
    report = lance_nd.ingest(files, uri, commit_every=every)
    table, siblings = lance_nd.open(uri), [f"v__{kind}" for kind in order[1:]]
    assert (report.failed, table.variables()) == ({}, ["v", *siblings])
    assert list(report.notes) == [str(it) for it in files if it not in files[::3]]
    table.compact()
    for file in files:
        assert_same(table.get(file), xr.load_dataset(file))
    info = CliRunner().invoke(main, ["info", uri]).output
    assert all(f"which have it as '{name}'" in info for name in siblings)


def test_a_sibling_does_not_take_the_name_of_a_variable(tmp_path, uri):
    datasets = [{"v": 1, "v__text": "own"}, {"v": "text"}, {"v__text_": "later"}]
    files = [save(xr.Dataset(it), tmp_path / f"{n}.nc") for n, it in enumerate(datasets)]
    assert lance_nd.ingest(files, uri).failed == {}
    assert cells(uri, "v__text") == ["own"]
    for file in files:
        assert_same(lance_nd.open(uri).get(file), xr.load_dataset(file))


@pytest.mark.parametrize("values", [(2**60 + 1, 0.5), (0.5, 2**60 + 1)])
@pytest.mark.parametrize("every", [1, 100])
def test_numbers_that_no_type_holds_together_get_a_sibling(tmp_path, uri, values, every):
    files = [save(xr.Dataset({"v": it}), tmp_path / f"{n}.nc") for n, it in enumerate(values)]
    assert lance_nd.ingest(files, uri, commit_every=every).failed == {}
    assert (*cells(uri), *cells(uri, "v__number")) == values


def test_siblings_on_a_dask_cluster(tmp_path, uri):
    files = [
        save(xr.Dataset({"v": it}), tmp_path / f"{n}.nc")
        for n, it in enumerate([1, 2, "a", 3, "b"])
    ]
    with Client(
        host="127.0.0.1", protocol="tcp", processes=False, dashboard_address=None
    ) as client:
        assert lance_nd.ingest(files, uri, client=client).failed == {}
    assert (cells(uri), cells(uri, "v__text")) == ([1, 2, 3], ["a", "b"])


@pytest.mark.parametrize("path", [natively, through_xarray])
def test_the_modes_of_the_spec_refuse_a_clash(tmp_path, uri, path):
    files = [save(xr.Dataset({"v": it}), tmp_path / f"{n}.nc") for n, it in enumerate([1, "a"])]
    assert list(path(files, uri, casting="promote")) == [str(files[1])]
