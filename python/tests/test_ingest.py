"""`ingest` on generated files."""

import os
import signal
import subprocess
import sys
import time
import zlib

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import assert_same, cast, create, names, save
from lance_nd import IngestReport
from lance_nd._ingest import reading


@pytest.fixture
def folder(tmp_path):
    for name in "abc":
        save(cast(name), tmp_path / "files" / f"{name}.nc")
    return tmp_path / "files"


def ingest(*arguments, **options):
    return lance_nd.ingest(*arguments, **{"workers": 1, **options})


def stored(uri):
    return names(lance_nd.open(uri))


def test_paths_folders_and_globs(folder, tmp_path, uri):
    save(cast("classic"), folder / "deep" / "er" / "classic.cdf", format="NETCDF3_CLASSIC")
    cast("zarr").to_zarr(folder / "store.zarr", consolidated=False)
    (folder / "notes.txt").write_text("not data")
    (folder / ".partial.nc").write_text("not data")
    (folder / "deep" / "loop").symlink_to(folder)
    save(cast("glob"), tmp_path / "more" / "x" / "glob.nc")
    odd = save(cast("odd"), tmp_path / "odd[1].data")

    report = ingest([folder, f"{tmp_path}/more/**/*.nc", odd, str(folder / "a.nc")], uri)
    assert report == IngestReport(added=7)
    table = lance_nd.open(uri)
    assert (table.version, table.has_stats) == (1, True)
    assert names(table) == ["a", "b", "c", "classic", "zarr", "glob", "odd"]
    assert_same(table.get(odd), xr.load_dataset(odd))
    assert_same(table.get(folder / "store.zarr"), cast("zarr"))


def test_the_default_key_is_the_resolved_path(folder, tmp_path, uri, monkeypatch):
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.chdir(tmp_path)
    assert ingest(["link/a.nc", "files/a.nc"], uri) == IngestReport(added=1)
    for view in (f"nd_datasets('{uri}')", f"nd_points('{uri}')"):
        keys = lance_nd.sql(f"SELECT DISTINCT _key FROM {view}").to_arrow()["_key"]
        assert keys.to_pylist() == [str((folder / "a.nc").resolve())]


def test_only_changed_files_are_opened(folder, uri):
    opened = []

    def run(**options):
        opened.clear()
        return ingest(folder, uri, preprocess=lambda ds: opened.append(ds.name) or ds, **options)

    run()
    assert (run(), opened, lance_nd.open(uri).version) == (IngestReport(unchanged=3), [], 1)

    save(cast("b2", levels=9), folder / "b.nc")
    save(cast("d"), folder / "d.nc")
    assert (run(), opened) == (IngestReport(added=1, replaced=1, unchanged=2), ["b2", "d"])
    assert (lance_nd.open(uri).version, stored(uri)) == (2, ["a", "c", "b2", "d"])

    os.utime(folder / "a.nc", ns=(0, 0))
    assert run() == IngestReport(replaced=1, unchanged=3)
    assert run(force=True) == IngestReport(replaced=4)
    assert stored(uri) == ["a", "b2", "c", "d"]


def test_a_change_inside_a_zarr_store_is_seen(tmp_path, uri):
    store = tmp_path / "s.zarr"
    cast("a").to_zarr(store, consolidated=False)
    ingest(store, uri)
    assert ingest(store, uri).unchanged == 1
    cast("a", offset=7)[["temp"]].to_zarr(store, mode="r+", consolidated=False)
    assert ingest(store, uri).replaced == 1
    assert_same(lance_nd.open(uri).get(store), cast("a", offset=7))


def test_keys_survive_compaction_and_other_rows_are_left_alone(folder, uri):
    create(uri, cast("by hand"))
    ingest(folder, uri, key=lambda path: path.stem)
    lance_nd.open(uri).compact()
    report = ingest(folder, uri, key=lambda path: path.stem, delete_missing=True)
    assert (report, stored(uri)) == (IngestReport(unchanged=3), ["by hand", "a", "b", "c"])
    assert_same(lance_nd.open(uri).get("b"), cast("b"))


def test_delete_missing_looks_at_the_disk_not_at_the_pattern(folder, uri):
    ingest(folder, uri)
    (folder / "b.nc").unlink()
    assert ingest(folder, uri) == IngestReport(unchanged=2)
    report = ingest(folder / "a.nc", uri, delete_missing=True)
    assert (report, stored(uri)) == (IngestReport(unchanged=1, deleted=1), ["a", "c"])


