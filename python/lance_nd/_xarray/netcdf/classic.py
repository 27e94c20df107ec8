"""A group in NetCDF's classic model, which has no strings, int64 or unsigned integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from netCDF4 import default_fillvals

from ..._convert.arrays import Array
from .group import RawGroup
from .numbers import FILLS, NOT_A_TIME
from .variable import Raw


def in_classic_model(group: RawGroup, has_all_integers: bool) -> RawGroup:
    """The same values. What no type of that model holds is a ValueError."""
    variables = {}
    for name, raw in group.variables.items():
        if raw.values.dtype.kind == "O":
            raw = _as_characters(name, raw)
        elif _is_lacking(raw.values.dtype) and not has_all_integers:
            raw = _signed(name, raw)
        variables[name] = raw._replace(attrs=_attrs(raw.attrs, has_all_integers))
    # It has one unlimited dimension at most, which comes first.
    inner = {dim for raw in variables.values() for dim in raw.dims[1:]}
    unlimited = set(sorted(group.unlimited - inner)[:1])
    attrs = _attrs(group.attrs, has_all_integers)
    return group._replace(variables=variables, attrs=attrs, unlimited=unlimited)


def _is_lacking(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "u" or (dtype.kind, dtype.itemsize) == ("i", 8)


def _as_characters(name: str, raw: Raw) -> Raw:
    texts = np.array([text.encode() for text in raw.values.flat], "S")
    characters = texts.view("S1").reshape(*raw.values.shape, texts.itemsize)
    attrs = {key: value for key, value in raw.attrs.items() if key != "_FillValue"}
    dims = (*raw.dims, f"{name}_strlen")
    return Raw(dims, characters, attrs | {"_Encoding": "utf-8"}, raw.encoding)


def _attrs(attrs: dict[str, Any], has_all_integers: bool) -> dict[str, Any]:
    converted = dict(attrs)
    for key, value in attrs.items():
        array = np.asarray(value)
        if array.dtype.kind == "U" and array.ndim:
            raise ValueError(f"the attribute {key!r} is a list of texts, which that format lacks")
        if _is_lacking(array.dtype) and not has_all_integers:
            converted[key] = array.astype(_holder(f"attribute {key!r}", [array]))
    return converted


def _signed(name: str, raw: Raw) -> Raw:
    """Its attributes of its own type, such as flags and limits, get the new one too."""
    values, attrs = raw.values, dict(raw.attrs)
    # What means a missing value only in the old type has to be named.
    unnamed = [NOT_A_TIME] * (" since " in str(attrs.get("units")))
    unnamed += [int(default_fillvals[values.dtype.str[1:]])] * (values.itemsize > 1)
    for fill in unnamed:
        if fill not in np.ravel(attrs.get("missing_value", ())) and (values == fill).any():
            attrs.setdefault("_FillValue", np.array(fill, values.dtype))
    marks = {key: np.asarray(attrs[key]) for key in FILLS if key in attrs}
    marks = {key: own for key, own in marks.items() if own.dtype.kind in "iu"}
    alike = {key: np.asarray(own) for key, own in attrs.items() if key not in marks}
    alike = {key: own for key, own in alike.items() if own.dtype == values.dtype}
    missing = np.zeros(values.shape, bool)
    for own in marks.values():
        missing |= np.isin(values, own)
    dtype = _holder(f"variable {name!r}", [values[~missing], *alike.values()])

    def converted(numbers: Array) -> Array:
        """Only a mark of missing values can be too large."""
        cast = numbers.astype(dtype)
        fits = np.abs(numbers.astype("f8")) <= (2**53 if dtype == "f8" else np.iinfo(dtype).max)
        return np.where(fits, cast, np.array(default_fillvals[dtype], dtype))

    attrs |= {key: converted(own) for key, own in (marks | alike).items()}
    return raw._replace(values=converted(values), attrs=attrs)


def _holder(subject: str, arrays: Sequence[Array]) -> str:
    if arrays[0].itemsize == 1:
        return "i2"
    least, most = (
        min(int(it.min(initial=0)) for it in arrays),
        max(int(it.max(initial=0)) for it in arrays),
    )
    if int(default_fillvals["i4"]) < least and most < 2**31:
        return "i4"
    if max(-least, most) > 2**53:
        raise ValueError(f"the {subject} needs 64 bits")
    return "f8"
