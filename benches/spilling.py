"""Sorts and groups 30 million distinct rows under a memory limit of 500 MB, and without one."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import xarray as xr

import lance_nd
from report import Result
from scaling import warm

CELLS = 10_000
QUERIES = {
    "A sort": "SELECT P, T FROM {points} ORDER BY P",
    "A `GROUP BY`": "SELECT P, avg(T) FROM {points} GROUP BY P",
    "Both": "SELECT P, avg(T) FROM {points} GROUP BY P ORDER BY P",
}


def write(table: Path, rows: int) -> None:
    """P holds each number below `rows` once."""
    rng = np.random.default_rng(0)
    with lance_nd.create(table) as writer:
        for numbers in rng.permutation(rows).reshape(-1, CELLS):
            writer.write(xr.Dataset({"P": ("z", numbers), "T": ("z", rng.random(CELLS))}))


def run(query: str, rows: int, limit: int | None, partitions: int) -> None:
    result = lance_nd.sql(query, memory_limit=limit, settings={"target_partitions": partitions})
    count = total = 0
    for batch in pa.RecordBatchReader.from_stream(result):
        numbers = batch["P"].to_numpy()
        if "ORDER BY" in query:
            assert np.array_equal(numbers, np.arange(count, count + len(numbers)))
        count, total = count + len(numbers), total + int(numbers.sum())
    assert (count, total) == (rows, rows * (rows - 1) // 2)


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    table = workdir / "spilling.lance"
    rows, limit = max(1, round(3000 * scale)) * CELLS, round(500e6 * scale)
    shutil.rmtree(table, ignore_errors=True)
    write(table, rows)
    for name, query in QUERIES.items():
        for partitions in (2, 16):
            work = partial(run, query.format(points=f"nd_points('{table}', 'T')"), rows)
            (peak, seconds), (free_peak, free_seconds) = (
                warm(table, partial(work, it, partitions)) for it in (limit, None)
            )
            label = f"{name} in {partitions} partitions under {limit / 1e6:.0f} MB"
            yield Result(f"{label}: peak memory", peak, "default limit", free_peak, "MB")
            yield Result(f"{label}: time", seconds, "default limit", free_seconds, "s")
    shutil.rmtree(table)
