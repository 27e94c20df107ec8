"""The datasets view: what it reads, what its plans show, and its answers on real files."""

import re

import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, names
from plans import argo_tables, metric, plan, rows  # noqa: F401

DATASETS, LEVELS = 200, 2000
VALUE_BYTES = DATASETS * LEVELS * 8


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Dataset `i` has random values between `i` and `i + 1`."""
    rng = np.random.default_rng(0)
    datasets = [
        xr.Dataset({"v": ("n", i + rng.random(LEVELS), {"units": "K"})}, attrs={"number": i})
        for i in range(DATASETS)
    ]
    uri = str(tmp_path_factory.mktemp("large") / "t.lance")
    return f"nd_datasets('{create(uri, datasets, stats=True).uri}')"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(v.attrs.units) FROM {}",
        "SELECT nd_shape(v), v.dim_names, v IS NULL FROM {}",
        "SELECT __global_attrs__.number FROM {} WHERE v IS NOT NULL AND v.attrs.units = 'K'",
        "SELECT v FROM {} WHERE __global_attrs__.number < 2",
        "SELECT v FROM {} WHERE v.values BETWEEN 50.5 AND 51.5",
        "SELECT v FROM {} WHERE nd_max(v) > 198",
        "SELECT count(*) FROM {} WHERE v.values > 20",
        "SELECT v FROM {} LIMIT 2",
    ],
)
def test_a_query_reads_only_the_leaves_and_rows_that_it_needs(large, query):
    assert metric(query.format(large), "bytes_read") < VALUE_BYTES / 10


def test_a_full_scan_counts_its_bytes(large):
    assert metric(f"SELECT nd_mean(v) FROM {large}", "bytes_read") > VALUE_BYTES / 2


def test_explain_shows_both_filters_and_what_they_spared(large):
    query = f"SELECT v.dim_sizes FROM {large} WHERE v.attrs.units = 'K' AND v.values > 190"
    assert re.search(r"read=\[v.dim_sizes\], lance_filter=.*units.*stats_filter=.*190", plan(query))
    assert metric(query, "datasets_pruned") == 190
    assert metric(query, "datasets_matched") == 10


def test_an_unfiltered_count_comes_from_metadata(uri):
    table = create(uri, [cast(name) for name in "abc"])
    table.delete("__global_attrs__.name = 'b'")
    query = f"SELECT count(*) FROM nd_datasets('{uri}')"
    assert rows(query) == [(2,)]
    assert "NdDatasetsExec" not in plan(query)


@pytest.mark.parametrize(("limit", "offset"), [(0, 0), (7, 0), (150, 0), (150, 100)])
def test_limits_hold_across_partitions(large, limit, offset):
    settings = {"target_partitions": 3, "datafusion.optimizer.repartition_file_min_size": 1}
    for where, matches in (("true", 200), ("v.values < 120", 120)):
        query = f"SELECT v.attrs.units FROM {large} WHERE {where} LIMIT {limit} OFFSET {offset}"
        assert len(rows(query, settings=settings)) == min(limit, matches - offset)


def test_operands_may_be_lists_parameters_and_other_columns(uri):
    tables = {"t": create(uri, [cast("a", low=9), cast("b", offset=10, low=9)], stats=True)}
    for test in (
        "nd_any(temp, 'in', [11, 99])",
        "nd_any(temp.values, 'BETWEEN', 10.5, 11)",
        "temp.values > $low",
        "temp.values BETWEEN $low AND 99",
        "temp.values IN ($low, 11)",
        "temp.values > __global_attrs__.low",
        "temp.values = [10, 11, 12, 13]",
    ):
        query = f"SELECT __global_attrs__.name FROM t WHERE {test}"
        params = {"low": 9} if "$" in test else None
        assert rows(query, tables=tables, params=params) == [("b",)], test


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("temp.values > 'warm'", "cannot be compared with the text 'warm'"),
        ("nd_any(temp, 'like', 1)", "unknown test 'like'"),
        ("nd_any(temp, 'between', 1)", "takes two values"),
        ("nd_any(1, '>', 1)", "expected an nd variable"),
    ],
)
def test_a_bad_test_names_its_fault(uri, test, message):
    create(uri, [cast("a")], stats=True)
    with pytest.raises(lance_nd.LanceNdError, match=message):
        rows(f"SELECT 1 FROM nd_datasets('{uri}') WHERE {test}")


def test_prune_keeps_a_dataset_whose_bounds_are_unknown(uri):
    create(uri, [cast("low"), cast("nan", offset=np.nan), cast("high", offset=10)], stats=True)
    table = append(uri, [cast("absent").drop_vars("temp")])
    assert names(table, prune="temp.values > 5") == ["nan", "high"]
    assert names(table, prune="temp.values > 5", limit=1) == ["nan"]
    assert names(table, prune="temp.values > 5", filter="__global_attrs__.name < 'n'") == ["high"]
    assert names(table, prune="temp.values != 5") == ["low", "nan", "high", "absent"]


@pytest.mark.parametrize("index", [0, 1], ids=["stats", "no stats"])
def test_argo_core(argo_tables, index):  # noqa: F811
    argo_core = argo_tables[index]
    count = f"SELECT count(*) FROM nd_datasets('{argo_core.uri}') WHERE "
    assert rows(count + "__global_attrs__.institution = 'AOML'") == [(28,)]
    assert rows(count + "TEMP.values > 28") == [(21,)]
    assert rows(count + "TEMP.values BETWEEN 17 AND 17.01") == [(4,)]
    kept = argo_core.scan(project=[], prune="TEMP.values BETWEEN 17 AND 17.01")
    assert len(list(kept)) == (61 if argo_core.has_stats else 101)
