"""The dataset that a row stands for."""

from __future__ import annotations

import xarray as xr

from . import _lossless, _record
from ._lance_nd import LanceNdError, NdRecordBatch
from ._to_xarray import row_to_xarray


def to_dataset(row: NdRecordBatch) -> xr.Dataset:
    """`NdRecordBatch.to_xarray`."""
    record = _record.load(row._record())
    if "variables" not in record:
        return row_to_xarray(row)
    try:
        return _lossless.unpack(row, record)
    except (LookupError, TypeError, ValueError) as error:
        raise LanceNdError(
            f"the dataset does not match its record of original types: {error!r}"
        ) from error
