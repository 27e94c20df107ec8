"""The hidden record of a row, and its bytes. `docs/xarray.md` defines the format."""

from __future__ import annotations

import json
import zlib
from typing import TypedDict

from .._lance_nd import LanceNdError
from .calendars import Calendar
from .tagged_json import Tagged

_VERSION = 1
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode

Position = dict[str, tuple[int, int]]
"""For each dimension that was cut: where a chunk starts, and the size of the whole."""


class VariableRecord(TypedDict, total=False):
    """What a variable was before it was stored."""

    dtype: Tagged
    coord: bool
    index: bool
    attrs: dict[str, Tagged]
    encoding: dict[str, Tagged]
    text: tuple[str, str, int | list[str]]
    pandas: str
    rounds: bool
    nanoseconds: Tagged
    calendar: Calendar


class Record(TypedDict, total=False):
    """What a dataset was before it was stored."""

    variables: dict[str, VariableRecord]
    attrs: dict[str, Tagged]
    encoding: dict[str, Tagged]
    chunk: Position


def dump_record(record: Record) -> bytes:
    """A version byte, then JSON in a zlib stream.

    The stream does not compress: the table does, and finds what the records have in common.
    """
    return bytes([_VERSION]) + zlib.compress(_to_json(record).encode(), level=0)


def load_record(data: bytes | None) -> Record:
    """The record that `dump_record` took. A row without one has an empty record."""
    if not data:
        return {}
    if data[0] != _VERSION:
        raise LanceNdError(
            f"the dataset's record of original types has version {data[0]}, "
            f"but this release reads version {_VERSION}; upgrade lance-nd"
        )
    try:
        record: Record = json.loads(zlib.decompress(data[1:]))
    except (zlib.error, ValueError) as error:
        raise LanceNdError(f"the dataset's record of original types is damaged: {error}") from None
    return record
