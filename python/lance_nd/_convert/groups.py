"""The groups of a file as one dataset, whose variables are called `group/name`, and back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import xarray as xr

from .to_xarray import assemble

Metadata = tuple[dict[Any, Any], dict[Any, Any]]
"""The attributes and the encoding of a group."""


class Grouped(NamedTuple):
    """All the variables of a file, and what else its groups below the root have, by path."""

    flat: xr.Dataset
    groups: Mapping[str, Metadata]

    @classmethod
    def join(
        cls, datasets: Mapping[str, xr.Dataset], dim_name: Callable[[str, str], str]
    ) -> Grouped:
        """The root has the path "". `dim_name` takes a path, and a dimension of that group."""
        root = datasets[""]
        groups = {path: (own.attrs, own.encoding) for path, own in datasets.items() if path}
        if not groups:
            return cls(root, {})
        variables, coords = dict(root.variables), list(root.coords)
        for path in groups:
            coords += [f"{path}/{name}" for name in datasets[path].coords]
            for name, variable in datasets[path].variables.items():
                dims = [dim_name(path, str(dim)) for dim in variable.dims]
                variables[f"{path}/{name}"] = _with_dims(variable, dims)
        return cls(assemble(variables, coords, root.xindexes, root.attrs, root.encoding), groups)

    def root(self) -> xr.Dataset:
        """The dataset that xarray opens by default."""
        return self.split()[""]

    def split(self) -> dict[str, xr.Dataset]:
        """The datasets that `join` took."""
        flat = self.flat
        if not self.groups:
            return {"": flat}
        metadata = {"": (flat.attrs, flat.encoding), **self.groups}
        variables: dict[str, dict[Hashable, xr.Variable]] = {path: {} for path in metadata}
        coords: dict[str, list[Hashable]] = {path: [] for path in metadata}
        indexed: dict[str, list[Hashable]] = {path: [] for path in metadata}
        indexed[""] = list(flat.xindexes)
        local = self._local_dims()
        for full_name, variable in flat.variables.items():
            path, _, name = str(full_name).rpartition("/")
            if path in self.groups:
                dims = [local[path].get(str(dim), f"/{dim}") for dim in variable.dims]
                variables[path][name] = _with_dims(variable, dims)
                if dims == [name]:
                    indexed[path].append(name)
            else:
                path, name = "", str(full_name)
                variables[path][name] = variable
            if full_name in flat.coords:
                coords[path].append(name)
        return {
            path: assemble(variables[path], coords[path], indexed[path], *own)
            for path, own in metadata.items()
        }

    def _local_dims(self) -> dict[str, dict[str, str]]:
        """What each group calls its dimensions. Of two with one name, only the nearer has it."""
        nearest: dict[str, dict[str, str]] = {path: {} for path in self.groups}
        for name, variable in self.flat.variables.items():
            own = nearest.get(str(name).rpartition("/")[0], {})
            for dim in map(str, variable.dims):
                last = dim.rpartition("/")[2]
                own[last] = max(own.get(last, ""), dim, key=len)
        return {path: {dim: last for last, dim in own.items()} for path, own in nearest.items()}


def _with_dims(variable: xr.Variable, dims: list[str]) -> xr.Variable:
    data = variable.values if isinstance(variable, xr.IndexVariable) else variable._data
    return xr.Variable(dims, data, variable.attrs, variable.encoding, fastpath=True)
