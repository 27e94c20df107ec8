"""The dataset that a row stands for."""

from __future__ import annotations

import xarray as xr

from .._lance_nd import LanceNdError, NdRecordBatch
from .groups import Grouped
from .lossless.dataset import restore_dataset
from .to_xarray import row_to_xarray


def to_dataset(row: NdRecordBatch) -> xr.Dataset:
    """`NdRecordBatch.to_xarray`."""
    return to_grouped(row).root()


def to_grouped(row: NdRecordBatch) -> Grouped:
    """All its variables. Those of a projection keep the names by which they were chosen."""
    restored = row._restored()
    if restored is None:
        return Grouped(row_to_xarray(row), {})
    variables, metadata, is_projected = restored
    try:
        grouped = restore_dataset(variables, metadata)
    except (LookupError, TypeError, ValueError) as error:
        raise LanceNdError(
            f"the dataset does not match its record of original types: {error!r}"
        ) from error
    return Grouped(grouped.flat, {}) if is_projected else grouped
