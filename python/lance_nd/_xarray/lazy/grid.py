"""Datasets with the same data variables, side by side as `xarray.combine_by_coords` puts them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..._convert.arrays import Array
from ..._lance_nd import LanceNdError
from .members import Member, Outline, clash


class Grid:
    """The datasets in their order along the dimensions whose coordinates differ."""

    def __init__(self, members: Sequence[Member]) -> None:
        first = members[0]
        check_alike(members)
        self.indexes = {
            name: first.coords[name] for name, own in first.variables.items() if own.is_index
        }
        self.sizes = dict(first.sizes)
        #: By dimension along which they are joined: where each of them starts.
        starts: dict[str, list[int]] = {}
        for dim in first.sizes:
            if dim not in self.indexes:
                if other := next((it for it in members if it.sizes[dim] != first.sizes[dim]), None):
                    raise unequal_sizes(first, other, dim)
            elif not all(is_same(first.coords[dim], it.coords[dim]) for it in members):
                self.indexes[dim], starts[dim] = _along(members, dim)
                self.sizes[dim] = len(self.indexes[dim])
        self.dims = list(starts)
        placed: dict[tuple[int, ...], Member] = {}
        for at, member in enumerate(members):
            other = placed.setdefault(tuple(own[at] for own in starts.values()), member)
            if other is not member and not _are_just_the_same_coordinates(other, member):
                shared = f"the same {', '.join(self.indexes)}"
                why = shared if self.indexes else "no coordinate along which to join them"
                raise clash(other, member, f"they have {why}")
        #: Each with its start along `dims`, in order.
        self.members = sorted(placed.items(), key=lambda item: item[0])
        #: For each variable, the first dataset that has it. Only coordinates may be in some alone.
        self.holders: dict[str, Member] = {}
        for _, member in self.members:
            for name in member.variables:
                self.holders.setdefault(name, member)

    @property
    def first(self) -> Member:
        """The one whose attributes count."""
        return self.members[0][1]

    def outline(self, name: str) -> Outline:
        """That of a variable in the first dataset that has it."""
        return self.holders[name].variables[name]

    def added_dims(self, name: str) -> list[str]:
        """Those of `dims` that a variable gains, outermost first; a coordinate if it varies."""
        outline = self.outline(name)
        lacking = [dim for dim in reversed(self.dims) if dim not in outline.dims]
        if not outline.is_coordinate:
            return lacking
        if not self._varies(name, lacking):
            return []
        varying = [dim for dim in lacking if self._varies(name, [dim])]
        return lacking if self._varies(name, set(lacking) - set(varying)) else varying

    def _varies(self, name: str, along: Iterable[str]) -> bool:
        others = [at for at, dim in enumerate(self.dims) if dim not in along]
        seen: dict[tuple[int, ...], Array] = {}
        for starts, member in self.members:
            own, place = member.coords.get(name), tuple(starts[at] for at in others)
            if own is not None and not is_same(seen.setdefault(place, own), own):
                return True
        return False


def is_same(one: Array, other: Array) -> bool:
    """Whether two arrays have equal values, where NaN equals itself."""
    if one is other or one.shape != other.shape:
        return one is other
    # Most that differ do so at once, and objects are slow to compare.
    if one.size and one.flat[0] != other.flat[0] and one.flat[0] == one.flat[0]:
        return False
    return bool(((one == other) | (pd.isna(one) & pd.isna(other))).all())


def unequal_sizes(one: Member, other: Member, dim: str) -> LanceNdError:
    sizes = f"{one.sizes[dim]} and {other.sizes[dim]}"
    return clash(one, other, f"{dim!r} has the sizes {sizes}, and no coordinate to join them by")


def check_alike(members: Sequence[Member]) -> None:
    """Refuse datasets that differ in their variables, other than in shapes and number types."""
    forms = {id(piece.variables): (it, piece.variables) for it in members for piece in it.pieces}
    by_name = defaultdict(list)
    for member, variables in forms.values():
        for name, own in variables.items():
            by_name[name].append((member, own))
    for name, found in by_name.items():
        first, expected = found[0]
        for member, own in found:
            if own.dims != expected.dims:
                both = " and ".join(f"({', '.join(it.dims)})" for it in (expected, own))
                raise clash(first, member, f"{name!r} has the dimensions {both}")
        if len(found) < len(forms) and expected.dims:
            other = next(member for member, variables in forms.values() if name not in variables)
            raise clash(first, other, f"only the first has the coordinate {name!r}")
        check_comparable(found)


def _are_just_the_same_coordinates(one: Member, other: Member) -> bool:
    names = one.variables.keys() | other.variables.keys()
    return all(
        name in one.coords
        and name in other.coords
        and is_same(one.coords[name], other.coords[name])
        for name in names
    )


def check_comparable(variables: Sequence[tuple[Member, Outline]]) -> None:
    """Refuse values that would be wrong in one array."""
    for aspect, describe in ("holds", _kind), ("has the units", _units):
        found = {describe(own): member for member, own in reversed(variables) if describe(own)}
        if len(found) > 1:
            (a, one), (b, other) = list(found.items())[::-1][:2]
            mend = ", which set_attrs can mend if they mean the same" * aspect.endswith("units")
            raise clash(one, other, f"{variables[0][1].name!r} {aspect} {a} and {b}{mend}")


def _units(outline: Outline) -> str:
    return repr(outline.units) if outline.units else ""


def _kind(outline: Outline) -> str:
    kind = outline.dtype.kind
    kinds = {"M": "datetime64", "m": "timedelta64", "V": str(outline.dtype)}
    if outline.calendar is not None:
        return outline.calendar and f"dates of the calendar {outline.calendar}"
    return kinds.get(kind, "numbers" if kind in "biuf" else "text")


def _along(members: Sequence[Member], dim: str) -> tuple[Array, list[int]]:
    """The joined coordinate, and where each member starts in it."""
    by_first: dict[Any, Member] = {}
    for member in members:
        labels = member.coords[dim]
        if not labels.size:
            other = next(it for it in members if it.coords[dim].size)
            raise clash(member, other, f"the first has no {dim!r} to place it by")
        other = by_first.setdefault(labels[0], member)
        if not is_same(other.coords[dim], labels):
            raise clash(other, member, f"their {dim!r} starts alike, and then differs")
    distinct = list(by_first.values())
    try:
        ordered = sorted(
            distinct, key=lambda it: it.coords[dim][0], reverse=_descends(distinct, dim)
        )
        for before, after in pairwise(ordered):
            (first, last), start = before.coords[dim][[0, -1]], after.coords[dim][0]
            if first < start < last or first > start > last:
                raise clash(before, after, f"their ranges of {dim!r} overlap, at {start}")
    except TypeError:
        raise clash(distinct[0], distinct[1], f"some {dim!r} is missing") from None
    parts = [member.coords[dim] for member in ordered]
    starts = dict(
        zip((it[0] for it in parts), accumulate(map(len, parts), initial=0), strict=False)
    )
    return np.concatenate(parts), [starts[member.coords[dim][0]] for member in members]


def _descends(members: Sequence[Member], dim: str) -> bool:
    """Whether the coordinate falls. It must go one way in all."""
    ways: dict[bool, Member] = {}
    for member in members:
        labels = member.coords[dim]
        rises = labels[0] == labels[0] and bool((labels[1:] >= labels[:-1]).all())
        if not rises and (labels.size == 1 or not (labels[1:] <= labels[:-1]).all()):
            other = members[member is members[0]]
            raise clash(member, other, f"their {dim!r} differs, and is not sorted in the first")
        if labels[0] != labels[-1]:
            ways.setdefault(not rises, member)
    if len(ways) > 1:
        raise clash(ways[False], ways[True], f"{dim!r} rises in the first, and falls in the other")
    return True in ways
