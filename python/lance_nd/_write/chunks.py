"""Cutting a dataset into one row per chunk."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, get_args, overload

import numpy as np
import xarray as xr

from .._convert.links import links_of
from .._types import OnDrop, Position

_EAGER_BYTES = 16 << 20


class Chunk(NamedTuple):
    """One part of a dataset, not loaded yet."""

    dataset: xr.Dataset
    position: Position
    reassembles: bool
    """Whether the row records its position under every casting."""


class _Chunks(Sequence[Chunk]):
    """The chunks in C order. Each is cut when it is asked for."""

    def __init__(
        self, dataset: xr.Dataset, sizes: Mapping[str, Sequence[int]], reassembles: bool
    ) -> None:
        self._dataset = dataset
        self._edges = {dim: [0, *accumulate(own)] for dim, own in sizes.items()}
        self._shape = [len(own) for own in sizes.values()]
        self._reassembles = reassembles

    def __len__(self) -> int:
        return math.prod(self._shape)

    @overload
    def __getitem__(self, index: int) -> Chunk: ...
    @overload
    def __getitem__(self, index: slice) -> list[Chunk]: ...
    def __getitem__(self, index: int | slice) -> Chunk | list[Chunk]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        steps = np.unravel_index(range(len(self))[index], self._shape)
        slices, position = {}, {}
        for (dim, edges), step in zip(self._edges.items(), steps, strict=True):
            slices[dim] = slice(edges[step], edges[step + 1])
            position[dim] = edges[step], edges[-1]
        return Chunk(self._dataset.isel(slices), position, self._reassembles)


def dask_chunks(
    dataset: xr.Dataset,
    dims: Iterable[str],
    on_drop: OnDrop = "warn",
    keep_coords: bool = False,
    reassembles: bool = False,
) -> Sequence[Chunk]:
    """The dask chunks over `dims`, the first outermost.

    They lack the variables that do not fit, unless the dataset is to be put together again.
    """
    if on_drop not in get_args(OnDrop):
        raise ValueError(f"on_drop must be 'warn', 'raise' or 'ignore', but is {on_drop!r}")
    if isinstance(dims, Mapping):
        raise TypeError("chunks takes dimension names; set their sizes with Dataset.chunk")
    names = [dims] if isinstance(dims, str) else list(dims)
    cut = set(names)
    if not names or len(cut) < len(names):
        raise ValueError(f"chunks must name one or more distinct dimensions, but is {names}")

    dropped = [
        name
        for name, variable in dataset.variables.items()
        if not (cut.issuperset(variable.dims) or cut.issubset(variable.dims))
        and not (reassembles or (keep_coords and name in dataset.coords))
    ]
    kept = dataset.drop_vars(dropped)
    sizes = {dim: _dask_sizes(dim, kept, dataset) for dim in names}
    if not kept.variables:
        raise ValueError(f"no variable fits the chunk dimensions {names}")
    if unused := [dim for dim in names if dim not in kept.dims]:
        raise ValueError(f"no variable along {unused} fits the chunk dimensions {names}")
    if dropped and on_drop != "ignore":
        message = (
            f"chunks={names} drops the variables {sorted(map(str, dropped))}, "
            "which lack a chunk dimension and have another"
        )
        if any(name in dataset.coords for name in dropped):
            message += "; pass keep_coords=True to repeat coordinates in each row"
        elif not keep_coords:
            message += "; keep_coords=True keeps those that you make coordinates"
        if on_drop == "raise":
            raise ValueError(message)
        warnings.warn(message, UserWarning, stacklevel=3)
    # Counts are right for a chunk only with its position.
    return _Chunks(kept, sizes, reassembles or bool(links_of(kept)))


def _dask_sizes(dim: str, kept: xr.Dataset, whole: xr.Dataset) -> Sequence[int]:
    """The sizes of the chunks along `dim`. Variables that are dropped need not agree on them."""
    for dataset in kept, whole:
        found = {
            variable.chunksizes[dim]
            for variable in dataset.variables.values()
            if dim in variable.dims and variable.chunks is not None
        }
        if len(found) > 1:
            raise ValueError(
                f"the variables have different chunks along {dim!r}; call Dataset.unify_chunks"
            )
        if found:
            return found.pop()
    raise ValueError(
        f"{dim!r} is not a dask-chunked dimension of the dataset; "
        "open it with chunks=, or call Dataset.chunk"
    )


def can_cut(dataset: xr.Dataset, dim: str) -> bool:
    """Whether some variable has this dimension, none has it twice, and ragged arrays stay right."""
    links = links_of(dataset)
    for link in links:
        if link.instances == dim or (link.samples == dim and any(map(link.lines_up_with, links))):
            return False
    return max((own.dims.count(dim) for own in dataset.variables.values()), default=0) == 1


def sized_chunks(dataset: xr.Dataset, sizes: Mapping[str, int]) -> Sequence[Chunk]:
    """Chunks of the given sizes that repeat every variable which lacks their dimensions.

    Dimensions that it `can_cut` count, and others are ignored. It needs no dask arrays.
    """
    cuts = {}
    for dim, size in sizes.items():
        total = dataset.sizes.get(dim, 0)
        if total > size and can_cut(dataset, dim):
            cuts[dim] = [min(size, total - start) for start in range(0, total, size)]
    if not cuts:
        return [Chunk(dataset, {}, reassembles=False)]
    dataset = dataset.copy()
    for variable in dataset.variables.values():
        # Decoded in parts, some times could become `datetime64` and others cftime dates.
        if variable.dtype.kind in "MO" and variable.nbytes <= _EAGER_BYTES:
            variable.load()
    return _Chunks(dataset, cuts, reassembles=True)
