"""A variable as its file had it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from netCDF4 import default_fillvals
from xarray.conventions import CF_RELATED_DATA, encode_cf_variable

from ..._convert import calendars, tagged_json
from ..._convert.arrays import Array
from .numbers import FILLS, PACKING, stored_numbers
from .text import stored_text
from .times import stored_times

Taken = Sequence[Sequence[Any]]
"""The attributes that decoding took: position, name, and a value unless the encoding has it."""

_OF_VALUES = (*FILLS, "_Unsigned", *PACKING, "units", "calendar", "_Encoding")
_OTHERS = ("coordinates", "least_significant_digit", *CF_RELATED_DATA)


class Raw(NamedTuple):
    """What is to be written."""

    dims: tuple[str, ...]
    values: Array
    attrs: dict[str, Any]
    encoding: Mapping[Any, Any]


def raw_variable(variable: xr.Variable, taken: Taken | None, may_be_flags: bool) -> Raw:
    """If its encoding does not give just its values, it gets one that does."""
    dims, encoding = tuple(map(str, variable.dims)), variable.encoding
    values = np.asarray(variable.values)
    described = {
        key: encoding[key] for key in _OF_VALUES + _OTHERS if encoding.get(key) is not None
    }
    raw: Array | None
    if values.dtype.kind in "Mm" or (values.dtype.kind == "O" and _is_dates(values, encoding)):
        raw = stored_times(values.reshape(-1), {**described, **_dtype(encoding)})
        if values.dtype.kind == "m":
            described["dtype"] = str(values.dtype)
        if taken is not None and _has_assumed_fill(encoding, taken):
            del described["_FillValue"]
    elif values.dtype.kind in "SUOT":
        raw, added = stored_text(variable, may_be_flags)
        if raw.dtype.kind == "S" and any(isinstance(it, str) for it in values.flat):
            described.setdefault("_Encoding", "utf-8")
        attrs = with_taken(variable.attrs, described, taken or ())
        return Raw(dims + ((added,) if added else ()), raw, attrs, encoding)
    elif values.dtype.kind == "b":
        described = {key: described[key] for key in _OTHERS if key in described}
        raw, described["dtype"] = values.astype("i1"), "bool"
    elif values.dtype.kind in "iuf" and ("dtype" in encoding or described.keys() & _OF_VALUES):
        raw = stored_numbers(values.reshape(-1), {**described, **_dtype(encoding)})
    else:
        raw = values if values.dtype.names else None
    if raw is None:
        return _encoded_anew(variable, {key: described[key] for key in _OTHERS if key in described})
    attrs = with_taken(variable.attrs, described, taken or ())
    return Raw(dims, raw.reshape(values.shape), attrs, encoding)


def _dtype(encoding: Mapping[Any, Any]) -> dict[str, Any]:
    return {"dtype": encoding["dtype"]} if "dtype" in encoding else {}


def _is_dates(objects: Array, encoding: Mapping[Any, Any]) -> bool:
    return calendars.holds_dates(objects) or " since " in str(encoding.get("units"))


def _has_assumed_fill(encoding: Mapping[Any, Any], taken: Taken) -> bool:
    """Whether a time has NetCDF's default fill in its encoding, but not from its file."""
    fill = np.asarray(encoding.get("_FillValue"))
    is_default = fill.dtype.kind in "iuf" and np.all(fill == default_fillvals[fill.dtype.str[1:]])
    return bool(is_default) and all(name != "_FillValue" for _, name, *_ in taken)


def _encoded_anew(variable: xr.Variable, described: Mapping[str, Any]) -> Raw:
    """Without a type, units or packing to keep to, xarray's encoding loses nothing."""
    kept = {key: value for key, value in variable.encoding.items() if key == "calendar"}
    bare = xr.Variable(variable.dims, variable.values, variable.attrs, kept, fastpath=True)
    encoded = encode_cf_variable(bare)
    storage = {key: value for key, value in variable.encoding.items() if key != "dtype"}
    attrs = with_taken(encoded.attrs, described, ())
    return Raw(tuple(map(str, variable.dims)), np.asarray(encoded.values), attrs, storage)


def with_taken(
    attrs: Mapping[Any, Any], described: Mapping[str, Any], taken: Taken
) -> dict[str, Any]:
    """`attrs` and `described`, and those that decoding has dropped, in the order of the file."""
    items = list(attrs.items())
    for position, name, *dropped in taken:
        if name not in attrs and (dropped or name in described):
            items.insert(
                position, (name, tagged_json.decode(dropped[0]) if dropped else described[name])
            )
    ordered = dict(items)
    return ordered | {name: value for name, value in described.items() if name not in ordered}
