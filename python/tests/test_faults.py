"""Kills, a full disk and a failing object store leave the old version or the new one."""

import os
import pickle
import random
import resource
import shutil
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, data_files, names, noise, save
from effort import effort
from faulty_store import keys, proxied
from processes import CONTEXT, in_process


def new_rows():
    return [cast(f"new{n}", 2000, "float32").assign(salt=("level", [0.5] * 2000)) for n in range(6)]


SMALL = {"target_fragment_bytes": 20_000}
OPERATIONS = {
    "create": lambda uri: create(uri, new_rows(), **SMALL),
    "overwrite": lambda uri: create(uri, new_rows(), mode="overwrite", **SMALL),
    "append": lambda uri: append(uri, new_rows(), **SMALL),
    "replace": lambda uri: append(
        uri, cast("wide", dtype="float64"), casting="promote", replace="__global_attrs__.part = 1"
    ),
    "delete": lambda uri: lance_nd.open(uri).delete("__global_attrs__.part = 1"),
    "widen": lambda uri: lance_nd.open(uri).widen("temp", pa.float64()),
    "compact": lambda uri: lance_nd.open(uri).compact(),
    "restore": lambda uri: lance_nd.open(uri).restore(2),
    "cleanup": lambda uri: lance_nd.open(uri).cleanup_old_versions(timedelta(0)),
    "ingest": lambda uri: lance_nd.ingest(Path(uri).parent / "files", uri, workers=1),
}


def build_table(uri):
    rows = [cast(f"old{n}", 500, "float32", n, part=n % 3) for n in range(12)]
    create(uri, rows[:3], stats=True)
    for start in (3, 6, 9):
        append(uri, rows[start : start + 3])
    lance_nd.open(uri).delete("__global_attrs__.name = 'old0'")


def state(uri):
    try:
        table = lance_nd.open(uri)
    except lance_nd.TableNotFoundError:
        return None
    table.verify()
    rows = [(r.attrs["name"], r["temp"].dtype, r["temp"].values.to_pylist()) for r in table.scan()]
    return rows, table.variables(), table.num_fragments


def run_after_signal(operation, uri, pipe):
    start = time.perf_counter()
    pipe.send("starting")
    OPERATIONS[operation](uri)
    pipe.send(time.perf_counter() - start)


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_any_moment(operation, tmp_path, uri):
    template = tmp_path / "template"
    template.mkdir()
    if operation != "create":
        build_table(template)
    for n in range(3):
        save(cast(f"file{n}", dtype="float64"), tmp_path / "files" / f"{n}.nc")

    def launch():
        shutil.rmtree(uri, ignore_errors=True)
        shutil.copytree(template, uri)
        ours, theirs = CONTEXT.Pipe()
        child = CONTEXT.Process(target=run_after_signal, args=(operation, uri, theirs))
        child.start()
        theirs.close()
        ours.recv()
        return child, ours

    child, pipe = launch()
    duration = pipe.recv()
    child.join()
    old, new = state(template), state(uri)

    moments, kills = random.Random(operation), 0
    while kills < effort(2, 25):
        child, pipe = launch()
        if pipe.poll(moments.uniform(0, duration)):
            # It finished first, so this one does not count.
            duration = pipe.recv()
        else:
            kills += 1
        child.kill()
        child.join()
        found = state(uri)
        assert found in (old, new)
        if found == old or operation == "ingest":
            OPERATIONS[operation](uri)
        assert state(uri) == new


