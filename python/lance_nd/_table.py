"""Reading and maintaining a table."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

import xarray as xr

from . import _summary
from ._lance_nd import NativeTable, Scanner
from ._location import location
from ._query.datafusion import table_provider
from ._query.points import Points
from ._types import ArrowType, PathLike, StorageOptions
from ._xarray.datasets import get_dataset, get_tree


class Table:
    """One version of a table, from `lance_nd.open` or `Writer.finish`.

    `delete`, `compact`, `widen` and `restore` move this object to the version that they commit.
    To see the commits of others, open the table again.
    """

    __module__ = "lance_nd"

    def __init__(self, native: NativeTable) -> None:
        if not isinstance(native, NativeTable):
            raise TypeError("a Table comes from lance_nd.open(uri)")
        self._native = native

    @staticmethod
    def open(uri: PathLike, storage_options: StorageOptions | None = None) -> "Table":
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
        return get_dataset(self._native, key)

    def get_tree(self, key: PathLike) -> "xr.DataTree":
        """The same with all its groups, as `xarray.open_datatree` gives the file.

        Raises:
            KeyError: No dataset has this key.
        """
        return get_tree(self._native, key)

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

    def checkout(self, version: int) -> "Table":
        """A read-only table at the given version."""
        return Table(self._native.checkout(version))

    def restore(self, version: int) -> None:
        """Commit a new version with the contents of an earlier one."""
        self._native.restore(version)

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
