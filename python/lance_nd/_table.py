"""Reading and maintaining a table."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from . import _summary
from ._deferred import xr
from ._lance_nd import LanceNdError, NativeTable, Scanner
from ._location import location
from ._query.datafusion import table_provider
from ._query.points import Points
from ._types import ArrowType, PathLike, StorageOptions
from ._xarray.formats import netcdf_format
from ._xarray.keys import choice_of_key


class Table:
    """One version of a table, from `lance_nd.open` or `Writer.finish`.

    A method that changes the table moves this object to the version that it commits. To see the
    commits of others, open the table again.

    A pickle holds the URI, the version and the storage options. It loads as a read-only table.
    """

    __module__ = "lance_nd"

    def __init__(self, native: NativeTable) -> None:
        if not isinstance(native, NativeTable):
            raise TypeError("a Table comes from lance_nd.open(uri)")
        self._native = native

    @staticmethod
    def open(uri: PathLike, storage_options: StorageOptions | None = None) -> Table:
        """The same as `lance_nd.open`."""
        return Table(NativeTable(*location(uri, storage_options)))

    @property
    def uri(self) -> str:
        """The table's URI, as it was given."""
        return self._native.uri

    @property
    def version(self) -> int:
        """The version that this object reads."""
        return self._native.version

    @property
    def has_stats(self) -> bool:
        """Whether each row stores the minimum and maximum of its variables."""
        return self._native.has_stats

    @property
    def num_fragments(self) -> int:
        """The number of fragments, the units in which rows are stored."""
        return self._native.num_fragments

    def count_rows(self) -> int:
        """The number of datasets. Each chunk of a chunked dataset counts as one."""
        return self._native.count_rows()

    def variables(self) -> list[str]:
        """The names of all variables and coordinates."""
        return self._native.variables()

    def keys(self) -> list[str]:
        """The keys of the datasets, in table order. The chunks of one file share theirs."""
        return list(dict.fromkeys(self._native.keys()))

    def __len__(self) -> int:
        return self.count_rows()

    def __bool__(self) -> bool:
        return True

    def __contains__(self, key: object) -> bool:
        try:
            return isinstance(key, str | os.PathLike) and bool(choice_of_key(self._native, key))
        except KeyError:
            return False

    def scan(
        self,
        project: Sequence[str] | None = None,
        filter: str | None = None,
        prune: str | None = None,
        limit: int | None = None,
        batch_size: int | None = None,
        batch_size_bytes: int | None = None,
    ) -> Scanner:
        """Stream the datasets in table order, one `NdRecordBatch` each.

        Args:
            project: The variables to read. The global attributes always come along.
            filter: An exact condition in Lance SQL, such as `sst.attrs.units = 'K'`.
            prune: A condition on values, such as `sst.values > 300`. It skips the datasets that
                the stats rule out, so others may come too.
            limit: The most datasets to return.
            batch_size: The most datasets to read at once; 256 by default.
            batch_size_bytes: About the most bytes to read at once; 32 MiB by default.
        """
        if isinstance(project, str):
            raise TypeError(f"project takes a list of names, such as [{project!r}]")
        return Scanner(self._native, project, filter, prune, limit, batch_size, batch_size_bytes)

    def get(self, key: PathLike) -> xr.Dataset:
        """The dataset that `ingest` stored under `key`, in one piece even if it was chunked.

        Any path to a file finds it under its default key. Of a file with groups, this is the root.

        Raises:
            KeyError: No dataset has this key.
        """
        from ._xarray.datasets import get_dataset

        return get_dataset(self._native, key)

    def get_tree(self, key: PathLike) -> xr.DataTree:
        """The same with all its groups, as `xarray.open_datatree` gives the file.

        Raises:
            KeyError: No dataset has this key.
        """
        from ._xarray.datasets import get_tree

        return get_tree(self._native, key)

    def to_xarray(
        self,
        where: str | None = None,
        variables: Sequence[str] | None = None,
        *,
        key: PathLike | None = None,
        chunks: Mapping[str, Any] | int | Literal["auto"] | None = None,
    ) -> xr.Dataset:
        """The datasets as one, combined by their coordinates as by `xarray.open_mfdataset`.

        It stays at this version, and reads values only when they are needed.

        Args:
            where: The datasets to take, as in `DELETE … WHERE`; all by default.
            variables: The variables to take, with their coordinates. Datasets without any of them
                are left out.
            key: The one dataset to take, in place of `where`.
            chunks: As in `xarray.open_dataset`: `{}` gives Dask arrays of whole rows.

        Raises:
            LanceNdError: Two datasets do not combine; the message names them, and why.
        """
        from ._xarray.backend import LanceNdBackend

        pinned: Any = self._native.pinned()
        return xr.open_dataset(
            pinned,
            engine=LanceNdBackend,
            chunks=dict(chunks) if isinstance(chunks, Mapping) else chunks,
            where=where,
            variables=variables,
            key=key,
        )

    def select(
        self, where: str | None = None, anchor: str | None = None
    ) -> Iterator[tuple[str | None, xr.Dataset]]:
        """Stream the key and the dataset of each match, in table order, as `get` gives them.

        Args:
            where: A condition as in `DELETE … WHERE`, or with `anchor` as on its points view.
            anchor: Keep along each dimension of this variable only the positions at which some
                cell matches. The counts and indexes of ragged arrays are rewritten to fit.
        """
        from ._xarray.subsets import subsets

        return ((it.key, it.grouped.root()) for it in subsets(self._native, where, anchor))

    def export(
        self,
        output: PathLike,
        where: str | None = None,
        anchor: str | None = None,
        format: str | None = None,
        *,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write what `select` gives as NetCDF, with any groups, and return the files.

        Args:
            output: A folder, or for one dataset a file that ends in `.nc`.
            format: Such as "NETCDF4" or "NETCDF3_64BIT"; by default that of each dataset's file.
            overwrite: Replace files that exist.

        Raises:
            LanceNdError: Some datasets could not be written. The others are.
        """
        from ._xarray.export import export_datasets
        from ._xarray.subsets import subsets

        failures: list[str] = []
        format, datasets = netcdf_format(format), subsets(self._native, where, anchor, failures)
        written = export_datasets(datasets, output, overwrite, format, failures)
        if failures:
            head = f"{len(written)} datasets were exported, and {len(failures)} were not:"
            raise LanceNdError("\n".join([head, *failures[:10]]))
        return written

    def points(
        self,
        anchor: str | None = None,
        *,
        misfit: Literal["error", "null"] = "error",
        attrs: Sequence[str] = (),
    ) -> Points:
        """A view for SQL with one row for each cell of the variable `anchor`.

        Args:
            anchor: May be left out if the dimensions of one variable include all others.
            misfit: What a variable gives in a dataset where it does not fit the anchor.
            attrs: Variable attributes to add as columns, such as `"PSAL.units"`.
        """
        return Points(self._native, anchor, misfit=misfit, attrs=attrs)

    def delete(self, predicate: str) -> int:
        """Delete the datasets that match a condition in Lance SQL, and return their number."""
        return self._native.delete(predicate)

    def copy(
        self,
        target: PathLike,
        where: str | None = None,
        *,
        storage_options: StorageOptions | None = None,
    ) -> Table:
        """Make a new table of this version's datasets, with their keys, sources and records.

        Args:
            where: The datasets to take, as in `DELETE … WHERE`; all by default.
            storage_options: Those of `target`; by default this table's.

        Raises:
            TableExistsError: There is a table at `target`.
        """
        uri, storage = location(target, storage_options)
        return Table(self._native.copy(uri, None if storage_options is None else storage, where))

    def set_attrs(
        self, variable: str | None, attrs: Mapping[str, object], where: str | None = None
    ) -> int:
        """Set attributes in one version, and return the number of rows. No value changes.

        Args:
            variable: Whose attributes they are; None for the global ones.
            attrs: The new values. None removes an attribute.
            where: The datasets to change, as in `DELETE … WHERE`; all by default.
        """
        from ._convert.lossless.attrs import describe_attrs

        if not isinstance(attrs, Mapping):
            raise TypeError(f"attrs must be a dict, not {type(attrs).__name__}")
        given = describe_attrs({key: value for key, value in attrs.items() if value is not None})
        removed = [key for key, value in attrs.items() if value is None]
        return self._native.set_attrs(variable, given, removed, where)

    def drop_variables(self, variables: str | Sequence[str]) -> int:
        """Remove variables in one version, and return the number of rows that had any."""
        names = [variables] if isinstance(variables, str) else list(variables)
        return self._native.drop_variables(names)

    def widen(self, variable: str, to: ArrowType) -> None:
        """Give a variable a type that holds all values of its own, such as `pyarrow.float64()`."""
        self._native.widen(variable, to)

    def compact(
        self,
        target_fragment_bytes: int | None = None,
        deleted_fraction: float | None = None,
        *,
        rewrite: bool = False,
    ) -> dict[str, int]:
        """Merge small fragments, split large ones and drop deleted rows, keeping the order.

        Args:
            target_fragment_bytes: The size on disk to aim for; 128 MiB by default.
            deleted_fraction: The share of deleted rows from which a fragment is rewritten;
                0.1 by default.
            rewrite: Encode every fragment anew, which shrinks a table from an earlier release.
                The old files take room until `cleanup_old_versions` removes them.

        Returns:
            `fragments_removed`, `fragments_added`, `files_removed` and `files_added`.
        """
        names = ("fragments_removed", "fragments_added", "files_removed", "files_added")
        counts = self._native.compact(target_fragment_bytes, deleted_fraction, bool(rewrite))
        return dict(zip(names, counts, strict=True))

    def cleanup_old_versions(self, older_than: timedelta = timedelta(days=14)) -> dict[str, int]:
        """Remove earlier versions, and the files that only they use.

        Returns:
            `bytes_removed` and `old_versions`.
        """
        bytes_removed, old_versions = self._native.cleanup_old_versions(older_than)
        return {"bytes_removed": bytes_removed, "old_versions": old_versions}

    def versions(self) -> list[tuple[int, datetime]]:
        """The number and UTC time of each version, oldest first."""
        return [(version, time) for version, time, _, _ in self._native.versions()]

    def checkout(self, version: int | str) -> Table:
        """A read-only table at the version with this number or tag."""
        if isinstance(version, str):
            return Table(self._native.checkout_tag(version))
        return Table(self._native.checkout(version))

    def restore(self, version: int | str) -> None:
        """Commit a new version with the contents of the one with this number or tag."""
        self._native.restore(
            self.checkout(version).version if isinstance(version, str) else version
        )

    def tag(self, tag: str) -> None:
        """Give this object's version a name, and keep it from clean-ups."""
        self._native.tag(tag)

    def untag(self, tag: str) -> None:
        """Remove a tag, so that a clean-up may remove its version."""
        self._native.untag(tag)

    def tags(self) -> dict[str, int]:
        """The version of each tag."""
        return self._native.tags()

    def verify(self) -> dict[str, int]:
        """Read every file of this version and check it.

        Returns:
            The numbers of `files` and `datasets` that were checked.

        Raises:
            LanceNdError: A file is missing or damaged; the message names it.
        """
        files, datasets = self._native.verify()
        return {"files": files, "datasets": datasets}

    def __datafusion_table_provider__(self, session: object) -> object:
        return table_provider(self._native, session)

    def __repr__(self) -> str:
        return _summary.text(self._native)

    def _repr_html_(self) -> str:
        return _summary.html(self._native)


def open(uri: PathLike, storage_options: StorageOptions | None = None) -> Table:
    """Open the latest version of a table.

    Args:
        uri: A local path, or an `s3://`, `gs://` or `az://` URI.
        storage_options: Lance's options for the object store, such as its credentials.

    Raises:
        TableNotFoundError: There is no table at `uri`.
        InvalidTableError: The table is not a lance-nd table.
    """
    return Table.open(uri, storage_options)
