"""Writing on the workers of a Dask cluster."""

import os
from pathlib import Path

import dask.array
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import lance_nd
from casts import assert_same, cast, create, names, read, save


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def killer(marker):
    """A function that passes its argument through, but kills the first worker that calls it."""

    def kill_once(value):
        try:
            Path(marker).touch(exist_ok=False)
        except FileExistsError:
            return value
        os._exit(1)

    return kill_once


def contents(uri):
    keys = lance_nd.sql(f"SELECT _key FROM nd_datasets('{uri}')", settings={"target_partitions": 1})
    return keys.to_arrow()["_key"].to_pylist(), read(lance_nd.open(uri))


@pytest.mark.parametrize("kill", [False, True])
def test_argo_on_a_cluster_equals_a_local_run(client, corpus, tmp_path, kill):
    kill_once = killer(tmp_path / "killed")
    victim = sorted((corpus / "argo_core").rglob("*.nc"))[60].name

    def preprocess(dataset):
        return kill_once(dataset) if kill and victim in dataset.encoding["source"] else dataset

    here, there = tmp_path / "here.lance", tmp_path / "there.lance"
    report = lance_nd.ingest(corpus / "argo_core", there, client=client, preprocess=preprocess)
    assert report == lance_nd.ingest(corpus / "argo_core", here) == lance_nd.IngestReport(101)
    assert (tmp_path / "killed").exists() == kill
    assert lance_nd.open(there).version == 1
    (keys, found), (expected_keys, expected) = contents(there), contents(here)
    assert keys == expected_keys
    for pair in zip(found, expected, strict=True):
        assert_same(*pair)


def test_types_and_keys_are_settled_across_workers(client, tmp_path, uri):
    datasets = [cast(str(n), dtype="int16", limit=n) for n in range(6)]
    datasets += [cast("6", offset=0.5, limit="none"), cast("7", dtype="float32", limit=0.5)]
    datasets += [cast("8").assign(temp=("level", list("wxyz"))), cast("0")]
    files = [save(dataset, tmp_path / "in" / f"{n}.nc") for n, dataset in enumerate(datasets)]
    report = lance_nd.ingest(files, uri, client=client, key_attribute="name")
    assert (report.added, sorted(report.failed)) == (9, [str(files[9])])
    for found, file in zip(read(lance_nd.open(uri)), files[:9], strict=True):
        assert_same(found, xr.load_dataset(file))

    save(cast("3", offset=30), files[3])
    report = lance_nd.ingest(files[:8], uri, client=client, key_attribute="name")
    assert report == lance_nd.IngestReport(replaced=1, unchanged=7)
    assert names(lance_nd.open(uri)) == list("012456783")


@pytest.mark.parametrize("kill", [False, True])
def test_chunks_are_computed_and_written_by_the_workers(client, tmp_path, uri, kill):
    kill_once, driver = killer(tmp_path / "killed"), os.getpid()

    def on_a_worker(block):
        assert os.getpid() != driver
        return kill_once(block) if kill and block[0, 0] == 18 else block

    values = dask.array.arange(33.0).reshape(11, 3).rechunk((2, 3))
    grid = xr.Dataset({"v": (("time", "x"), values)}, {"time": np.arange(11), "x": [1, 2, 3]})
    remote = grid.copy(data={"v": values.map_blocks(on_a_worker, meta=np.empty((0, 0)))})
    with lance_nd.create(uri, stats=True, target_fragment_bytes=400) as writer:
        writer.write(cast("before"))
        writer.write(remote, chunks=["time"], keep_coords=True, client=client)
        writer.write(cast("after"))
    assert (writer.table.version, (tmp_path / "killed").exists()) == (1, kill)
    before, *rows, after = read(writer.table)
    assert (before.name, len(rows), after.name) == ("before", 6, "after")
    xr.testing.assert_identical(xr.concat(rows, "time"), grid)
    assert len(read(writer.table, prune="v.values > 29")) == 1


def test_a_keyed_write_and_its_lazy_view_on_the_workers(client, uri):
    values = dask.array.arange(33.0).reshape(11, 3).rechunk((2, 3))
    grid = xr.Dataset({"v": (("time", "x"), values)}, {"time": np.arange(11)})
    with lance_nd.create(uri) as writer:
        writer.write(grid, chunks=["time"], client=client, key="grid")
    xr.testing.assert_identical(writer.table.get("grid"), grid)
    doubled = writer.table.to_xarray(chunks={"time": 4}) * 2
    xr.testing.assert_identical(client.compute(doubled).result(), grid * 2)
    assert client.submit(len, writer.table).result() == 6


def test_a_refused_chunked_write_leaves_the_writer_usable(client, uri):
    with lance_nd.create(uri) as writer:
        writer.write(cast("a"))
        with pytest.raises(lance_nd.SchemaMismatchError, match="temp"):
            writer.write(cast("b", dtype="int8").chunk(level=2), ["level"], client=client)
        with pytest.raises(ValueError, match="chunks"):
            writer.write(cast("c"), client=client)
    assert names(writer.table) == ["a"]


def test_workers_get_the_storage_options(client, s3):
    create(s3.uri, cast("a"), storage_options=s3.options)
    with lance_nd.append(s3.uri, storage_options=s3.options) as writer:
        writer.write(cast("b").chunk(level=2), ["level"], client=client)
    xr.testing.assert_identical(xr.concat(read(writer.table)[1:], "level"), cast("b"))