def test_a_pattern_that_matches_nothing_deletes_nothing(folder, tmp_path, uri):
    ingest(folder, uri)
    other = save(cast("other"), tmp_path / "other.nc")
    folder.rename(tmp_path / "unmounted")
    pattern = f"{folder}/*.nc"
    for paths in ([], pattern, [pattern, other]):
        assert ingest(paths, uri, delete_missing=True).deleted == 0
    assert list(ingest(pattern, uri).failed) == [pattern]
    assert stored(uri) == ["a", "b", "c", "other"]


def test_a_renamed_file_replaces_its_key_and_is_not_deleted(folder, uri):
    options = {"key": lambda path: path.stem[-1], "delete_missing": True}
    ingest(folder, uri, **options)
    (folder / "a.nc").rename(folder / "new_a.nc")
    assert ingest(folder, uri, **options) == IngestReport(replaced=1, unchanged=2)
    assert stored(uri) == ["b", "c", "a"]


def test_bad_files_are_reported_and_the_others_stored(folder, uri):
    (folder / "a1.nc").write_text("not NetCDF")
    (folder / "a2.nc").touch()
    (folder / "a3.nc").symlink_to(folder / "nowhere")
    save(cast("text").assign(temp=("level", list("wxyz"))), folder / "b1.nc")
    report = ingest(folder, uri, casting="promote")
    assert list(map(os.path.basename, sorted(report.failed))) == [
        "a1.nc",
        "a2.nc",
        "a3.nc",
        "b1.nc",
    ]
    assert "NetCDF" in report.failed[str(folder / "a1.nc")]
    assert "temp" in report.failed[str(folder / "b1.nc")]
    assert (report.added, stored(uri)) == (3, ["a", "b", "c"])


@pytest.mark.parametrize("keep", [0.01, 0.5, 0.999])
@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_truncated_file_keeps_its_earlier_dataset(tmp_path, uri, format, keep):
    file = save(cast("a", levels=1000), tmp_path / "a.nc", format=format)
    ingest(file, uri)
    os.truncate(file, int(file.stat().st_size * keep))
    assert list(ingest(file, uri, delete_missing=True).failed) == [str(file)]
    assert_same(lance_nd.open(uri).get(file), cast("a", levels=1000))


def test_no_table_is_made_from_nothing(tmp_path, uri):
    (tmp_path / "a.nc").touch()
    assert len(ingest(tmp_path / "a.nc", uri).failed) == 1
    with pytest.raises(lance_nd.TableNotFoundError):
        lance_nd.open(uri)


def test_a_file_that_changes_while_it_is_read_fails(folder, uri):
    report = ingest(folder, uri, preprocess=lambda ds: os.utime(folder / "b.nc", (1, 1)) or ds)
    assert "changed" in report.failed[str(folder / "b.nc")]
    assert ingest(folder, uri) == IngestReport(added=1, unchanged=2)


@pytest.mark.parametrize("by_attribute", [False, True])
def test_the_later_of_two_files_with_one_key_fails(tmp_path, uri, by_attribute):
    options = {"key_attribute": "name"} if by_attribute else {"key": lambda path: path.stem}
    files = [save(cast("k", offset=n), tmp_path / "in" / str(n) / "k.nc") for n in range(4)]
    report = ingest(files[:0:-1], uri, **options)
    assert (report.added, sorted(report.failed)) == (1, [str(files[2]), str(files[3])])
    assert str(files[1]) in report.failed[str(files[2])]
    assert ingest(files[1:], uri, **options) == IngestReport(unchanged=1, failed=report.failed)

    report = ingest(files[:2], uri, **options)
    assert (report.replaced, report.unchanged, list(report.failed)) == (1, 0, [str(files[1])])
    assert_same(lance_nd.open(uri).get("k"), cast("k"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"key": lambda path: 7}, "non-empty str"),
        ({"key": lambda path: 1 / 0}, "ZeroDivisionError"),
        ({"key_attribute": "id"}, "'id'"),
        ({"preprocess": lambda ds: None}, "NoneType"),
        ({"group": "nowhere"}, "nowhere"),
    ],
)
def test_a_step_that_fails_for_a_file_is_its_reason(folder, uri, options, cause):
    [reason] = ingest(folder / "a.nc", uri, **options).failed.values()
    assert cause in reason


