"""A dataset in the parts that the lossless rules take, and from those that they give back."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import xarray as xr
from xarray.indexes import PandasIndex

from ..._lance_nd import NdRecordBatch, Values
from .. import tagged_json
from ..errors import raise_about
from ..from_xarray import contents
from ..to_xarray import assemble
from .attrs import Attributes, describe_attrs, describe_encoding, restore_entries
from .values import describe_values, restore_values


class Described(NamedTuple):
    """A variable, for the native module. Its dtype and its encoding are tagged JSON."""

    name: str
    sizes: list[tuple[object, int]]
    values: Values
    dtype: str
    pandas: str | None
    attrs: Attributes
    encoding: list[tuple[str, str]]
    is_coordinate: bool
    has_index: bool


def lossless_row(dataset: xr.Dataset, copy: bool) -> NdRecordBatch:
    """The row to store, with its record."""
    variables, coords = contents(dataset)
    indexed = {name for name, index in dataset.xindexes.items() if isinstance(index, PandasIndex)}
    described = []
    for name, variable in variables.items():
        try:
            attrs = describe_attrs(variable.attrs)
            values = describe_values(variable, copy)
        except (TypeError, ValueError) as error:
            raise_about(f"variable {name!r}", error)
        sizes = list(zip(variable.dims, variable.shape, strict=True))
        encoding, roles = describe_encoding(variable.encoding), (name in coords, name in indexed)
        described.append(Described(name, sizes, *values, attrs, encoding, *roles))
    return NdRecordBatch._lossless(
        described, describe_attrs(dataset.attrs), describe_encoding(dataset.encoding)
    )


def restore_dataset(restored: list[tuple[Any, ...]], metadata: str) -> xr.Dataset:
    """The dataset of what `NdRecordBatch._restored` gives."""
    global_attrs, global_encoding, entries = json.loads(metadata)
    variables, coords, indexed = {}, [], []
    for own, (dtype, attrs, encoding) in zip(restored, entries, strict=True):
        name, dims, shape, values, is_rounded, pandas, is_coordinate, has_index = own
        variables[name] = xr.Variable(
            dims,
            restore_values(values, tagged_json.decode_dtype(dtype), shape, is_rounded, pandas),
            restore_entries(attrs),
            restore_entries(encoding),
            fastpath=pandas is None,
        )
        if is_coordinate:
            coords.append(name)
        if has_index:
            indexed.append(name)
    return assemble(
        variables, coords, indexed, restore_entries(global_attrs), restore_entries(global_encoding)
    )
