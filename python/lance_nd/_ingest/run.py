"""`lance_nd.ingest`"""

import contextlib
import dataclasses
import numbers
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import loky
import xarray as xr
from tqdm import tqdm

from .._lance_nd import LanceNdError, NativeTable, TableNotFoundError
from .._types import Casting, ColumnOptions, PathLike, StorageOptions
from .._write.settings import WriterSettings
from .committing import Committer
from .finding import find
from .loading import Loader
from .plan import IngestReport, Plan
from .pools import DaskPool, Pool, ProcessPool
from .reading import Reader

if TYPE_CHECKING:
    from distributed import Client


def ingest(
    paths: PathLike | Iterable[PathLike],
    uri: PathLike,
    *,
    key: Callable[[Path], PathLike] | None = None,
    key_attribute: str | None = None,
    preprocess: Callable[[xr.Dataset], xr.Dataset] | None = None,
    open_options: Mapping[str, Any] | None = None,
    group: str | None = None,
    chunks: Mapping[str, int] | None = None,
    casting: Casting = "lossless",
    force: bool = False,
    delete_missing: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
    commit_every: int = 10_000,
    commit_seconds: float = 60.0,
    progress: bool | None = None,
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    storage_options: StorageOptions | None = None,
) -> IngestReport:
    """Create a table from NetCDF files and Zarr stores, or bring it up to date with them.

    A file whose path, size and modification time are those of the last run is skipped. Any other
    file replaces the dataset of its key. A file that fails is reported, and the run goes on.

    Args:
        paths: Files, folders and glob patterns; `**` matches any depth.
        uri: The table. A new one has stats.
        key: Gives a file's key from its absolute path. The default key is the resolved path.
        key_attribute: Take the key from this global attribute instead.
        preprocess: Changes each dataset before it is stored.
        open_options: Keyword arguments for `xarray.open_dataset`.
        group: The group to read from each file.
        chunks: Cut each dataset into rows of this length along each given dimension.
        casting: As in `create`. Only "lossless" gives every dataset back identical.
        force: Read unchanged files too.
        delete_missing: Delete the datasets whose file is gone. Nothing is deleted if one of the
            folders or patterns matches no file.
        workers: The number of processes that read files; by default one for each core. With 1,
            this process reads them.
        client: A Dask client whose workers read the files and write the fragments.
        commit_every: Commit when about this many files are waiting.
        commit_seconds: Commit when the last commit is this long ago.
        progress: Whether to show a progress bar; by default only on a terminal.
        column_defaults: As in `create`; it counts only when the table is new.
        column_options: As in `create`.
        storage_options: As in `create`.
    """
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
    settings = dataclasses.replace(settings.absolute(), single_version=True, or_append=True)
    try:
        stored = dict(NativeTable(settings.uri, settings.storage_options).sources())
        settings = dataclasses.replace(settings, mode="append")
    except TableNotFoundError:
        stored = {}

    committer = Committer(settings, commit_every, commit_seconds)
    try:
        key_of = None if key_attribute is not None else key or os.path.realpath
        reader = Reader(
            {**(open_options or {}), **({} if group is None else {"group": group})},
            preprocess,
            key_attribute,
            dict(chunks or {}),
            settings.lossless,
            None if client is None else settings.for_worker(),
        )
        plan = Plan(find(paths), stored, key_of, force, reader)
        if plan.pending:
            hide = None if progress is None else not progress
            with (
                contextlib.closing(
                    _pool(client, workers, None if chunks else len(plan.pending))
                ) as pool,
                tqdm(total=len(plan.pending), unit="file", disable=hide) as bar,
            ):
                Loader(plan, reader, pool, committer, bar.update).load()
        missing = plan.missing() if delete_missing else {}
        table = committer.finish(missing)
        if missing and table is not None:
            plan.report.deleted = len(missing.keys() - dict(table.sources()).keys())
    except BaseException:
        with contextlib.suppress(LanceNdError):
            committer.writer.abort()
        raise
    for message in plan.warnings():
        warnings.warn(message, stacklevel=2)
    return plan.report


def _pool(client: "Client | None", workers: int | None, most_tasks: int | None) -> Pool:
    if client is not None:
        return DaskPool(client)
    if workers == 1:
        return Pool()
    size = workers or loky.cpu_count()
    return ProcessPool(min(size, most_tasks or size))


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
