"""The result of `lance_nd.sql`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from .._convert import calendars
from .._convert.arrays import Array
from .._html import html_table
from .._lance_nd import LanceNdError, NativeQuery, NdRecordBatch
from .._terminal import aligned, printable
from .labels import on_labels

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
        names = [dims] if isinstance(dims, str) else list(dims or ())
        _check_grid_columns(self.schema, names)
        table = self.to_arrow()
        grid = _grid(table, names)
        for index, (field, attrs) in enumerate(
            zip(table.schema, self._native.attributes(), strict=True)
        ):
            variable = grid.variables[field.name]
            values = (
                self._dates(index, variable.values) if pa.types.is_timestamp(field.type) else None
            )
            if values is not None:
                grid[field.name] = xr.Variable(variable.dims, values, fastpath=True)
            grid.variables[field.name].attrs = attrs
        return grid if coords is None else on_labels(grid, names, coords)

    def _dates(self, column: int, times: Array) -> Array | None:
        """The cftime dates that these times of a column stand for, if it has a calendar."""
        present = ~np.isnat(times)
        distinct, places = np.unique(times[present].astype("M8[us]"), return_inverse=True)
        found = self._native.dates(column, distinct.view(np.int64)) if distinct.size else None
        if found is None:
            return None
        dates = np.full(times.shape, np.nan, object)
        dates[present] = calendars.to_objects(*found)[places]
        return dates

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


def _grid(table: pa.Table, dims: list[str]) -> xr.Dataset:
    frame = table.to_pandas(date_as_object=False)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.DatetimeTZDtype):
            frame[name] = frame[name].dt.tz_convert(None)
        elif pd.api.types.is_extension_array_dtype(dtype):
            frame[name] = frame[name].astype(object)
    if not dims:
        return xr.Dataset({name: ("row", column.to_numpy()) for name, column in frame.items()})
    for name in dims:
        if frame[name].isna().any():
            raise ValueError(f"the column {name!r} has NULLs, so it cannot be a dimension")
    if frame.duplicated(dims).any():
        raise ValueError(
            f"several rows have the same {', '.join(dims)}; "
            "add a dimension, or GROUP BY these columns"
        )
    return xr.Dataset.from_dataframe(frame.set_index(dims).sort_index())


def _check_grid_columns(schema: pa.Schema, dims: Sequence[str]) -> None:
    columns = schema.names
    for names in (columns, dims):
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"the name {twice[0]!r} occurs twice; rename a column with AS")
    for name in dims:
        if name not in columns:
            raise ValueError(f"{name!r} is not among the columns {columns}")
    for field in schema:
        if pa.types.is_nested(field.type):
            raise ValueError(
                f"the column {field.name!r} holds nested values; query nd_points for a grid, "
                "or call datasets() for whole datasets"
            )
