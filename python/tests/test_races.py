"""Writers in separate processes, on a disk and on S3: what is acknowledged is there, once."""

import random
import time
from collections import Counter
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import data_files, save
from effort import effort
from faulty_store import keys, proxied
from object_stores import Remote
from processes import CONTEXT, in_processes

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(params=["disk", "s3"])
def place(request, uri):
    if request.param == "disk":
        yield Remote(uri, {})
    else:
        with proxied(request.getfixturevalue("s3")) as (_, remote):
            yield remote


@pytest.fixture(scope="module")
def barrier():
    with CONTEXT.Manager() as manager:
        yield manager.Barrier


def marked(writer, number, variable="v"):
    """A dataset whose values say who wrote it."""
    values = np.array([writer, number], "int32")
    return xr.Dataset({variable: ("n", values)}, attrs={"writer": writer, "number": number})


def open_table(place):
    return lance_nd.open(place.uri, place.options)


def start(place):
    with lance_nd.create(place.uri, stats=True, storage_options=place.options) as writer:
        writer.write(marked(-1, 0))


def append_many(place, barrier, writer, count, own_variables=False, **options):
    """The rows that were acknowledged, as (writer, number, variable)."""
    acknowledged = []
    barrier.wait()
    for number in range(count):
        variable = f"v{writer}_{number}" if own_variables else "v"
        try:
            with lance_nd.append(place.uri, storage_options=place.options, **options) as appender:
                appender.write(marked(writer, number, variable))
        except lance_nd.CommitConflictError:
            continue
        acknowledged.append((writer, number, variable))
    return acknowledged


def assert_holds(place, *acknowledged):
    """Each row is there once, in its writer's order, with its values under its variable."""
    table = open_table(place)
    found = []
    for row in table.scan():
        (variable,) = row.keys()
        found.append((row.attrs["writer"], row.attrs["number"], variable))
        assert row[variable].to_numpy().tolist() == list(found[-1][:2])
    expected = [(-1, 0, "v"), *(row for rows in acknowledged for row in rows)]
    assert sorted(found, key=lambda row: row[0]) == sorted(expected, key=lambda row: row[0])

    table.cleanup_old_versions(timedelta(0))
    stored = keys(place, "data") if place.options else data_files(place.uri)
    assert len(stored) == table.verify()["files"]


def test_appends_all_succeed(place, barrier):
    start(place)
    writers, count = effort((3, 5), (8, 50))
    together = barrier(writers)
    results = in_processes(*[(append_many, place, together, w, count) for w in range(writers)])
    assert [len(rows) for rows in results] == [count] * writers
    assert open_table(place).version == 1 + writers * count
    assert_holds(place, *results)


def add_variables(place, barrier, writer, count, merge_schema):
    return append_many(place, barrier, writer, count, True, merge_schema=merge_schema)


@pytest.mark.parametrize("merge_schema", [False, True])
def test_writers_that_add_variables(place, barrier, merge_schema):
    start(place)
    together, count = barrier(3), effort(3, 15)
    calls = [(add_variables, place, together, w, count, merge_schema) for w in range(3)]
    results = in_processes(*calls)
    assert sum(map(len, results)) >= (3 * count if merge_schema else count)
    assert_holds(place, *results)


def append_safely(place, barrier, writer, count):
    return append_many(place, barrier, writer, count, casting="safe")


def maintain(place, barrier, operation, count):
    """The number of datasets deleted."""
    barrier.wait()
    table, deleted = open_table(place), 0
    for step in range(count):
        time.sleep(random.Random(step).uniform(0, 0.05))
        if operation == "delete":
            deleted += table.delete("__global_attrs__.writer = 0")
        elif operation == "widen" and step in (1, count - 1):
            table.widen("v", pa.int64() if step == 1 else pa.float64())
        elif operation == "clean up":
            table.cleanup_old_versions(timedelta(0))
        elif operation == "compact":
            try:
                table.compact()
            except lance_nd.CommitConflictError:
                continue
    return deleted


