"""A group as its file had it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr
from xarray.conventions import encode_dataset_coordinates

from .text import cell_dims
from .variable import Raw, raw_variable, with_taken


class RawGroup(NamedTuple):
    """What is to be written."""

    #: The size of each dimension that the group is known to declare.
    dims: dict[str, int]
    unlimited: set[str]
    variables: dict[str, Raw]
    attrs: dict[str, Any]
    #: The name of the compound type of each variable, if it is known.
    types: Mapping[str, str]


def raw_group(dataset: xr.Dataset, layout: Mapping[str, Any] | None) -> RawGroup:
    """`layout` is the group's, if the dataset has come from a NetCDF file."""
    if layout is None:
        variables, attrs = encode_dataset_coordinates(dataset)
        layout = {"dims": [], "attrs": [], "variables": {}}
    else:
        variables, attrs = dict(dataset.variables), dataset.attrs
    known, cells = layout["variables"], cell_dims(dataset)
    raws = {}
    for name in {name: None for name in known if name in variables} | dict.fromkeys(variables):
        variable = variables[name]
        may_be_flags = name in known or cells.issuperset(variable.dims[-1:])
        try:
            raws[name] = raw_variable(variable, known.get(name), may_be_flags)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"variable {name!r}: {error}") from error
    _leave_units_to_times(raws, known)
    attrs = with_taken(attrs, {}, layout["attrs"])
    _list_coordinates(dataset, raws, attrs)
    sizes = {
        dim: size
        for raw in raws.values()
        for dim, size in zip(raw.dims, raw.values.shape, strict=True)
    }
    unlimited = {dim for dim, _, is_unlimited in layout["dims"] if is_unlimited}
    return RawGroup(
        {dim: sizes.get(dim, size) for dim, size, _ in layout["dims"]},
        unlimited.union(dataset.encoding.get("unlimited_dims", ())),
        {raw.encoding.get("original_name", name): raw for name, raw in raws.items()},
        attrs,
        layout.get("types", {}),
    )


def _leave_units_to_times(raws: Mapping[str, Raw], known: Mapping[str, Any]) -> None:
    """Bounds inherit units and calendar, unless their file named them."""
    for time in raws.values():
        name = time.attrs.get("bounds")
        if isinstance(name, str) and name in raws and "since" in str(time.attrs.get("units")):
            bounds, named = raws[name], [entry[1] for entry in known.get(name, ())]
            for key in ("units", "calendar"):
                is_inherited = key in bounds.encoding and key not in named
                if is_inherited and bounds.attrs.get(key) == time.attrs.get(key, ...):
                    del bounds.attrs[key]


def _list_coordinates(dataset: xr.Dataset, raws: Mapping[str, Raw], attrs: dict[str, Any]) -> None:
    """Names in the global attributes any coordinate that a reader would take for data."""
    lists = [own.get("coordinates") for own in (attrs, *(raw.attrs for raw in raws.values()))]
    listed = {name for text in lists if isinstance(text, str) for name in text.split()}
    unlisted = [
        str(name) for name in dataset.coords if name not in listed and name not in dataset.dims
    ]
    if unlisted and isinstance(attrs.get("coordinates", ""), str):
        attrs["coordinates"] = " ".join([*attrs.get("coordinates", "").split(), *unlisted])
