"""Values in the types of NetCDF's classic model, which has no strings, int64 or unsigned."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._convert.arrays import Array
from .group import RawGroup
from .variable import Raw


def in_classic_types(group: RawGroup, has_all_integers: bool) -> RawGroup:
    """The same values. A variable that no such type holds is a ValueError."""
    variables = {}
    for name, raw in group.variables.items():
        if raw.values.dtype.kind == "O":
            raw = _as_characters(name, raw)
        if not has_all_integers:
            values = _signed(f"variable {name!r}", raw.values, raw.attrs.get("_FillValue"))
            raw = raw._replace(values=values, attrs=_signed_attrs(raw.attrs))
        variables[name] = raw
    attrs = group.attrs if has_all_integers else _signed_attrs(group.attrs)
    return group._replace(variables=variables, attrs=attrs)


def _as_characters(name: str, raw: Raw) -> Raw:
    texts = np.array([text.encode() for text in raw.values.flat], "S")
    characters = texts.view("S1").reshape(*raw.values.shape, texts.itemsize)
    attrs = {key: value for key, value in raw.attrs.items() if key != "_FillValue"}
    dims = (*raw.dims, f"{name}_strlen")
    return Raw(dims, characters, attrs | {"_Encoding": "utf-8"}, raw.encoding)


def _signed_attrs(attrs: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _signed(f"attribute {key!r}", np.asarray(value), None)
        if np.asarray(value).dtype.kind in "iu"
        else value
        for key, value in attrs.items()
    }


def _signed(subject: str, values: Array, fill: Any) -> Array:
    if values.dtype.kind != "u" and (values.dtype.kind, values.itemsize) != ("i", 8):
        return values
    ends = [int(values.min(initial=0)), int(values.max(initial=0))]
    largest = max(map(abs, ends + [int(it) for it in np.ravel(fill) if it is not None]))
    for dtype, limit in ("i2", 2**15 - 1), ("i4", 2**31 - 1), ("f8", 2**53):
        # The limit of an integer is its default fill.
        if largest < limit and (dtype != "i2" or values.itemsize == 1):
            return values.astype(dtype)
    raise ValueError(f"the {subject} needs 64 bits")
