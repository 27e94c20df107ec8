"""The rows of a query as an xarray dataset."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from .._convert import calendars
from .._convert.arrays import Array
from .._lance_nd import NativeQuery
from .labels import on_labels


def as_grid(
    query: NativeQuery,
    collect: Callable[[], pa.Table],
    dims: str | Sequence[str] | None,
    coords: Mapping[Any, Any] | None,
) -> xr.Dataset:
    """`SqlResult.to_xarray`. It checks the columns before it has `collect` run the query."""
    names = [dims] if isinstance(dims, str) else list(dims or ())
    _check_grid_columns(pa.schema(query), names)
    table = collect()
    grid = _grid(table, names)
    for index, (field, attrs) in enumerate(zip(table.schema, query.attributes(), strict=True)):
        variable = grid.variables[field.name]
        values = (
            _dates(query, index, variable.values) if pa.types.is_timestamp(field.type) else None
        )
        if values is not None:
            grid[field.name] = xr.Variable(variable.dims, values, fastpath=True)
        grid.variables[field.name].attrs = attrs
    return grid if coords is None else on_labels(grid, names, coords)


def _dates(query: NativeQuery, column: int, times: Array) -> Array | None:
    """The cftime dates that these times of a column stand for, if it has a calendar."""
    present = ~np.isnat(times)
    distinct, places = np.unique(times[present].astype("M8[us]"), return_inverse=True)
    found = query.dates(column, distinct.view(np.int64)) if distinct.size else None
    if found is None:
        return None
    dates = np.full(times.shape, np.nan, object)
    dates[present] = calendars.to_objects(*found)[places]
    return dates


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
