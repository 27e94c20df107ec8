"""All that the native module calls in Python. It looks these functions up by name."""

from .arrays import attribute_array, masked, readable
from .from_row import to_dataset
from .from_xarray import array_from_xarray, row_from_xarray
from .lossless.attrs import describe_attrs
from .to_xarray import array_to_xarray

__all__ = [
    "array_from_xarray",
    "array_to_xarray",
    "attribute_array",
    "describe_attrs",
    "masked",
    "readable",
    "row_from_xarray",
    "to_dataset",
]
