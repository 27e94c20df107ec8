"""Files that are damaged, absurd or made of odd attributes. None may crash or exhaust a run."""

import json
import os
import random
import subprocess
import sys

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from both_paths import natively
from casts import assert_same, cast, names, save

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]
MUTANTS = 5000 if os.environ.get("LANCE_ND_LONG") else 250
CAPPED = """
import json, resource, sys
import lance_nd
resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
query = f"SELECT failed FROM nd_ingest('{sys.argv[2]}', '{sys.argv[1]}', {sys.argv[3]})"
print(json.dumps(lance_nd.sql(query).to_arrow()["failed"][0].as_py()))
"""


def under_a_cap(folder, uri, options="NULL"):
    """The reasons of the files that failed, by name, in a process that has 6 GiB."""
    command = [sys.executable, "-c", CAPPED, folder, uri, options]
    environment = {**os.environ, "TOKIO_WORKER_THREADS": "2", "RAYON_NUM_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return {os.path.basename(it["path"]): it["reason"] for it in json.loads(done.stdout)}


def sample(path, format):
    packed = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9}
    squeezed = {"zlib": True, "chunksizes": (2, 2)} if format == "NETCDF4" else {}
    dataset = xr.Dataset(
        {"v": (("time", "x"), [[1, np.nan, 3]] * 4, {"range": [0, 9]}), "name": ("x", list("aéc"))},
        {"time": xr.date_range("2001-02-27", periods=4, calendar="360_day"), "y": ("x", [1, 2, 3])},
    )
    encoding = {"v": packed | squeezed, "time": {"dtype": "f8"}}
    options = {"format": format, "engine": "netcdf4", "unlimited_dims": ["time"]}
    return save(dataset, path, encoding=encoding, **options).read_bytes()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("options", ["NULL", "{'chunks': {'time': 3, 'x': 2}}"])
def test_mutated_files_are_stored_or_refused(tmp_path, uri, format, options):
    whole, chance = sample(tmp_path / "in" / "0.nc", format), random.Random(format + options)
    for number in range(1, MUTANTS):
        mutant = bytearray(whole[: chance.randrange(len(whole))] if number % 10 == 0 else whole)
        for _ in range(chance.randint(1, 3) if number % 10 else 0):
            at, fill = chance.randrange(len(whole)), chance.choice([0, 1, 0x7F, 0xFF, None])
            for index in range(at, min(at + chance.choice([1, 1, 4, 8]), len(whole))):
                mutant[index] = chance.randrange(256) if fill is None else fill
        (tmp_path / "in" / f"{number}.nc").write_bytes(mutant)
    failed = under_a_cap(tmp_path / "in", uri, options)
    assert "0.nc" not in failed
    assert all(f"{number}.nc" in failed for number in range(10, MUTANTS, 10))
    assert [reason for reason in failed.values() if "internal error" in reason] == []
    for row in lance_nd.open(uri).scan():
        row.to_xarray()


def test_odd_attributes_on_extreme_values_are_decoded_or_refused(tmp_path, uri):
    chance = random.Random(0)
    numbers = [0, -1, 0.5, 1e-300, 1e15, -1e18, 2.0**63, 1e300, np.inf, np.nan, -(2**63), 2**63 - 1]
    starts = [
        "1-1-1",
        "9999-12-31 23:59:59.999999999 -23:59",
        "0000-01-01",
        "1970-00-00",
        "1582-10-10",
    ]
    texts = {
        "units": [f"{u} since {s}" for u in ("days", "nanoseconds", "months") for s in starts],
        "calendar": ["julian", "360_day", "noleap", "standard", "none"],
        "_Unsigned": ["true", "false"],
        "_Encoding": ["utf-8", "ascii"],
        "dtype": ["bool"],
        "bounds": ["v"],
        "coordinates": ["v", "x"],
    }
    texts["units"] += ["days since 1970-01-01", "days"] * 5

    def values(kind, count):
        with np.errstate(all="ignore"):
            return np.array(chance.choices(numbers, k=count)).astype(kind)

    kinds = ["i1", "u1", "i2", "u4", "i8", "u8", "f4", "f8"]
    files = [tmp_path / f"{number}.nc" for number in range(MUTANTS * 2)]
    for number, file in enumerate(files):
        with netCDF4.Dataset(file, "w", format="NETCDF3_64BIT_DATA") as root:
            root.createDimension("x", count := chance.randint(0, 2))
            kind = chance.choice([*kinds, "S1"])
            variable = root.createVariable(f"v{number % 7}{kind}", kind, ("x",))
            variable[:] = values(kind, count)
            for name in [*texts, "missing_value", "scale_factor", "add_offset"]:
                if chance.random() < (0.6 if name == "units" else 0.2):
                    odd = values(chance.choice(kinds), chance.choice([0, 1, 1, 1, 2]))
                    is_text = name in texts and chance.random() < 0.9
                    variable.setncattr(name, chance.choice(texts[name]) if is_text else odd)
    failed = natively(files, uri)
    assert len(failed) < 0.8 * len(files)
    assert [reason for reason in failed.values() if "internal error" in reason] == []


