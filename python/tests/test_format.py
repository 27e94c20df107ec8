"""Tables that a release has stored open whole, and take changes, in this one.

The tables in `formats/` are never written again. For a new format, run this file as a script
with a new folder's name, and add that name to `FORMATS`.
"""

import os
import shutil
import sys
import tempfile
import zlib
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, assert_same, cast, create, data_files, read, save

FORMATS = ["1"]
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


def write_tables(folder):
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
