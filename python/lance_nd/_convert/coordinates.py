"""The `coordinates` attribute, which tells coordinates from data variables as CF does."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import xarray as xr

ATTRIBUTE = "coordinates"


def marks(variables: Mapping[str, xr.Variable], coords: Collection[str]) -> dict[str | None, str]:
    """The attribute of each data variable that needs one, and of the dataset under None.

    A variable along the one dimension of its own name is a coordinate without a mark.
    """
    listed = {name: set(variables[name].dims) for name in coords if not is_index(name, variables)}
    if not listed:
        return {}
    names: dict[str | None, list[str]] = {}
    for owner, variable in variables.items():
        if owner not in coords:
            dims = set(variable.dims)
            names[owner] = [name for name, own in listed.items() if own <= dims]
    taken = set().union(*names.values())
    names[None] = [name for name in listed if name not in taken]
    return {owner: " ".join(own) for owner, own in names.items() if own}


def is_index(name: str, variables: Mapping[str, xr.Variable]) -> bool:
    """Whether a variable lies along just the dimension of its own name."""
    return variables[name].dims == (name,)


def listed_in(attributes: Iterable[object], variables: Collection[str]) -> set[str]:
    """The variables that some `coordinates` attribute lists. Other names are ignored."""
    texts = set()
    for text in attributes:
        if not isinstance(text, str):
            raise TypeError(f"the attribute '{ATTRIBUTE}' must be a str, but is {text!r}")
        texts.add(text)
    if not texts:
        return set()
    # Spaces separate the names, so a name that has one is matched whole before the split.
    spaced = sorted((name for name in variables if name.split() != [name]), key=len, reverse=True)
    found = set()
    for text in texts:
        rest = f" {text} "
        for name in spaced:
            if f" {name} " in rest:
                found.add(name)
                rest = rest.replace(f" {name} ", " ", 1)
        found.update(rest.split())
    return found.intersection(variables)
