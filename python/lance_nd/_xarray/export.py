"""Writing a table's datasets to NetCDF files."""

import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from .._lance_nd import LanceNdError
from .._types import PathLike
from .datasets import Loaded
from .netcdf import write_groups


class Unwritten(LanceNdError):
    """One dataset was not written, which need not stop the others."""


def export_datasets(
    datasets: Iterator[Loaded],
    output: PathLike,
    overwrite: bool,
    format: str | None,
    failures: list[str],
) -> list[Path]:
    """Write one file if `output` has a NetCDF suffix, or else a folder of files, and return them.

    `failures` gets a message for each dataset that was not written.
    """
    if "://" in os.fsdecode(output):
        raise ValueError("an export goes to a local path, not to a URI")
    output = Path(os.fsdecode(output)).expanduser()
    with warnings.catch_warnings():
        # They are about datasets that the user never sees, such as one with a dimension twice.
        warnings.simplefilter("ignore")
        if output.suffix in (".nc", ".nc4") and not output.is_dir():
            first = next(datasets, None)
            if first is None or next(datasets, None) is not None:
                found = "no dataset matches" if first is None else "more than one dataset matches"
                found = failures[0] if first is None and failures else found
                raise LanceNdError(f"{output} can hold one dataset, but {found}")
            return [_write(first, output, overwrite, format)]
        taken: set[str] = set()
        written = []
        for number, dataset in enumerate(datasets):
            name = dataset.key or f"{number:06}"
            try:
                written.append(_write(dataset, output / _file_name(name, taken), overwrite, format))
            except Unwritten as error:
                failures.append(f"{name}: {error}")
        return written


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


def _write(dataset: Loaded, path: Path, overwrite: bool, format: str | None) -> Path:
    if os.path.lexists(path) and not overwrite:
        raise Unwritten(f"{path} exists; pass --overwrite, or overwrite=True, to replace it")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export", dir=path.parent) as folder:
        unfinished, layout = Path(folder, path.name), json.loads(dataset.layout or "null")
        try:
            write_groups(dataset.grouped.split(), unfinished, layout, format)
        except (RuntimeError, TypeError, ValueError, AttributeError, LookupError) as error:
            raise Unwritten(f"cannot write {path} as {format or 'NetCDF'}: {error}") from error
        unfinished.replace(path)
    return path
