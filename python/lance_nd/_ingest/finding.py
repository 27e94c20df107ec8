"""Finding the files to ingest."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .._types import PathLike

NETCDF_SUFFIXES = (".nc", ".nc3", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5")
ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")


@dataclass
class Listing:
    #: Absolute paths in sorted order.
    files: list[str] = field(default_factory=list)
    #: The inputs that gave no file, and the folders that could not be read, with the reason.
    problems: dict[str, str] = field(default_factory=dict)


def find(paths: PathLike | Iterable[PathLike]) -> Listing:
    """Expand paths, folders and glob patterns."""
    listing = Listing()
    found: set[str] = set()
    for given in [paths] if isinstance(paths, str | bytes | os.PathLike) else paths:
        name = os.path.expanduser(os.fsdecode(given))
        if "://" in name:
            raise ValueError("ingest reads local files, not URLs: download or mount them first")
        # A file whose name holds a `[` or a `*` is not a pattern.
        matches = [name] if os.path.lexists(name) else _glob(name)
        files = [file for match in matches for file in _below(os.path.abspath(match), listing)]
        if not files:
            listing.problems[os.path.abspath(name)] = "no NetCDF file or Zarr store matches this"
        found.update(files)
    listing.files = sorted(found)
    return listing


def _glob(pattern: str) -> list[str]:
    """The matches of `pattern`, but none inside a Zarr store that it matches too."""
    matches = list(map(os.path.abspath, glob.glob(pattern, recursive=True)))
    folders = filter(os.path.isdir, matches)
    stores = {Path(f) for f in folders if any(Path(f, name).exists() for name in ZARR_MARKERS)}
    return [match for match in matches if not stores or stores.isdisjoint(Path(match).parents)]


def _below(path: str, listing: Listing) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return

    def unreadable(error: OSError) -> None:
        listing.problems[error.filename] = f"cannot list this folder: {error.strerror}"

    visited = set()
    for folder, folders, files in os.walk(path, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        if any(marker in files for marker in ZARR_MARKERS):
            folders.clear()
            yield folder
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in files:
            if name.lower().endswith(NETCDF_SUFFIXES) and not name.startswith("."):
                yield os.path.join(folder, name)
