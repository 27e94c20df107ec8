"""Times `ingest`, and takes its memory. The Argo files are those below LANCE_ND_ARGO."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import xarray as xr

import lance_nd
from argo import load_all
from report import Result, medians
from scaling import in_fresh_process

IDLE_FILES = 200_000
IDLE = """import sys, time, lance_nd
start = time.perf_counter()
assert lance_nd.ingest(*sys.argv[1:3]).unchanged == int(sys.argv[3])
print(time.perf_counter() - start)
"""


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder = workdir / "ingest"
    for part in (argo, grids, idle):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield from part(folder, scale)
    shutil.rmtree(folder)


def seconds(runs: int, **works: "partial[object]") -> dict[str, float]:
    return {name: value / 1e3 for name, value in medians(works, runs).items()}


def ingest_anew(paths: Path | list[Path], folder: Path, **options: object) -> None:
    table = next(path for n in count() if not (path := folder / f"{n}.lance").exists())
    report = lance_nd.ingest(paths, table, **options)  # type: ignore[arg-type]
    assert report.added
    assert not report.failed


def link_all(files: list[Path], folder: Path) -> None:
    """Hard links are files of their own to a run, and take no room."""
    folder.mkdir(parents=True)
    for number, file in enumerate(files):
        os.link(file, folder / f"{number:05}.nc")


def argo(folder: Path, scale: float) -> Iterator[Result]:
    if "LANCE_ND_ARGO" not in os.environ:
        print("Skipping the Argo archive: set LANCE_ND_ARGO to a folder like a data centre's dac")
        return
    found = sorted(Path(os.environ["LANCE_ND_ARGO"]).glob("*/*/profiles/[RD]*.nc"))
    found = found[: round(len(found) * scale)]
    files = [shutil.copyfile(path, folder / f"{n:05}.nc") for n, path in enumerate(found)]
    times = seconds(3, load=partial(load_all, files), ingest=partial(ingest_anew, files, folder))
    loop = "an `xr.load_dataset` loop", times["load"], "s"
    yield Result(f"`ingest` of {len(files):,} Argo files", times["ingest"], *loop, 1 / 20)

    for copy in range(10):
        link_all(files, folder / "all" / str(copy))
    few, _ = in_fresh_process(partial(ingest_anew, folder / "all" / "0", folder))
    many, _ = in_fresh_process(partial(ingest_anew, folder / "all", folder))
    yield Result("Peak memory for ten times as many", many, "for those", few, "MB", 1.5)


def grids(folder: Path, scale: float) -> Iterator[Result]:
    """A smooth field with noise and a coast, as floats and packed, in a chunk for each time."""
    chance, shape = np.random.default_rng(0), (30, 360, 720)
    smooth = 15 + 12 * np.cos(np.linspace(-1.5, 1.5, shape[1]))[:, None]
    land = np.sin(np.arange(shape[2]) / 40) + np.cos(np.arange(shape[1]) / 30)[:, None] > 1
    stored = {"zlib": True, "complevel": 4, "chunksizes": (1, *shape[1:])}
    packed = {"dtype": "i2", "scale_factor": np.float32(0.01), "_FillValue": -32768}
    files = [folder / f"{month}.nc" for month in range(max(2, round(12 * scale)))]
    for month, file in enumerate(files):
        values = np.where(land, np.nan, smooth + chance.normal(0, 0.3, shape)).astype("f4")
        time = xr.date_range("2020-01-01", periods=shape[0] * (month + 1))[-shape[0] :]
        dims = ("time", "lat", "lon")
        dataset = xr.Dataset({"sst": (dims, values), "packed": (dims, values)}, {"time": time})
        dataset.to_netcdf(file, encoding={"sst": stored, "packed": stored | packed})
    for work, options in [("whole", {}), ("in chunks", {"chunks": {"time": 1}})]:
        native = partial(ingest_anew, files, folder, **options)
        times = seconds(3, native=native, xarray=partial(native, preprocess=xr.Dataset.copy))
        work = f"`ingest` of {len(files)} compressed NetCDF-4 grids, {work}"
        yield Result(work, times["native"], "through xarray", times["xarray"], "s", 1.0)


def idle(folder: Path, scale: float) -> Iterator[Result]:
    folders, table = max(1, round(IDLE_FILES * scale / 200)), folder / "table.lance"
    for number in range(folders):
        xr.Dataset({"v": number}).to_netcdf(file := folder / "one.nc", format="NETCDF3_CLASSIC")
        link_all([file] * 200, folder / "dac" / f"{number:07}" / "profiles")
        file.unlink()
    lance_nd.ingest(folder / "dac", table)
    command = [sys.executable, "-c", IDLE, folder / "dac", table, str(200 * folders)]
    runs = [float(subprocess.check_output(command, cwd=folder)) for _ in range(3)]
    listing = seconds(3, listing=partial(stat_all, folder / "dac"))["listing"]
    work = f"A run with nothing to do, on {200 * folders:,} files"
    yield Result(work, float(np.median(runs)), "`rglob` and `stat` of them", listing, "s")


def stat_all(folder: Path) -> None:
    for file in folder.rglob("*.nc"):
        file.stat()
