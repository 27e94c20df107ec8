"""The dataset that a row stands for."""

from __future__ import annotations

import xarray as xr

from .._lance_nd import LanceNdError, NdRecordBatch
from .lossless.dataset import restore_dataset
from .to_xarray import row_to_xarray


def to_dataset(row: NdRecordBatch) -> xr.Dataset:
    """`NdRecordBatch.to_xarray`."""
    restored = row._restored()
    if restored is None:
        return row_to_xarray(row)
    try:
        return restore_dataset(*restored)
    except (LookupError, TypeError, ValueError) as error:
        raise LanceNdError(
            f"the dataset does not match its record of original types: {error!r}"
        ) from error
