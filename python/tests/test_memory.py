"""Sorts and groupings under a memory limit, the side that a join keeps, and the options."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from plans import plan, rows

DATASETS, CELLS = 30, 10_000
LIMIT = "datafusion.runtime.memory_limit"
FOLDER = "datafusion.runtime.temp_directory"
DISK = "datafusion.runtime.max_temp_directory_size"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A table, and its points as a frame."""
    uri, rng = tmp_path_factory.mktemp("memory") / "t.lance", np.random.default_rng(0)
    frame = pd.DataFrame({"P": rng.permutation(DATASETS * CELLS)})
    frame["T"] = rng.random(len(frame))
    frame["flag"] = rng.choice(["good", "bad", "doubtful"], len(frame))
    frame["id"] = np.arange(len(frame)) // CELLS
    with lance_nd.create(uri) as writer:
        for number, part in frame.groupby("id"):
            variables = {name: ("z", part[name].to_numpy()) for name in ("P", "T", "flag")}
            writer.write(xr.Dataset(variables | {"lat": 1.0 * number}, attrs={"id": number}))
    return uri, frame


def points(uri, anchor="T"):
    return f"nd_points('{uri}', '{anchor}')"


def under_limit(query, partitions, **options):
    settings = {
        "target_partitions": partitions,
        "datafusion.optimizer.repartition_file_min_size": 1,
    }
    return lance_nd.sql(query, settings=settings, memory_limit="4M", **options).to_pandas()


@pytest.mark.parametrize("partitions", [1, 2, 16])
def test_a_sort_spills(data, partitions):
    uri, frame = data
    columns = "P, flag, __global_attrs__ AS attrs, arrow_cast(flag, 'Dictionary(Int32, Utf8)') AS d"
    found = under_limit(f"SELECT {columns} FROM {points(uri)} ORDER BY P", partitions)
    expected = frame.sort_values("P")
    assert found["P"].tolist() == expected["P"].tolist()
    assert found["flag"].tolist() == found["d"].tolist() == expected["flag"].tolist()
    assert [attrs["id"] for attrs in found["attrs"]] == expected["id"].tolist()


