"""What a writer stores for each dataset or chunk that it is given."""

from __future__ import annotations

from typing import NamedTuple

import xarray as xr

from .._convert.from_xarray import row_from_xarray
from .._convert.lossless.dataset import Context, lossless_row
from .._lance_nd import NdRecordBatch
from .chunks import Chunk


class RowRules(NamedTuple):
    """How the datasets of one `write` become rows."""

    lossless: bool
    #: The key and the source of all of them.
    origin: tuple[str, str | None] | None = None
    context: Context | None = None

    def row(self, data: xr.Dataset | Chunk | NdRecordBatch, copy: bool = True) -> NdRecordBatch:
        """`to_row` by these rules."""
        return to_row(data, lossless=self.lossless, copy=copy, context=self.context)


def to_row(
    data: xr.Dataset | Chunk | NdRecordBatch,
    *,
    lossless: bool,
    copy: bool = True,
    context: Context | None = None,
) -> NdRecordBatch:
    """Convert one dataset. Dask arrays are computed, and `data` is not changed.

    Without `copy`, the row shares large arrays with `data`, and is only fit for `write_rows`.
    """
    if isinstance(data, NdRecordBatch):
        return _with_record(data) if lossless and data._record() is None else data
    dataset = data.dataset if isinstance(data, Chunk) else data
    if lossless:
        row = lossless_row(dataset, copy, context or Context())
    else:
        row = row_from_xarray(dataset, copy=copy)
    if isinstance(data, Chunk) and (lossless or data.reassembles):
        return row._with_position(list(data.position.items()))
    return row


def _with_record(row: NdRecordBatch) -> NdRecordBatch:
    """A row as `casting="lossless"` stores its dataset, unless xarray would change a type."""
    try:
        dataset = row.to_xarray()
    except (TypeError, ValueError):
        return row
    for name, array in row._arrays().items():
        became_float = dataset.variables[name].dtype.kind == "f" and array.values.null_count > 0
        if became_float:
            return row
    try:
        return to_row(dataset, lossless=True)
    except TypeError:
        return row
