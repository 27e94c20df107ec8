"""Keeping some positions of a dataset, so that its ragged arrays stay valid."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import xarray as xr
from netCDF4 import default_fillvals

from .._convert.arrays import Array
from .._convert.links import Link, dimension_named, geometry_links, links_of
from .._convert.to_xarray import assemble
from .._lance_nd import LanceNdError


class Untrimmable(LanceNdError):
    """The counts or indexes of a dataset do not fit it."""


def trim(dataset: xr.Dataset, kept: Mapping[str, Sequence[int] | Array]) -> xr.Dataset:
    """`dataset.isel(kept)`, without the samples that go with what is left out."""
    masks: dict[Hashable, Array] = {}
    for name, positions in kept.items():
        # SQL numbers a dimension that a variable has twice.
        dim = name if name in dataset.sizes else re.sub(r"_\d+_*$", "", name)
        if dim in dataset.sizes:
            masks.setdefault(dim, np.zeros(dataset.sizes[dim], bool))[positions] = True
    variables = dict(dataset.variables)
    variables.update(_follow_gathering(dataset, masks))
    variables.update(_follow_links(dataset, masks))
    indexers = {dim: np.flatnonzero(mask) for dim, mask in masks.items() if not mask.all()}
    variables = {name: _taken(variable, indexers) for name, variable in variables.items()}
    return assemble(variables, dataset.coords, dataset.xindexes, dataset.attrs, dataset.encoding)


def _taken(variable: xr.Variable, indexers: Mapping[Hashable, Array]) -> xr.Variable:
    own = {dim: indexers[dim] for dim in variable.dims if dim in indexers}
    if len(set(variable.dims)) == variable.ndim:
        return variable.isel(own)
    values = variable.values
    for axis, dim in enumerate(variable.dims):
        values = values.take(own[dim], axis) if dim in own else values
    return xr.Variable(variable.dims, values, variable.attrs, variable.encoding, fastpath=True)


def _follow_gathering(
    dataset: xr.Dataset, masks: dict[Hashable, Array]
) -> dict[Hashable, xr.Variable]:
    """The same as `_follow_links`, for CF's lists of the cells of a grid that have values."""
    changed = {}
    for name, variable in dataset.variables.items():
        written = str(variable.attrs.get("compress", "")).split()
        dims = [dimension_named(dataset, name, dim) for dim in written]
        is_list = variable.ndim == 1 and variable.dtype.kind in "iu"
        if is_list and set(dims) <= dataset.sizes.keys() and not masks.keys().isdisjoint(dims):
            along = [masks.get(dim, np.ones(dataset.sizes[dim], bool)) for dim in dims]
            try:
                cells = np.unravel_index(variable.values, [len(mask) for mask in along])
            except ValueError:
                raise Untrimmable(
                    f"the indexes in {name!r} do not fit, so it cannot be trimmed"
                ) from None
            stays, numbers = (
                masks.get(variable.dims[0], True),
                np.zeros_like(variable.values, np.intp),
            )
            for mask, own in zip(along, cells, strict=True):
                stays, numbers = stays & mask[own], numbers * mask.sum() + np.cumsum(mask)[own] - 1
            masks[variable.dims[0]] = np.asarray(stays)
            changed[name] = variable.to_base_variable().copy(data=numbers.astype(variable.dtype))
    return changed


def _follow_links(dataset: xr.Dataset, masks: dict[Hashable, Array]) -> dict[Hashable, xr.Variable]:
    """Adds to `masks` what follows from them, and returns the counts and indexes that change."""
    ragged, (nodes, parts) = links_of(dataset), geometry_links(dataset)
    links = [
        it for it in ragged + nodes + parts if dataset.variables[it.variable].dtype.kind in "iuf"
    ]
    links = [it for it in links if it.instances is None or it.instances in dataset.sizes]
    ragged = [link for link in ragged if link in links]
    known: dict[Link, Array] = {}

    def owners(link: Link) -> Array:
        if link not in known:
            known[link] = _owners(dataset, link)
        return known[link]

    def narrow(dim: Hashable, mask: Array) -> bool:
        before = masks.get(dim, np.ones(mask.size, bool))
        masks[dim] = before & mask
        return bool((before & ~mask).any())

    for own in [link for link in ragged if link.samples in masks]:
        for other in filter(own.lines_up_with, ragged):
            narrow(other.samples, _lined_up(masks[own.samples], owners(own), owners(other)))
    # Samples go with their instance, through any number of levels. The last entry is for none.
    while [
        link
        for link in links
        if link.instances in masks
        and narrow(link.samples, np.append(masks[link.instances], True)[owners(link)])
    ]:
        pass
    for link in [it for it in parts if it in links and it.samples in masks]:
        with_nodes = owners(link)[masks[link.samples]]
        narrow(link.instances, np.isin(np.arange(dataset.sizes[link.instances]), with_nodes))
    changed = {}
    for link in links:
        variable = dataset.variables[link.variable]
        if link.is_count and link.samples in masks:
            left = owners(link)[masks[link.samples]]
            numbers = np.bincount(left[left >= 0], minlength=variable.size).reshape(variable.shape)
        elif not link.is_count and link.instances in masks:
            numbers = np.append(np.cumsum(masks[link.instances]) - 1, 0)[owners(link)]
        else:
            continue
        values = variable.values.copy()
        np.copyto(values, numbers, casting="unsafe", where=~_is_missing(variable))
        changed[link.variable] = variable.to_base_variable().copy(data=values)
    return changed


def _is_missing(variable: xr.Variable) -> Array:
    values = variable.values
    fills = [
        variable.attrs[key] for key in ("_FillValue", "missing_value") if key in variable.attrs
    ]
    if values.itemsize > 1 and not fills:
        fills = [values.dtype.type(default_fillvals.get(values.dtype.str[1:], np.nan))]
    return np.asarray((values != values) | np.isin(values, fills))


def _owners(dataset: xr.Dataset, link: Link) -> Array:
    """The instance of each sample, or -1."""
    variable = dataset.variables[link.variable]
    missing, samples = _is_missing(variable).ravel(), dataset.sizes.get(link.samples)
    numbers = np.where(missing, 0, variable.values.ravel())
    if samples is None:
        return np.zeros(0, np.intp)
    if link.is_count:
        fits = numbers.sum(dtype=np.float64) <= samples
    else:
        fits = (numbers[~missing] < dataset.sizes[link.instances]).all()
    if not fits or (numbers < 0).any() or (numbers % 1).any():
        kind = "counts" if link.is_count else "indexes"
        raise Untrimmable(f"the {kind} in {link.variable!r} do not fit, so it cannot be trimmed")
    if not link.is_count:
        return np.where(missing, -1, numbers.astype(np.intp))
    owners = np.repeat(np.arange(numbers.size), numbers.astype(np.intp))
    return np.append(owners, np.full(samples - owners.size, -1))


def _lined_up(mask: Array, own: Array, other: Array) -> Array:
    """Which of the `other` samples stay, when those of `own` do by `mask`.

    In an instance where they are not as many, all stay if any of `own` does.
    """
    instances = max(own.max(initial=0), other.max(initial=0)) + 1
    counts = [np.bincount(it[it >= 0], minlength=instances) for it in (own, other)]
    is_even = np.append(counts[0] == counts[1], False)
    has_any = np.append(np.bincount(own[mask & (own >= 0)], minlength=instances) > 0, False)
    stays: Array = has_any[other]
    stays[is_even[other]] = mask[is_even[own]]
    return stays
