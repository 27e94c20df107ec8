"""Writing a table's datasets to NetCDF files."""

import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from .._convert.from_row import to_grouped
from .._lance_nd import LanceNdError
from .datasets import Keyed
from .netcdf import write_groups
from .reassemble import reassemble


class Unwritten(LanceNdError):
    """One dataset was not written, which need not stop the others."""


def export_datasets(keyed: Iterator[Keyed], output: Path, overwrite: bool) -> tuple[int, list[str]]:
    """Write one file if `output` has a NetCDF suffix, or else a folder of files.

    Returns:
        The number of files written, and a message for each dataset that was not.
    """
    if output.suffix in (".nc", ".nc4") and not output.is_dir():
        first = next(keyed, None)
        if first is None or next(keyed, None) is not None:
            found = "no dataset matches" if first is None else "more than one dataset matches"
            raise LanceNdError(f"{output} can hold one dataset, but {found}")
        _write(first, output, overwrite)
        return 1, []
    taken: set[str] = set()
    failures = []
    for number, dataset in enumerate(keyed):
        name = dataset[0] or f"{number:06}"
        try:
            _write(dataset, output / _file_name(name, taken), overwrite)
        except Unwritten as error:
            failures.append(f"{name}: {error}")
    return len(taken) - len(failures), failures


def _file_name(key: str, taken: set[str]) -> str:
    """A name that stays inside the folder, and that differs from the others in more than case."""
    last = re.split(r"[/\\]", key.rstrip("/\\"))[-1]
    stem = re.sub(
        r"[^\w.+=@ -]", "_", re.sub(r"(\.nc[34]?|\.zarr)?(\.gz|\.bz2)?$", "", last)
    ).lstrip(".")
    stem = stem.encode()[:200].decode(errors="ignore") or "dataset"
    name, copy = f"{stem}.nc", 1
    while name.casefold() in taken:
        copy += 1
        name = f"{stem}-{copy}.nc"
    taken.add(name.casefold())
    return name


def _write(dataset: Keyed, path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise Unwritten(f"{path} exists; pass --overwrite to replace it")
    path.parent.mkdir(parents=True, exist_ok=True)
    key, rows = dataset
    with (
        tempfile.TemporaryDirectory(prefix=".export", dir=path.parent) as folder,
        warnings.catch_warnings(),
    ):
        # They are about datasets that the user never sees, such as one with a dimension twice.
        warnings.simplefilter("ignore")
        grouped = to_grouped(rows[0]) if key is None else reassemble(rows)
        unfinished = Path(folder, path.name)
        try:
            write_groups(grouped.split(), unfinished, json.loads(rows[0]._layout() or "null"))
        except (RuntimeError, TypeError, ValueError, AttributeError, LookupError) as error:
            raise Unwritten(f"cannot write {path} as NetCDF: {error}") from error
        unfinished.replace(path)