@pytest.mark.parametrize(
    "operations", [("delete", "compact", "widen"), ("compact", "compact", "delete", "clean up")]
)
def test_appends_beside_maintenance(place, barrier, operations):
    start(place)
    together, count = barrier(2 + len(operations)), effort(5, 40)
    doomed, kept, *deleted = in_processes(
        *[(append_safely, place, together, writer, count) for writer in (0, 1)],
        *[(maintain, place, together, operation, count) for operation in operations],
    )
    assert len(doomed) == len(kept) == count
    assert sum(deleted) + open_table(place).delete("__global_attrs__.writer = 0") == count
    assert_holds(place, kept)


def create_at_once(place, barrier, writer):
    creator = lance_nd.create(place.uri, storage_options=place.options)
    creator.write([marked(-1, 0), marked(writer, 0)])
    barrier.wait()
    try:
        creator.finish()
    except lance_nd.TableExistsError:
        return []
    return [(writer, 0, "v")]


def test_one_creator_wins(place, barrier):
    together = barrier(3)
    results = in_processes(*[(create_at_once, place, together, writer) for writer in range(3)])
    assert Counter(map(len, results)) == {0: 2, 1: 1}
    assert_holds(place, *results)


def ingest_folder(place, barrier, folder):
    barrier.wait()
    options = {"workers": 1, "commit_every": 1, "storage_options": place.options}
    return lance_nd.ingest(folder, place.uri, **options).failed


def test_ingests_with_unlike_and_with_shared_files_all_succeed(place, barrier, tmp_path):
    start(place)
    rows = [(writer, n, f"v{writer}_{n}") for writer in range(2) for n in range(effort(2, 6))]
    for row in rows:
        save(marked(*row), tmp_path / f"in{row[0]}" / f"{row[1]}.nc")
    together = barrier(3)
    folders = [tmp_path / "in0", tmp_path / "in1", tmp_path / "in1"]
    assert in_processes(*[(ingest_folder, place, together, f) for f in folders]) == [{}] * 3
    found = [(r.attrs["writer"], r.attrs["number"], *r.keys()) for r in open_table(place).scan()]
    assert sorted(found) == [(-1, 0, "v"), *rows]


def first_ingest(place, barrier, folder):
    def wait_for_the_others(dataset):
        barrier.wait()
        return dataset

    options = {"workers": 1, "preprocess": wait_for_the_others, "storage_options": place.options}
    return lance_nd.ingest(folder, place.uri, **options).added


def test_first_ingests_all_succeed(place, barrier, tmp_path):
    rows = [(-1, 0, "v"), (0, 0, "v"), (1, 0, "w")]
    files = [save(marked(*row), tmp_path / f"in{row[0]}.nc") for row in rows]
    together = barrier(3)
    assert in_processes(*[(first_ingest, place, together, file) for file in files]) == [1] * 3
    assert_holds(place, rows[1:])


def test_delete_missing_spares_a_key_that_another_run_has_stored_meanwhile(uri, tmp_path):
    folder, options = tmp_path / "in", {"key": lambda path: path.stem[1:], "workers": 1}
    old = [save(marked(0, number), folder / f"R{number}.nc") for number in (1, 2)]
    lance_nd.ingest(folder, uri, **options)
    for file in old:
        file.unlink()
    save(marked(0, 3), folder / "R3.nc")

    def other_run(dataset):
        lance_nd.ingest(save(marked(1, 1), folder / "D1.nc"), uri, **options)
        return dataset

    report = lance_nd.ingest(folder, uri, delete_missing=True, preprocess=other_run, **options)
    assert (report.added, report.deleted) == (1, 1)
    assert [row["v"].to_numpy().tolist() for row in lance_nd.open(uri).scan()] == [[1, 1], [0, 3]]
