"""Tables that a release has stored open whole, and take changes, in this one.

The tables in `formats/` are never written again. For a new format, run this file as a script
with a new folder's name, and add that name to `FORMATS`.

The files in `1` have only a checksum of the whole, and its manifests have none. `1-encodings` is
the first whose pages were chosen by their data. `1-odd` has one table, from `write_odd_table`,
and `1-edited` one from `write_edited_table`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
import zlib
from datetime import timedelta
from pathlib import Path

import lance
import lance.file
import netCDF4
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, assert_same, cast, create, data_files, read, save
from page_samples import SAMPLES, encodings, scrambled
from raw_files import add, assert_same_raw, cells

FORMATS = ["1", "1-checksums", "1-encodings"]
FOLDER = Path(__file__).parent / "formats"


def plain_datasets():
    every_type = xr.Dataset(
        {
            "a.b": ("x", np.array([0.5, np.nan], "float16"), {"range": np.array([0, 9], "int8")}),
            "`%": (("y", "x"), np.array([[True, False]])),
            "_rowid": ("x", np.array([0, 2**64 - 1], "uint64")),
            "text": ("x", np.array(["é", ""])),
            "when": ("x", np.array(["2026-01-01", "NaT"], "datetime64[ms]")),
            "none": ("z", np.array([], "timedelta64[ns]")),
        },
        coords={"height": 2.0},
        attrs={"name": "types", "scale": np.float32(0.1), "tags": np.array(["p", "q"])},
    )
    return [cast("a", dtype="int16"), cast("b", dtype="int16"), every_type, xr.Dataset()]


def source_files():
    days = xr.date_range("2300-02-28", periods=4, calendar="360_day", use_cftime=True)
    instants = np.array(["2026-01-01T00:00:00.000000001"], "datetime64[ns]")
    return {
        "float.nc": xr.Dataset(
            {"v": ("time", np.array([7], "int16"), {"limit": np.int16(9)})},
            coords={"time": instants, "platform": np.array(b"3902 ", "S5")},
            attrs={"run": np.int32(1)},
        ),
        "model.nc": xr.Dataset(
            {"v": ("time", np.arange(4, dtype="float32"), {"limit": np.array([0.5, 9.0])})},
            coords={"time": days},
            attrs={"run": "r1i1"},
        ),
    }


def cut_pages_datasets():
    """Enough values beside an absent variable for Lance to cut a full-zip page."""
    count = np.arange(2**16 + 1)
    both = {"n": ("x", count.astype("int8")), "text": ("x", np.array(["a", "b"])[count % 2])}
    return [xr.Dataset(both), xr.Dataset({"other": 1})]


def write_cut_pages(folder):
    defaults = {"structural_encoding": "fullzip"}
    create(folder / "cut_pages.lance", cut_pages_datasets(), column_defaults=defaults)


def encoded_datasets():
    """A variable for each encoding of mini-blocks, and then some for constant pages."""
    made = {
        make.__name__: (make.__name__ + "_index", make(scrambled(count, 1), max(widths)))
        for make, (widths, _) in SAMPLES.items()
        for count in [
            {"padded": 40_000, "nearly_constant": 16_384, "flags": 16_384}.get(make.__name__, 2048)
        ]
    }
    return [xr.Dataset(made), xr.Dataset({"constant": ("x", [7, 7]), "scalar": 1.5})]


def write_tables(folder):
    create(folder / "encodings.lance", encoded_datasets(), stats=True)
    uri, (a, b, every_type, empty) = folder / "plain.lance", plain_datasets()
    defaults = {"compression": "zstd", "compression_level": 3}
    options = {"temp": {"byte_stream_split": "on", "structural_encoding": "miniblock"}}
    create(uri, a, stats=True, column_defaults=defaults, column_options=options)
    append(uri, b).compact()
    append(uri, every_type)
    table = append(uri, empty)
    table.delete("__global_attrs__.name = 'a'")
    table.widen("temp", pa.float64())
    table.restore(table.version)

    # The table records where its files were, so they get a place that says nothing.
    sources = Path(tempfile.gettempdir(), "lance-nd-format")
    for name, dataset in source_files().items():
        path = save(dataset, sources / name)
        lance_nd.ingest(path, folder / "ingested.lance", key=lambda p: p.name, chunks={"time": 3})
    shutil.rmtree(sources)


def write_odd_files(folder):
    """Between them, they need every key of the record that ordinary files do not."""
    with netCDF4.Dataset(folder / "a.nc", "w") as root:
        root.depth = "1.50"
        add(root, "v", "f4", [1, None])
        add(root, "month", "f8", [0.5], units="months since 2000-01-01")
        add(root.createGroup("g"), "kernel", "i2", [[1, 2], [3, 4]])
        pair = root.createCompoundType(np.dtype([("a", "i4"), ("b", "f4")]), "pair_t")
        root.createVariable("pair", pair, "n1")[:] = np.array([(1, 2)], pair.dtype)
    with netCDF4.Dataset(folder / "b.nc", "w", format="NETCDF3_CLASSIC") as root:
        root.depth = "2"
        add(root, "v", "S1", [b"a", b"b"], _FillValue=b" ")


def write_odd_table(folder):
    (sources := Path(tempfile.gettempdir(), "lance-nd-format")).mkdir()
    write_odd_files(sources)
    with zipfile.ZipFile(sources / "odd.zip", "w") as archive:
        for name in ("a.nc", "b.nc"):
            archive.write(sources / name, name)
    lance_nd.ingest(sources / "odd.zip", folder / "odd.lance", key=lambda path: path.name)
    shutil.rmtree(sources)


@pytest.mark.filterwarnings("ignore:Duplicate dimension names")
def test_a_table_of_odd_files_gives_them_back(tmp_path):
    uri = str(shutil.copytree(FOLDER / "1-odd" / "odd.lance", tmp_path / "t"))
    assert (cells(uri), cells(uri, "v__text"), cells(uri, "pair.b")) == ([1, None], ["ab"], [2])
    append(uri, xr.Dataset({"v": "c"}, attrs={"depth": 3}), casting="lossless")
    depths = lance_nd.sql(f"SELECT __global_attrs__.depth FROM nd_datasets('{uri}')").to_arrow()
    assert (depths[0].to_pylist(), cells(uri, "v__text")) == ([1.5, 2, 3], ["ab", "c"])
    subprocess.run([sys.executable, "-m", "lance_nd", "export", uri, tmp_path / "out"], check=True)
    write_odd_files(tmp_path)
    for name in ("a.nc", "b.nc"):
        assert_same_raw(tmp_path / "out" / name, tmp_path / name)


def write_edited_table(uri):
    """It has a tag, revisions from a compaction and from edits, and leaves that are replaced."""
    shutil.copytree(FOLDER / "1-encodings" / "ingested.lance", uri)
    table = lance_nd.open(uri)
    table.tag("delivered")
    table.compact(rewrite=True)
    table.set_attrs(None, {"run": None, "note": "mended"}, "_key = 'model.nc'")
    table.tag("mended")
    table.drop_variables("platform")
    table.cleanup_old_versions(timedelta(0))


def changes(uri, since):
    found = lance_nd.sql("SELECT * FROM nd_changes($1, $2)", params=[str(uri), since])
    return dict(zip(*found.to_arrow().to_pydict().values(), strict=True))


def test_an_edited_table_opens_whole(tmp_path):
    uri = shutil.copytree(FOLDER / "1-edited" / "edited.lance", tmp_path / "t")
    table = lance_nd.open(uri)
    files = {
        name: xr.load_dataset(save(it, tmp_path / name)) for name, it in source_files().items()
    }
    assert_same(table.checkout("delivered").get("float.nc"), files["float.nc"])
    files["model.nc"].attrs = {"note": "mended"}
    for rewrite in False, True:
        table.compact(rewrite=rewrite)
        assert_same(table.get("model.nc"), files["model.nc"])
        assert_same(table.get("float.nc"), files["float.nc"].drop_vars("platform"))
        assert changes(uri, "mended") == {"float.nc": "replaced"}
        assert changes(uri, "delivered") == dict.fromkeys(files, "replaced")


@pytest.fixture(params=FORMATS)
def stored(request, tmp_path):
    return shutil.copytree(FOLDER / request.param, tmp_path / "stored")


def test_a_table_with_a_history_opens_whole(stored):
    table = lance_nd.open(stored / "plain.lance")
    a, b, every_type, empty = plain_datasets()
    wide = b.assign(temp=b.temp.astype("float64"))
    before = [[a], [a, b], [a, b], [a, b], [a, b, every_type], [a, b, every_type, empty]]
    after = [[b, every_type, empty], [wide, every_type, empty], [wide, every_type, empty]]
    for (version, _), datasets in zip(table.versions(), before + after, strict=True):
        old = table.checkout(version)
        assert old.verify()["datasets"] == len(datasets)
        for found, expected in zip(read(old), datasets, strict=True):
            assert_same(found, expected)
    assert len(read(table, prune='"a.b".values > 0.25')) == 1

    table = append(table.uri, cast("c"))
    table.compact()
    for found, expected in zip(read(table), [*after[-1], cast("c")], strict=True):
        assert_same(found, expected)


def test_an_ingested_table_gives_its_files_back(stored, tmp_path):
    table = lance_nd.open(stored / "ingested.lance")
    assert table.verify()["datasets"] == 3
    for name, dataset in source_files().items():
        assert_same(table.get(name), xr.load_dataset(save(dataset, tmp_path / name)))
    query = f"SELECT _key, sum(v) FROM nd_points('{table.uri}', 'v') GROUP BY 1 ORDER BY 1"
    assert lance_nd.sql(query).to_arrow()[1].to_pylist() == [7, 6]

    report = lance_nd.ingest(tmp_path / "model.nc", table.uri, key=lambda p: p.name, workers=1)
    assert (report.replaced, lance_nd.open(table.uri).count_rows()) == (1, 2)


def test_an_ingested_table_takes_edits_and_opens_lazily(stored, tmp_path):
    table = lance_nd.open(stored / "ingested.lance")
    before = table.version
    assert table.set_attrs("v", {"units": "m"}, "_key = 'model.nc'") == 2
    table.drop_variables("time")
    expected = xr.load_dataset(save(source_files()["model.nc"], tmp_path / "model.nc"))
    assert_same(table.checkout(before).to_xarray(key="model.nc").load(), expected)
    expected["v"].attrs["units"] = "m"
    assert_same(table.copy(tmp_path / "copy").get("model.nc"), expected.drop_vars("time"))
    assert changes(table.uri, before) == dict.fromkeys(source_files(), "replaced")


def test_each_encoding_opens_whole():
    uri, datasets = FOLDER / "1-encodings" / "encodings.lance", encoded_datasets()
    for make, (_, expected) in SAMPLES.items():
        assert encodings(uri, f"{make.__name__}.values") == [expected]
    assert encodings(uri, "constant.values") == encodings(uri, "scalar.dim_sizes") == [{"constant"}]
    ours, theirs = read(lance_nd.open(uri)), lance.dataset(uri).to_table()
    for row, dataset in enumerate(datasets):
        assert_same(ours[row], dataset)
        for name, variable in dataset.items():
            by_pylance = theirs[name][row]["values"].values.to_numpy(zero_copy_only=False)
            for found in (ours[row][name].values, by_pylance):
                if variable.dtype.kind == "f":
                    assert found.tobytes() == variable.values.tobytes()
                else:
                    assert found.ravel().tolist() == variable.values.ravel().tolist()


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.lance")), ids=lambda it: "/".join(it.parts[-2:])
)
def test_a_table_takes_an_append_and_is_rewritten(path, tmp_path):
    uri = shutil.copytree(path, tmp_path / "t")
    expected = [*read(lance_nd.open(uri)), cast("c")]
    table = append(uri, expected[-1])
    for tag in table.tags():
        table.untag(tag)
    table.cleanup_old_versions(timedelta(0))
    before, fragments = data_files(uri), table.num_fragments
    assert table.compact(rewrite=True)["fragments_removed"] == fragments
    table.cleanup_old_versions(timedelta(0))
    assert not before.keys() & data_files(uri).keys()
    if path.parent.name in ("1", "1-checksums"):
        assert sum(data_files(uri).values()) < sum(before.values())
    for found, dataset in zip(read(table), expected, strict=True):
        assert_same(found, dataset)
    assert lance.dataset(uri).to_table().num_rows == len(expected)


def test_a_rewrite_inflates_records_so_that_they_can_be_compressed_together(tmp_path):
    uri = shutil.copytree(FOLDER / "1" / "ingested.lance", tmp_path / "t")

    def records():
        return lance.dataset(uri).to_table(["__stats__restore"])[0].to_pylist()

    contents = [zlib.decompress(record[1:]) for record in records()]
    assert contents[0] not in records()[0]
    lance_nd.open(uri).compact(rewrite=True)
    for record, content in zip(records(), contents, strict=True):
        assert (record[0], zlib.decompress(record[1:])) == (1, content)
        assert content in record


def test_pages_that_lance_cannot_read_together_are_read_and_rewritten(tmp_path):
    """`write_cut_pages` made this table, with the code that wrote the other tables in `1`."""
    uri = shutil.copytree(FOLDER / "1" / "cut_pages.lance", tmp_path / "t")
    with pytest.raises(pa.ArrowInvalid):
        lance.dataset(uri).to_table()
    expected = [*cut_pages_datasets(), cast("c")]
    table = append(uri, expected[-1])
    for _ in range(2):
        for found, dataset in zip(read(table), expected, strict=True):
            assert_same(found, dataset)
        table.compact()
    assert lance.dataset(uri).to_table()["n"][0]["values"].as_py() == list(expected[0].n.values)


def run_export(uri, out):
    command = [sys.executable, "-m", "lance_nd", "export", uri, out]
    raise lance_nd.LanceNdError(subprocess.run(command, capture_output=True, text=True).stderr)


@pytest.mark.parametrize(
    "hand_on",
    [
        lambda uri, _: lance_nd.open(uri).compact(),
        lambda uri, _: lance_nd.open(uri).widen("v", pa.float64()),
        lambda uri, _: lance_nd.sql(
            "INSERT OVERWRITE t SELECT * FROM t", {"t": lance_nd.open(uri)}
        ),
        lambda uri, out: lance_nd.sql(
            f"COPY (SELECT v FROM nd_points('{uri}', 'v')) TO '{out}' STORED AS PARQUET"
        ),
        lambda uri, _: lance_nd.sql(f"CREATE TABLE m AS SELECT * FROM nd_datasets('{uri}')"),
        run_export,
        lambda uri, out: lance_nd.open(uri).copy(out),
        lambda uri, _: list(lance_nd.open(uri).select("v > 0", "v")),
        lambda uri, _: lance_nd.open(uri).set_attrs("v", {"units": "m"}),
    ],
    ids=["compact", "widen", "insert", "copy", "create", "export", "clone", "select", "set_attrs"],
)
def test_damage_that_only_the_whole_checksum_shows_is_not_handed_on(tmp_path, hand_on):
    uri = shutil.copytree(FOLDER / "1" / "ingested.lance", tmp_path / "t")
    values = np.arange(3, dtype="float32").tobytes()
    (file,) = (file for file in uri.glob("data/*") if values in file.read_bytes())
    file.write_bytes(file.read_bytes().replace(values, values[:-1] + b"A"))
    # A plain read does not notice, and fills the caches.
    assert lance_nd.open(uri).get("model.nc").v[2] == 8
    with pytest.raises(lance_nd.LanceNdError, match=f"{file.name}.*checksum"):
        hand_on(uri, tmp_path / "out")
    assert lance_nd.open(uri).version == 2


def test_no_commit_vouches_for_a_manifest_that_has_lost_a_fragment(tmp_path):
    uri = shutil.copytree(FOLDER / "1" / "ingested.lance", tmp_path / "t")
    files, manifest = data_files(uri), min(uri.glob("_versions/*"))
    content = bytearray(manifest.read_bytes())
    # This makes the tag of a fragment that of a field which Lance skips.
    assert content[3519] == 0x12
    content[3519] ^= 0x20
    manifest.write_bytes(content)
    table = lance_nd.open(uri)
    for change in (lambda: append(uri, cast("c")), lambda: table.restore(2)):
        with pytest.raises(lance_nd.InvalidTableError, match=manifest.name):
            change()
    assert data_files(uri) == files
    table.restore(1)
    assert table.verify()["datasets"] == lance.dataset(uri, version=1).count_rows()


def test_a_clone_by_pylance_opens(uri, tmp_path):
    create(uri, cast("a"))
    lance.dataset(uri).deep_clone(str(tmp_path / "clone"), 1)
    assert_same(read(append(tmp_path / "clone", cast("b")))[0], cast("a"))


def test_checksums_are_where_the_format_says(uri):
    create(uri, cast("a", 3000))
    (file,), (manifest,) = Path(uri).glob("data/*"), Path(uri).glob("_versions/*")
    content = file.read_bytes()
    start = len(content) - int(file.name[16:24], 16)
    assert (file.name[12], int(file.name[24:32], 16)) == ("8", zlib.crc32(content[start:]))
    blocks = [zlib.crc32(content[:start][at : at + 4096]) for at in range(0, start, 4096)]
    in_lance = lance.file.LanceFileReader(str(file)).read_global_buffer(1)
    assert content[start:].startswith(in_lance)
    assert np.frombuffer(in_lance, "<u4").tolist() == blocks
    content = manifest.read_bytes()
    assert content[:8] == b"ndCR" + zlib.crc32(content[8:]).to_bytes(4, "little")


def test_a_new_table_has_the_documented_additions(uri):
    create(uri, [xr.Dataset({"a.b": ("x", [1])}), xr.Dataset({"a.b": 2})], stats=True)
    (name,) = data_files(uri)
    assert name[32:] == f"-crc{zlib.crc32(Path(uri, 'data', name).read_bytes()):08x}.lance"
    schema = lance.dataset(uri).schema
    assert schema.names == ["%a%2Eb", "__stats__:%a%2Eb"]
    assert schema[0].metadata[b"lance_nd:name"] == b"a.b"
    assert schema[0].metadata[b"lance_nd:dims"] == b'[["x"],[]]'


@pytest.mark.parametrize("first", [{}, {"units": "K"}])
def test_lance_reads_a_variable_that_has_attributes_in_only_some_fragments(uri, first):
    create(uri, xr.Dataset({"v": ((), 1, first)}))
    append(uri, xr.Dataset({"v": ((), 2, {} if first else {"units": "K"})}))
    other = lance.dataset(uri)
    assert other.to_table(filter="v.attrs.units = 'K'").num_rows == 1
    assert [row["v"]["values"] for row in other.to_table().to_pylist()] == [[1], [2]]
    assert other.schema.field("v").type.field("attrs").nullable == (not first)


def test_a_newer_format_is_refused_and_left_alone(uri):
    create(uri, cast("a"))
    lance.dataset(uri).update_schema_metadata({"lance_nd:format": "2"})
    for call in (lance_nd.open, lance_nd.append, lambda uri: lance_nd.create(uri, "overwrite")):
        with pytest.raises(lance_nd.InvalidTableError, match="format 2.*upgrade"):
            call(uri)


if __name__ == "__main__":
    os.makedirs(FOLDER / sys.argv[1])
    write_tables(FOLDER / sys.argv[1])
