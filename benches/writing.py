"""Times writing nd Arrow batches, against pylance writing the same batches."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lance
import pyarrow as pa

import lance_nd
from report import Result, medians
from workloads import Grid, Profiles


def with_lance_nd(batches: list[pa.RecordBatch], folder: Path, paths: Iterator[int]) -> None:
    with lance_nd.create(folder / str(next(paths)), stats=True) as writer:
        for batch in batches:
            writer.write(batch)


def with_pylance(batches: list[pa.RecordBatch], folder: Path, paths: Iterator[int]) -> None:
    reader = pa.RecordBatchReader.from_batches(batches[0].schema, batches)
    lance.write_dataset(reader, folder / str(next(paths)), data_storage_version="2.2")


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder = workdir / "writing"
    for kind, base in ((Profiles, 50_000), (Grid, 720)):
        shutil.rmtree(folder, ignore_errors=True)
        arguments = list(kind(round(base * scale)).nd_batches()), folder, iter(range(100))
        works = {"ours": with_lance_nd, "pylance": with_pylance}
        times = medians({name: partial(work, *arguments) for name, work in works.items()}, runs=5)
        work = f"Writing `{kind.__name__}` as Arrow batches"
        yield Result(work, times["ours"], "pylance", times["pylance"], "ms", 1.5)
    shutil.rmtree(folder)
