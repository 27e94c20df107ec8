"""SQL on a scheduler and two executors, each a process of its own on loopback."""

import contextlib
import itertools
import runpy
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import lance_nd
from cluster_servers import COMMAND, SPLIT, Cluster
from sql_samples import value

WORKLOADS = runpy.run_path(str(Path(__file__).parents[2] / "benches/workloads.py"))
Profiles, Grid = WORKLOADS["Profiles"], WORKLOADS["Grid"]

DATASETS_QUERIES = [
    "SELECT count(*) FROM {t}",
    "SELECT count(*) FROM {t} WHERE TEMP.values > 29",
    "SELECT count(*) FROM {t} WHERE TEMP.values BETWEEN 17 AND 17.01",
    "SELECT nd_mean(TEMP), nd_size(TEMP, 'N_LEVELS') FROM {t} WHERE __global_attrs__.id = 'p7'",
    "SELECT TEMP.attrs.units, max(nd_max(TEMP)) FROM {t} WHERE TEMP.attrs.units <> 'K' GROUP BY 1",
    "SELECT __global_attrs__.id FROM {t} ORDER BY nd_min(PSAL), 1 LIMIT 3",
    """SELECT count(*) FROM {t} WHERE __global_attrs__.id IN
        (SELECT __global_attrs__.id FROM {t} WHERE LATITUDE.values > 0)""",
]


@pytest.fixture(scope="module")
def uris(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    for workload in (Profiles(3000), Grid(16)):
        with lance_nd.create(folder / workload.anchor, stats=True) as writer:
            for batch in workload.nd_batches():
                writer.write(batch)
    return {kind: folder / kind.anchor for kind in (Profiles, Grid)}


def assert_same_rows(result, query):
    def rows(result):
        frame = result.to_pandas()
        return frame.sort_values(list(frame.columns), ignore_index=True)

    expected = rows(lance_nd.sql(query))
    assert len(expected) > 0
    pd.testing.assert_frame_equal(rows(result), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in (Profiles, Grid) for name in kind.queries]
)
def test_the_benchmark_queries(cluster, uris, kind, name):
    # The table is small, so some conditions move to where it has data.
    query = kind.queries[name].replace("2020-07-01", "2020-01-09").replace("32.5", "29.5")
    query = query.replace("-70 AND -10", "-170 AND 170")
    query = query.format(t=f"nd_points('{uris[kind]}', '{kind.anchor}')")
    assert_same_rows(cluster.sql(query), query)


@pytest.mark.parametrize("query", DATASETS_QUERIES)
def test_datasets_queries(cluster, uris, query):
    query = query.format(t=f"nd_datasets('{uris[Profiles]}')")
    assert_same_rows(cluster.sql(query), query)


def test_both_executors_work(cluster, uris):
    before = {name: cluster.log(name).count("Finished task") for name in cluster.executors}
    query = f"SELECT CYCLE_NUMBER, avg(TEMP) FROM nd_points('{uris[Profiles]}', 'TEMP') GROUP BY 1"
    assert_same_rows(cluster.sql(query), query)
    assert all(cluster.log(name).count("Finished task") > before[name] for name in before)


def test_pruning_is_intact(cluster, casts):
    query = "EXPLAIN ANALYZE SELECT TEMP FROM p WHERE TEMP > 3"
    plan = cluster.sql(query, tables={"p": casts.points()}).to_pandas()
    assert "datasets_pruned=3" in "".join(plan["plan"])


def test_a_query_reads_the_version_that_it_was_planned_on(cluster, casts, monkeypatch):
    monkeypatch.chdir(Path(casts.uri).parent)
    result = cluster.sql("SELECT * FROM nd_datasets($1)", params=[Path(casts.uri).name])
    casts.delete("true")
    assert sorted(row.attrs["station"] for row in result.datasets()) == ["S0", "S1", "S2", "S3"]


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM t",
        "INSERT INTO t SELECT * FROM t",
        "SELECT * FROM nd_delete($1, 'true')",
        "SELECT (SELECT version FROM nd_restore($1, 1)) FROM t",
        "EXPLAIN ANALYZE SELECT * FROM nd_write($1, 'SELECT * FROM t', 'append')",
        "COPY t TO $1 STORED AS PARQUET",
    ],
)
def test_changes_are_refused(cluster, casts, change):
    arguments = {"tables": {"t": casts}, "params": [casts.uri]}
    with pytest.raises(lance_nd.LanceNdError, match="a cluster retries tasks"):
        cluster.sql(change, **arguments)
    assert cluster.sql("SELECT * FROM nd_versions($1)", **arguments).to_arrow().num_rows == 1


def test_the_shell_as_a_client(cluster, casts):
    query = "SELECT count(*) AS n FROM t WHERE TEMP.values > 2"
    arguments = ["sql", f"t={casts.uri}", "--cluster", cluster.address, "--format", "csv"]
    jobs = cluster.log("scheduler").count("queued")
    assert subprocess.check_output([*COMMAND, *arguments, "-c", query]).split() == [b"n", b"2"]
    assert cluster.log("scheduler").count("queued") > jobs


def test_a_missing_scheduler_is_named(casts):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = "df://{}:{}".format(*silent.getsockname())
        with pytest.raises(lance_nd.LanceNdError, match=address):
            value("SELECT TEMP FROM t", tables={"t": casts}, cluster=address)


def slow_query(uris, effort=1):
    """A function of one variable would be computed just once for each of its values."""
    return f"""SELECT CYCLE_NUMBER, count(*), max(md5(repeat((TEMP + PSAL)::text, {effort})))
        FROM nd_points('{uris[Profiles]}', 'TEMP') WHERE PRES < 500 GROUP BY 1"""


def answer(query):
    return lance_nd.sql(f"{query} ORDER BY 1").to_pandas()


def lasting_query(uris):
    """A query that takes seconds, however fast the build and the machine, and its answer."""
    for power in itertools.count():
        query, start = slow_query(uris, 4**power), time.monotonic()
        expected = answer(query)
        if time.monotonic() - start > 2:
            return query, expected


def assert_right(frame, expected):
    pd.testing.assert_frame_equal(frame.sort_values("CYCLE_NUMBER", ignore_index=True), expected)


def test_an_executor_dies_in_the_middle_of_a_query(tmp_path, uris):
    """Its one slot stays taken, so only the silence of its heartbeat tells the scheduler."""
    query, expected = lasting_query(uris)
    with ThreadPoolExecutor() as thread, contextlib.ExitStack() as stack:
        cluster = Cluster(tmp_path, stack, timeout=8)
        result = cluster.sql(query, settings=SPLIT | {"target_partitions": 2})
        running = thread.submit(result.to_pandas)
        cluster.wait_for(lambda: "Execute task" in cluster.log("one"))
        # The executor has yet to confirm that it got the task.
        time.sleep(0.3)
        cluster.executors["one"].kill()
        assert not running.done()
        assert_right(running.result(timeout=300), expected)
        assert "heartbeat timed out" in cluster.log("scheduler")


def test_a_task_is_launched_on_an_executor_that_has_died(tmp_path, uris):
    with contextlib.ExitStack() as stack:
        cluster = Cluster(tmp_path, stack)
        cluster.executors["one"].kill()
        cluster.executors["one"].wait()
        assert_right(cluster.sql(slow_query(uris)).to_pandas(), answer(slow_query(uris)))
        assert "Failed to launch new task" in cluster.log("scheduler")
