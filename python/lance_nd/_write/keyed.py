"""A write that takes the place of the dataset with its key."""

from __future__ import annotations

import os
import warnings
from typing import Any

import xarray as xr

from .._convert.groups import Grouped
from .._convert.lossless.dataset import Context
from .._lance_nd import NativeWriter, NdRecordBatch
from .._types import PathLike
from .._xarray.keys import spellings
from .to_row import RowRules


def keyed(
    writer: NativeWriter, data: Any, key: PathLike, lossless: bool
) -> tuple[xr.Dataset | NdRecordBatch, RowRules]:
    """The one dataset in `data`, and how to write it. `key` finds what it does for `get`."""
    if not isinstance(key, str | os.PathLike):
        raise TypeError(f"key must be a str or a path, not {type(key).__name__}")
    context = None
    if isinstance(data, xr.DataTree):
        data, groups = _flattened(data)
        context, lossless = Context(groups), True
    if not isinstance(data, xr.Dataset | NdRecordBatch):
        kind = type(data).__name__
        raise TypeError(f"key= takes one Dataset, DataTree or NdRecordBatch, not {kind}")
    if isinstance(data, NdRecordBatch) and data._position():
        raise ValueError("key= takes a whole dataset, but this row is a chunk of one")
    # The path of a file that is new to the table gets the key that an ingest would give it.
    names = list(spellings(key))
    origin: tuple[str, str | None] = key if isinstance(key, str) else names[-1], None
    for name in names:
        replaced, has_records = writer.replaced(name)
        if replaced is not None:
            origin = name, replaced[0]
            if replaced[1] and context is None and isinstance(data, xr.Dataset):
                message = f"{name!r} loses its groups; to keep them, write the tree from get_tree"
                warnings.warn(message, UserWarning, stacklevel=3)
            break
    return data, RowRules(lossless or has_records, origin, context)


def _flattened(tree: Any) -> Grouped:
    datasets = {node.relative_to(tree): node.to_dataset(inherit=False) for node in tree.subtree}
    del datasets["."]
    datasets = {"": tree.to_dataset(), **datasets}

    def dim_name(group: str, dim: str) -> str:
        """A tree's groups agree with those above them on a dimension, so it is the outermost's."""
        parts = group.split("/")
        above = ("/".join(parts[:depth]) for depth in range(len(parts) + 1))
        owner = next(path for path in above if dim in datasets[path].dims)
        return f"{owner}/{dim}" if owner else dim

    return Grouped.join(datasets, dim_name)