def run_on_full_disk(operation, uri, room):
    """Whether it succeeded. A limit on the size of files fails a write as a full disk does."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    try:
        OPERATIONS[operation](uri)
    except lance_nd.LanceNdError as error:
        assert "too large" in str(error) and "unknown" not in str(error), error
        return False
    return True


@pytest.mark.parametrize("operation", ["append", "replace", "delete", "widen", "compact"])
def test_a_full_disk_changes_nothing_and_leaves_nothing(operation, uri):
    build_table(uri)

    def files():
        return {file for file in Path(uri).rglob("*") if file.is_file()}

    before = state(uri), files()
    # With more room, the failure moves from the first data file to the manifest.
    for room in (0, 1200):
        assert not in_process(run_on_full_disk, operation, uri, room)
        assert (state(uri), files()) == before
    assert in_process(run_on_full_disk, operation, uri, 1 << 30)
    assert state(uri) != before[0]


def test_a_cleanup_leaves_the_files_of_a_live_writer(uri):
    create(uri, noise("a", 800))
    with lance_nd.append(uri, target_fragment_bytes=1000, write_parallelism=1) as writer:
        writer.write([noise(name, 8000) for name in "bcd"])
        staged = len(data_files(uri)) - 1
        create(uri, noise("e", 800), mode="overwrite").cleanup_old_versions(timedelta(0))
        assert len(data_files(uri)) - 1 == staged > 0
    assert names(writer.table) == list("ebcd")
    writer.table.verify()


def test_a_writer_whose_files_are_gone_commits_nothing(uri):
    before = create(uri, noise("a", 800)).version, set(data_files(uri))
    writer = lance_nd.append(uri, target_fragment_bytes=1000, write_parallelism=1)
    writer.write([noise(name, 8000) for name in "bc"])
    lost, *_ = set(data_files(uri)) - before[1]
    Path(uri, "data", lost).unlink()
    with pytest.raises(lance_nd.LanceNdError, match=lost):
        writer.finish()
    assert (lance_nd.open(uri).version, set(data_files(uri))) == before


class Flaky:
    """A table on S3 with one dataset, and a way to fail the requests of an append to it."""

    def __init__(self, direct, proxy, remote):
        self.direct, self.proxy, self.remote = direct, proxy, remote
        create(direct.uri, cast("a"), storage_options=direct.options)

    def append(self, fault):
        writer = lance_nd.append(self.remote.uri, storage_options=self.remote.options)
        writer.write(cast("b"))
        self.proxy.fault = fault
        return writer.finish()

    def names(self):
        table = lance_nd.open(self.direct.uri, self.direct.options)
        table.verify()
        return names(table)


@pytest.fixture(params=["0", "2"], ids=["no retries", "retries"])
def flaky(request, s3):
    with proxied(s3, client_max_retries=request.param, timeout="3s") as (proxy, remote):
        yield Flaky(s3, proxy, remote)


def is_commit(method, path):
    return method == "PUT" and path.endswith(".manifest")


def once(fault, then=lambda: None):
    """The fault for the first commit. `then` runs before the request after it."""
    left = [then, None]

    def choose(method, path):
        if len(left) == 2 and is_commit(method, path):
            left.pop()
            return fault
        if len(left) == 1:
            left.pop()()

    return choose


@pytest.mark.parametrize("fault", ["lose the reply", "refuse", "stall"])
def test_a_commit_that_fails_once_lands_once(flaky, fault):
    assert flaky.append(once(fault)).version == 2
    assert flaky.names() == ["a", "b"]


def test_a_lost_reply_is_recognized_after_that_version_is_cleaned_up(flaky):
    def move_on():
        table = append(flaky.direct.uri, cast("c"), storage_options=flaky.direct.options)
        table.cleanup_old_versions(timedelta(0))

    flaky.append(once("lose the reply", move_on))
    assert flaky.names() == ["a", "b", "c"]


def test_a_commit_does_not_take_the_number_of_a_cleaned_up_version(flaky):
    waiting = ["c", "d"]

    def overtake(method, path):
        while is_commit(method, path) and waiting:
            table = append(
                flaky.direct.uri, cast(waiting.pop(0)), storage_options=flaky.direct.options
            )
            table.cleanup_old_versions(timedelta(0))

    assert flaky.append(overtake).version == 4
    assert flaky.names() == ["a", "c", "d", "b"]


def test_a_commit_that_arrives_after_its_writer_gave_up_finds_its_files(flaky):
    def stall_then_refuse(method, path):
        if is_commit(method, path):
            return "refuse" if flaky.proxy.stalled else "stall"

    with pytest.raises(lance_nd.LanceNdError, match="unknown whether version 2 was committed"):
        flaky.append(stall_then_refuse)
    assert flaky.names() == ["a"]
    flaky.proxy.forward(*flaky.proxy.stalled[0])
    assert flaky.names() == ["a", "b"]


def test_a_refused_data_file_commits_nothing(flaky):
    with pytest.raises(lance_nd.LanceNdError, match="cannot write data/") as raised:
        flaky.append(lambda method, path: "refuse" if method == "PUT" else None)
    assert flaky.remote.options["aws_secret_access_key"] not in str(raised.value)
    assert flaky.names() == ["a"]
    assert len(keys(flaky.direct, "data")) == 1


def test_an_outage_is_not_reported_as_damage_or_as_no_table(flaky):
    table = lance_nd.open(flaky.remote.uri, flaky.remote.options)
    flaky.proxy.fault = lambda method, path: "refuse"
    for call in (lambda: names(table), lambda: lance_nd.open(table.uri, flaky.remote.options)):
        with pytest.raises(lance_nd.LanceNdError, match="503") as raised:
            call()
        assert raised.type is lance_nd.LanceNdError and "damaged" not in str(raised.value)


@pytest.mark.parametrize(
    ("fault", "cause"), [("refuse", "unavailable"), ("deny", "permission_denied")]
)
@pytest.mark.parametrize("part", ["list-type", ".manifest", "/_deletions/", "/data/"])
def test_an_error_has_its_kind_and_cause(s3, part, fault, cause):
    table = create(s3.uri, [cast("a"), cast("b")], storage_options=s3.options)
    table.delete("__global_attrs__.name = 'a'")
    with proxied(s3, client_max_retries="0") as (proxy, remote):
        proxy.fault = lambda method, path: fault if part in path else None
        query = f"SELECT sum(temp) FROM nd_points('{s3.uri}', 'temp')"
        for call in (
            lambda: names(lance_nd.open(remote.uri, remote.options)),
            lambda: lance_nd.sql(query, storage_options=remote.options).to_arrow(),
        ):
            with pytest.raises(lance_nd.LanceNdError) as raised:
                call()
            error = pickle.loads(pickle.dumps(raised.value))
            assert (error.kind, error.storage_cause) == ("storage", cause), error
            assert "damaged" not in str(error) and "backup" not in str(error)


def test_a_clean_up_that_may_not_delete_exits_with_an_error(s3):
    for name in "ab":
        create(s3.uri, cast(name), mode="overwrite", storage_options=s3.options)
    with proxied(s3) as (proxy, remote):
        proxy.fault = lambda method, _: "deny" if method in ("DELETE", "POST") else None
        options = [f"--storage={name}={value}" for name, value in remote.options.items()]
        command = [sys.executable, "-m", "lance_nd", "cleanup", s3.uri, "--older-than=0", *options]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "cannot remove _versions/" in done.stderr


def read_with_few_handles(uri, spare):
    """The rows of the points view, and what is said when no handle is left."""
    lance_nd.sql("SELECT 1").to_arrow()
    in_use = max(map(int, os.listdir("/dev/fd")))
    resource.setrlimit(resource.RLIMIT_NOFILE, (in_use + spare, in_use + spare))
    count = lance_nd.sql(f"SELECT * FROM nd_points('{uri}', 'v0')").to_arrow().num_rows
    table, held, errors = lance_nd.open(uri), [], []
    with pytest.raises(OSError):
        while True:
            held.append(os.open(os.devnull, os.O_RDONLY))
    for call in (lambda: list(table.scan()), lambda: lance_nd.open(uri), table.versions):
        with pytest.raises(lance_nd.LanceNdError) as raised:
            call()
        errors.append((raised.value.kind, raised.value.storage_cause))
    for handle in held:
        os.close(handle)
    return count, errors


def test_a_file_takes_one_handle_and_a_lack_of_them_is_no_damage(uri):
    chance = np.random.default_rng(0)
    create(uri, xr.Dataset({f"v{n}": ("x", chance.random(1 << 14, "f4")) for n in range(40)}))
    count, errors = in_process(read_with_few_handles, uri, 10)
    assert (count, errors) == (1 << 14, [("storage", "too_many_open_files")] * 3)
