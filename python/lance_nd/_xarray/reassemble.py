"""One dataset from the rows of its chunks."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from .._convert.arrays import Array
from .._convert.to_xarray import assemble
from .._lance_nd import LanceNdError, NdRecordBatch
from .._types import Position


def reassemble(rows: Sequence[NdRecordBatch]) -> xr.Dataset:
    """The dataset that was stored as `rows`, which may come in any order."""
    positions = [dict(row._position()) for row in rows]
    if len(rows) == 1 and not positions[0]:
        return rows[0].to_xarray()
    totals = _check_complete(rows, positions)

    first = rows[0].to_xarray()
    wholes: dict[Hashable, Array] = {}
    for row, position in zip(rows, positions, strict=True):
        chunk = first if row is rows[0] else row.to_xarray()
        for name, part in chunk.variables.items():
            dims = list(map(str, part.dims))
            if totals.keys().isdisjoint(dims):
                continue
            values = part.values
            if name not in wholes:
                shape = [totals.get(dim, size) for dim, size in zip(dims, part.shape, strict=True)]
                wholes[name] = np.zeros(shape, values.dtype)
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
        for name, part in first.variables.items()
    }
    return assemble(variables, first.coords, first.xindexes, first.attrs, first.encoding)


def _check_complete(rows: Sequence[NdRecordBatch], positions: list[Position]) -> dict[str, int]:
    """The full size of each dimension that was cut, if the rows cover all of it once."""
    wholes = {tuple((dim, total) for dim, (_, total) in own.items()) for own in positions}
    starts = {tuple(start for start, _ in own.values()) for own in positions}
    if len(wholes) != 1 or len(starts) < len(rows):
        raise LanceNdError(f"the {len(rows)} rows are not the chunks of one dataset")
    totals = dict(wholes.pop())
    covered = sum(math.prod(row.target.get(dim, 0) for dim in totals) for row in rows)
    if covered != math.prod(totals.values()):
        raise LanceNdError(
            f"some chunks of the dataset along {list(totals)} are no longer in the table; "
            "read the others with scan(), or ingest the file again with force=True"
        )
    return totals
