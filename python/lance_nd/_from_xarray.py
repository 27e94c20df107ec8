"""A path under which the native module imports its callbacks."""

from ._convert.callbacks import array_from_xarray, row_from_xarray

__all__ = ["array_from_xarray", "row_from_xarray"]
