"""Many datasets as one `xarray.Dataset`, whose values are read when they are indexed."""

from .view import lazy_dataset

__all__ = ["lazy_dataset"]
