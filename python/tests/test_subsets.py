"""`select` and `export`, against xarray's `isel` of the sources."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from casts import cast, create
from effort import effort
from identical import assert_restored
from lance_nd._cli import main
from old_libraries import IS_OLD_XARRAY
from ragged_samples import COLUMNS, FORMS, flattened, random_dataset, whole_numbers
from raw_files import add

pytestmark = pytest.mark.filterwarnings("ignore")


def box(dataset, matches, anchor):
    """`isel` of the positions at which some cell matches, or None."""
    matches = matches.broadcast_like(dataset[anchor])
    kept = {dim: matches.any(set(matches.dims) - {dim}).values for dim in matches.dims}
    return dataset.isel(kept) if matches.any() else None


def test_a_region_and_depth_range_of_argo(corpus, uri, tmp_path):
    files = sorted((corpus / "argo_core").rglob("*.nc"))
    lance_nd.ingest(files, uri)
    sources = {file.name: xr.load_dataset(file) for file in files}
    middle = np.nanmedian([it["LATITUDE"][0] for it in sources.values()])
    where = f"PRES BETWEEN 100 AND 500 AND LATITUDE > {middle}"
    expected = {
        name: box(it, (it.PRES >= 100) & (it.PRES <= 500) & (middle < it.LATITUDE), "TEMP")
        for name, it in sources.items()
        if "TEMP" in it
    }
    expected = {name: it for name, it in expected.items() if it is not None}
    assert 1 < len(expected) < len(files)
    written = lance_nd.open(uri).export(tmp_path / "out", where, "TEMP")
    assert [file.name for file in written] == list(expected)
    for file, (_, selected) in zip(written, lance_nd.open(uri).select(where, "TEMP"), strict=True):
        assert_restored(selected, expected[file.name])
        xr.testing.assert_identical(xr.load_dataset(file), expected[file.name])


@pytest.fixture
def grid(tmp_path):
    values = np.random.default_rng(0).integers(0, 100, (9, 6, 4)).astype("f4")
    coords = {"t": xr.date_range("2001-02-25", periods=9, calendar="360_day"), "y": np.arange(6.0)}
    dataset = xr.Dataset({"v": (("t", "y", "x"), values), "w": ("y", list("abcdef"))}, coords)
    dataset.to_netcdf(tmp_path / "grid.nc")
    return xr.load_dataset(tmp_path / "grid.nc")


@pytest.mark.parametrize("chunks", [None, {"t": 2}, {"t": 4, "y": 1}])
def test_a_box_keeps_its_other_cells(grid, chunks, tmp_path, uri):
    lance_nd.ingest(tmp_path / "grid.nc", uri, chunks=chunks)
    table = lance_nd.open(uri)
    for anchor, where, matches in [
        ("v", "v > 96", grid.v > 96),
        ("v", "y < 2 AND date_part('month', t) = 3", (grid.y < 2) & (grid.t.dt.month == 3)),
        ("v", "v = (SELECT max(v) FROM points)", grid.v == grid.v.max()),
        ("w", "w IN ('b', 'e')", grid.w.isin(["b", "e"])),
        ("v", None, grid.v >= 0),
    ]:
        ((key, found),) = table.select(where, anchor)
        assert key == str(tmp_path / "grid.nc")
        assert_restored(found, box(grid, matches, anchor))
    ((_, whole),) = table.select(f"v.values = {grid.v.max().item()}")
    assert_restored(whole, grid)
    assert list(table.select("v > 100", "v")) == []


def test_a_condition_is_one_expression_and_is_checked_at_once(uri):
    table = create(uri, [cast("a"), cast("b", offset=50)])
    assert [key for key, _ in table.select()] == [None, None]
    assert [it.attrs["name"] for _, it in table.select("temp.values > 40")] == ["b"]
    for anchor in None, "temp":
        for where in "true; DROP TABLE points", "true) OR (true", "true LIMIT 1", "nothing = 1", "":
            with pytest.raises(lance_nd.LanceNdError):
                table.select(where, anchor)
    with pytest.raises(lance_nd.LanceNdError, match="must change nothing"):
        table.select(f"EXISTS (SELECT * FROM nd_delete('{uri}', 'true'))", "temp")
    assert lance_nd.open(uri).version == 1


def assert_valid_links(dataset):
    for variable in dataset.variables.values():
        if dim := variable.attrs.get("sample_dimension"):
            assert whole_numbers(variable).clip(0).sum() <= dataset.sizes[dim]
        if dim := variable.attrs.get("instance_dimension"):
            assert whole_numbers(variable).max(initial=-1) < dataset.sizes[dim]


@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("plain", "bins")])
def test_a_trimmed_ragged_file_has_just_the_matching_rows(form, uri, tmp_path):
    rng = np.random.default_rng(len(form))
    datasets = [random_dataset(rng, form) for _ in range(effort(12, 300))]
    with lance_nd.create(uri, casting="lossless") as writer:
        for number, dataset in enumerate(datasets):
            writer.write(dataset, key=str(number))
    for anchor, where in (
        ("temp", "z > 0"),
        ("temp", "lat < 3"),
        ("lat", "lat > 0"),
        ("day", "day > 0"),
    ):
        written = writer.table.export(tmp_path / "out", where, anchor, overwrite=True)
        found = {int(file.stem): xr.load_dataset(file) for file in written}
        for number, dataset in enumerate(datasets):
            matches = flattened(dataset, anchor).query(where)
            assert (number in found) == (len(matches) > 0)
            if number in found:
                assert_valid_links(found[number])
                rows, expected = (flattened(it, "temp") for it in (found[number], dataset))
                if anchor != "temp":
                    # Samples without an instance stay.
                    rows = rows[rows[anchor].notna()]
                columns = [name for name in COLUMNS if name in expected and name != "name"]
                rows, expected = (it[columns].to_numpy() for it in (rows, expected.query(where)))
                np.testing.assert_array_equal(rows, expected)


def test_real_ragged_files_stay_valid(corpus, uri, tmp_path):
    lance_nd.ingest([corpus / "cf_geometries", corpus / "imos_moorings"], uri)
    table, tried = lance_nd.open(uri), 0
    for key in table.keys():  # noqa: SIM118
        source = table.get(key)
        counts = [it for it in source.variables.values() if "sample_dimension" in it.attrs]
        for dim in [it.attrs["sample_dimension"] for it in counts if it.ndim][:1]:
            anchor = next(name for name, it in source.items() if it.dims == (dim,))
            where = f""""_index_{dim}" % 3 = 1 AND _key = '{key}'"""
            (file,) = table.export(tmp_path / "one.nc", where, anchor, overwrite=True)
            found = xr.load_dataset(file)
            assert_valid_links(found)
            links = [n for n, it in source.variables.items() if "sample_dimension" in it.attrs]
            rows, expected = (
                flattened(it, anchor).drop(columns=links, errors="ignore") for it in (found, source)
            )
            expected = expected[1::3].reset_index(drop=True)
            pd.testing.assert_frame_equal(rows, expected, check_like=IS_OLD_XARRAY)
            tried += 1
    assert tried


def test_groups_and_a_repeated_dimension_are_trimmed(tmp_path, uri):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", 3)
        add(file, "cov", "f8", np.arange(9).reshape(3, 3), dims=("n", "n"))
        add(file.createGroup("g"), "w", "i4", [7, 8, 9], dims=("n",), units="m")
    lance_nd.ingest(tmp_path / "a.nc", uri)
    (file,) = lance_nd.open(uri).export(tmp_path / "out", "cov = 2", "cov")
    with netCDF4.Dataset(file) as found:
        assert found["cov"][:].tolist() == [[0, 2], [6, 8]]
        assert (found["g/w"][:].tolist(), found["g/w"].units) == ([7, 9], "m")
    with pytest.raises(lance_nd.LanceNdError, match="no groups"):
        lance_nd.open(uri).export(tmp_path / "old", format="NETCDF3_CLASSIC")


@pytest.mark.parametrize(
    ("format", "model"),
    [
        ("NETCDF4", "NETCDF4"),
        ("netcdf4-classic", "NETCDF4_CLASSIC"),
        ("NETCDF3_CLASSIC", "NETCDF3_CLASSIC"),
        ("NETCDF3_64BIT", "NETCDF3_64BIT_OFFSET"),
        ("NETCDF3_64BIT_DATA", "NETCDF3_64BIT_DATA"),
    ],
)
def test_the_command_writes_each_format(grid, format, model, tmp_path, uri):
    grid = grid.assign(flag=("y", np.arange(250, 256, dtype="u1"), {"top": np.uint8(255)}))
    grid = grid.assign(big=("y", np.arange(6) * 2**40)).assign_attrs(count=2**40)
    create(uri, [grid], casting="lossless")
    output = tmp_path / "out.nc"
    arguments = ["export", uri, str(output), "--where", "y > 2", "--anchor", "v"]
    assert CliRunner().invoke(main, [*arguments, "--format", format]).output == "1 exported\n"
    xr.testing.assert_identical(xr.load_dataset(output), grid.isel(y=slice(3, None)))
    with netCDF4.Dataset(output) as file:
        assert file.data_model == model


def test_what_cannot_be_written_is_named_and_the_rest_is(uri, tmp_path):
    huge = xr.Dataset({"n": ("x", [2**62 + 1])})
    table = create(uri, [huge, cast("a")])
    with pytest.raises(lance_nd.LanceNdError, match=r"(?s)1 datasets were .*'n' needs 64 bits"):
        table.export(tmp_path / "out", format="NETCDF3_CLASSIC")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["000001.nc"]
    with pytest.raises(lance_nd.LanceNdError, match="overwrite=True"):
        table.export(tmp_path / "out")
    with pytest.raises(ValueError, match="format must be one of"):
        table.export(tmp_path / "out", format="zarr")
    with pytest.raises(ValueError, match="local path"):
        table.export(f"file://{tmp_path}/out")


def test_bad_counts_and_attributes_do_not_stop_an_export(uri, tmp_path):
    good = xr.Dataset({"v": ("obs", [1, 2]), "n": ("cast", [2], {"sample_dimension": "obs"})})
    bad = [good.assign(n=good.n.copy(data=[3])), good.assign_attrs(words=["a", "b"])]
    table = create(uri, [*bad, good], casting="lossless")
    with pytest.raises(lance_nd.LanceNdError, match=r"(?s)counts in 'n'.*'words' is a list"):
        table.export(tmp_path / "out", "v > 1", "v", "NETCDF3_CLASSIC")
    (file,) = (tmp_path / "out").iterdir()
    assert xr.load_dataset(file)["n"].values.tolist() == [1]


def test_missing_cells_stay_missing_in_a_classic_format(tmp_path, uri):
    times = xr.Dataset({"t": ("x", np.array(["2001-01-01", "NaT", "2001-01-02"], "M8[ns]"))})
    times.to_netcdf(tmp_path / "a.nc", unlimited_dims=["x"])
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as file:
        file.createDimension("y", None)
        for dtype, fill in ("u1", 255), ("u2", None), ("u4", None), ("i8", None), ("u8", 2**64 - 1):
            variable = file.createVariable(dtype, dtype, ("y", "x"), fill_value=fill)
            variable[0, :2], variable.flag_masks = [1, 200], np.array([1, 2], dtype)
        for name, dtype, mark in ("m", "u2", 65535), ("n", "i8", -(2**62)):
            add(file, name, dtype, [1, mark, 3], dims=("x",), missing_value=np.array(mark, dtype))
    lance_nd.ingest(tmp_path / "a.nc", uri)
    (written,) = lance_nd.open(uri).export(tmp_path / "out", format="NETCDF3_CLASSIC")
    xr.testing.assert_equal(xr.load_dataset(written)["t"], times["t"])
    with netCDF4.Dataset(written) as file:
        for name in "mn":
            np.testing.assert_array_equal(xr.load_dataset(written)[name], [1, np.nan, 3])
        for name in file.variables.keys() - set("tmn"):
            assert file[name][:].tolist() == [[1, 200, None]]
            assert file[name].flag_masks.dtype == file[name].dtype


def test_geometries_and_gathered_cells_follow_a_trim(uri):
    names = {"node_coordinates": "x", "node_count": "nodes", "part_node_count": "parts"}
    lines = xr.Dataset(
        {
            "shape": ((), 0, names),
            "id": ("line", [0, 1, 2]),
            "nodes": ("line", [2, 2, 5]),
            "parts": ("part", [2, 2, 3, 2]),
            "x": ("node", np.arange(9.0)),
        }
    )
    soil = xr.Dataset(
        {"height": (("lat", "lon"), np.arange(6).reshape(3, 2)), "wet": ("land", [10, 20, 30])},
        {"land": ("land", [1, 2, 5], {"compress": "lat lon"})},
    )
    table = create(uri, [lines, soil], casting="lossless")
    ((_, found),) = table.select("id <> 1", "id")
    xr.testing.assert_identical(
        found, lines.isel(line=[0, 2], part=[0, 2, 3], node=[0, 1, 4, 5, 6, 7, 8])
    )
    ((_, found),) = table.select("height >= 2", "height")
    assert found["height"].values.ravel()[found["land"]].tolist() == [2, 5]
    assert found["wet"].values.tolist() == [20, 30]
    with lance_nd.append(uri) as writer:
        writer.write(xr.DataTree.from_dict({"g": soil}), key="tree")
    (file,) = writer.table.export(f"{uri}.nc", '"g/height" >= 2', "g/height")
    xr.testing.assert_identical(xr.load_dataset(file, group="g"), found)
