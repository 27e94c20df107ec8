"""Random queries agree with flat rows and with DuckDB. `fuzz/` makes and judges them."""

import pyarrow as pa
import pytest

from effort import effort
from fuzz.comparison import difference
from fuzz.runner import QUERIES_PER_TABLE, Runner


def assert_agreement(runner, count, seed):
    disagreements = list(runner.run(count, seed))
    assert not disagreements, "\n".join(disagreements)
    assert runner.tally["compared with DuckDB"] > count / 2, runner.tally


@pytest.mark.parametrize("seed", range(effort(6, 340)))
def test_queries_agree(seed, tmp_path):
    assert_agreement(Runner(tmp_path), QUERIES_PER_TABLE, seed)


@pytest.mark.parametrize("seed", range(1000, 1000 + effort(2, 20)))
def test_queries_agree_on_a_cluster(seed, cluster, tmp_path):
    assert_agreement(Runner(tmp_path, cluster.address), effort(8, QUERIES_PER_TABLE), seed)


def test_a_cluster_runs_a_query_on_which_the_leaf_rules_fail(cluster, tmp_path):
    assert_agreement(Runner(tmp_path, cluster.address), 17, seed=60003)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([1, 2], [1, 2, 2]),
        ([1, 1, 2], [1, 2, 2]),
        ([2**62], [2**62 + 1]),
        ([0.0, 1.0], [None, 1.0]),
        ([float("nan"), 1.0], [None, 1.0]),
        ([float("nan")], [float("inf")]),
        ([1.001], [1.0]),
        (["", "a"], [None, "a"]),
    ],
)
def test_the_comparison_sees_a_difference(found, expected):
    assert difference(pa.table({"x": found}), pa.table({"x": expected}), ordered=False)


def test_order_counts_only_where_a_query_has_one():
    up, down = pa.table({"x": [1, 2]}), pa.table({"x": [2, 1]})
    assert difference(up, down, ordered=True)
    assert difference(up, down, ordered=False) is None
