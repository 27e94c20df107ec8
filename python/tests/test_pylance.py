"""Exchange with a plain Lance reader and writer, by the published layout."""

from datetime import timedelta
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, names, noise, read


def extension(name):
    return {b"ARROW:extension:name": name, b"ARROW:extension:metadata": b'{"version":1}'}


def variable(name, value_type, attrs=()):
    def required(name, item):
        return pa.field(name, pa.list_(pa.field("item", item, nullable=False)), nullable=False)

    children = [
        pa.field("values", pa.list_(value_type), nullable=False),
        required("dim_names", pa.utf8()),
        required("dim_sizes", pa.uint32()),
        *([pa.field("attrs", pa.struct(attrs), nullable=False)] if attrs else []),
    ]
    return pa.field(name, pa.struct(children), metadata=extension(b"nd_arrow.array"))


def stats(name, value_type):
    return pa.field(f"__stats__:{name}", pa.struct({"min": value_type, "max": value_type}))


TEMP = variable("temp", pa.float64(), [("units", pa.utf8())])
GLOBALS = pa.field(
    "__global_attrs__",
    pa.struct({"name": pa.utf8()}),
    metadata=extension(b"nd_arrow.global_attributes"),
)
MARKS = {b"lance_nd:format": b"1", b"lance_nd:stats": b"true"}


def row(*values):
    return {
        "values": list(values),
        "dim_names": ["level"],
        "dim_sizes": [len(values)],
        "attrs": {"units": "degC"},
    }


def test_pylance_sees_the_published_layout(uri):
    with_gap = cast("a", 3).assign(temp=("level", [2.0, np.nan, -1.0], {"units": "degC"}))
    create(uri, with_gap, stats=True)
    append(uri, noise("b", 8))
    dataset = lance.dataset(uri)
    assert dataset.data_storage_version == "2.2"
    assert MARKS.items() <= dataset.schema.metadata.items()

    fields = [TEMP, variable("level", pa.float64()), variable("noise", pa.int64()), GLOBALS]
    fields += [
        stats("temp", pa.float64()),
        stats("level", pa.float64()),
        stats("noise", pa.int64()),
    ]
    assert sorted(dataset.schema.names) == sorted(field.name for field in fields)
    for field in fields:
        found = dataset.schema.field(field.name)
        assert found.equals(field)
        assert (field.metadata or {}).items() <= (found.metadata or {}).items()

    first, second = dataset.to_table().to_pylist()
    np.testing.assert_equal(first["temp"], row(2.0, np.nan, -1.0))
    assert first["__stats__:temp"] == {"min": -1.0, "max": 2.0}
    assert (first["noise"], second["temp"], second["__stats__:temp"]) == (None, None, None)
    assert second["__global_attrs__"] == {"name": "b"}


def write_foreign(uri, marks):
    fields = [TEMP, stats("temp", pa.float64()), pa.field("__stats__memory", pa.uint64()), GLOBALS]
    columns = [
        [row(1.0, 2.0), row(30.0)],
        [{"min": 1.0, "max": 2.0}, {"min": 30.0, "max": 30.0}],
        [100, 90],
        [{"name": "a"}, {"name": "b"}],
    ]
    table = pa.table(columns, schema=pa.schema(fields, marks))
    lance.write_dataset(table, uri, data_storage_version="2.2")


def test_a_table_made_by_pylance_opens_and_takes_an_append(uri):
    write_foreign(uri, MARKS)
    table = lance_nd.open(uri)
    assert (table.variables(), table.has_stats) == (["temp"], True)
    expected = xr.Dataset({"temp": ("level", [1.0, 2.0], {"units": "degC"})}, attrs={"name": "a"})
    xr.testing.assert_identical(read(table)[0], expected)
    assert "(level)" in repr(table)

    table = append(uri, cast("c", offset=40, ship="Pelagia"))
    assert names(table, prune="temp.values > 20") == ["b", "c"]
    table.compact()
    assert names(table) == ["a", "b", "c"]
    assert lance.dataset(uri).to_table()["temp"].to_pylist()[2] == row(40.0, 41.0, 42.0, 43.0)


def test_another_format_version_is_refused(uri):
    write_foreign(uri, {"lance_nd:format": "2"})
    with pytest.raises(lance_nd.InvalidTableError, match="format"):
        lance_nd.open(uri)


def test_a_compaction_by_pylance_of_a_late_first_attribute(uri):
    late = cast("b")
    early = cast("a").assign(temp=late.temp.drop_attrs())
    create(uri, early)
    append(uri, late)
    lance.dataset(uri).optimize.compact_files()
    table = lance_nd.open(uri)
    for found, expected in zip(read(table), [early, late], strict=True):
        xr.testing.assert_identical(found, expected)
    assert table.verify() == {"files": 1, "datasets": 2}


def test_create_does_not_take_the_place_of_a_plain_lance_table(uri):
    write_foreign(uri, {})
    with pytest.raises(lance_nd.TableExistsError, match="another place.*plain Lance"):
        lance_nd.create(uri)


def test_a_delete_by_pylance_has_no_checksum_and_is_read(uri):
    create(uri, [cast("a"), cast("b"), cast("c")])
    lance.dataset(uri).delete("__global_attrs__.name = 'b'")
    table = lance_nd.open(uri)
    assert (names(table), table.verify()["datasets"]) == (["a", "c"], 2)


@pytest.mark.parametrize("cleaner", [lance_nd.open, lance.dataset])
def test_a_pylance_writer_that_lags_behind_a_clean_up_loses_no_commit(uri, cleaner):
    create(uri, [cast("a"), cast("b")])
    held = lance.dataset(uri)
    held.delete("__global_attrs__.name = 'a'")
    append(uri, cast("c"))
    append(uri, cast("d"))
    cleaner(uri).cleanup_old_versions(timedelta(0))
    held.insert(lance.dataset(uri).to_table(limit=1))
    assert names(lance_nd.open(uri)) == list("bcdb")


def test_a_clean_up_keeps_what_pylance_has_tagged_branched_and_indexed(uri):
    for name in "abcd":
        create(uri, cast(name), mode="overwrite")
    other = lance.dataset(uri)
    other.tags.create("paper", 1)
    other.create_branch("trial", 2)
    for _ in range(2):
        other.create_scalar_index("__global_attrs__.name", "BTREE", replace=True)
    table = append(uri, cast("e"))
    table.restore(table.version)
    table.cleanup_old_versions(timedelta(0))

    assert [version for version, _ in table.versions()] == [1, 2, table.version]
    assert names(table.checkout(1)) == ["a"]
    assert lance.dataset(uri).checkout_version(("trial", None)).to_table().num_rows == 1
    scanner = lance.dataset(uri).scanner(filter="__global_attrs__.name = 'd'")
    assert "ScalarIndexQuery" in scanner.explain_plan() and scanner.to_table().num_rows == 1
    assert len({file.parent for file in Path(uri).glob("_indices/*/*")}) == 1
    assert len(list(Path(uri).glob("data/*"))) == 4