@pytest.mark.parametrize("partitions", [1, 2, 16])
@pytest.mark.parametrize("measure", ["sum(T)", "sum(T) FILTER (WHERE random() >= 0)"])
def test_a_grouping_spills(data, partitions, measure):
    uri, frame = data
    query = (
        f"SELECT P / 2 AS k, flag, {measure} AS T FROM {points(uri)} GROUP BY 1, 2 ORDER BY 1, 2"
    )
    assert ("partial_aggregates" in plan(query)) == (measure == "sum(T)")
    expected = frame.assign(k=frame["P"] // 2).groupby(["k", "flag"], as_index=False)["T"].sum()
    pd.testing.assert_frame_equal(under_limit(query, partitions), expected, check_dtype=False)


@pytest.mark.parametrize("partitions", [1, 8])
@pytest.mark.parametrize("key", ["__global_attrs__", "arrow_cast(flag, 'Dictionary(Int8, Utf8)')"])
def test_a_grouping_by_a_struct_or_a_dictionary_spills(data, key, partitions):
    uri, frame = data
    query = f"SELECT P, max(T) AS T FROM {points(uri)} WHERE P < 150000 GROUP BY P, {key}"
    expected = frame[frame["P"] < 150_000].sort_values("P")
    assert under_limit(query, partitions).sort_values("P")["T"].tolist() == expected["T"].tolist()


def test_the_top_rows_fit(data):
    uri, frame = data
    found = under_limit(f"SELECT P, T FROM {points(uri)} ORDER BY T LIMIT 100", 1)
    assert found["P"].tolist() == frame.nsmallest(100, "T")["P"].tolist()


def test_a_merge_join_spills(data):
    view = points(data[0])
    script = "SET datafusion.optimizer.prefer_hash_join = false;"
    query = f"SELECT count(*) AS n FROM {view} a JOIN {view} b USING (P, T)"
    assert under_limit(script + query, 2)["n"].tolist() == [DATASETS * CELLS]


def test_slices_of_one_array_do_not_make_a_file_each():
    numbers = pa.table({"n": np.random.default_rng(0).permutation(400_000)})
    query, options = "EXPLAIN ANALYZE SELECT n FROM t ORDER BY n", {"memory_limit": "20M"}
    assert re.search(
        r"SortExec.*spill_count=0", rows(query, tables={"t": numbers}, **options)[0][1]
    )


def test_what_cannot_spill_fails_only_under_a_limit_that_was_set(data):
    view = points(data[0])
    query = f"SELECT count(*) FROM {view} a JOIN {view} b USING (P)"
    for script, options in [
        (query, {"memory_limit": 1 << 20}),
        (query, {"settings": {LIMIT: "1M"}}),
        (f"SET {LIMIT} = '1M'; {query}", {}),
    ]:
        with pytest.raises(lance_nd.LanceNdError, match=r"memory_limit=.*--memory-limit"):
            rows(script, **options)
    assert (
        rows(query) == rows(f"RESET {LIMIT}; {query}", memory_limit="1M") == [(DATASETS * CELLS,)]
    )


def shown(name, script="", **options):
    return rows(f"{script} SHOW {name}", **options)[0][1]


def test_settings_stay_in_their_session_and_keep_each_other(tmp_path):
    default = shown(LIMIT)
    assert re.fullmatch(r"\d+[MG]", default)
    for size in ("500M", "500mb", "500 MB", 500 << 20):
        assert shown(LIMIT, memory_limit=size) == "500M"
    assert shown(LIMIT) == shown(LIMIT, f"SET {LIMIT} = '1M'; RESET {LIMIT};") == default

    assert shown(FOLDER, f"SET {DISK} = '1G';", temp_directory=tmp_path).startswith(str(tmp_path))
    assert shown(DISK, settings={DISK: "1G"}, temp_directory=tmp_path) == "1G"
    assert shown(DISK, temp_directory=tmp_path) == shown(DISK) != "100G"
    assert str(tmp_path) not in (shown(FOLDER) or "")


@pytest.mark.parametrize("size", ["", "lots", "-1", "5é", "nanG", True])
def test_a_wrong_size_is_refused(size):
    with pytest.raises(ValueError, match="is not a size"):
        lance_nd.sql("SELECT 1", memory_limit=size)


def test_an_unusable_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match="a/b' as temp_directory"):
        lance_nd.sql("SELECT 1", temp_directory=tmp_path / "a/b")


def test_the_shell_spills_to_its_folder_and_leaves_nothing(data, tmp_path):
    script = f"SHOW {FOLDER}; EXPLAIN ANALYZE SELECT P FROM {points(data[0])} ORDER BY P"
    options = ["--memory-limit", "2M", "--temp-directory", tmp_path, "-c", script]
    text = subprocess.check_output([sys.executable, "-m", "lance_nd", "sql", *options], text=True)
    assert str(tmp_path) in text
    assert re.search(r"SortExec.*spill_count=[1-9]", text)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("small_first", [False, True])
@pytest.mark.parametrize(
    ("small", "mark"),
    [
        ("SELECT lat FROM {profiles}", "anchor=lat"),
        ("SELECT lat FROM {cells} WHERE __global_attrs__.id = 3", "lance_filter"),
        ("SELECT lat FROM {cells} WHERE P < 10", "value_filter"),
        ("SELECT lat, avg(T) FROM {cells} GROUP BY lat", "group_by"),
        ("SELECT nd_max(lat) AS lat FROM {datasets} WHERE __global_attrs__.id < 3", "NdDatasets"),
    ],
)
def test_a_join_keeps_its_small_side(data, small, mark, small_first):
    uri = data[0]
    views = {
        "cells": points(uri),
        "profiles": points(uri, "lat"),
        "datasets": f"nd_datasets('{uri}')",
    }
    sides = [f"{points(uri)} p", f"({small.format(**views)}) s"]
    join = " JOIN ".join(reversed(sides) if small_first else sides)
    kept, streamed = re.findall(r"Nd\w+Exec.*", plan(f"SELECT p.T FROM {join} ON p.lat = s.lat"))
    assert mark in kept
    assert mark not in streamed
