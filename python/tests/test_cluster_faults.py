"""Queries outlive the executors that run them. `LANCE_ND_LONG=1` asks 1,000 around 10 kills."""

import contextlib
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed

import pyarrow as pa
import pytest

import lance_nd
from cluster_samples import QUERIES, Sample
from cluster_servers import Cluster
from effort import LONG

KILLS = 10 if LONG else 2


@pytest.fixture
def threads():
    with ThreadPoolExecutor(12) as pool:
        yield pool


@pytest.fixture
def cluster(tmp_path, threads, request):
    """It stops before the threads are joined, which ends any query that still waits."""
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path, stack, timeout=getattr(request, "param", 5))


@pytest.fixture
def sample(tmp_path):
    return Sample(tmp_path)


def test_queries_around_kills(cluster, sample, threads):
    def ask(name):
        sample.assert_right(name, cluster.sql(sample.query(QUERIES[name])).to_arrow())

    names = list(QUERIES)
    for kill in range(KILLS):
        numbers = range(100 * kill, 100 * (kill + 1))
        asked = [threads.submit(ask, names[number % len(names)]) for number in numbers]
        for count, answer in enumerate(as_completed(asked)):
            answer.result()
            if count == 20 + 5 * kill:
                cluster.kill(next(iter(cluster.executors)))
        cluster.add_executors(f"new{kill}")


def test_executors_die_while_the_result_is_read(cluster, sample):
    batches = pa.RecordBatchReader.from_stream(cluster.sql(sample.query(QUERIES["rows"])))
    first = batches.read_next_batch()
    cluster.kill("one")
    cluster.kill("two")
    sample.assert_right("rows", pa.Table.from_batches([first, *batches]))


@pytest.mark.parametrize("cluster", [600], indirect=True)
def test_an_executor_dies_with_a_finished_result(cluster, sample):
    """The client is a stopped process meanwhile, so it cannot have fetched anything."""
    for executor in cluster.executors.values():
        executor.send_signal(signal.SIGSTOP)
    query = sample.query("SELECT id FROM {p}")
    split = "SET datafusion.optimizer.repartition_file_min_size = 1"
    options = ["--cluster", cluster.address, "--format", "csv", "-c", f"{split}; {query}"]
    client = cluster.start("client", "sql", *options)
    cluster.wait_for(lambda: "Job submitted" in cluster.log("scheduler"))
    client.send_signal(signal.SIGSTOP)
    for executor in cluster.executors.values():
        executor.send_signal(signal.SIGCONT)
    cluster.wait_for(lambda: "Job finished" in cluster.log("scheduler"))
    cluster.kill("one")
    client.send_signal(signal.SIGCONT)
    assert client.wait() == 0, cluster.log("client")
    assert sorted(map(int, cluster.log("client").split()[1:])) == list(range(3000))
    assert cluster.log("scheduler").count("Job queued") > 1


def test_an_executor_that_cannot_see_the_table_fails_the_query(cluster, sample, threads):
    cluster.kill("one")
    cluster.kill("two")
    answer = threads.submit(cluster.sql(sample.query(QUERIES["groups"])).to_arrow)
    cluster.wait_for(lambda: "Job submitted" in cluster.log("scheduler"))
    shutil.rmtree(sample.uri)
    cluster.add_executors("three")
    with pytest.raises(lance_nd.LanceNdError, match="refused it: .*sample.lance"):
        answer.result()
