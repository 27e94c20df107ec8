"""Keyed writes, `copy`, `set_attrs` and `drop_variables`, against xarray on the source files."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lance
import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, read
from identical import assert_restored
from plans import rows
from raw_files import add

pytestmark = pytest.mark.filterwarnings("ignore")


def profile(number):
    values = np.random.default_rng(number).random((4, 2000)).astype("f4")
    attrs = {"units": "C", "valid_max": np.float32(40), "note": "old"}
    return xr.Dataset(
        {"temp": (("time", "z"), values, attrs), "junk": ("time", np.arange(4) + number)},
        {"time": xr.date_range("2001-02-28", periods=4, calendar="360_day"), "lat": 1.0 * number},
        {"number": number, "title": "casts"},
    )


@pytest.fixture(params=[None, {"time": 3}], ids=["whole", "chunked"])
def archive(request, tmp_path, uri):
    """A table, a way to ingest its folder again, and each file's dataset by key."""
    folder = tmp_path / "files"
    folder.mkdir()
    for number in range(3):
        profile(number).to_netcdf(folder / f"{number}.nc")

    def ingest(target=uri):
        return lance_nd.ingest(folder, target, chunks=request.param)

    ingest()
    return (
        lance_nd.open(uri),
        ingest,
        {str(it): xr.load_dataset(it) for it in sorted(folder.iterdir())},
    )


def assert_holds(table, datasets):
    assert sorted(table.keys()) == sorted(datasets)
    for key, dataset in datasets.items():
        assert_restored(table.get(key), dataset)
    table.verify()
    other = lance.dataset(table.uri, table.version)
    other.validate()
    assert other.to_table().num_rows == len(table)


def size(uri):
    return sum(file.stat().st_size for file in Path(uri, "data").iterdir())


@pytest.mark.parametrize("in_sql", [False, True])
def test_set_attrs_changes_those_attributes_alone(archive, in_sql):
    table, ingest, expected = archive
    before, (first, second, _) = size(table.uri), expected
    if in_sql:
        attrs = "{'units': 'degC', 'note': NULL, 'valid_max': 'none', 'range': [0.5, 2.0]}"
        rows(f"SELECT * FROM nd_set_attrs('{table.uri}', 'temp', {attrs}, 'junk.values = 0')")
        where = "{'where': '__global_attrs__.number = 1'}"
        rows(
            f"SELECT * FROM nd_set_attrs('{table.uri}', NULL, {{'number': '7', 'ok': 2}}, {where})"
        )
        table = lance_nd.open(table.uri)
    else:
        attrs = {"units": "degC", "note": None, "valid_max": "none", "range": np.array([0.5, 2])}
        table.set_attrs("temp", attrs, "junk.values = 0")
        table.set_attrs(None, {"number": "7", "ok": 2}, where="__global_attrs__.number = 1")
    expected[first]["temp"].attrs.update(units="degC", valid_max="none", range=np.array([0.5, 2]))
    del expected[first]["temp"].attrs["note"]
    expected[second].attrs.update(number="7", ok=2)
    assert table.version == 3 and size(table.uri) - before < before / 3
    assert_holds(table, expected)
    query = "SELECT DISTINCT __global_attrs__.number, temp.attrs.units FROM t ORDER BY 1"
    assert rows(query, tables={"t": table}) == [(0, "degC"), (2, "C"), (7, "C")]
    stored = lance.dataset(table.uri).to_table().to_pylist()
    assert {it["__global_attrs__"]["ok"] for it in stored} == {None, 2}
    assert (stored[0]["temp"]["attrs"]["units"], stored[0]["temp"]["attrs"]["note"]) == (
        "degC",
        None,
    )

    table.compact(rewrite=True)
    assert ingest().unchanged == 3
    assert_holds(lance_nd.open(table.uri), expected)
    os.utime(first, (0, 0))
    assert ingest().replaced == 1
    assert_holds(lance_nd.open(table.uri), expected | {first: xr.load_dataset(first)})


def test_an_attribute_that_a_classic_file_cannot_hold_makes_it_netcdf4(tmp_path, uri):
    cast("a").to_netcdf(tmp_path / "a.nc", format="NETCDF3_CLASSIC")
    lance_nd.ingest(tmp_path / "a.nc", uri)
    table = lance_nd.open(uri)
    table.set_attrs(None, {"u": np.uint8(200)})
    assert xr.load_dataset(*table.export(tmp_path / "out")).attrs["u"] == 200


