"""The values of one variable under `casting="lossless"`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._lance_nd import NdArray, Values
from .. import calendars, tagged_json
from ..arrays import Array, check_text, filled
from .fields import leaves


def describe_values(variable: xr.Variable, copy: bool) -> tuple[Values, str, str | None]:
    """The values, the JSON of their dtype, and the name of pandas' dtype if they had one."""
    pandas = None
    if isinstance(variable.dtype, np.dtype):
        values = np.asarray(variable.values)
    elif isinstance(variable.dtype, pd.StringDtype):
        values = np.asarray(variable.values, dtype=object)
        values = np.where(pd.isna(values), np.array(None), values)
        pandas = variable.dtype.name
    else:
        raise TypeError(f"the pandas dtype {variable.dtype} cannot be restored; convert to NumPy")
    return _native(values, variable.encoding, copy), _dtype(values), pandas


def _dtype(values: Array) -> str:
    return tagged_json.to_json(tagged_json.encode_dtype(values.dtype))


def _native(values: Array, encoding: dict[Any, Any], copy: bool) -> Values:
    kind = values.dtype.kind
    if values.dtype.names:
        return Values.fields(
            [
                (name, field.shape[values.ndim :], _dtype(field), _native(field.copy(), {}, False))
                for name, field in leaves(values)
            ]
        )
    is_time = kind == "O" and " since " in str(encoding.get("units"))
    if is_time and all(item is None for item in values.flat):
        # Without a date to look at, only the encoding tells that this is no text.
        values = np.full(values.shape, "NaT", "M8[us]")
    elif kind in "SUOT":
        if kind == "T":
            values = values.astype(object)
        elif not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        if text := Values.text(values, kind == "U" or "char_dim_name" in encoding):
            return text
        if not calendars.holds_dates(values):
            check_text(values)
            raise TypeError("missing text must be NaN or None")
        return calendars.from_objects(values, lossless=True)
    elif kind in "Mm" and np.datetime_data(values.dtype)[0] != "ns":
        times, values = values, values.astype(f"{kind}8[us]")
        if not np.array_equal(values.astype(times.dtype), times, equal_nan=True):
            raise ValueError("a time is outside the range of 64-bit microseconds")
    return Values.plain(values, copy)


def restore_values(
    values: NdArray | list[Any] | tuple[calendars.Fields, calendars.Kind],
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    is_rounded: bool,
    pandas: str | None,
) -> Any:
    """The values that `describe_values` took, whatever type the table has widened them to."""
    if isinstance(values, tuple):
        return calendars.to_objects(*values).reshape(shape)
    if isinstance(values, list):
        if pandas is not None:
            return pd.Series(values, dtype=pandas).array
        return np.array(values, dtype).reshape(shape)
    data = filled(values)
    is_widened = dtype.kind in "biuf" and data.dtype != dtype
    if is_widened and (is_rounded or not np.can_cast(dtype, data.dtype)):
        # Another casting mode or `widen` changed the values, which the old dtype would hide.
        return data
    return data.astype(dtype, copy=dtype.metadata is not None)
