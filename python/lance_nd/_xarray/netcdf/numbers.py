"""From decoded numbers to those that their file had: packed, signed, and with fills."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from netCDF4 import default_fillvals
from xarray.conventions import decode_cf_variable

from ..._convert.arrays import Array

Encoding = Mapping[Any, Any]
PACKING = ("scale_factor", "add_offset")
FILLS = ("_FillValue", "missing_value")
# What xarray puts in masked integers whose units are those of a time.
NOT_A_TIME = np.iinfo("i8").min


def stored_numbers(values: Array, encoding: Encoding) -> Array | None:
    """The flat array that decodes to `values`, unless the encoding has none."""
    if values.dtype.kind == "f":
        missing = np.isnan(values)
    else:
        missing = (values == NOT_A_TIME) & any(name in encoding for name in FILLS)

    def matches(numbers: Array) -> Array:
        is_rounded = values.dtype.kind == "f" and numbers.dtype.kind != "f"
        return np.asarray((numbers.astype(values.dtype) if is_rounded else numbers) == values)

    return encode(values, missing, encoding, matches)


def encode(
    numbers: Array, missing: Array, encoding: Encoding, matches: Callable[[Array], Array]
) -> Array | None:
    """Stored values that unpack to about `numbers`, and to just what `matches` accepts."""
    stored = np.dtype(np.dtype(encoding.get("dtype", numbers.dtype)).str).newbyteorder("=")
    if stored.kind not in "iuf":
        return None
    signs = {("i", "true"): "u", ("i", "True"): "u", ("u", "false"): "i"}
    sign = signs.get((stored.kind, str(encoding.get("_Unsigned"))))
    viewed = np.dtype(f"{sign or stored.kind}{stored.itemsize}")
    packing = {name: encoding[name] for name in PACKING if name in encoding}
    fills = _fills(encoding, stored, viewed)
    if packing and numbers.dtype == stored == "f4" and fills:
        # Beside a fill that is NaN, xarray unpacks to the stored type.
        packing["_FillValue"] = np.float32("nan")
    with np.errstate(all="ignore"):
        raw = _guess(numbers, missing, packing, viewed)
        # xarray compares fills after it has rounded to float32, and so may miss wider ones.
        is_masked = numbers.dtype != "f4" or stored == "f4" or stored.itemsize <= 2
        taken = [fill.view(viewed) for fill in fills]
        if packing and "_FillValue" not in encoding and raw.size:
            default = np.array(default_fillvals[stored.str[1:]], stored)
            beside = default - np.sign(default)
            default, beside = default.view(viewed), np.array(beside, stored).view(viewed)
            is_in_use = stored.kind != "f" and (stored.itemsize <= 2 or sign)
            if is_in_use and _unpack(default, packing) == _unpack(beside, packing):
                # SQL has taken such a value for data, and so must a reader of the file.
                raw[raw == default] = beside
            else:
                raw[matches(_unpack(np.full_like(raw, default), packing))] = default
        for fill in taken if packing and raw.size and not is_masked else []:
            # Unpacking can round many numbers to one, which was a fill if any of them is.
            raw[matches(_unpack(np.full_like(raw, fill), packing))] = fill

        def is_right(raw: Array) -> Array:
            is_free = ~np.isin(raw, taken) if is_masked and not sign else True
            return np.asarray(matches(_unpack(raw, packing)) & is_free)

        wrong = ~missing if missing.all() else ~(missing | is_right(raw))
        for steps in (1, -1, 2, -2):
            if wrong.any():
                nearby = np.where(wrong, _moved(raw, steps), raw)
                mended = wrong & is_right(nearby)
                raw[mended], wrong = nearby[mended], wrong & ~mended
        if wrong.any():
            return None
    raw = raw.view(stored)
    if missing.any():
        if not fills and stored.kind != "f":
            return None
        if not is_masked:
            fills.sort(key=lambda fill: abs(fill.item()) > 2**24)
        raw[missing] = fills[0] if fills and (is_masked or stored.kind != "f") else np.nan
    return raw


def _fills(encoding: Encoding, stored: np.dtype[Any], viewed: np.dtype[Any]) -> list[Array]:
    """Those that the stored type holds, in that type."""
    fills = []
    for fill in (fill for name in FILLS for fill in np.ravel(encoding.get(name, []))):
        if fill is not None and np.asarray(fill).dtype.kind in "iuf":
            with np.errstate(all="ignore"):
                forms = [np.array(fill).astype(dtype) for dtype in (stored, viewed)]
            fills += [it.view(stored) for it in forms if it.item() == fill.item() or np.isnan(it)][
                :1
            ]
    return fills


def _guess(numbers: Array, missing: Array, packing: Encoding, to: np.dtype[Any]) -> Array:
    """A missing value becomes one of the others, so that it decodes as they do."""
    if missing.any():
        numbers = np.where(missing, 0 if missing.all() else numbers[missing.argmin()], numbers)
    if packing:
        scale, offset = (
            np.ravel(packing.get(*pair))[0] for pair in zip(PACKING, (1, 0), strict=True)
        )
        numbers = (numbers.astype("f8") - offset) / (scale or 1)
    if to.kind != "f" and numbers.dtype.kind == "f":
        numbers = np.clip(np.rint(numbers, dtype="f8"), np.iinfo(to).min, np.iinfo(to).max)
    return numbers.astype(to)


def _unpack(raw: Array, packing: Encoding) -> Array:
    if not packing:
        return raw
    packed = xr.Variable("flat", raw.ravel(), dict(packing))
    return np.asarray(decode_cf_variable("", packed).values)


def _moved(raw: Array, steps: int) -> Array:
    """The numbers of its type that are so many steps away."""
    for _ in range(abs(steps)):
        if raw.dtype.kind == "f":
            raw = np.nextafter(raw, raw.dtype.type(steps * np.inf))
        else:
            raw = raw + 1 if steps > 0 else raw - 1
    return raw
