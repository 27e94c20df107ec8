"""The array behind a variable of a view."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from xarray.backends import BackendArray
from xarray.core import indexing

from ..._convert.arrays import Array
from ..._lance_nd import NativeTable
from .layer import Layer, Positions
from .members import clash


class LazyArray(BackendArray):
    """A variable in all the grids that have it. Where two have a value, these must be equal."""

    def __init__(
        self, table: NativeTable, name: str, layers: Sequence[Layer], sizes: Mapping[str, int]
    ) -> None:
        self._table, self._name, self.layers = table, name, layers
        later = dict.fromkeys(dim for layer in layers[1:] for dim in layer.dims)
        self.dims = (*layers[0].dims, *(dim for dim in later if dim not in layers[0].dims))
        self.shape = tuple(sizes[dim] for dim in self.dims)
        self.dtype = np.result_type(*(layer.dtype for layer in layers))

    def __deepcopy__(self, memo: object) -> LazyArray:
        return self

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        positions = [
            np.arange(*own.indices(size)) if isinstance(own, slice) else _positions(own, size)
            for own, size in zip(key, self.shape, strict=True)
        ]
        values = self._merged(positions)
        kept = [isinstance(own, slice) or np.ndim(own) > 0 for own in key]
        return values.reshape(
            [size for size, stays in zip(values.shape, kept, strict=True) if stays]
        )

    def _merged(self, key: list[Positions]) -> Array:
        if len(self.layers) == 1:
            return self.layers[0].read(self._table, key)
        shape = [len(own) for own in key]
        merged, holders = np.empty(shape, self.dtype), np.full(shape, -1, np.int32)
        for number, layer in enumerate(self.layers):
            axes = self._axes(layer)
            values = layer.read(self._table, [key[axis] for axis in axes])
            if layer.dims != self.dims:
                lacking = [axis for axis in range(len(shape)) if axis not in axes]
                values = np.expand_dims(values.transpose(np.argsort(np.array(axes, int))), lacking)
                values = np.broadcast_to(values, shape)
            present = ~np.asarray(pd.isna(values))
            differs = np.asarray(present & (holders >= 0))
            differs[differs] = merged[differs] != values[differs]
            if differs.any():
                at = tuple(np.argwhere(differs)[0])
                cell = [int(own[index]) for own, index in zip(key, at, strict=True)]
                one, other = (
                    it.holder([cell[axis] for axis in self._axes(it)])
                    for it in (self.layers[holders[at]], layer)
                )
                why = f"{self._name!r} is {merged[at]} in the first where it is {values[at]}"
                raise clash(one, other, f"{why} in the other")
            np.copyto(merged, values, where=holders < 0)
            holders[present & (holders < 0)] = number
        return merged

    def _axes(self, layer: Layer) -> Sequence[int]:
        if layer.dims == self.dims:
            return range(len(self.dims))
        return [self.dims.index(dim) for dim in layer.dims]


def _positions(key: Any, size: int) -> Positions:
    positions = np.atleast_1d(key).astype(np.intp)
    if positions.size and not -size <= positions.min() <= positions.max() < size:
        raise IndexError(f"an index is out of bounds for a dimension of size {size}")
    return np.where(positions < 0, positions + size, positions)
