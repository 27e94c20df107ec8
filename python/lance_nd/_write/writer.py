"""Writing datasets to a table."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType
from typing import TYPE_CHECKING

from .._deferred import xr
from .._lance_nd import LanceNdError, NativeWriter, NdRecordBatch
from .._table import Table
from .._types import ArrowData, Casting, ColumnOptions, Mode, OnDrop, PathLike, StorageOptions
from .settings import WriterSettings
from .undo import all_or_nothing

if TYPE_CHECKING:
    from distributed import Client

    from .chunks import Chunk
    from .to_row import RowRules

# Rows go to the native writer in groups: one call for many small datasets, one for each large one.
GROUP_BYTES = 8 << 20
GROUP_ROWS = 256


class Writer:
    """Collects datasets for one commit. It comes from `lance_nd.create` or `lance_nd.append`.

    As a context manager it finishes at the end of the block, or aborts if the block raises.

    Attributes:
        table: The table that `finish` committed; None until then.
    """

    __module__ = "lance_nd"

    def __init__(self, settings: WriterSettings) -> None:
        if not isinstance(settings, WriterSettings):
            raise TypeError("a Writer comes from lance_nd.create(uri) or lance_nd.append(uri)")
        self.table: Table | None = None
        self._settings = settings.absolute()
        self._native = NativeWriter(settings)
        self._closed = False
        self._lock = threading.RLock()

    def write(
        self,
        data: xr.Dataset
        | xr.DataTree
        | NdRecordBatch
        | Sequence[xr.Dataset | NdRecordBatch]
        | ArrowData,
        chunks: Sequence[str] | None = None,
        on_drop: OnDrop = "warn",
        *,
        keep_coords: bool = False,
        client: Client | None = None,
        key: PathLike | None = None,
    ) -> None:
        """Write all the datasets of `data`, or none if it raises. Readers see them after `finish`.

        Args:
            data: A Dataset, an NdRecordBatch, a list of these, or Arrow data with nd columns.
            chunks: Dimensions along which each dask chunk becomes a row of its own.
            on_drop: What to do about variables that `chunks` leaves out: those that have some
                other dimension but not all of these.
            keep_coords: Repeat such variables in every row if they are coordinates.
            client: A Dask client whose workers compute and write the chunks.
            key: The key of the one dataset in `data`, which may then be a DataTree too. It replaces
                the dataset that has this key, and keeps its source: an ingest leaves it alone until
                that file changes. With `chunks`, no variable is left out.
        """
        from .chunks import dask_chunks
        from .keyed import keyed
        from .to_row import RowRules

        if client is not None and chunks is None:
            raise ValueError("client= writes a chunked dataset: give chunks= too")
        with self._lock, all_or_nothing(self._native):
            rules = RowRules(self._settings.lossless)
            if key is not None:
                data, rules = keyed(self._native, data, key, rules.lossless)
            if chunks is not None:
                chunked = []
                for dataset in data if isinstance(data, Sequence) else [data]:
                    if not isinstance(dataset, xr.Dataset):
                        raise TypeError(f"chunks= needs an xarray.Dataset, not {_kind(dataset)}")
                    chunked.append(
                        dask_chunks(dataset, chunks, on_drop, keep_coords, key is not None)
                    )
                self._write_chunks((chunk for own in chunked for chunk in own), rules, client)
            elif _is_arrow(data):
                self._native.write_arrow(data)
            else:
                self._write_rows(_datasets(data), rules)
            if rules.origin is not None:
                self._native.remove_key(rules.origin[0])

    def _write_chunks(
        self, chunks: Iterable[Chunk], rules: RowRules, client: Client | None
    ) -> None:
        if client is None:
            return self._write_rows(chunks, rules)
        from .dask import write_chunks

        return write_chunks(client, self._native, self._settings, rules, chunks)

    def _write_rows(
        self, items: Iterable[xr.Dataset | Chunk | NdRecordBatch], rules: RowRules
    ) -> None:
        rows, size, shared = [], 0, False
        for item in items:
            shared = shared or isinstance(item, NdRecordBatch)
            rows.append(rules.row(item, copy=False))
            size += rows[-1]._nbytes
            if size >= GROUP_BYTES or len(rows) == GROUP_ROWS:
                self._native.write_rows(rows, shared, rules.origin)
                rows, size = [], 0
        self._native.write_rows(rows, shared, rules.origin)

    def finish(self) -> Table:
        """Commit all that was written as one version, and close the writer."""
        with self._lock:
            self._closed = True
            self.table = Table(self._native.finish())
            return self.table

    def abort(self) -> None:
        """Discard all that was written, and close the writer."""
        with self._lock:
            self._closed = True
            self._native.abort()

    def __enter__(self) -> Writer:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._closed:
            return
        if kind is None:
            self.finish()
        else:
            # The block's own exception is the one to show.
            with contextlib.suppress(LanceNdError):
                self.abort()

    def __repr__(self) -> str:
        return f"<lance_nd.Writer {self._settings.mode}, {'closed' if self._closed else 'open'}>"


def _is_arrow(data: object) -> bool:
    return not isinstance(data, xr.Dataset | xr.DataArray | NdRecordBatch) and (
        hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    )


def _datasets(data: object) -> list[xr.Dataset | NdRecordBatch]:
    is_list = isinstance(data, Sequence) and not isinstance(data, str | bytes)
    datasets = []
    for item in data if is_list and isinstance(data, Sequence) else [data]:
        if isinstance(item, xr.Dataset | NdRecordBatch):
            datasets.append(item)
        elif is_list and type(item).__name__ == "NdRecordBatch" and _is_arrow(item):
            # The class of the same name in the nd-arrow-array package.
            datasets += NdRecordBatch.from_arrow(item)
        else:
            raise TypeError(
                "write() takes an xarray.Dataset, an NdRecordBatch, a list of these, or Arrow "
                f"data; got {'a list with ' if is_list else ''}{_kind(item)}"
            )
    return datasets


def _kind(value: object) -> str:
    hint = " (use its to_dataset())" if isinstance(value, xr.DataArray) else ""
    return type(value).__name__ + hint


def create(
    uri: PathLike,
    mode: Mode = "create",
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    stats: bool = False,
    target_fragment_bytes: int | None = None,
    write_parallelism: int | None = None,
    casting: Casting = "no",
    storage_options: StorageOptions | None = None,
) -> Writer:
    """Start a new table. It exists once the writer finishes.

    Args:
        uri: A local path, or an `s3://`, `gs://` or `az://` URI.
        mode: "overwrite" replaces a table that is already there.
        column_defaults: The encoding of every column, also of those added later.
        column_options: The encoding of single variables, by name.
        stats: Store each variable's minimum and maximum per dataset, so that queries can skip.
        target_fragment_bytes: The size on disk to aim for; 128 MiB by default.
        write_parallelism: The most fragments to write at once; 4 by default.
        casting: What to do when a variable or an attribute has another type than in the table.
        storage_options: Lance's options for the object store, such as its credentials.

    Raises:
        TableExistsError: `mode` is "create", and there is a table at `uri`.
    """
    if mode not in ("create", "overwrite"):
        raise ValueError(f"mode must be 'create' or 'overwrite', not {mode!r}")
    return Writer(
        WriterSettings.of(
            uri,
            storage_options,
            mode=mode,
            casting=casting,
            column_defaults=column_defaults,
            column_options=column_options,
            stats=stats,
            target_fragment_bytes=target_fragment_bytes,
            write_parallelism=write_parallelism,
        )
    )


def append(
    uri: PathLike,
    column_options: Mapping[str, ColumnOptions] | None = None,
    target_fragment_bytes: int | None = None,
    write_parallelism: int | None = None,
    casting: Casting = "no",
    storage_options: StorageOptions | None = None,
    *,
    replace: str | None = None,
    merge_schema: bool = False,
) -> Writer:
    """Add datasets to a table. The arguments that `create` also has mean the same.

    Args:
        column_options: The encoding of variables that are new to the table.
        replace: A condition in Lance SQL. The datasets that match it are removed in the same
            version that adds the new ones.
        merge_schema: Add variables even if another writer has added some in the meantime.

    Raises:
        TableNotFoundError: There is no table at `uri`.
    """
    return Writer(
        WriterSettings.of(
            uri,
            storage_options,
            mode="append",
            casting=casting,
            column_options=column_options,
            target_fragment_bytes=target_fragment_bytes,
            write_parallelism=write_parallelism,
            replace=replace,
            merge_schema=merge_schema,
        )
    )
