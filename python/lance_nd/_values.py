"""A path under which the native module imports its callbacks."""

from ._convert.callbacks import attribute_array, masked, readable

__all__ = ["attribute_array", "masked", "readable"]
