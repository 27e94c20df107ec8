"""The labels that a user gives for the dimensions of a result."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core.indexes import safe_cast_to_index

from .._convert.arrays import Array


def on_labels(grid: xr.Dataset, dims: Sequence[str], coords: Mapping[Any, Any]) -> xr.Dataset:
    """`grid` with exactly these labels, and NaN in the cells that it lacks."""
    if not isinstance(coords, Mapping):
        raise TypeError(f"coords must be a dict of labels, not {type(coords).__name__}")
    if not isinstance(coords, xr.Coordinates | xr.Dataset):
        for name in coords.keys() - set(dims):
            raise ValueError(f"coords has {name!r}, which is not among the dims {list(dims)}")
    for dim in (dim for dim in dims if dim in coords):
        labels = np.asarray(coords[dim])
        if labels.ndim != 1 or pd.isna(labels).any():
            raise ValueError(f"coords[{dim!r}] must have one dimension, and no missing label")
        places = _places(dim, grid[dim].values, labels)
        attrs = getattr(coords[dim], "attrs", None) or grid[dim].attrs
        grid = grid.assign_coords({dim: places}).reindex({dim: np.arange(labels.size)})
        grid = grid.assign_coords({dim: (dim, labels, attrs)})
    return grid


def _places(dim: Hashable, found: Array, labels: Array) -> Array:
    """The position among `labels` of each value that was `found`."""
    index = safe_cast_to_index(labels)
    if not index.is_unique:
        raise ValueError(f"coords[{dim!r}] has a label twice")
    kinds = {found.dtype.kind, labels.dtype.kind}
    if "f" in kinds and kinds <= set("iuf") and labels.size:
        # A label may have been rounded to float32, or computed another way than in SQL.
        order = np.argsort(labels)
        ordered = labels[order].astype(np.float64)
        step = np.diff(ordered).min(initial=np.inf)
        tolerance = min(np.abs(ordered[np.isfinite(ordered)]).max(initial=0) * 2.0**-22, step / 100)
        wanted = pd.Index(found.astype(np.float64))
        near = pd.Index(ordered).get_indexer(wanted, "nearest", tolerance=tolerance)
        places = np.where(near < 0, -1, order[near])
    else:
        try:
            places = index.get_indexer(safe_cast_to_index(found))
        except TypeError:
            places = np.full(found.size, -1)
    if (places < 0).any():
        raise ValueError(
            f"a row has {dim} = {found[places < 0][0]!r}, which coords[{dim!r}] lacks; "
            "add it, or leave such rows out with WHERE"
        )
    if np.unique(places).size < places.size:
        raise ValueError(f"several values of {dim!r} fall on one label; round them in the query")
    return np.asarray(places)
