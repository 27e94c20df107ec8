"""One dataset from the rows of its chunks."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from .._convert.arrays import Array
from .._convert.from_row import to_grouped
from .._convert.groups import Grouped
from .._convert.to_xarray import assemble
from .._lance_nd import LanceNdError, NdRecordBatch
from .._types import Position


def reassemble(rows: Sequence[NdRecordBatch]) -> Grouped:
    """The dataset that was stored as `rows`, which may come in any order."""
    positions = [dict(row._position()) for row in rows]
    if len(rows) == 1 and not positions[0]:
        return to_grouped(rows[0])
    return _joined(map(to_grouped, rows), positions, [row.target for row in rows])


def joined(chunks: Sequence[tuple[Grouped, Position]]) -> Grouped:
    """The dataset of which these are the chunks."""
    parts, positions = [part for part, _ in chunks], [position for _, position in chunks]
    return _joined(iter(parts), positions, [part.flat.sizes for part in parts])


def _joined(
    chunks: Iterator[Grouped], positions: Sequence[Position], sizes: Sequence[Mapping[Any, int]]
) -> Grouped:
    totals = whole_sizes(positions, sizes)
    first, groups = next(chunks)
    models = dict(first.variables)
    wholes: dict[Hashable, Array] = {}
    for chunk, position in zip(chain([first], (it.flat for it in chunks)), positions, strict=True):
        for name, part in chunk.variables.items():
            dims = list(map(str, part.dims))
            if totals.keys().isdisjoint(dims):
                continue
            values = part.values
            if name not in wholes:
                shape = [totals.get(dim, size) for dim, size in zip(dims, part.shape, strict=True)]
                wholes[name] = np.zeros(shape, values.dtype)
            elif _is_unmasked(part) and wholes[name].dtype.kind == "f":
                wholes[name], models[name] = _unmasked(wholes[name], part), part
            elif _is_unmasked(models[name]) and values.dtype.kind == "f":
                values = _unmasked(values, models[name])
            elif wholes[name].dtype != values.dtype:
                if {wholes[name].dtype.kind, values.dtype.kind} == {"M", "O"}:
                    raise LanceNdError(
                        f"some chunks of {name!r} hold datetime64 and others cftime dates; "
                        "ingest the file with open options that decode all times to cftime"
                    )
                # Without a record, each chunk's text is as wide as its own longest element.
                wholes[name] = wholes[name].astype(np.result_type(wholes[name], values), copy=False)
            starts = [position[dim][0] if dim in position else 0 for dim in dims]
            ends = np.add(starts, part.shape)
            wholes[name][tuple(map(slice, starts, ends))] = values

    variables = {
        name: xr.Variable(part.dims, wholes[name], part.attrs, part.encoding, fastpath=True)
        if name in wholes
        else part
        for name, part in models.items()
    }
    flat = assemble(variables, first.coords, first.xindexes, first.attrs, first.encoding)
    return Grouped(flat, groups)


def _is_unmasked(variable: xr.Variable) -> bool:
    """In a large variable, only the chunks that float64 would round have stayed integers."""
    has_fill = "_FillValue" in variable.attrs or "missing_value" in variable.attrs
    return variable.dtype.kind in "iu" and has_fill


def _unmasked(floats: Array, like: xr.Variable) -> Array:
    missing = np.isnan(floats)
    integers = np.where(missing, 0, floats).astype(like.dtype)
    integers[missing] = np.ravel(like.attrs.get("_FillValue", like.attrs.get("missing_value", 0)))[
        0
    ]
    return integers


def whole_sizes(
    positions: Sequence[Position], sizes: Sequence[Mapping[Any, int]]
) -> dict[str, int]:
    """The full size of each dimension that was cut, if chunks of these `sizes` cover it once."""
    wholes = {tuple((dim, total) for dim, (_, total) in own.items()) for own in positions}
    starts = {tuple(start for start, _ in own.values()) for own in positions}
    if len(wholes) != 1 or len(starts) < len(positions):
        raise LanceNdError(f"the {len(positions)} rows are not the chunks of one dataset")
    # Without the variables along a dimension, the chunks that differ only in that are alike.
    totals = {dim: total for dim, total in wholes.pop() if dim in sizes[0]}
    cells = {
        tuple(position[dim][0] for dim in totals): math.prod(own.get(dim, 0) for dim in totals)
        for position, own in zip(positions, sizes, strict=True)
    }
    if sum(cells.values()) != math.prod(totals.values()):
        raise LanceNdError(
            f"some chunks of the dataset along {list(totals)} are no longer in the table; "
            "read the others with scan(), or ingest the file again with force=True"
        )
    return totals
