"""The dataset that a row stands for."""

from __future__ import annotations

import xarray as xr

from .._lance_nd import LanceNdError, NdRecordBatch
from .lossless.dataset import unpack_dataset
from .record import load_record
from .to_xarray import row_to_xarray


def to_dataset(row: NdRecordBatch) -> xr.Dataset:
    """`NdRecordBatch.to_xarray`."""
    record = load_record(row._record())
    if "variables" not in record:
        return row_to_xarray(row)
    try:
        return unpack_dataset(row, record)
    except (LookupError, TypeError, ValueError) as error:
        raise LanceNdError(
            f"the dataset does not match its record of original types: {error!r}"
        ) from error
