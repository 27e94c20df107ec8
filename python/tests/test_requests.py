"""What reads and commits ask of an object store."""

import http.client
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr

import lance_nd
from faulty_store import proxied

FRAGMENTS = 16


class Request(NamedTuple):
    method: str
    path: str
    bytes: int


class Log(list):
    def of(self, part, method="GET"):
        return [it.bytes for it in self if it.method == method and part in it.path.split("?")[0]]


@contextmanager
def watched(s3, spoil=lambda path, headers, content: (headers, content), **options):
    """The requests, the proxy, and the options of a connection that has nothing cached."""
    with proxied(s3, **options) as (proxy, remote):
        log, forward = Log(), proxy.forward

        def record(method, path, *rest):
            status, headers, content = forward(method, path, *rest)
            log.append(Request(method, path, len(content)))
            return status, *spoil(path, headers, content)

        proxy.forward = record
        yield log, proxy, remote.options


def noise(seed, **lengths):
    chance = np.random.default_rng(seed)
    return xr.Dataset({name: (f"n{n}", chance.random(n)) for name, n in lengths.items()})


def ingest(uri, folder, datasets, options=None):
    for name, dataset in datasets.items():
        dataset.to_netcdf(folder / name)
    paths = [folder / name for name in datasets]
    report = lance_nd.ingest(
        paths, uri, key=lambda path: path.name, workers=1, storage_options=options
    )
    assert report.added + report.replaced == len(paths)


def write(s3, *datasets):
    with lance_nd.create(s3.uri, storage_options=s3.options) as writer:
        for dataset in datasets:
            writer.write(dataset)


def query(s3, options, text):
    return lance_nd.sql(text, params=[s3.uri], storage_options=options).to_arrow()


def scan(s3, options, **arguments):
    return [row.to_xarray() for row in lance_nd.open(s3.uri, options).scan(**arguments)]


@pytest.fixture(scope="module")
def local_fragments(tmp_path_factory):
    """Two datasets in each: a lone key would be stored in the footer."""
    folder = tmp_path_factory.mktemp("fragments")
    for first in range(0, 2 * FRAGMENTS, 2):
        pair = {f"{number}.nc": noise(number, a=3000, b=3000) for number in (first, first + 1)}
        ingest(folder / "table.lance", folder, pair)
    return folder / "table.lance"


@pytest.fixture
def fragments(s3, local_fragments):
    bucket = s3.uri.split("/")[2]
    with closing(http.client.HTTPConnection(s3.options["aws_endpoint"].split("/")[2])) as server:
        for file in local_fragments.glob("*/*"):
            key = f"/{bucket}/{file.relative_to(local_fragments.parent)}"
            server.request("PUT", key, file.read_bytes(), {"x-amz-acl": "public-read-write"})
            server.getresponse().read()
    return s3


def together(proxy, count, after=0):
    """Holds `count` requests for data files until all are there, once `after` have passed."""
    barrier, numbers = threading.Barrier(count, timeout=20), iter(range(1000))

    def fault(method, path):
        if method == "GET" and "/data/" in path and after <= next(numbers) < after + count:
            barrier.wait()

    proxy.fault = fault
    return barrier


@pytest.mark.parametrize("condition", ["true", "a > 0.5"])
def test_a_query_fetches_each_small_file_once_and_many_at_a_time(fragments, condition):
    text = f"SELECT count(b) AS n FROM nd_points($1, 'a') WHERE {condition} AND b * b < 2"
    arrays = [noise(number, a=3000).a for number in range(2 * FRAGMENTS)]
    expected = sum(int((a > (-1 if condition == "true" else 0.5)).sum()) for a in arrays)
    with watched(fragments) as (log, proxy, options):
        # The second time the footers are known, but no bytes were kept.
        for _ in range(2):
            log.clear()
            barrier = together(proxy, 6, after=FRAGMENTS - 6)
            assert query(fragments, options, text)["n"].to_pylist() == [expected]
            assert (len(log.of("/data/")), barrier.broken) == (FRAGMENTS, False)