def test_an_export_has_the_new_attributes(archive, tmp_path):
    table, _, expected = archive
    table.set_attrs("temp", {"units": None, "long_name": "température"})
    table.drop_variables(["junk", "lat"])
    for file, source in zip(table.export(tmp_path / "out"), expected.values(), strict=True):
        source["temp"].attrs |= {"long_name": "température"}
        del source["temp"].attrs["units"]
        xr.testing.assert_identical(xr.load_dataset(file), source.drop_vars(["junk", "lat"]))
        with netCDF4.Dataset(file) as raw:
            assert "coordinates" not in raw["temp"].ncattrs()


@pytest.mark.parametrize(
    ("variable", "attrs", "message"),
    [
        ("time", {"units": "days since 1900-01-01"}, "was applied to its values"),
        ("time", {"calendar": "noleap"}, "was applied to its values"),
        ("temp", {"_FillValue": None}, "was applied to its values"),
        ("temp", {"coordinates": "lat"}, "which variables are coordinates"),
        ("TEMP", {"a": 1}, "so write 'temp'"),
        (None, {"": 1}, "cannot be the name"),
    ],
)
def test_a_refused_edit_changes_nothing(archive, variable, attrs, message):
    table, *_ = archive
    before = size(table.uri)
    with pytest.raises(lance_nd.LanceNdError, match=message):
        table.set_attrs(variable, attrs)
    assert table.set_attrs("temp", {"a": 1}, "false") == table.set_attrs("temp", {}) == 0
    assert (lance_nd.open(table.uri).version, size(table.uri)) == (1, before)
    with pytest.raises(lance_nd.LanceNdError, match="read-only"):
        table.checkout(1).set_attrs(None, {"a": 1})


def test_rows_without_a_record_keep_the_kind_of_their_attributes(uri):
    bare = xr.Dataset({"v": ("x", [1.0, 2.0])})
    create(uri, [bare, bare.assign_attrs(n=1), xr.Dataset()])
    table = append(uri, [bare.assign_attrs(n=2)])
    assert table.set_attrs("v", {"units": "m"}) == 3
    assert table.set_attrs(None, {"n": 2.5}, "__global_attrs__.n IS NULL") == 2
    assert table.set_attrs(None, {"n": None}, "__global_attrs__.n = 1") == 1
    assert [it.attrs for it in read(table)] == [{"n": 2.5}, {}, {"n": 2.5}, {"n": 2}]
    assert [it["v"].attrs for it in read(table) if "v" in it] == [{"units": "m"}] * 3
    stored = lance.dataset(uri).to_table().to_pylist()
    assert [it["v"] and it["v"]["attrs"]["units"] for it in stored] == ["m", "m", None, "m"]
    with pytest.raises(lance_nd.SchemaMismatchError, match="'n' would have to change"):
        table.set_attrs(None, {"n": "two"}, "__global_attrs__.n = 2")
    with pytest.raises(lance_nd.SchemaMismatchError, match="from int64 to float64"):
        table.set_attrs(None, {"n": 2**60 + 1})
    assert table.drop_variables("v") == 3
    assert [dict(it.sizes) for it in read(table)] == [{}] * 4


def test_a_table_may_lose_all_its_variables(uri):
    table = create(uri, [xr.Dataset({"v": ("x", [1.0])})] * 2, stats=True)
    table.drop_variables("v")
    assert (table.variables(), lance.dataset(uri).count_rows()) == ([], 2)
    table = append(uri, [xr.Dataset({"v": ("y", ["a"])})])
    assert [list(it["v"].values) if "v" in it else None for it in read(table)] == [
        None,
        None,
        ["a"],
    ]
    table.verify()


def test_siblings_groups_and_fields_are_edited_with_their_variable(tmp_path, uri):
    pair = np.dtype([("a", "i4"), ("b", "f8")])
    for name, dtype, values in ("n.nc", "f4", [1]), ("t.nc", "S1", [b"x"]):
        with netCDF4.Dataset(tmp_path / name, "w") as file:
            add(file, "v", dtype, values)
            add(file.createGroup("g"), "w", "i4", [1])
            file.createDimension("one", 1)
            file.createVariable("p", file.createCompoundType(pair, "pair"), "one")[:] = np.ones(
                1, pair
            )
    lance_nd.ingest(tmp_path, uri)
    table = lance_nd.open(uri)
    assert table.set_attrs("v", {"k": "1"}) == 2
    table.set_attrs(None, {"g/title": "inner"})
    table.set_attrs("p.a", {"k": "both"})
    for key in table.keys():  # noqa: SIM118
        tree = table.get_tree(key)
        assert (tree["v"].attrs, tree["p"].attrs) == ({"k": "1"}, {"k": "both"})
        assert (tree.attrs, tree["g"].attrs) == ({}, {"title": "inner"})
    copy = table.copy(tmp_path / "copy.lance", "v__text IS NOT NULL")
    copy.drop_variables(["v", "p.a"])
    assert copy.variables() == ["p.b", "g/w"]
    tree = copy.get_tree(tmp_path / "t.nc")
    assert (list(tree.data_vars), list(tree["g"].data_vars)) == (["p.b"], ["w"])


