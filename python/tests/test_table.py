"""Scanning a table, deleting from it, and its versions."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, data_files, names, noise, read
from lance_nd import LanceNdError

# The temperatures run from 0 to 3, from 10 to 13 and from 20 to 23.
DATASETS = [
    cast("cold", run=1),
    cast("mild", offset=10, run=2),
    cast("warm", offset=20, run=1),
    noise("other", 16),
]


@pytest.fixture
def table(uri):
    return create(uri, DATASETS, stats=True)


def test_a_scanner_is_read_once(table):
    scanner = table.scan()
    assert isinstance(scanner, lance_nd.Scanner)
    assert iter(scanner) is scanner
    assert isinstance(next(scanner), lance_nd.NdRecordBatch)
    assert (len(list(scanner)), list(scanner), list(scanner)) == (3, [], [])


def test_projection_keeps_every_row_and_its_global_attributes(table):
    rows = list(table.scan(["temp"]))
    assert [row.keys() for row in rows] == [["temp"]] * 3 + [[]]
    assert [row.attrs for row in rows] == [dataset.attrs for dataset in DATASETS]
    assert [len(row) for row in table.scan(project=[])] == [0] * 4


def test_an_empty_projection_needs_no_global_attributes(uri):
    table = create(uri, [xr.Dataset({"x": 1})] * 2)
    assert [row.attrs for row in table.scan(project=[])] == [{}, {}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"filter": "__global_attrs__.run = 1"}, ["cold", "warm"]),
        ({"filter": "temp.attrs.units = 'degC'"}, ["cold", "mild", "warm"]),
        ({"filter": "array_has(temp.values, 11.0)"}, ["mild"]),
        ({"filter": "array_length(noise.values) > 1"}, ["other"]),
        ({"prune": "temp.values > 12"}, ["mild", "warm"]),
        ({"prune": "temp.values BETWEEN 10.2 AND 10.4"}, ["mild"]),
        ({"prune": "temp.values > 12", "filter": "__global_attrs__.run = 1"}, ["warm"]),
        ({"prune": "temp.values > 5", "limit": 1}, ["mild"]),
        ({"limit": 0}, []),
        ({"limit": 3, "batch_size": 2}, ["cold", "mild", "warm"]),
        ({"batch_size_bytes": 1}, ["cold", "mild", "warm", "other"]),
    ],
    ids=str,
)
def test_scan_arguments(table, options, expected):
    assert names(table, **options) == expected


def test_a_dataset_that_survives_pruning_comes_whole(table):
    [found] = read(table, prune="temp.values > 22")
    xr.testing.assert_identical(found, DATASETS[2])


@pytest.mark.parametrize("stats", [False, True])
def test_an_append_follows_the_table_in_stats(uri, stats):
    create(uri, cast("a"), **({"stats": True} if stats else {}))
    table = append(uri, [cast("b"), cast("c", offset=9)])
    assert table.has_stats is stats
    assert table.variables() == ["temp", "level"]
    assert names(table, prune="temp.values > 5") == (["c"] if stats else ["a", "b", "c"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"project": ["salt"]}, "salt"),
        ({"project": ["temp.attrs.units"]}, "temp.attrs.units"),
        ({"project": ["__global_attrs__"]}, "__global_attrs__"),
        ({"project": ["__stats__:temp"]}, "__stats__:temp"),
        ({"filter": "salt.attrs.units = 'x'"}, "salt"),
        ({"filter": "temp >"}, "temp >"),
        ({"prune": "salt.values > 1"}, "salt"),
        ({"limit": -1}, "limit"),
        ({"batch_size": 0}, "batch_size"),
    ],
    ids=str,
)
def test_bad_scan_arguments_fail_in_the_call(table, options, cause):
    with pytest.raises(LanceNdError, match=cause):
        table.scan(**options)


def test_a_failed_scan_does_not_end_as_if_complete(table, uri, tmp_path):
    for file in tmp_path.glob("table.lance/data/*"):
        file.unlink()
    scanner = lance_nd.open(uri).scan()
    for _ in range(2):
        with pytest.raises(LanceNdError, match=r"\.lance"):
            next(scanner)


def test_a_table_is_a_snapshot(table, uri):
    scanner = table.scan()
    append(uri, cast("new"))
    assert (table.version, table.count_rows()) == (1, 4)
    table.delete("true")
    assert (table.version, table.count_rows()) == (3, 0)
    assert len(list(scanner)) == 4


def test_delete_counts_and_frees_no_space(table, uri):
    before = data_files(uri)
    assert table.delete("__global_attrs__.run = 1") == 2
    assert table.delete("__global_attrs__.run = 1") == 0
    assert names(table) == names(lance_nd.open(uri)) == ["mild", "other"]
    assert data_files(uri) == before


@pytest.mark.parametrize(
    ("predicate", "advice"),
    [
        ("\"name\" != 'cold'", "`name`"),
        ('__global_attrs__.name = "cold"', "'cold'"),
        ("__global_attrs__.run = 1 __global_attrs__.name = 'cold'", "AND"),
        ("true; junk", "junk|;"),
        ("true LIMIT 0", "LIMIT"),
        ("__global_attrs__.nothing = 1", "nothing"),
    ],
)
def test_a_mistyped_predicate_deletes_nothing(table, uri, predicate, advice):
    with pytest.raises(LanceNdError, match=advice):
        table.delete(predicate)
    assert lance_nd.open(uri).version == 1


def test_versions_checkout_and_restore(uri):
    start = datetime.now(timezone.utc) - timedelta(seconds=1)
    create(uri, cast("a"))
    table = append(uri, noise("b", 8))
    versions = table.versions()
    assert [type(entry) for entry in versions] == [tuple, tuple]
    (first, created), (second, appended) = versions
    assert (first, second) == (1, 2)
    assert start <= created <= appended <= datetime.now(timezone.utc)
    assert created.utcoffset() == timedelta(0)
    assert created.microsecond % 1000 == 0

    old = table.checkout(1)
    assert (old.version, names(old), old.variables()) == (1, ["a"], ["temp", "level"])
    assert table.version == 2

    assert table.restore(1) is None
    assert (table.version, names(lance_nd.open(uri))) == (3, ["a"])
    assert names(table.checkout(2)) == ["a", "b"]
    assert names(append(uri, cast("c"))) == ["a", "c"]


@pytest.mark.parametrize("version", [0, 9, -1])
def test_an_unknown_version_is_an_error(table, version):
    for call in (table.checkout, table.restore):
        with pytest.raises(LanceNdError, match=str(version)):
            call(version)


def test_a_checked_out_version_is_read_only(uri):
    import pyarrow as pa

    create(uri, cast("a", dtype="int8"))
    old = append(uri, cast("b", dtype="int8")).checkout(1)
    changes = [
        lambda: old.delete("true"),
        old.compact,
        lambda: old.widen("temp", pa.int64()),
        lambda: old.restore(1),
    ]
    for change in changes:
        with pytest.raises(LanceNdError, match="read-only"):
            change()
    assert lance_nd.open(uri).version == 2


def test_cleanup_keeps_recent_versions_by_default(uri):
    create(uri, noise("a", 100_000))
    table = create(uri, cast("b"), mode="overwrite")
    assert table.cleanup_old_versions() == {"bytes_removed": 0, "old_versions": 0}
    assert table.cleanup_old_versions(timedelta(days=7))["old_versions"] == 0

    removed = table.cleanup_old_versions(older_than=timedelta(0))
    assert removed["old_versions"] == 1
    assert removed["bytes_removed"] >= 100_000
    assert sum(data_files(uri).values()) < 100_000
    assert [version for version, _ in table.versions()] == [2]
    assert names(lance_nd.open(uri)) == ["b"]


def test_get_needs_a_key_that_exists(table):
    with pytest.raises(KeyError, match="cold"):
        table.get("cold")


def test_a_table_shows_its_variables_and_size(uri):
    grid = xr.Dataset({"temp": (("y", "x"), np.zeros((2, 3))), "ship": "Pelagia"})
    table = create(uri, [cast("a"), grid])
    title, facts, *lines = repr(table).splitlines()
    assert uri in title
    assert facts.startswith("version 1, 2 datasets, 3 variables, ")
    assert float(facts.split(", ")[3].split("kB")[0]) == pytest.approx(
        sum(data_files(uri).values()) / 1000, rel=0.01
    )
    assert [line.split(maxsplit=2) for line in lines[1:]] == [
        ["temp", "float64", "(level) or (y, x)"],
        ["level", "float64", "(level)"],
        ["ship", "text", "()"],
    ]
    assert ">(level) or (y, x)</td>" in table._repr_html_()


def test_names_stay_text_in_a_terminal_and_in_a_notebook(uri):
    table = create(uri, xr.Dataset({"<script>{}\x1b[2J": ("<b>", [1])}))
    assert "\x1b" not in repr(table)
    assert "<script>" not in table._repr_html_()
    assert "&lt;script&gt;" in table._repr_html_()
    assert "(&lt;b&gt;)" in table._repr_html_()