def test_a_query_that_needs_few_files_fetches_few(fragments):
    with watched(fragments) as (log, _, options):
        query(fragments, options, "SELECT sum(random()) FROM nd_datasets($1)")
        assert log.of("/data/") == []
        query(fragments, options, "SELECT a FROM nd_points($1, 'a') LIMIT 1")
        # A table of this size has up to two partitions, and each starts with two fragments.
        assert 1 <= len(log.of("/data/")) <= 4


def test_get_looks_into_all_fragments_at_once(fragments):
    with watched(fragments) as (log, proxy, options):
        barrier = together(proxy, FRAGMENTS)
        found = lance_nd.open(fragments.uri, options).get("7.nc")
    xr.testing.assert_identical(found, noise(7, a=3000, b=3000))
    assert (len(log), barrier.broken) == (2 + FRAGMENTS, False)


@pytest.mark.parametrize(("name", "again"), [("new.nc", 0), ("7.nc", 1)])
def test_ingest_reads_the_keys_once_and_not_its_own_manifest(fragments, tmp_path, name, again):
    with watched(fragments) as (log, proxy, options):
        barrier = together(proxy, FRAGMENTS)
        ingest(fragments.uri, tmp_path, {name: noise(99, a=5)}, options)
    assert (len(log.of("/data/")), barrier.broken) == (FRAGMENTS + again, False)
    assert len(log.of(".manifest")) == 1
    table = lance_nd.open(fragments.uri, fragments.options)
    assert table.count_rows() == 2 * FRAGMENTS + 1 - again
    xr.testing.assert_identical(table.get(name), noise(99, a=5))


def test_a_small_read_of_a_large_file_is_small_and_its_leaves_share_requests(s3):
    small = {f"v{number}": 600 for number in range(40)}
    dataset = noise(0, before=300_000, **small, after=300_000)
    write(s3, dataset)
    with watched(s3) as (log, _, options):
        (found,) = scan(s3, options, project=list(small))
    xr.testing.assert_identical(found, dataset[list(small)])
    assert len(log.of("/data/")) <= 6
    assert sum(log.of("/data/")) < dataset.nbytes / 5


def test_the_block_size_decides_what_is_merged_and_what_is_small(s3):
    dataset = noise(0, a=10, between=30_000, b=10, last=300_000)
    write(s3, dataset)
    counts = []
    for size in (4096, 1 << 16, 1 << 20):
        with watched(s3, block_size=str(size)) as (log, _, options):
            (found,) = scan(s3, options, project=["a", "b"])
        xr.testing.assert_identical(found, dataset[["a", "b"]])
        counts.append(len(log.of("/data/")))
    assert counts[0] >= counts[1] > counts[2] == 1


def test_the_environment_limits_the_size_and_the_number_of_requests(s3):
    dataset = noise(0, a=300_000)
    write(s3, dataset)
    waiting, most = [], []

    def overlap(method, path):
        waiting.append(path)
        time.sleep(0.05)
        most.append(len(waiting))
        waiting.pop()

    with watched(s3) as (log, proxy, options):
        proxy.fault = overlap
        code = f"import lance_nd; (row,) = lance_nd.open({s3.uri!r}, {options!r}).scan()\n"
        code += f"assert row.to_xarray().a.sum() == {float(dataset.a.sum())!r}"
        limits = {"LANCE_MAX_IOP_SIZE": "100000", "LANCE_IO_THREADS": "3"}
        subprocess.run([sys.executable, "-c", code], env=os.environ | limits, check=True)
    assert 50_000 < max(log.of("/data/")) <= 100_000
    assert max(most) == 3


@pytest.mark.parametrize("part", [".manifest", "/data/"])
@pytest.mark.parametrize("retries", [1, 2])
def test_a_reply_that_breaks_off_is_asked_for_again(s3, part, retries):
    dataset, left = noise(0, a=1000), [None, None]
    write(s3, dataset)

    def spoil(path, headers, content):
        if part not in path or not left:
            return headers, content
        left.pop()
        return headers, content[: len(content) // 2]

    given = {"client_max_retries": "0", "download_retry_count": str(retries)}
    with watched(s3, spoil, **given) as (log, _, options):
        if retries == 1:
            with pytest.raises(lance_nd.LanceNdError) as raised:
                scan(s3, options)
            assert (raised.value.kind, len(log.of(part))) == ("storage", 2)
        xr.testing.assert_identical(*scan(s3, options), dataset)
        assert len(log.of(part)) == 3