@pytest.mark.parametrize(
    "options",
    [
        {"workers": 0},
        {"chunks": {"time": 0}},
        {"chunks": ["time"]},
        {"key": "name"},
        {"key": str, "key_attribute": "name"},
        {"casting": "any"},
        {"commit_every": 0},
    ],
    ids=lambda options: "-".join(options),
)
def test_bad_arguments_fail_before_any_file_is_read(folder, uri, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        ingest(folder, uri, **options)


def test_open_options_and_preprocess(folder, uri):
    ingest(
        folder,
        uri,
        open_options={"drop_variables": ["level"]},
        preprocess=lambda ds: ds.assign(kelvin=ds.temp + 273.15),
    )
    expected = cast("a").drop_vars("level")
    expected["kelvin"] = expected.temp + 273.15
    assert_same(lance_nd.open(uri).get(folder / "a.nc"), expected)


def test_groups_that_are_left_out_are_reported(tmp_path, uri):
    file = save(cast("root"), tmp_path / "a.nc")
    save(cast("inner"), file, group="inner", mode="a")
    store = tmp_path / "b.zarr"
    with xr.open_datatree(file) as tree:
        tree.to_zarr(store, consolidated=False, write_inherited_coords=True)
    with pytest.warns(UserWarning, match="left out of 2"):
        report = ingest([file, store], uri, casting="no")
    assert report.left_out == {str(file): ["group /inner"], str(store): ["group /inner"]}
    report = ingest([file, store], uri, group="inner", force=True)
    assert (report, stored(uri)) == (IngestReport(replaced=2), ["inner", "inner"])


def test_variables_that_are_left_out_are_reported(tmp_path, uri):
    import h5py

    with netCDF4.Dataset(file := tmp_path / "a.nc", "w") as root:
        root.createVariable("plain", "f8")
    with h5py.File(file, "a") as root:
        root["blob_t"] = np.dtype("V4")
        root.create_dataset("blob", (), root["blob_t"])
    with pytest.warns(UserWarning, match="left out"):
        assert ingest(file, uri).left_out == {str(file): ["variable blob"]}


GRID = xr.Dataset(
    {
        "sst": (("time", "lat"), np.arange(30, dtype="float32").reshape(10, 3)),
        "land": ("lat", [True, False, False]),
    },
    coords={"time": xr.date_range("2020-01-01", periods=10), "lat": [-5.0, 0.0, 5.0]},
)


@pytest.mark.parametrize("task_bytes", [1, reading.TASK_BYTES])
def test_a_chunked_file_is_many_rows_under_one_key(tmp_path, uri, monkeypatch, task_bytes):
    monkeypatch.setattr(reading, "TASK_BYTES", task_bytes)
    file = save(GRID, tmp_path / "grid.nc")
    assert ingest(file, uri, chunks={"time": 4}).added == 1
    table = lance_nd.open(uri)
    assert [row.target for row in table.scan()] == [{"time": n, "lat": 3} for n in (4, 4, 2)]
    assert_same(table.get(file), xr.load_dataset(file))

    save(GRID.isel(time=slice(5)), file)
    assert ingest(file, uri, chunks={"time": 4}).replaced == 1
    assert lance_nd.open(uri).count_rows() == 2


def test_a_chunked_file_that_fails_late_leaves_no_rows(folder, uri, monkeypatch):
    monkeypatch.setattr(reading, "TASK_BYTES", 1)
    calls = iter([True, True, False, True, True, True, True])

    def flaky(dataset):
        assert next(calls), "unreadable"
        return dataset

    report = ingest([folder / "a.nc", folder / "b.nc"], uri, chunks={"level": 1}, preprocess=flaky)
    assert (list(report.failed), stored(uri)) == ([str(folder / "a.nc")], ["b"] * 4)


def test_a_long_run_commits_at_intervals(folder, tmp_path):
    for name, option in [("files", {"commit_every": 1}), ("time", {"commit_seconds": 0})]:
        ingest(folder, tmp_path / f"{name}.lance", **option)
        table = lance_nd.open(tmp_path / f"{name}.lance")
        assert table.version > 1
        assert names(table) == ["a", "b", "c"]


def test_a_file_that_kills_its_worker_fails_alone(folder, uri):
    def crash_on_b(dataset):
        if dataset.name == "b":
            os._exit(1)
        return dataset

    report = ingest(folder, uri, workers=2, preprocess=crash_on_b)
    assert "crashed" in report.failed[str(folder / "b.nc")]
    assert (len(report.failed), stored(uri)) == (1, ["a", "c"])


def test_the_progress_bar_is_for_terminals(folder, uri, capsys):
    ingest(folder, uri)
    assert capsys.readouterr().err == ""
    ingest(folder, uri, force=True, progress=True)
    assert "3/3" in capsys.readouterr().err


SCRIPT = """
import os, sys, time
import lance_nd

def stall_on_c(dataset):
    if dataset.name == "c":
        time.sleep(300)
    return dataset.assign_attrs(worker=os.getpid())

lance_nd.ingest(*sys.argv[1:], preprocess=lambda ds: stall_on_c(ds), workers=2, commit_every=1)
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_script_leaves_no_workers_and_a_new_run_resumes(folder, tmp_path, uri, stop):
    import psutil

    def wait_until(condition):
        while not condition():
            time.sleep(0.1)

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    script = tmp_path / "unguarded.py"
    script.write_text(SCRIPT)
    create(uri, cast("first"))
    with subprocess.Popen([sys.executable, script, folder, uri], stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(lambda: run.poll() is not None or len(stored(uri)) == 3)
            workers = psutil.Process(run.pid).children()
            run.send_signal(stop)
            run.wait()
        finally:
            run.kill()
    wait_until(lambda: all(map(gone, workers)))

    table = lance_nd.open(uri)
    assert table.get(folder / "a.nc").worker in [worker.pid for worker in workers]
    assert ingest(folder, uri) == IngestReport(added=1, unchanged=2)
    assert stored(uri) == ["first", "a", "b", "c"]


@pytest.mark.parametrize(
    "format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
)
@pytest.mark.parametrize("types", [["i2"], ["i1", "f8"]], ids="+".join)
def test_the_last_record_of_a_classic_file_must_be_whole(tmp_path, uri, format, types):
    with netCDF4.Dataset(file := tmp_path / "a.nc", "w", format=format) as root:
        root.createDimension("time", None)
        root.createDimension("x", 3)
        root.range = np.array([1, 2, 3], "i2")
        for name in types:
            root.createVariable(name, name, ("time", "x"))[:] = np.ones((4, 3))
    assert ingest(file, uri).added == 1
    os.truncate(file, file.stat().st_size - 4)
    assert "truncated" in ingest(file, uri).failed[str(file)]


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("_key = 'it''''s'", ["it's", "z"]),
        ("'é' = 'é' AND\n _key = 'it''s' /* or z */", ["it''s", "z"]),
        (r"_key = 'x\'' OR true --'", ["it''s", "it's", "z"]),
    ],
)
def test_a_condition_on_keys_keeps_its_quotes(tmp_path, uri, condition, left):
    files = [save(cast(name), tmp_path / f"{name}.nc") for name in ("it's", "it''s", "z")]
    ingest(files, uri, key=lambda path: path.stem)
    lance_nd.open(uri).delete(condition)
    assert stored(uri) == left


def test_keys_may_be_paths(folder, tmp_path, uri, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ingest("files/a.nc", uri)
    ingest("files/b.nc", uri, key=lambda path: path.relative_to(folder))
    table = lance_nd.open(uri)
    assert [table.get(key).name for key in ("files/a.nc", "b.nc")] == ["a", "b"]


def test_a_file_stored_under_a_second_key_gives_a_warning(folder, uri):
    ingest(folder / "a.nc", uri, key=lambda path: path.name)
    with pytest.warns(UserWarning, match=r"1 of the added files .* such as 'a\.nc'"):
        assert ingest(folder, uri).added == 3


@pytest.mark.filterwarnings("error::UserWarning")
def test_each_group_of_a_file_is_a_source_of_its_own(tmp_path, uri):
    file = save(cast("a"), tmp_path / "f.nc", group="a")
    save(cast("b"), file, group="b", mode="a")
    reports = [ingest(file, uri, group=group, key_attribute="name") for group in "aba"]
    assert reports == [IngestReport(added=1), IngestReport(added=1), IngestReport(unchanged=1)]
    assert stored(uri) == ["a", "b"]


def test_a_chunk_dimension_that_no_file_has_gives_a_warning(folder, uri):
    with pytest.warns(UserWarning, match=r"dimensions \['levle'\]"):
        ingest(folder, uri, chunks={"levle": 2, "level": 2})


def test_a_pattern_does_not_lead_into_a_zarr_store(folder, uri):
    cast("zarr").to_zarr(folder / "store.zarr", consolidated=False)
    assert ingest(f"{folder}/**", uri) == IngestReport(added=4)


def test_keys_with_one_hash_and_replaced_keys_are_told_apart(tmp_path, uri):
    keys = ["plumless", "buckeroo"]
    assert len({zlib.crc32(key.encode()) for key in keys}) == 1
    files = [save(cast(key), tmp_path / f"{key}.nc") for key in keys]
    ingest(files, uri, key_attribute="name")
    old = lance_nd.open(uri)
    assert [old.get(key).name for key in keys] == keys
    ingest(save(cast("plumless", offset=9), files[0]), uri, key_attribute="name")
    assert_same(lance_nd.open(uri).get("plumless"), cast("plumless", offset=9))
    assert_same(old.get("plumless"), cast("plumless"))
    with pytest.raises(KeyError):
        old.get("other")
