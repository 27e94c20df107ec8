"""The lazy view, against `open_mfdataset` and xarray's own indexing."""

import itertools
import pickle
from datetime import timedelta

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import create
from effort import effort
from identical import assert_same_value
from lance_nd._xarray.lazy import layer, view
from netcdf_samples import write_sample
from processes import in_process

pytestmark = pytest.mark.filterwarnings("ignore")


def month(number, calendar="standard", lat=(10.0, 20.0, 30.0), name="tas"):
    """A month of a model's output, packed with a scale of its own."""
    start = f"{2001 + number // 12}-{number % 12 + 1:02}-01"
    cftime = calendar != "standard"
    edges = xr.date_range(start, periods=32, calendar=calendar, use_cftime=cftime)
    days = int((edges.month == edges.month[0]).sum())
    rng = np.random.default_rng([number, int(lat[0]), len(name)])
    values = rng.normal(280, 1 + number, (days, len(lat), 4))
    values[rng.random(values.shape) < 0.1] = np.nan
    bounds = np.stack([edges[:days].values, edges[1 : days + 1].values], axis=1)
    dataset = xr.Dataset(
        {
            name: (("time", "lat", "lon"), values, {"units": "K", "month": number}),
            "time_bnds": (("time", "bnds"), bounds),
            "land": (("lat", "lon"), np.add.outer(np.int16(lat), np.arange(4, dtype="i2"))),
        },
        {"time": edges[:days], "lat": ("lat", list(lat), {"axis": "Y"}), "lon": np.arange(4.0)},
        {"title": f"month {number}"},
    ).assign_coords(height=2.0)
    dataset["time"].attrs["bounds"] = "time_bnds"
    dataset["time"].encoding["units"] = f"days since {start}"
    packing = {"scale_factor": 0.01 * (1 + number), "add_offset": 280.0 + number}
    dataset[name].encoding = {"dtype": "i2", "_FillValue": -32768, **packing}
    return dataset


def ingested(folder, datasets, **options):
    files = [folder / f"{number:03}.nc" for number in range(len(datasets))]
    for dataset, file in zip(datasets, files, strict=True):
        dataset.to_netcdf(file)
    uri = folder / "table.lance"
    assert lance_nd.ingest(files, uri, **options).failed == {}
    return files, lance_nd.open(uri)


def combined(files):
    defaults = {"data_vars": "all", "coords": "different", "compat": "no_conflicts"}
    with xr.open_mfdataset(files, join="outer", **defaults) as dataset:
        return dataset.load()


def assert_equal_view(found, expected):
    found = found.compute()
    xr.testing.assert_identical(found, expected)
    assert_same_value(found.attrs, expected.attrs, "attrs")
    for name, variable in expected.variables.items():
        assert found.variables[name].dtype == variable.dtype, name
        assert_same_value(found.variables[name].attrs, variable.attrs, name)


def test_the_hadgem_series_opens_as_its_files(corpus, uri):
    lance_nd.ingest(corpus / "cmip", uri)
    where = "__global_attrs__.model_id = 'HadGEM2-ES'"
    expected = combined(sorted(corpus.glob("cmip/*HadGEM2*")))
    assert expected.time.dt.calendar == "360_day"
    assert_equal_view(lance_nd.open(uri).to_xarray(where), expected)
    assert_equal_view(xr.open_dataset(uri, engine="lance_nd", where=where, chunks={}), expected)
    assert_equal_view(lance_nd.open(uri).to_xarray(where, ["tas"]), expected[["tas"]])
    with pytest.raises(lance_nd.LanceNdError, match=r"\.nc' and '.*\.nc' do not combine"):
        lance_nd.open(uri).to_xarray()


LAYOUTS = {
    "months": lambda: [month(number) for number in (2, 0, 1, 13)],
    "360 days": lambda: [month(number, "360_day") for number in (1, 0, 2)],
    "tiles": lambda: [
        month(number, lat=lat) for number in range(3) for lat in [(20.0, 10.0), (50.0, 40.0, 30.0)]
    ],
    "a missing tile": lambda: [month(0), month(1), month(0, lat=(40.0,))],
    "two variables": lambda: [month(0), month(1), month(1, name="pr"), month(2, name="pr")],
    "one alone": lambda: [month(0), month(1), month(1, name="pr")],
    "a coordinate that varies": lambda: [
        month(number).assign_coords(height=1.0 + number) for number in range(3)
    ],
    "a scalar in one": lambda: [month(0).drop_vars("height"), month(1)],
    "unlike types": lambda: [month(0).assign(land=lambda it: it.land.astype("i4")), month(1)],
    "text": lambda: [
        month(number).assign(flag=lambda it, n=number: it.time.dt.day.astype(str).str.cat("x" * n))
        for number in range(2)
    ],
}


