"""Measures what compression and the size of chunks cost, against the defaults."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from race import ours, write_table
from report import Result, medians, megabytes
from workloads import Grid

# Days per dataset, and the options of all columns.
VARIANTS = {
    "default": (Grid.block, None),
    "none": (Grid.block, {"compression": "none"}),
    "zstd": (Grid.block, {"compression": "zstd"}),
    "1 day a dataset": (1, None),
    "120 days a dataset": (120, None),
}


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder, grid = workdir / "tuning", Grid(round(720 * scale))
    shutil.rmtree(folder, ignore_errors=True)
    tables = {name: folder / f"{index}.lance" for index, name in enumerate(VARIANTS)}
    for name, (grid.block, options) in VARIANTS.items():
        write_table(tables[name], grid, column_defaults=options)
    figures = {("Size", "MB"): {name: megabytes(table) for name, table in tables.items()}}
    for label, query in Grid.queries.items():
        works = {name: partial(ours(table, Grid.anchor), query) for name, table in tables.items()}
        figures[f"`{label}`", "ms"] = medians(works)
    for name in list(VARIANTS)[1:]:
        for (label, unit), found in figures.items():
            yield Result(f"{name}: {label}", found[name], "default", found["default"], unit)
    shutil.rmtree(folder)
