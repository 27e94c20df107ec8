"""From the chosen datasets to one `xarray.Dataset`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np
import xarray as xr
from xarray.core.indexing import LazilyIndexedArray

from ..._convert.arrays import Array
from ..._convert.to_xarray import assemble
from ..._lance_nd import LanceNdError, NativeChoice, NativeTable
from .array import LazyArray
from .grid import Grid, check_comparable, is_same, unequal_sizes
from .layer import Layer, Positions
from .members import clash, read_members
from .metadata import read_metadata, without_packing

# Small rows share a Dask chunk up to this size, as each task takes a millisecond of its own.
_CHUNK_BYTES = 16 << 20


def lazy_dataset(
    table: NativeTable, choice: NativeChoice, wanted: list[str] | None, dropped: Collection[str]
) -> xr.Dataset:
    """What `xarray.open_mfdataset` gives for the files of the chosen datasets."""
    members = read_members(table, choice, wanted, dropped)
    by_variables = defaultdict(list)
    for member in members:
        names = frozenset(name for name, own in member.variables.items() if not own.is_coordinate)
        by_variables[names].append(member)
    grids = [Grid(own) for own in by_variables.values()]
    holders = defaultdict(list)
    for grid in grids:
        for name in grid.holders:
            holders[name].append(grid)
    _check_found(table, wanted, grids, dropped)
    for name, own in holders.items():
        check_comparable([(grid.holders[name], grid.outline(name)) for grid in own])
        roles = {grid.outline(name).is_index: grid.first for grid in own}
        if len(roles) > 1:
            raise clash(
                roles[True], roles[False], f"{name!r} is the index of a dimension in only the first"
            )

    indexes, sizes, lookups = _aligned(grids)
    arrays = {
        name: LazyArray(table, name, [Layer(grid, name, lookups[grid]) for grid in own], sizes)
        for name, own in holders.items()
        if name not in indexes
    }
    chunks = _preferred_chunks(list(arrays.values()), sizes)
    firsts = {
        id(it): it
        for it in [grids[0].first, *(own[0].holders[name] for name, own in holders.items())]
    }
    metadata = {at: read_metadata(table, member) for at, member in firsts.items()}
    variables, coords = {}, []
    for name, own in holders.items():
        attrs, encoding = metadata[id(own[0].holders[name])][1][name]
        encoding = encoding if len(members) == 1 else without_packing(attrs, encoding)
        if name in indexes:
            variables[name] = xr.Variable(name, indexes[name], attrs, encoding, fastpath=True)
            continue
        array = arrays[name]
        encoding["preferred_chunks"] = {dim: chunks[dim] for dim in array.dims}
        variables[name] = xr.Variable(array.dims, LazilyIndexedArray(array), attrs, encoding)
        if any(grid.outline(name).is_coordinate for grid in own):
            coords.append(name)
            if len(own) > 1:
                # This raises now if the grids disagree on it.
                variables[name].load()
    return assemble(variables, coords, indexes, *metadata[id(grids[0].first)][0])


def _check_found(
    table: NativeTable, wanted: list[str] | None, grids: Sequence[Grid], dropped: Collection[str]
) -> None:
    outlines = [grid.outline(name) for grid in grids for name in grid.holders]
    found = {name for own in outlines for name in (own.name, *own.columns)}.union(dropped)
    if lacking := [name for name in wanted or () if name not in found]:
        raise LanceNdError(
            f"no chosen dataset of {table.display_uri!r} has the variable {lacking[0]!r}"
        )
    if not grids:
        raise LanceNdError(f"no dataset of {table.display_uri!r} matches")


def _aligned(
    grids: Sequence[Grid],
) -> tuple[dict[str, Array], dict[str, int], dict[Grid, dict[str, Positions]]]:
    """The outer join of the grids' indexes, all sizes, and where each grid has those labels."""
    indexes, sizes = {}, {}
    lookups: dict[Grid, dict[str, Positions]] = {grid: {} for grid in grids}
    for dim in dict.fromkeys(dim for grid in grids for dim in grid.sizes):
        along = [grid for grid in grids if dim in grid.sizes]
        indexed = [grid for grid in along if dim in grid.indexes]
        model = (indexed or along)[0]
        sizes[dim] = model.sizes[dim]
        if all(is_same(model.indexes[dim], grid.indexes[dim]) for grid in indexed):
            indexes.update({dim: model.indexes[dim]} if indexed else {})
        else:
            own = [xr.Dataset(coords={dim: grid.indexes[dim]}) for grid in indexed]
            for grid, labels in zip(indexed, own, strict=True):
                if not labels.indexes[dim].is_unique:
                    other = indexed[grid is model].first
                    why = f"their {dim!r} differs, and has a value twice on the side of the first"
                    raise clash(grid.first, other, why)
            union = xr.align(*own, join="outer")[0]
            indexes[dim], sizes[dim] = union[dim].values, union.sizes[dim]
            for grid, labels in zip(indexed, own, strict=True):
                lookups[grid][dim] = labels.indexes[dim].get_indexer(union.indexes[dim])
        for grid in along:
            if grid not in indexed and grid.sizes[dim] != sizes[dim]:
                raise unequal_sizes(model.first, grid.first, dim)
    return indexes, sizes, lookups


def _preferred_chunks(
    arrays: Sequence[LazyArray], sizes: Mapping[str, int]
) -> dict[Hashable, tuple[int, ...]]:
    """Chunks of whole rows, which are the same for all variables."""
    cuts: dict[str, set[int]] = {dim: set() for dim in sizes}
    for layer in (layer for array in arrays for layer in array.layers):
        for axis, dim in enumerate(layer.dims):
            cuts[dim].update(layer.edges(axis).tolist())
    edges = {dim: [0, *sorted(own), sizes[dim]] for dim, own in cuts.items()}
    for dim in sorted(edges, key=lambda dim: -len(edges[dim])):
        longest = {other: int(np.diff(own).max()) for other, own in edges.items()} | {dim: 1}
        steps = (
            math.prod(map(longest.__getitem__, array.dims)) * array.dtype.itemsize
            for array in arrays
            if dim in array.dims
        )
        length, kept = _CHUNK_BYTES // max(1, max(steps, default=1)), [0]
        for edge, following in zip(edges[dim][1:-1], edges[dim][2:], strict=True):
            if following - kept[-1] > length:
                kept.append(edge)
        edges[dim] = [*kept, sizes[dim]]
    return {dim: tuple(np.diff(own).tolist()) for dim, own in edges.items()}
