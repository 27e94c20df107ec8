"""The attributes and encodings of one dataset, read without its values."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ..._convert.groups import Metadata
from ..._convert.lossless.attrs import restore_entries
from ..._lance_nd import NativeTable, read_hollow_row
from .members import Member

_PACKING = ("scale_factor", "add_offset")
_OF_PACKED = (*_PACKING, "dtype", "_FillValue", "missing_value", "_Unsigned")


def read_metadata(table: NativeTable, member: Member) -> tuple[Metadata, dict[str, Metadata]]:
    """Those of the dataset, and of each of its variables."""
    columns = [column for own in member.variables.values() for column in own.columns]
    row = read_hollow_row(table, member.pieces[0].row, columns)
    restored = row._restored()
    if restored is None:
        row, _, _ = row._unmarked()
        return (row.attrs, {}), {name: (own.attrs, {}) for name, own in row._arrays().items()}
    attrs, encoding, _, entries = json.loads(restored[1])
    variables = {
        name: (restore_entries(own_attrs), restore_entries(own_encoding))
        for (name, *_), (_, own_attrs, own_encoding, _) in zip(restored[0], entries, strict=True)
    }
    return (restore_entries(attrs), restore_entries(encoding)), variables


def without_packing(attrs: dict[Any, Any], encoding: dict[Any, Any]) -> dict[Any, Any]:
    """The packing of one file would clip the values of others when they are written.

    It stays beside a valid range of integers, which is in its units.
    """
    limits = (np.asarray(attrs.get(key)) for key in ("valid_range", "valid_min", "valid_max"))
    has_range = any(own.dtype.kind in "iu" for own in limits)
    if has_range or encoding.keys().isdisjoint(_PACKING):
        return encoding
    return {key: value for key, value in encoding.items() if key not in _OF_PACKED}
