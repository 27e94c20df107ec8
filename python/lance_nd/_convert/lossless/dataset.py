"""A dataset as a row that suits SQL, with the record that restores it exactly."""

from __future__ import annotations

from typing import Any

import xarray as xr
from xarray.indexes import PandasIndex

from ..._lance_nd import NdRecordBatch
from .. import coordinates
from ..errors import raise_about
from ..from_xarray import contents
from ..record import Record, dump_record, load_record
from ..to_xarray import assemble
from .attrs import pack_attrs, pack_encoding, unpack_attrs, unpack_encoding
from .values import pack_values, unpack_values


def pack_dataset(dataset: xr.Dataset, copy: bool) -> tuple[NdRecordBatch, Record]:
    """The row to store, and its record."""
    variables, coords = contents(dataset)
    marks = coordinates.marks(variables, coords)
    indexed = {name for name, index in dataset.xindexes.items() if isinstance(index, PandasIndex)}
    arrays, entries = {}, {}
    for name, variable in variables.items():
        try:
            attrs, attrs_record = pack_attrs(variable.attrs)
            if name in marks:
                attrs.setdefault(coordinates.ATTRIBUTE, marks[name])
            arrays[name], entry = pack_values(variable, attrs, copy)
        except (TypeError, ValueError) as error:
            raise_about(f"variable {name!r}", error)
        if name in coords:
            entry["coord"] = True
        if name in indexed:
            entry["index"] = True
        if attrs_record:
            entry["attrs"] = attrs_record
        if variable.encoding:
            entry["encoding"] = pack_encoding(variable.encoding)
        entries[name] = entry

    attrs, attrs_record = pack_attrs(dataset.attrs)
    if None in marks:
        attrs.setdefault(coordinates.ATTRIBUTE, marks[None])
    encoding = pack_encoding(dataset.encoding)
    record = Record(variables=entries, attrs=attrs_record, encoding=encoding)
    return NdRecordBatch(arrays, attrs), record


def unpack_dataset(row: NdRecordBatch, record: Record) -> xr.Dataset:
    """The dataset that `pack_dataset` took, less the variables that a projection left out."""
    arrays = row._arrays()
    entries = {name: entry for name, entry in record["variables"].items() if name in arrays}
    variables = {}
    for name, entry in entries.items():
        array = arrays[name]
        variables[name] = xr.Variable(
            array.dims,
            unpack_values(array, entry),
            unpack_attrs(entry["attrs"], array.attrs) if "attrs" in entry else None,
            unpack_encoding(entry.get("encoding", {})),
            fastpath="pandas" not in entry,
        )
    encoding = unpack_encoding(record["encoding"])
    if len(entries) < len(record["variables"]):
        _forget_absent(variables, encoding)
    return assemble(
        variables,
        [name for name, entry in entries.items() if "coord" in entry],
        [name for name, entry in entries.items() if "index" in entry],
        unpack_attrs(record["attrs"], row.attrs),
        encoding,
    )


def with_global_attrs(data: bytes, attrs: dict[str, Any], unchanged: list[str]) -> bytes:
    """The record of a row whose global attributes were assigned."""
    record = load_record(data)
    if "attrs" in record:
        old, new = record["attrs"], pack_attrs(attrs)[1]
        record["attrs"] = {
            key: old[key] if key in unchanged else new[key]
            for key in attrs
            # An unchanged key that the record lacks is our own list of coordinates.
            if key in old or key not in unchanged
        }
    return dump_record(record)


def _forget_absent(variables: dict[str, xr.Variable], encoding: dict[str, Any]) -> None:
    """Keep the encodings from naming coordinates and dimensions that were not projected."""
    dims: set[object] = set()
    for variable in variables.values():
        dims.update(variable.dims)
        listed = variable.encoding.get(coordinates.ATTRIBUTE)
        if isinstance(listed, str) and not variables.keys() >= set(listed.split()):
            del variable.encoding[coordinates.ATTRIBUTE]
    if isinstance(encoding.get("unlimited_dims"), set):
        encoding["unlimited_dims"] &= dims
