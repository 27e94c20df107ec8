"""A path under which the native module imports its callbacks."""

from ._convert.callbacks import with_global_attrs

__all__ = ["with_global_attrs"]
