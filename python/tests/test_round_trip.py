"""Files into a table, and out again through `Table.get` and as NetCDF."""

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from identical import assert_restored
from lance_nd._xarray.netcdf import write_netcdf

pytestmark = pytest.mark.filterwarnings(
    "ignore::xarray.SerializationWarning",
    "ignore:Duplicate dimension names",
    "ignore::cftime.CFWarning",
    "ignore:groups or variables were left out",
    "ignore:WARNING. variable",
)

# xarray cannot open these. `test_whole_corpus.py` has them.
NO_ORACLE = ["CRM032_test1.nc", "ref_tst_comp.nc", "ref_tst_vlen_data.nc"]


def files(corpus, *folders):
    return sorted(path for folder in folders for path in (corpus / folder).rglob("*.nc"))


def assert_exports(dataset, source, path):
    write_netcdf(dataset, path)
    xr.testing.assert_identical(xr.load_dataset(path), source)


@pytest.mark.parametrize(
    "folders", [("argo_core", "argo_bgc"), ("imos_moorings",), ("cmip",)], ids="+".join
)
def test_a_collection_shares_a_table(uri, corpus, tmp_path, folders):
    paths = files(corpus, *folders)
    report = lance_nd.ingest(paths, uri, workers=1)
    assert (report.added, report.failed) == (len(paths), {})
    table = lance_nd.open(uri)
    for path in paths:
        assert_restored(table.get(str(path)), xr.load_dataset(path))
    for path in paths[:: len(paths) // 6]:
        assert_exports(table.get(str(path)), xr.load_dataset(path), tmp_path / "out.nc")


@pytest.mark.parametrize(
    "folder",
    ["argo_previous", "argo_float", "iris_gridded", "netcdf_c", "netcdf4_python", "ioos_cf"],
)
def test_every_other_file_in_a_table_of_its_own(corpus, tmp_path, folder):
    paths = files(corpus, folder)
    assert paths
    for number, path in enumerate(paths):
        uri = tmp_path / f"{number}.lance"
        report = lance_nd.ingest(path, uri, workers=1)
        assert report.failed == {}
        if path.name in NO_ORACLE:
            continue
        back, source = lance_nd.open(uri).get(str(path)), xr.load_dataset(path)
        assert_restored(back, source)
        assert_exports(back, source, tmp_path / "out.nc")


def test_characters_without_a_value_and_two_fill_values_are_exported(uri, tmp_path):
    path = tmp_path / "source.nc"
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        for name, size in {"history": None, "n": 2, "STRING4": 4}.items():
            file.createDimension(name, size)
        file.createVariable("step", "S1", ("history", "STRING4"), fill_value=b" ")
        file.createVariable("flag", "S1", ("n",), fill_value=b" ")
        file.createVariable("depth", "f4", ("n",))[:] = [1, 2]
        value = file.createVariable("value", "i2", ("n",), fill_value=-1)
        value[:] = [-2, 5]
        value.missing_value = np.int16(-2)
    lance_nd.ingest(path, uri, workers=1)
    back, source = lance_nd.open(uri).get(str(path.resolve())), xr.load_dataset(path)
    assert_exports(back, source, tmp_path / "out.nc")
    assert_restored(back, source)
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert (file["step"].shape, file["value"].dtype) == ((0, 4), "i2")
        assert file["flag"].dimensions == ("n",)
        assert file["depth"].ncattrs() == []


@pytest.mark.parametrize("chunks", [None, {"time": 1}])
def test_a_time_out_of_range_between_two_ordinary_ones(uri, tmp_path, chunks):
    path = tmp_path.resolve() / "source.nc"
    days = ("time", [1.0, -300_000.0, 2.0], {"units": "days since 1950-01-01"})
    xr.Dataset({"sent": days}, {"time": days}).to_netcdf(path)
    assert lance_nd.ingest(path, uri, chunks=chunks, workers=1).failed == {}
    assert_restored(lance_nd.open(uri).get(str(path)), xr.load_dataset(path))


def test_an_enum_keeps_its_members(uri, tmp_path):
    path = tmp_path / "source.nc"
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("n", 2)
        kind = file.createEnumType("u1", "sky", {"clear": 0, "cloudy": 1, "missing": 255})
        file.createVariable("sky_state", kind, ("n",))[:] = [0, 1]
    lance_nd.ingest(path, uri, workers=1)
    assert_restored(lance_nd.open(uri).get(str(path.resolve())), xr.load_dataset(path))


@pytest.fixture
def model_run(tmp_path):
    path = tmp_path.resolve() / "run.nc"
    time = xr.date_range("2001-02-26", periods=7, calendar="360_day", use_cftime=True)
    values = np.arange(7 * 5 * 2, dtype="f4").reshape(7, 5, 2)
    xr.Dataset(
        {
            "v": (("time", "y", "x"), values, {"valid": np.array([0, 99], "f4")}),
            "turned": (("x", "y", "time"), values.T),
            "edge": (("time", "x"), values[:, 0]),
            "mask": (("y", "x"), values[0] > 3),
            "label": ("time", ["a" * size for size in range(1, 8)]),
            "crs": 0,
        },
        {"time": time, "y": np.arange(5.0), "lat": (("y", "x"), values[1])},
    ).to_netcdf(path)
    return path


@pytest.mark.parametrize("chunks", [{"time": 3}, {"y": 2, "time": 4}, {"time": 99, "absent": 1}])
def test_a_chunked_file_is_reassembled(uri, model_run, chunks):
    assert lance_nd.ingest(model_run, uri, chunks=chunks, workers=1).failed == {}
    table, source = lance_nd.open(uri), xr.load_dataset(model_run)
    counts = [-(-source.sizes.get(dim, 1) // size) for dim, size in chunks.items()]
    assert table.count_rows() == np.prod(counts)
    assert_restored(table.get(str(model_run)), source)


def test_chunks_are_reassembled_without_the_lossless_record(uri, model_run):
    def untimed(dataset):
        return dataset.drop_vars("time")

    lance_nd.ingest(model_run, uri, chunks={"time": 2}, casting="no", preprocess=untimed, workers=1)
    back = lance_nd.open(uri).get(str(model_run))
    xr.testing.assert_identical(back, untimed(xr.load_dataset(model_run)))


def test_a_missing_chunk_is_an_error(uri, model_run):
    lance_nd.ingest(model_run, uri, chunks={"time": 4}, workers=1)
    table = lance_nd.open(uri)
    assert table.delete("array_has(label.values, 'a')") == 1
    with pytest.raises(lance_nd.LanceNdError, match="no longer in the table"):
        table.get(str(model_run))
