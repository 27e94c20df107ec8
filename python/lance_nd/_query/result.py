"""The result of `lance_nd.sql`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from typing import Any

from .._deferred import pa, pd, xr
from .._html import html_table
from .._lance_nd import LanceNdError, NativeQuery, NdRecordBatch
from .._terminal import aligned, printable

SHOWN_ROWS = 10
SHOWN_COLUMNS = 12


class SqlResult:
    """A planned query, which runs each time that one of its methods asks for the rows.

    A statement that changes a table has run already, and does not run again. Any library that
    takes an Arrow stream, such as `polars.DataFrame`, can read the result batch by batch.
    """

    __module__ = "lance_nd"

    def __init__(self, native: NativeQuery) -> None:
        self._native = native

    @property
    def schema(self) -> pa.Schema:
        """The columns of the result. A variable has its attributes as metadata."""
        return pa.schema(self._native)

    def to_arrow(self) -> pa.Table:
        """All rows as a `pyarrow.Table`."""
        return pa.RecordBatchReader._import_from_c_capsule(self._native.collect()).read_all()

    def to_pandas(self) -> pd.DataFrame:
        """All rows as a `pandas.DataFrame`."""
        frame: pd.DataFrame = self.to_arrow().to_pandas()
        return frame

    def to_xarray(
        self, dims: str | Sequence[str] | None = None, coords: Mapping[Any, Any] | None = None
    ) -> xr.Dataset:
        """The rows as a grid, with NaN where a cell has no row.

        A variable keeps the attributes on which its table agrees, and times their calendar.

        Args:
            dims: The columns that become the sorted coordinates. The others become variables.
                Without `dims`, all columns lie along one dimension, `row`.
            coords: All labels of some of the `dims`, in their order, also those without a row.

        Raises:
            ValueError: A column holds nested values, a name in `dims` is no column or has a NULL,
                two rows fall into one cell, or a row has a label that `coords` lacks.
        """
        from .grid import as_grid

        return as_grid(self._native, self.to_arrow, dims, coords)

    def datasets(self) -> list[NdRecordBatch]:
        """One dataset per row. The columns must be nd values and `__global_attrs__`."""
        return self._native.datasets()

    def __arrow_c_schema__(self) -> object:
        return self._native.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.stream()

    @cached_property
    def _head(self) -> tuple[list[list[str]], str]:
        """The header and the first rows, and what there is to say below them."""
        names = self._native.names()
        try:
            rows = self._native.head(SHOWN_ROWS + 1)
        except LanceNdError as error:
            return [names[:SHOWN_COLUMNS]], f"the query fails: {error}"
        more = ["more rows"] if len(rows) > SHOWN_ROWS else []
        more += [f"{len(names) - SHOWN_COLUMNS} more columns"] * (len(names) > SHOWN_COLUMNS)
        below = f"and {' and '.join(more)}" if more else "" if rows else "no rows"
        return [row[:SHOWN_COLUMNS] for row in [names, *rows[:SHOWN_ROWS]]], below

    def __repr__(self) -> str:
        rows, below = self._head
        title = f"<lance_nd.SqlResult with columns {', '.join(self._native.names())}>"
        return "\n".join([printable(title), *aligned(rows), printable(below)]).rstrip()

    def _repr_html_(self) -> str:
        rows, below = self._head
        return f"<div>{html_table(rows[0], rows[1:])}<p>{escape(below)}</p></div>"