def random_indexer(rng, size, kind):
    if kind == "one":
        return int(rng.integers(-size, size))
    if kind == "slice":
        start, stop = (rng.choice([None, int(rng.integers(-size, size + 1))]) for _ in range(2))
        return slice(start, stop, int(rng.choice([1, 1, 2, 7, -1, -3])))
    if kind == "mask":
        return rng.random(size) < 0.5
    if kind == "points":
        return xr.DataArray(rng.integers(0, size, 5), dims="point")
    return rng.integers(-size, size, rng.integers(0, 6))


@pytest.mark.parametrize("chunks", [None, {"time": 7, "lat": 2}], ids=["whole", "chunked"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_indexing_is_that_of_xarray(layout, chunks, tmp_path, monkeypatch):
    monkeypatch.setattr(layer, "_CELLS_AT_ONCE", 300)
    monkeypatch.setattr(view, "_CHUNK_BYTES", 2000)
    files, table = ingested(tmp_path, LAYOUTS[layout](), chunks=chunks)
    expected, views = combined(files), [table.to_xarray(), table.to_xarray(chunks={})]
    assert views[1].chunks
    rng = np.random.default_rng(len(layout))
    for number in range(effort(12, 300)):
        kinds = rng.choice(["all", "one", "slice", "mask", "points", "list"], 3)
        indexers = {
            dim: random_indexer(rng, expected.sizes[dim], kind)
            for dim, kind in zip(["time", "lat", "lon"], kinds, strict=True)
            if kind != "all"
        }
        wanted = expected.isel(indexers)
        # xarray's lazy arrays fail on a falling slice that is empty.
        if wanted.sizes and all(wanted.sizes.values()):
            xr.testing.assert_identical(views[number % 2].isel(indexers).load(), wanted)
    assert views[0].isel(time=[])["land"].values.size == 0
    for own in views:
        assert_equal_view(own, expected)


@pytest.mark.parametrize("seed", range(effort(25, 400)))
def test_one_file_of_any_kind_opens_as_get_gives_it(seed, tmp_path, uri):
    write_sample(tmp_path / "a.nc", seed)
    if not lance_nd.ingest(tmp_path / "a.nc", uri, valid_range=seed % 2 == 0).failed:
        table = lance_nd.open(uri)
        assert_equal_view(table.to_xarray(key=tmp_path / "a.nc"), table.get(tmp_path / "a.nc"))


def test_rows_of_the_plain_writer_combine(uri):
    whole = xr.concat([month(0), month(1)], "time", data_vars="minimal")[["tas"]].drop_encoding()
    whole["count"] = whole["tas"].notnull().astype("i2")
    with lance_nd.create(uri) as writer:
        writer.write(whole.chunk(time=9, lat=2), chunks=["time", "lat"], keep_coords=True)
    found = writer.table.to_xarray()
    assert found["count"].dtype == "i2"
    xr.testing.assert_identical(found.load(), whole)


def test_variables_leave_out_the_datasets_without_them(tmp_path):
    other = month(0, "noleap", name="pr")
    files, table = ingested(tmp_path, [month(0), other, month(1)])
    assert_equal_view(table.to_xarray(variables=["tas"]), combined(files[::2])[["tas"]])
    assert xr.open_dataset(table, engine="lance_nd", variables="lat")["lat"].size == 3
    dropped = xr.open_dataset(table.uri, key=files[1], drop_variables="land")
    assert_equal_view(dropped, xr.load_dataset(files[1], drop_variables="land"))
    with pytest.raises(lance_nd.LanceNdError, match="has the variable 'TAS'"):
        table.to_xarray(variables=["TAS"])
    with pytest.raises(lance_nd.LanceNdError, match=r"no dataset of .* matches"):
        table.to_xarray("false")
    with pytest.raises(KeyError):
        table.to_xarray(key="other")


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (lambda: month(0), "they have the same time, lat, lon"),
        (lambda: month(0).isel(time=slice(5, 9)), "ranges of 'time' overlap"),
        (lambda: month(0).isel(time=slice(9)), "starts alike"),
        (lambda: month(1, "noleap"), "datetime64 and dates of the calendar noleap"),
        (lambda: month(1, lat=(50.0, 40.0)), "'lat' rises in the first"),
        (lambda: month(1, lat=(50.0, 70.0, 60.0)), "is not sorted"),
        (lambda: month(1).isel(bnds=[0]), "'bnds' has the sizes 2 and 1"),
        (lambda: month(1).transpose("lon", ...), "has the dimensions"),
        (lambda: month(1).assign_coords(w=("lon", [1] * 4)), "only the first has the coordinate"),
        (lambda: month(1).assign(tas=lambda it: it.tas.assign_attrs(units="C")), "'K' and 'C'"),
        (lambda: month(0, name="uas").assign_coords(height=10.0), "'height' is 2.0 in the first"),
    ],
)
def test_a_clash_names_two_datasets_and_why(other, why, tmp_path):
    files, table = ingested(tmp_path, [month(0), other()])
    with pytest.raises(lance_nd.LanceNdError, match=why) as raised:
        table.to_xarray()
    assert all(repr(str(file)) in str(raised.value) for file in files)


