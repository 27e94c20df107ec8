"""A dataset in the parts that the lossless rules take, and from those that they give back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr
from xarray.indexes import PandasIndex

from ..._lance_nd import NdRecordBatch, Values
from .. import tagged_json
from ..errors import raise_about
from ..from_xarray import contents
from ..groups import Grouped, Metadata
from ..to_xarray import assemble
from .attrs import Attributes, describe_attrs, describe_encoding, restore_entries
from .fields import count_leaves, from_leaves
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


class Context(NamedTuple):
    """What a dataset that comes straight from a file has beside itself."""

    groups: Mapping[str, Metadata] = {}
    layout: str | None = None
    #: Whether SQL is to see fills as NULL, months as times, and invalid values as NULL.
    meaning: tuple[bool, bool, bool] = (True, False, False)


def lossless_row(dataset: xr.Dataset, copy: bool, context: Context) -> NdRecordBatch:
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
    root = describe_attrs(dataset.attrs), describe_encoding(dataset.encoding)
    groups = [
        (path, (describe_attrs(attrs), describe_encoding(encoding)))
        for path, (attrs, encoding) in context.groups.items()
    ]
    return NdRecordBatch._lossless((described, root, groups, context.layout), context.meaning)


def restore_dataset(restored: list[tuple[Any, ...]], metadata: str) -> Grouped:
    """The dataset of what `NdRecordBatch._restored` gives."""
    global_attrs, global_encoding, groups, entries = json.loads(metadata)
    variables, coords, indexed, fields = {}, [], [], []
    for own, (dtype, attrs, encoding, compound) in zip(restored, entries, strict=True):
        name, dims, shape, values, is_rounded, pandas, is_coordinate, has_index = own
        values = restore_values(values, tagged_json.decode_dtype(dtype), shape, is_rounded, pandas)
        if compound is not None:
            fields.append(values)
            whole = tagged_json.decode_dtype(compound)
            if len(fields) < count_leaves(whole):
                continue
            values, fields = from_leaves(whole, fields), []
            dims = dims[: values.ndim]
        variables[name] = xr.Variable(
            dims, values, restore_entries(attrs), restore_entries(encoding), fastpath=pandas is None
        )
        if is_coordinate:
            coords.append(name)
        if has_index:
            indexed.append(name)
    flat = assemble(
        variables, coords, indexed, restore_entries(global_attrs), restore_entries(global_encoding)
    )
    return Grouped(
        flat, {path: (restore_entries(a), restore_entries(e)) for path, (a, e) in groups.items()}
    )
