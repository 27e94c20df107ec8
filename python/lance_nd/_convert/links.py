"""The count and index variables of CF's ragged arrays."""

from __future__ import annotations

import string
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import xarray as xr


class Link(NamedTuple):
    """A variable that ties samples to instances."""

    variable: Hashable
    is_count: bool
    samples: Hashable
    #: None for the count of a single instance.
    instances: Hashable

    def lines_up_with(self, other: Link) -> bool:
        """Whether the two count different samples of the same instances."""
        are_counts = self.is_count and other.is_count
        return are_counts and self.instances == other.instances and self.samples != other.samples


def dimension_named(dataset: xr.Dataset, variable: Hashable, written: str) -> str:
    """The dimension that an attribute of `variable` means: that of the nearest group with one."""
    name, groups = written.strip(f"{string.whitespace}/\0"), str(variable).split("/")[:-1]
    nested = ("/".join([*groups[:depth], name]) for depth in range(len(groups), 0, -1))
    return next((dim for dim in nested if dim in dataset.dims), name)


def links_of(dataset: xr.Dataset) -> list[Link]:
    """Each count or index variable."""

    links, named = [], partial(dimension_named, dataset)
    for name, variable in dataset.variables.items():
        samples, instances = map(variable.attrs.get, ["sample_dimension", "instance_dimension"])
        if isinstance(samples, str) and variable.ndim <= 1:
            links.append(Link(name, True, named(name, samples), next(iter(variable.dims), None)))
        if isinstance(instances, str) and variable.ndim == 1:
            links.append(Link(name, False, variable.dims[0], named(name, instances)))
    return links


def geometry_links(dataset: xr.Dataset) -> tuple[list[Link], list[Link]]:
    """The variables that count the nodes of CF's geometries, and those of their parts."""
    nodes: list[Link] = []
    parts: list[Link] = []
    for name, container in dataset.variables.items():
        prefix = str(name)[: str(name).rfind("/") + 1]
        first = next(iter(str(container.attrs.get("node_coordinates", "")).split()), "")
        coordinate = dataset.variables.get(prefix + first)
        for key, found in ("node_count", nodes), ("part_node_count", parts):
            count = f"{prefix}{container.attrs.get(key, '')}"
            if coordinate is not None and count in dataset.variables:
                dims = (*coordinate.dims, *dataset.variables[count].dims)
                found += [Link(count, True, dims[0], dims[1])] if len(dims) == 2 else []
    return nodes, parts