def test_values_that_disagree_fail_when_they_are_read(tmp_path):
    _, table = ingested(tmp_path, [month(0), month(0, name="pr").assign(land=lambda it: -it.land)])
    found = table.to_xarray()
    with pytest.raises(lance_nd.LanceNdError, match="'land' is 10 in the first where it is -10"):
        found["land"].load()


def test_a_missing_chunk_is_an_error(tmp_path):
    _, table = ingested(tmp_path, [month(0)], chunks={"lat": 1})
    table.delete("array_has(lat.values, 20.0)")
    with pytest.raises(lance_nd.LanceNdError, match=r"000\.nc': some chunks"):
        table.to_xarray()


def test_only_the_blocks_of_the_cells_are_read(uri, tmp_path):
    values = np.random.default_rng(0).random((4, 200, 200))
    whole = xr.Dataset({"v": (("t", "y", "x"), values)}, {"t": np.arange(4)})
    create(uri, [whole.isel(t=[0, 1]), whole.isel(t=[2, 3])], casting="lossless")
    (file,) = (tmp_path / "table.lance/data").iterdir()
    content = bytearray(file.read_bytes())
    content[len(content) * 3 // 8] ^= 1
    file.write_bytes(content)
    for chunks in None, {}:
        found = lance_nd.open(uri).to_xarray(chunks=chunks)["v"]
        np.testing.assert_array_equal(found[:, 20, 30], values[:, 20, 30])
        with pytest.raises(lance_nd.LanceNdError, match="damaged"):
            found.load()


def total(dataset):
    return float(dataset["tas"].sum())


def test_a_view_stays_at_its_version(tmp_path):
    files, table = ingested(tmp_path, [month(0), month(1)])
    table.tag("first")
    before, expected = xr.open_dataset(table.uri, engine="lance_nd", chunks={}), combined(files)
    with lance_nd.append(table.uri) as writer:
        writer.write(table.get(files[0]).assign(tas=lambda it: it.tas * 0), key=str(files[0]))
    after = xr.open_dataset(table.uri, engine="lance_nd", chunks={})
    writer.table.cleanup_old_versions(timedelta(0))
    change = (before["tas"] - after["tas"]).isel(time=slice(31))
    np.testing.assert_array_equal(change, expected["tas"][:31])
    assert_equal_view(xr.open_dataset(table.uri, tag="first"), expected)
    assert_equal_view(xr.open_dataset(table.uri, version=1), expected)
    assert in_process(total, table.to_xarray()) == pytest.approx(total(expected))
    assert_equal_view(pickle.loads(pickle.dumps(before)), expected)


def test_a_view_is_written_without_the_packing_of_its_first_file(tmp_path):
    files, table = ingested(tmp_path, [month(0), month(23).assign(tas=lambda it: it.tas + 900)])
    table.to_xarray().to_netcdf(tmp_path / "all.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "all.nc"), combined(files))


def test_a_valid_range_in_packed_units_hides_no_value(tmp_path):
    datasets = [month(0), month(1)]
    for dataset in datasets:
        dataset["tas"].attrs["valid_range"] = np.int16([1000, 32000])
        dataset["tas"].encoding |= {"scale_factor": 0.01, "add_offset": 200.0}
    files, table = ingested(tmp_path, datasets)
    query = f"SELECT time, lat, lon, tas FROM nd_points('{table.uri}', 'tas')"
    for found in table.to_xarray(), lance_nd.sql(query).to_xarray(["time", "lat", "lon"]):
        found.to_netcdf(tmp_path / "all.nc")
        with netCDF4.Dataset(tmp_path / "all.nc") as file:
            np.testing.assert_allclose(file["tas"][:].filled(np.nan), combined(files)["tas"])


def test_unwritten_cells_and_groups(tmp_path, uri):
    for step in range(2):
        with netCDF4.Dataset(tmp_path / f"{step}.nc", "w") as file:
            file.createDimension("t", 3)
            file.createVariable("t", "i4", "t")[:] = np.arange(3) + 3 * step
            file.createVariable("v", "f4", "t")[1] = step
            file.createVariable("masked", "i2", "t", fill_value=-1)[2] = step
            file.createGroup("g").createVariable("w", "i8", "t")[:2] = step
    files = sorted(tmp_path.glob("*.nc"))
    lance_nd.ingest(files, uri)
    assert_equal_view(lance_nd.open(uri).to_xarray(), combined(files))
    inner = [xr.load_dataset(file, group="g")["w"].values for file in files]
    found = lance_nd.open(uri).to_xarray(variables="g/w")
    np.testing.assert_array_equal(found["g/w"], list(itertools.chain(*inner)))
