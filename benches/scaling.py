"""Measures how memory and time grow with the length and the width of a table."""

import importlib
import multiprocessing
import os
import pkgutil
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import xarray as xr

import lance_nd
from report import Result, medians
from workloads import Profiles, nd_batch, nd_column


def peak_megabytes() -> float:
    """The most memory that this process has held. Linux only."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1e3


def load_package() -> None:
    """Imports what lance_nd would on first use, which is no part of any work's cost."""
    for module in pkgutil.walk_packages(lance_nd.__path__, "lance_nd."):
        if not module.name.endswith((".__main__", ".dask")):
            importlib.import_module(module.name)


def observed(work: Callable[[], None]) -> tuple[float, float]:
    load_package()
    baseline, start = peak_megabytes(), time.perf_counter()
    work()
    return peak_megabytes() - baseline, time.perf_counter() - start


def in_fresh_process(work: Callable[[], None]) -> tuple[float, float]:
    """The megabytes above the interpreter's that `work` needs, and its seconds."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(observed, work).result()


def warm(table: Path, work: Callable[[], None]) -> tuple[float, float]:
    """The same, with the files of `table` in the page cache."""
    for file in table.glob("data/*"):
        file.read_bytes()
    return in_fresh_process(work)


def write(batches: Path, table: Path, repeats: int) -> None:
    """Streams the batches from a file, so that making them does not count."""
    with lance_nd.create(table, "overwrite", stats=True) as writer:
        for _ in range(repeats):
            for batch in pa.ipc.open_stream(pa.OSFile(str(batches))):
                writer.write(batch)


def scan(table: Path) -> None:
    for _ in lance_nd.open(table).scan():
        pass


def scan_in_sql(table: Path) -> None:
    result = lance_nd.sql(f"SELECT * FROM nd_points('{table}', 'TEMP')")
    for _ in pa.RecordBatchReader.from_stream(result):
        pass


def length(folder: Path, scale: float) -> Iterator[Result]:
    batches = list(Profiles(round(50_000 * scale)).nd_batches())
    with pa.ipc.new_stream(str(folder / "batches"), batches[0].schema) as stream:
        for batch in batches:
            stream.write_batch(batch)
    works = {
        "a write": lambda n: partial(write, folder / "batches", folder / f"{n}.lance", n),
        "`scan()`": lambda n: partial(scan, folder / f"{n}.lance"),
        "`SELECT *` on points": lambda n: partial(scan_in_sql, folder / f"{n}.lance"),
    }
    for name, work in works.items():
        runs = [[warm(folder / f"{n}.lance", work(n)) for n in (1, 10)] for _ in range(3)]
        (memory_1, time_1), (memory_10, time_10) = np.median(runs, axis=0)
        yield Result(f"Peak memory of {name}, scale 10", memory_10, "scale 1", memory_1, "MB", 1.5)
        at_most = None if name == "a write" else 11
        yield Result(
            f"Time of {name}, scale 10", time_10 * 1e3, "scale 1", time_1 * 1e3, "ms", at_most
        )


def write_one(table: Path, values: int) -> None:
    dataset = xr.Dataset({"v": ("x", np.random.default_rng(0).random(values, "float32"))})
    with lance_nd.create(table, stats=True) as writer:
        writer.write(dataset)


def write_unlike(table: Path, count: int) -> None:
    with lance_nd.create(table, stats=True) as writer:
        for number in range(count):
            writer.write(xr.Dataset({f"v{number}": ("x", np.zeros(5))}))


def extremes(folder: Path, scale: float) -> Iterator[Result]:
    """One large dataset, and small ones that each bring a new variable."""
    values, count = round(250e6 * scale), max(1, round(800 * scale))
    peak, _ = in_fresh_process(partial(write_one, folder / "one.lance", values))
    work = "Peak memory of writing one dataset, with that dataset"
    yield Result(work, peak, "the dataset", 4e-6 * values, "MB", 3)
    few, many = (
        in_fresh_process(partial(write_unlike, folder / f"{n}.lance", n))[0]
        for n in (count, 4 * count)
    )
    work = f"Peak memory of writing {4 * count:,} datasets that share no variable"
    yield Result(work, many, f"{count:,}", few, "MB", 4)


def get_first(uri: Path) -> None:
    lance_nd.open(uri).get("000000.nc")


def lookup(folder: Path, scale: float) -> Iterator[Result]:
    """Small files, so that finding the row is not hidden behind decoding it."""
    rng, counts = np.random.default_rng(0), (round(2000 * scale), round(20_000 * scale))
    files = [folder / f"{number:06}.nc" for number in range(counts[1])]
    for number, path in enumerate(files):
        if number < 100:
            xr.Dataset({"v": ("level", rng.random(100))}).to_netcdf(path, engine="scipy")
        else:
            os.link(files[number % 100], path)

    def get_some(table: lance_nd.Table, count: int) -> None:
        for number in rng.integers(count, size=20):
            table.get(files[number].name)

    works, uris = {}, [folder / f"keys-{count}.lance" for count in counts]
    for count, uri in zip(counts, uris, strict=True):
        lance_nd.ingest(files[:count], uri, key=lambda path: path.name)
        works[str(count)] = partial(get_some, lance_nd.open(uri), count)
    firsts = [[in_fresh_process(partial(get_first, uri))[1] for uri in uris] for _ in range(5)]
    few, many = 1e3 * np.median(firsts, axis=0)
    work = f"A process's first `Table.get` among {counts[1]:,} files"
    yield Result(work, many, f"among {counts[0]:,}", few, "ms", 2)
    few, many = (value / 20 for value in medians(works).values())
    yield Result(
        f"`Table.get` among {counts[1]:,} files", many, f"among {counts[0]:,}", few, "ms", 2
    )


def width(folder: Path, scale: float) -> Iterator[Result]:
    """100 collections of 20 variables each, against the first collection alone."""
    rng, rows = np.random.default_rng(0), max(1, round(200 * scale))
    sizes, works = np.full((rows, 1), 100), {}
    for collections in (1, 100):
        table = folder / f"wide-{collections}.lance"
        with lance_nd.create(table, stats=True) as writer:
            for first in range(0, 20 * collections, 20):
                names = (f"v{first + i}" for i in range(20))
                values = partial(rng.random, 100 * rows, "float32")
                columns = [nd_column(name, values(), ["level"], sizes, "m") for name in names]
                writer.write(nd_batch(columns, [f"{first}-{row}" for row in range(rows)]))
        five = [f"v{i}" for i in range(5)]
        query = f"SELECT {', '.join(five)} FROM nd_points('{table}', 'v0')"
        works["SQL", collections] = lambda query=query: lance_nd.sql(query).to_arrow()
        works["`scan()`", collections] = lambda table=table, five=five: list(
            lance_nd.open(table).scan(project=five, filter="v0 IS NOT NULL")
        )
    times = medians(works, runs=9)
    for way in ("SQL", "`scan()`"):
        work = f"5 variables of 2,000, by {way}"
        yield Result(work, times[way, 100], "of 20", times[way, 1], "ms", 2)


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder = workdir / "scaling"
    for part in (length, extremes, lookup, width):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield from part(folder, scale)
    shutil.rmtree(folder)
