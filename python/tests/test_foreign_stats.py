"""No row is hidden, and none is deleted by mistake, whatever another writer does to the stats."""

import lance
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, create, names
from plans import rows


def dataset(name, **variables):
    variables = {key: ("z", [float(value)]) for key, value in variables.items()}
    return xr.Dataset(variables, attrs={"name": name})


def rename(uri, **new_names):
    for old, new in new_names.items():
        lance.dataset(uri).alter_columns({"path": old, "name": new})


def append_changed(uri, stats):
    """A copy of the first row, with a = 50."""
    stored = lance.dataset(uri).to_table(limit=1)
    (row,) = stored.to_pylist()
    row["a"]["values"], row["__global_attrs__"]["name"] = [50.0], "foreign"
    if stats != "stale":
        row["__stats__:a"] = None if stats == "null" else {"min": None, "max": None}
    table = pa.Table.from_pylist([row], stored.schema)
    if stats == "left out":
        table = table.drop_columns(["__stats__:a", "__stats__:b"])
    lance.write_dataset(table, uri, mode="append")


def rename_away_and_add_again(uri):
    rename(uri, a="old")
    append(uri, dataset("new", a=60))


def swap(uri):
    rename(uri, a="spare", b="a")
    rename(uri, spare="b")


def drop_stats(uri):
    lance.dataset(uri).drop_columns(["__stats__:a"])
    append(uri, dataset("new", a=60))


# What each does to a table of "low" (a = 1, b = 40) and "high" (a = 30, b = 2), and who has a > 20.
CHANGES = {
    "null stats": (lambda uri: append_changed(uri, "null"), ["high", "foreign"]),
    "null bounds": (lambda uri: append_changed(uri, "empty"), ["high", "foreign"]),
    "no stats column": (lambda uri: append_changed(uri, "left out"), ["high", "foreign"]),
    "stale stats": (lambda uri: append_changed(uri, "stale"), ["high", "foreign"]),
    "name used again": (rename_away_and_add_again, ["new"]),
    "names swapped": (swap, ["low"]),
    "stats dropped": (drop_stats, ["high", "new"]),
}


@pytest.mark.parametrize("compactor", [None, "pylance", "ours"])
@pytest.mark.parametrize("change", CHANGES)
def test_filters_and_deletes_follow_the_values(uri, change, compactor):
    create(uri, dataset("low", a=1, b=40), stats=True)
    table = append(uri, dataset("high", a=30, b=2))
    # This fills the cache of stats.
    assert names(table, prune="a.values > 20") == ["high"]
    action, expected = CHANGES[change]
    action(uri)
    if compactor == "pylance":
        lance.dataset(uri).optimize.compact_files()
    elif compactor == "ours":
        lance_nd.open(uri).compact()

    table = lance_nd.open(uri)
    assert names(table, prune="a.values > 20") == expected
    for view, test in [("nd_datasets($1)", "a.values > 20"), ("nd_points($1, 'a')", "a > 20")]:
        found = rows(f"SELECT __global_attrs__.name FROM {view} WHERE {test}", params=[uri])
        assert sorted(found) == sorted(zip(expected, strict=True))
    others = [name for name in names(table) if name not in expected]
    lance_nd.sql("DELETE FROM t WHERE a.values > 20", {"t": table})
    assert names(lance_nd.open(uri)) == others


@pytest.mark.parametrize("change", CHANGES)
def test_the_stats_of_other_writers_are_no_damage(uri, change):
    create(uri, [dataset("low", a=1, b=40), dataset("high", a=30, b=2)], stats=True)
    CHANGES[change][0](uri)
    table = lance_nd.open(uri)
    assert table.verify()["datasets"] == table.count_rows()
