"""Times the Python paths on real Argo files, from the folder `argo_core` in LANCE_ND_CORPUS."""

import os
import shutil
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path

import xarray as xr

import lance_nd
from report import Result, medians, megabytes


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    if "LANCE_ND_CORPUS" not in os.environ:
        print("Skipping the Argo files: set LANCE_ND_CORPUS to a folder that holds argo_core")
        return
    source, folder = Path(os.environ["LANCE_ND_CORPUS"]) / "argo_core", workdir / "argo"
    originals = sorted(source.rglob("*.nc"))
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "files").mkdir(parents=True)

    lance_nd.ingest(originals, folder / "core.lance")
    sizes = megabytes(folder / "core.lance"), "the files", sum(map(megabytes, originals))
    yield Result("Size of `argo_core`, ingested", *sizes, "MB", 0.5)

    datasets, numbers = [xr.load_dataset(path) for path in originals], count()

    def write() -> None:
        with lance_nd.create(folder / f"{next(numbers)}.lance", stats=True) as writer:
            for dataset in datasets:
                writer.write(dataset)

    times = medians({"write": write, "load": lambda: load_all(originals)}, runs=5)
    work = "`Writer.write` and `finish` of `argo_core`"
    yield Result(work, times["write"], "loading it", times["load"], "ms", 0.15)

    copies = enumerate(islice(cycle(originals), round(2000 * scale)))
    files = [shutil.copyfile(path, folder / "files" / f"{i}.nc") for i, path in copies]
    table = folder / "many.lance"

    def scan() -> None:
        for row in lance_nd.open(table).scan():
            row.to_xarray()

    lance_nd.ingest(files, table)
    times = medians({"load": lambda: load_all(files), "scan": scan}, runs=1)
    work = f"`scan()` of {len(files):,} Argo files with `to_xarray()`"
    loop = "an `xr.load_dataset` loop", times["load"] / 1e3, "s"
    yield Result(work, times["scan"] / 1e3, *loop, 1 / 4)
    shutil.rmtree(folder)


def load_all(paths: list[Path]) -> None:
    for path in paths:
        xr.load_dataset(path)
