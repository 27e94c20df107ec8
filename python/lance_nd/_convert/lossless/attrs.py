"""Attributes and encodings under `casting="lossless"`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._lance_nd import NdRecordBatch
from .. import tagged_json
from ..errors import raise_about
from ..tagged_json import Tagged

Attributes = list[tuple[object, str | tuple[str, object]]]
"""Each name with its text, or else with its tagged JSON and the value that SQL is to see."""

_NUMBERS = frozenset({bool, float, *(np.dtype(code).type for code in "?bBhHiIlLqQefd")})


def describe_attrs(attrs: Mapping[Any, Any]) -> Attributes:
    """Attributes for the native module."""
    described: Attributes = []
    for key, value in attrs.items():
        if type(value) is str and (value.isascii() or _valid(value) == value):
            described.append((key, value))
            continue
        try:
            tagged = tagged_json.dumps(value)
        except TypeError as error:
            raise_about(f"attribute {key!r}", error)
        if key == "_FillValue" and isinstance(value, np.void):
            value = None
        described.append((key, (tagged, value if type(value) in _NUMBERS else _storable(value))))
    return described


def describe_encoding(encoding: Mapping[Any, Any]) -> list[tuple[str, str]]:
    """The entries that are plain data. Others, such as Zarr's codecs, suit only their backend."""
    described = []
    for key, value in encoding.items():
        if isinstance(key, str) and key != "source":
            try:
                described.append((key, tagged_json.dumps(value)))
            except TypeError:
                continue
    return described


def restore_entries(entries: Mapping[str, Tagged]) -> dict[str, Any]:
    """The attributes or the encoding of these tagged values."""
    return {key: tagged_json.decode(tagged) for key, tagged in entries.items()}


def _valid(text: str) -> str:
    """`text` without lone surrogates, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def _storable(value: Any) -> object:
    """The nearest value that an attribute column can hold, or None to leave it out."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if value is None:
        return None
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "Mm":
        value = value.astype(f"{value.dtype.kind}8[us]")
        if value.ndim == 0 and np.isnat(value):
            return None
    try:
        NdRecordBatch({}, {"probe": value})
    except (TypeError, ValueError):
        plain = _plain(value)
        return _valid(plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False))
    return value


def _plain(value: Any) -> object:
    """`value` in the types that JSON has."""
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.char not in "gG":
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.decode("latin-1")
    if value is None or isinstance(value, (str, int, float)):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
