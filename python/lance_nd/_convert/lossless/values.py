"""The values of one variable under `casting="lossless"`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._lance_nd import NdArray
from .. import calendars, tagged_json
from ..arrays import Array, check_text, filled
from ..record import VariableRecord


def pack_values(
    variable: xr.Variable, attrs: dict[str, Any], copy: bool
) -> tuple[NdArray, VariableRecord]:
    """The array to store, with `attrs`, and the part of the record that restores its values."""
    record: VariableRecord = {}
    if isinstance(variable.dtype, np.dtype):
        values = np.asarray(variable.values)
    elif isinstance(variable.dtype, pd.StringDtype):
        values = np.asarray(variable.values, dtype=object)
        values = np.where(pd.isna(values), np.array(None), values)
        record["pandas"] = variable.dtype.name
    else:
        raise TypeError(f"the pandas dtype {variable.dtype} cannot be restored; convert to NumPy")
    record["dtype"] = tagged_json.encode_dtype(values.dtype)

    kind = values.dtype.kind
    if kind == "O" and values.size == 0 and " since " in str(variable.encoding.get("units")):
        # Without a date to look at, only the encoding tells that this is no text.
        values = np.empty(values.shape, "M8[us]")
    elif kind in "SUOT":
        if kind == "T":
            values = values.astype(object)
        elif not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        is_padded = kind == "U" or "char_dim_name" in variable.encoding
        if packed := NdArray._pack_text(values, variable.dims, attrs, is_padded):
            array, record["text"] = packed
            return array, record
        if not calendars.holds_dates(values):
            check_text(values)
            raise TypeError("missing text must be NaN or None")
        values, record["calendar"] = calendars.pack(values)
    elif kind in "Mm":
        values = _to_microseconds(values, record)
    elif kind in "iu" and values.itemsize == 8 and _float64_rounds(values):
        record["rounds"] = True
    convert = NdArray.from_numpy if copy else NdArray._view_numpy
    return convert(values, variable.dims, attrs), record


def _float64_rounds(integers: Array) -> bool:
    signed = integers.dtype.kind == "i"
    large = integers[(integers > 2**53) | (signed and integers < -(2**53))]
    floats = large.astype(np.float64)
    if (floats >= float(np.iinfo(integers.dtype).max)).any():
        return True
    return bool((floats.astype(integers.dtype) != large).any())


def _to_microseconds(times: Array, record: VariableRecord) -> Array:
    """Rounds down, so that no time moves into the next day."""
    kind = times.dtype.kind
    unit, _ = np.datetime_data(times.dtype)
    if unit != "ns":
        converted = times.astype(f"{kind}8[us]")
        if not np.array_equal(converted.astype(times.dtype), times, equal_nan=True):
            raise ValueError("a time is outside the range of 64-bit microseconds")
        return converted
    ticks = times.astype(np.int64).ravel()
    microseconds, rest = np.divmod(ticks, 1000)
    missing = ticks == calendars.NAT
    microseconds[missing], rest[missing] = calendars.NAT, 0
    if rest.any():
        record["nanoseconds"] = tagged_json.encode(rest.astype("<u2"))
    return microseconds.view(f"{kind}8[us]").reshape(times.shape)


def unpack_values(array: NdArray, record: VariableRecord) -> Any:
    """The values that `pack_values` took, whatever type the table has widened them to."""
    dtype = tagged_json.decode_dtype(record["dtype"])
    if "text" in record:
        present, missing, padding = record["text"]
        items = array._unpack_text((present, missing, padding))
        if "pandas" in record:
            return pd.Series(items, dtype=record["pandas"]).array
        return np.array(items, dtype).reshape(array.shape)
    values = filled(array)
    if "calendar" in record:
        return calendars.unpack(values, record["calendar"])
    if "nanoseconds" in record:
        ticks = values.view(np.int64).ravel()
        exact = np.where(
            ticks == calendars.NAT,
            calendars.NAT,
            ticks * 1000 + tagged_json.decode(record["nanoseconds"]),
        )
        return exact.astype(dtype).reshape(array.shape)
    if dtype.kind in "biuf" and values.dtype != dtype:
        rounded = "rounds" in record and values.dtype.kind == "f"
        if rounded or not np.can_cast(dtype, values.dtype):
            # Another casting mode or `widen` changed the values, which the old dtype would hide.
            return values
    return values.astype(dtype, copy=dtype.metadata is not None)
