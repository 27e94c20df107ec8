"""`lance_nd.ingest`"""

from __future__ import annotations

import dataclasses
import numbers
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._deferred import xr
from .._lance_nd import run_ingest
from .._location import storage
from .._types import Casting, ColumnOptions, OnDuplicate, PathLike, StorageOptions
from .._write.settings import WriterSettings
from . import reading
from .notes import warnings_of
from .options import Reading
from .plan import IngestReport

if TYPE_CHECKING:
    from distributed import Client


@dataclasses.dataclass(frozen=True, repr=False)
class Request:
    """The arguments of a run, as the native module takes them."""

    paths: list[str]
    key_of: Callable[[str], str | None] | None
    key_attribute: str | None
    include: list[str]
    exclude: list[str]
    on_duplicate: str
    group: str | None
    chunks: list[tuple[str, int]]
    valid_range: bool
    force: bool
    delete_missing: bool
    workers: int | None
    commit_every: int
    commit_seconds: float
    source_options: dict[str, str]
    needs_xarray: bool
    cluster_threads: int | None
    task_bytes: int


def ingest(
    paths: PathLike | Iterable[PathLike],
    uri: PathLike,
    *,
    key: Callable[[Path], PathLike | None] | None = None,
    key_attribute: str | None = None,
    preprocess: Callable[[xr.Dataset], xr.Dataset] | None = None,
    open_options: Mapping[str, Any] | None = None,
    group: str | None = None,
    chunks: Mapping[str, int] | None = None,
    casting: Casting = "lossless",
    force: bool = False,
    delete_missing: bool = False,
    workers: int | None = None,
    client: Client | None = None,
    commit_every: int = 10_000,
    commit_seconds: float = 60.0,
    progress: bool | None = None,
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    storage_options: StorageOptions | None = None,
    include: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    on_duplicate: OnDuplicate = "fail",
    source_options: StorageOptions | None = None,
    valid_range: bool = False,
) -> IngestReport:
    """Create a table from NetCDF files and Zarr stores, or bring it up to date with them.

    A file whose path, size and modification time are those of the last run is not opened. Any
    other file replaces the dataset of its key. A file that fails is reported, and the run goes on.

    Args:
        paths: Files, folders and glob patterns, also as `s3://`, `gs://` or `az://` URIs.
            `**` matches any depth.
        uri: The table. A new one has stats.
        key: Gives a file's key from its absolute path, or None to skip the file. The default
            key is the resolved path.
        key_attribute: Take the key from this global attribute instead.
        preprocess: Changes each dataset, or the root of its groups, before it is stored.
        open_options: Keyword arguments for `xarray.open_dataset`.
        group: The group to read from each file, with those below it.
        chunks: Cut each dataset into rows of this length along each given dimension.
        casting: As in `create`. Only "lossless" gives every dataset back identical.
        force: Read unchanged files too.
        delete_missing: Delete the datasets whose file is gone. Nothing is deleted if one of the
            folders or patterns matches no file.
        workers: The number of threads that read files, and of processes for those that go to
            xarray; by default one for each core. With 1, `preprocess` runs in this process.
        client: A Dask client whose workers read the files and write the fragments.
        commit_every: Commit when about this many files are waiting.
        commit_seconds: Commit when the last commit is this long ago.
        progress: Whether to show a progress bar; by default only on a terminal.
        column_defaults: As in `create`; it counts only when the table is new.
        column_options: As in `create`.
        storage_options: As in `create`.
        include: Take only the files that match one of these glob patterns. A pattern matches
            the end of a path: `"[RD]*.nc"`, `"profiles/*.nc"`.
        exclude: Skip the files that match one of these.
        on_duplicate: Of two files with one key, "fail" and "first" store the first by path, and
            "newest" the one that was modified last. With "fail" the other fails; else it is
            skipped.
        source_options: Storage options for files in an object store. By default those of the
            table, if its URI has the same scheme.
        valid_range: Make values outside `valid_range`, `valid_min` and `valid_max` NULL in SQL.
    """
    from .host import Host, key_of

    _check_arguments(key, key_attribute, preprocess, chunks, workers, client, commit_every)
    settings = WriterSettings.of(
        uri,
        storage_options,
        mode="create",
        casting=casting,
        column_defaults=column_defaults,
        column_options=column_options,
        stats=True,
        merge_schema=True,
    )
    settings = dataclasses.replace(settings.absolute(), single_version=True)
    options = {**(open_options or {}), **({} if group is None else {"group": group})}
    for_xarray = Reading(
        options, preprocess, dict(chunks or {}), settings.lossless, bool(valid_range)
    )
    with Host(for_xarray, settings, workers, client, progress) as host:
        request = Request(
            paths=[os.path.expanduser(path) for path in _texts(paths)],
            key_of=None if key is None else partial(key_of, key),
            key_attribute=key_attribute,
            include=_texts(() if include is None else include),
            exclude=_texts(() if exclude is None else exclude),
            on_duplicate=str(on_duplicate),
            group=str(options.get("group") or "") or None,
            chunks=[(str(dim), length) for dim, length in for_xarray.chunks.items()],
            valid_range=for_xarray.valid_range,
            force=bool(force),
            delete_missing=bool(delete_missing),
            workers=workers,
            commit_every=min(commit_every, 2**31),
            commit_seconds=float(commit_seconds),
            source_options=storage("source_options", source_options),
            needs_xarray=preprocess is not None or bool(options.keys() - {"group"}),
            cluster_threads=None if host.cluster is None else host.cluster.size,
            task_bytes=reading.TASK_BYTES,
        )
        result = run_ingest(request, settings, host)
    messages = result.pop("warnings")
    report = IngestReport(**result)
    if report.left_out:
        path, names = next(iter(report.left_out.items()))
        messages.insert(
            0,
            f"groups or variables were left out of {len(report.left_out)} of the files; "
            f"the report's left_out names them all, such as {names[0]} of {path}",
        )
    for message in messages + warnings_of(report.notes):
        warnings.warn(message, stacklevel=2)
    return report


def _texts(given: PathLike | Iterable[PathLike]) -> list[str]:
    """One path or many, as valid Unicode."""
    paths = [given] if isinstance(given, str | bytes | os.PathLike) else given
    return [os.fsdecode(path).encode(errors="backslashreplace").decode() for path in paths]


def _check_arguments(
    key: object,
    key_attribute: object,
    preprocess: object,
    chunks: object,
    workers: object,
    client: object,
    commit_every: object,
) -> None:
    if key is not None and key_attribute is not None:
        raise ValueError("give key= or key_attribute=, not both")
    if not isinstance(key_attribute, str | None):
        raise TypeError(f"key_attribute must be a str, not {type(key_attribute).__name__}")
    if workers is not None and client is not None:
        raise ValueError("give workers= or client=, not both")
    for name, function in [("key", key), ("preprocess", preprocess)]:
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be a function, not {type(function).__name__}")
    if not isinstance(chunks, Mapping | None):
        raise TypeError("chunks must be a dict of lengths, such as {'time': 24}")
    counts = {f"chunks[{dim!r}]": length for dim, length in (chunks or {}).items()}
    counts |= {"workers": 1 if workers is None else workers, "commit_every": commit_every}
    for name, count in counts.items():
        if not isinstance(count, numbers.Integral) or count < 1:
            raise ValueError(f"{name} must be a positive integer, not {count!r}")