@pytest.mark.parametrize("dropped", [["junk"], ["temp", "time", "junk"]])
def test_dropped_variables_are_gone_and_the_rest_is_identical(archive, dropped):
    table, ingest, expected = archive
    before = size(table.uri)
    assert rows(f"SELECT * FROM nd_drop_variables('{table.uri}', {dropped})") == [(len(table), 2)]
    table = lance_nd.open(table.uri)
    assert size(table.uri) - before < before / 5 and ingest().unchanged == 3
    assert not [name for name in lance.dataset(table.uri).schema.names if "junk" in name]
    for compacts in False, True:
        table.compact(rewrite=compacts)
        assert_holds(table, {key: it.drop_vars(dropped) for key, it in expected.items()})
    assert_holds(table.checkout(1), expected)


def test_a_copy_is_identical_and_knows_its_files(archive, tmp_path):
    table, ingest, expected = archive
    copy = table.copy(tmp_path / "all.lance")
    assert_holds(copy, expected)
    assert (copy.version, copy.has_stats, ingest(copy.uri).unchanged) == (1, True, 3)
    part = str(tmp_path / "part.lance")
    rows(f"SELECT * FROM nd_copy('{table.uri}', '{part}', 'junk.values = 5')")
    assert_holds(lance_nd.open(part), dict(list(expected.items())[2:]))
    with pytest.raises(lance_nd.TableExistsError):
        table.copy(part)
    with pytest.raises(lance_nd.LanceNdError, match="nothing to copy"):
        table.copy(tmp_path / "none.lance", "false")
    assert not list(tmp_path.glob("none.lance/*/*"))


def test_a_copy_of_the_corpus_is_identical(corpus, uri, tmp_path):
    folders = [corpus / name for name in ("argo_core", "cmip", "cf_geometries", "imos_moorings")]
    lance_nd.ingest(folders, uri)
    table = lance_nd.open(uri)
    copy = table.copy(tmp_path / "copy.lance")
    report = lance_nd.ingest(folders, copy.uri)
    assert (report.unchanged, lance_nd.open(copy.uri).version) == (len(table), 1)
    copy.set_attrs(None, {"title": "mine"})
    for (key, found), (_, expected) in zip(copy.select(), table.select(), strict=True):
        assert found.attrs["title"] == "mine", key
        assert_restored(found, expected.assign_attrs(title="mine"))


def test_a_keyed_write_replaces_the_dataset_until_its_file_changes(archive):
    table, ingest, expected = archive
    first, second, _ = expected
    expected[first]["temp"][0] = 0
    expected[second] = expected[second].isel(z=slice(5))
    expected["new"] = profile(7).assign_attrs(number=np.int64(7))
    with lance_nd.append(table.uri) as writer:
        for key in first, "new":
            writer.write(expected[key], key=key)
        writer.write(expected[second].chunk(time=1), chunks=["time"], key=second)
        with pytest.raises(lance_nd.LanceNdError, match="already"):
            writer.write(expected[first], key=first)
        with pytest.raises(lance_nd.SchemaMismatchError):
            writer.write(xr.Dataset({"junk": "text"}), key=list(expected)[2])
        with pytest.raises(TypeError, match="one Dataset"):
            writer.write([profile(1)], key="list")
    assert (writer.table.version, ingest().unchanged) == (2, 3)
    assert_holds(writer.table, expected)
    os.utime(second, (0, 0))
    assert ingest().replaced == 1
    assert_holds(lance_nd.open(table.uri), expected | {second: xr.load_dataset(second)})


