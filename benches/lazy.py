"""A table against its folder in xarray: opening, one cell's series, and a mean over everything."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

import lance_nd
from report import Result, medians
from workloads import Grid

DAYS_PER_FILE = 2

# The high-water mark of `getrusage` would start at that of this process.
MEAN = """
import sys, xarray as xr
xr.open_dataset(sys.argv[1], engine="lance_nd", chunks={})["sst"].mean().compute()
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def write_files(folder: Path, count: int) -> list[Path]:
    """`Grid`, without compression, which is what NetCDF reads fastest."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    parts = (
        block.isel(time=slice(start, start + DAYS_PER_FILE))
        for block in Grid(count * DAYS_PER_FILE).datasets()
        for start in range(0, block.sizes["time"], DAYS_PER_FILE)
    )
    for number, part in enumerate(parts):
        part.to_netcdf(folder / f"{number:05}.nc")
    return sorted(folder.iterdir())


def peak_megabytes(table: Path) -> float:
    run = subprocess.run([sys.executable, "-c", MEAN, table], capture_output=True, check=True)
    return int(run.stdout) / 1e3


def series(dataset: xr.Dataset) -> np.ndarray:
    return dataset["sst"].sel(lat=40.5, lon=300.5).values


def mean(dataset: xr.Dataset) -> np.ndarray:
    return dataset["sst"].mean().values


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder, table, part = (workdir / name for name in ("lazy", "lazy.lance", "lazy-part.lance"))
    files = write_files(folder, round(1000 * scale))
    for uri, sources in (table, files), (part, files[: len(files) // 4]):
        shutil.rmtree(uri, ignore_errors=True)
        lance_nd.ingest(sources, uri)

    def first_opening() -> xr.Dataset:
        lance_nd.set_cache_size(5 << 28)
        return xr.open_dataset(table, engine="lance_nd", chunks={})

    times = medians({"ours": first_opening, "theirs": partial(xr.open_mfdataset, files)}, 3)
    work = f"Open {len(files):,} files, with empty caches"
    yield Result(work, times["ours"], "`open_mfdataset`", times["theirs"], "ms", 1 / 20)

    theirs, chunked = xr.open_mfdataset(files), first_opening()
    plain = xr.open_dataset(table, engine="lance_nd", cache=False)
    cases: list[tuple[str, Callable[[xr.Dataset], np.ndarray], xr.Dataset, float]] = [
        ("One cell's series", series, plain, 1 / 5),
        ("One cell's series, with Dask", series, chunked, 1 / 5),
        ("Mean of all, with Dask", mean, chunked, 1),
    ]
    for work, compute, ours, at_most in cases:
        np.testing.assert_allclose(compute(ours), compute(theirs), rtol=1e-5)
        times = medians({"ours": partial(compute, ours), "theirs": partial(compute, theirs)}, 3)
        yield Result(work, times["ours"], "`open_mfdataset`", times["theirs"], "ms", at_most)
    theirs.close()
    peaks = peak_megabytes(table), peak_megabytes(part)
    yield Result(
        "Peak memory of that mean", peaks[0], "a quarter of the table", peaks[1], "MB", 1.2
    )
    for path in folder, table, part:
        shutil.rmtree(path)