def test_damage_on_which_the_netcdf_library_spins_fails_one_file(tmp_path, uri):
    content = bytearray(sample(tmp_path / "in" / "b.nc", "NETCDF4"))
    heap = content.index(b"GCOL") + 16
    content[heap : heap + 48] = bytes(48)
    (file := tmp_path / "in" / "a.nc").write_bytes(content)
    report = lance_nd.ingest(file.parent, uri, workers=1)
    assert (report.added, list(report.failed)) == (1, [str(file)])
    assert "damaged" in report.failed[str(file)]
    assert "heap" in report.failed[str(file)]


def test_what_each_chunk_repeats_counts_once_for_the_limit(tmp_path, uri):
    mask = ("cell", np.zeros(2**20, "i1"), {}, {"zlib": True})
    times = ("time", np.zeros(1100, "i1"))
    file = save(xr.Dataset({"mask": mask, "v": times}), tmp_path / "a.nc")
    # The key is looked for after the limits, and spares us the gigabyte.
    [reason] = natively([file], uri, chunks={"time": 1}, key_attribute="id").values()
    assert "no global attribute" in reason


def declare(path, shape, kind="f8"):
    with netCDF4.Dataset(path, "w") as root:
        dims = [root.createDimension(f"d{axis}", size) for axis, size in enumerate(shape)]
        root.createVariable("v", kind, dims, chunksizes=[min(size, 99) for size in shape])


@pytest.mark.parametrize("options", ["NULL", "{'chunks': {'d0': 1}}"])
def test_a_small_file_that_declares_gigabytes_is_refused(tmp_path, uri, options):
    folder = save(cast("good"), tmp_path / "in" / "z.nc").parent
    declare(folder / "a.nc", [2**30])
    declare(folder / "b.nc", [2**30] * 3)
    declare(folder / "c.nc", [2**28], str)
    failed = under_a_cap(folder, uri, options)
    assert {name: "too large" in reason for name, reason in failed.items()} == dict.fromkeys(
        ["a.nc", "b.nc", "c.nc"], True
    )
    assert names(lance_nd.open(uri)) == ["good"]


def test_a_row_beyond_the_memory_is_refused_with_the_way_out(tmp_path, uri):
    with netCDF4.Dataset(file := tmp_path / "a.nc", "w", format="NETCDF3_64BIT_DATA") as root:
        root.set_fill_off()
        root.createVariable("v", "f8", [root.createDimension("x", 2**29)])
    assert "chunks" in under_a_cap(file, uri)["a.nc"]


def test_xarray_is_not_asked_for_terabytes_either(tmp_path, uri):
    declare(file := tmp_path / "a.nc", [2**20, 2**20])
    [reason] = lance_nd.ingest(file, uri, preprocess=xr.Dataset.copy, workers=1).failed.values()
    assert "too large" in reason


@pytest.mark.parametrize("format", FORMATS[:3])
def test_a_stream_is_read_by_its_length(tmp_path, uri, format):
    content = bytearray(sample(file := tmp_path / "a.nc", format))
    expected = xr.load_dataset(file)
    count = slice(4, 12 if format.endswith("DATA") else 8)
    content[count] = b"\xff" * len(content[count])
    file.write_bytes(content)
    assert lance_nd.ingest(file, uri).added == 1
    assert_same(lance_nd.open(uri).get(file), expected)

    again = lance_nd.ingest(file, uri, force=True, workers=1, open_options={"decode_times": False})
    assert "stream" in again.failed[str(file)]
    file.write_bytes(content[:-5])
    assert "truncated" in lance_nd.ingest(file, uri).failed[str(file)]


def test_a_pipe_and_a_name_that_is_not_utf8_fail(tmp_path, uri):
    folder = save(cast("a"), tmp_path / "in" / "a.nc").parent
    os.mkfifo(folder / "pipe.nc")
    os.link(folder / "a.nc", os.fsencode(folder) + b"/caf\xe9.nc")
    report = lance_nd.ingest(folder, uri)
    assert report.added == 1
    assert ["UTF-8" in it or "pipe" in it for it in report.failed.values()] == [True, True]