def test_a_file_is_written_back_whole_under_any_path_to_it(tmp_path, uri, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = profile(0).assign(depth=("z", np.arange(2000)))
    inner = xr.Dataset({"w": (("time", "own"), np.ones((4, 2)), {"units": "m"})}, attrs={"a": 1})
    xr.DataTree.from_dict({"/": root, "g": inner, "g/h": inner}).to_netcdf("a.nc")
    lance_nd.ingest("a.nc", uri)
    before, dims = lance_nd.open(uri), f"SELECT name, dims FROM nd_variables('{uri}') ORDER BY 1"
    expected = rows(dims)
    with lance_nd.append(uri) as writer:
        writer.write(before.get_tree("a.nc").chunk(time=3), chunks=["time"], key=Path("a.nc"))
    assert (writer.table.keys(), len(writer.table), rows(dims)) == (before.keys(), 2, expected)
    xr.testing.assert_identical(writer.table.get_tree("a.nc"), xr.load_datatree("a.nc"))
    with lance_nd.append(uri) as writer, pytest.warns(UserWarning, match="loses its groups"):
        writer.write(root, key="a.nc")
    assert lance_nd.ingest("a.nc", uri).unchanged == len(writer.table) == 1


def test_a_keyed_write_in_sql_keeps_what_it_does_not_change(archive):
    table, _, expected = archive
    first = next(iter(expected))

    def write(columns, where):
        query = f"SELECT {columns} FROM nd_datasets('{table.uri}') WHERE {where}"
        rows(
            "SELECT * FROM nd_write($1, $2, 'append', {'replace_keys': true})",
            params=[table.uri, query],
        )

    changed = """* EXCEPT (junk, lat, __global_attrs__), nd_array(1.5, [], []) AS lat,
        nd_array([1, NULL], ['n'], [2], {'k': 'v'}) AS more, {'title': 'new'} AS __global_attrs__"""
    if len(table) > 3:
        with pytest.raises(lance_nd.LanceNdError, match="needs all chunks"):
            write("*", "junk.values = 0")
        with pytest.raises(lance_nd.LanceNdError, match="a chunk its variables unchanged"):
            write(changed, f"_key = '{first}'")
        write("*", f"_key = '{first}'")
    else:
        write(changed, f"_key = '{first}'")
        new = expected[first].drop_vars("junk").assign_coords(lat=1.5).drop_attrs(deep=False)
        expected[first] = new.assign(more=("n", [1, np.nan], {"k": "v"})).assign_attrs(title="new")
    xr.testing.assert_identical(lance_nd.open(table.uri).get(first), expected[first])


def test_a_keyed_write_in_sql(tmp_path, uri):
    cast("a").to_netcdf(tmp_path / "a.nc")
    lance_nd.ingest(tmp_path / "a.nc", uri)
    write = (
        f"SELECT * FROM nd_write('{uri}', $$SELECT {{}}$$, 'append', {{{{'replace_keys': true}}}})"
    )
    value = "nd_array([5.0], ['level'], [1]) AS temp"
    assert rows(write.format(f"'{tmp_path / 'a.nc'}' AS _key, {value}")) == [(1, 2)]
    assert lance_nd.open(uri).get(tmp_path / "a.nc")["temp"].values.tolist() == [5.0]
    assert lance_nd.ingest(tmp_path / "a.nc", uri).unchanged == len(lance_nd.open(uri)) == 1
    for query in value, f"'k' AS _key, {value} FROM generate_series(1, 2)":
        with pytest.raises(lance_nd.LanceNdError, match="each row needs a _key"):
            rows(write.format(query))


def test_edits_beside_other_writers_all_land(uri):
    with lance_nd.create(uri, casting="lossless") as writer:
        for number in range(4):
            writer.write(profile(number), key=str(number))

    def edit(name):
        for step in range(5):
            lance_nd.open(uri).set_attrs("temp", {name: step}, "_key IN ('0', '1')")

    def write(key):
        for step in range(5):
            with lance_nd.append(uri) as writer:
                writer.write(profile(10 + step).drop_vars("junk"), key=key)

    with ThreadPoolExecutor(5) as pool:
        tasks = [pool.submit(edit, name) for name in "ab"] + [pool.submit(write, "3") for _ in "ab"]
        tasks.append(pool.submit(lance_nd.open(uri).drop_variables, "junk"))
        [task.result() for task in tasks]
    expected = {str(n): profile(own).drop_vars("junk") for n, own in enumerate([0, 1, 2, 14])}
    for key in "01":
        found = lance_nd.open(uri).get(key)["temp"].attrs
        expected[key]["temp"].attrs |= {name: 4 for name in found if name in "ab"}
        assert {"a", "b"} <= found.keys()
    assert lance_nd.open(uri).version == 22
    assert_holds(lance_nd.open(uri), expected)
