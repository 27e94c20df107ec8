"""A path under which the native module imports its callbacks."""

from ._convert.callbacks import array_to_xarray

__all__ = ["array_to_xarray"]
