"""Attributes and encodings under `casting="lossless"`.

A table may turn any attribute into a wider number or into text, but never changes text. So the
record holds the value of each attribute that is not text, and only the key of the others.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._lance_nd import NdRecordBatch
from .. import tagged_json
from ..errors import raise_about
from ..tagged_json import Tagged

IN_COLUMN: Tagged = []
"""Stands in the record for a text attribute, whose value is in the row itself."""

_NUMBERS = frozenset({bool, float, *(np.dtype(code).type for code in "?bBhHiIlLqQefd")})


def pack_attrs(attrs: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[str, Tagged]]:
    """The attributes to store for SQL, and their record."""
    stored: dict[Any, Any] = {}
    record = {}
    for key, value in attrs.items():
        if type(value) is str and (value.isascii() or _valid(value) == value):
            stored[key], record[key] = value, IN_COLUMN
            continue
        if not isinstance(key, str):
            raise TypeError(f"attribute names must be str, but got {key!r}")
        try:
            record[key] = tagged_json.encode(value)
        except TypeError as error:
            raise_about(f"attribute {key!r}", error)
        shown = value if type(value) in _NUMBERS else _storable(value)
        if shown is not None:
            stored[key] = shown
    return stored, record


def unpack_attrs(record: Mapping[str, Tagged], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that `pack_attrs` took."""
    return {
        key: stored[key] if tagged == IN_COLUMN else tagged_json.decode(tagged)
        for key, tagged in record.items()
    }


def pack_encoding(encoding: Mapping[Any, Any]) -> dict[str, Tagged]:
    """The entries that are plain data. Others, such as Zarr's codecs, suit only their backend."""
    record = {}
    for key, value in encoding.items():
        if isinstance(key, str) and key != "source":
            try:
                record[key] = tagged_json.encode(value)
            except TypeError:
                continue
    return record


def unpack_encoding(record: Mapping[str, Tagged]) -> dict[str, Any]:
    """The entries that `pack_encoding` kept."""
    return {key: tagged_json.decode(tagged) for key, tagged in record.items()}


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
