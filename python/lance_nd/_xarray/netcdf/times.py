"""From times to the numbers that their file had, in its units."""

from __future__ import annotations

from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
from xarray.coding.times import decode_cf_datetime, decode_cf_timedelta

from ..._convert.arrays import Array
from ..._convert.calendars import with_signed_zone
from .numbers import NOT_A_TIME, PACKING, Encoding, encode


def stored_times(values: Array, encoding: Encoding) -> Array | None:
    """The flat array that decodes to these times or timedeltas, unless the encoding has none."""
    if "units" not in encoding or "dtype" not in encoding:
        return None
    if values.dtype.kind == "m":
        decode = partial(decode_cf_timedelta, units=encoding["units"])
    else:
        decode = partial(
            decode_cf_datetime,
            units=with_signed_zone(encoding["units"]),
            calendar=encoding.get("calendar"),
            use_cftime=values.dtype.kind == "O" or None,
        )
    missing, (micros, nanos) = np.asarray(pd.isna(values)), _ticks(values)
    stored = np.dtype(encoding["dtype"])
    if stored == "i8" and not {"_FillValue", "missing_value"} & encoding.keys():
        encoding = {**encoding, "_FillValue": np.int64(NOT_A_TIME)}

    def matches(numbers: Array) -> Array:
        try:
            found = _ticks(decode(numbers))
        except (ValueError, OverflowError):
            return np.zeros(numbers.shape, bool)
        return np.asarray((found[0] == micros) & (found[1] == nanos))

    try:
        (start, end), (start_nanos, end_nanos) = _ticks(decode(np.array([0, 1])))
    except (ValueError, OverflowError, KeyError):
        return None
    unit = int(end - start) * 1000 + int(end_nanos - start_nanos)
    if stored.kind == "f" or any(name in encoding for name in PACKING):
        distances = (micros - start).astype(np.longdouble) * 1000 + (nanos - start_nanos)
        numbers = (distances / unit).astype("f8")
        if stored == "f8" and not missing.all():
            # Of the floats that give one time, files mostly have the one with few decimals.
            short = np.where(missing, numbers[missing.argmin()], numbers).round(6)
            numbers = np.where(matches(short), short, numbers)
    elif unit == 1:
        numbers = (micros - start) * 1000 + (nanos - start_nanos)
    else:
        numbers = (micros - start) // (unit // 1000)
    return encode(numbers, missing, encoding, matches)


def _ticks(times: Array) -> tuple[Array, Array]:
    """The microseconds since 1970 in their calendar, and the nanoseconds beyond those."""
    if times.dtype.kind != "O":
        whole = times.astype(f"{times.dtype.kind}8[us]")
        rest = times.view("i8") % 1000 if np.datetime_data(times.dtype)[0] == "ns" else 0
        return whole.view("i8"), np.broadcast_to(rest, times.shape)
    present, micros = ~pd.isna(times), np.zeros(times.shape, "i8")
    if present.any():
        epoch = times[present][0].replace(
            year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0
        )
        micros[present] = [(time - epoch) // timedelta(microseconds=1) for time in times[present]]
    return micros, np.zeros_like(micros)
