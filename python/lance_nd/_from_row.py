"""A path under which the native module imports its callbacks."""

from ._convert.callbacks import to_dataset

__all__ = ["to_dataset"]
