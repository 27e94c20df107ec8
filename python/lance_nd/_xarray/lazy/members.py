"""The datasets of a view, as far as they are known without their data variables."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._convert import tagged_json
from ..._convert.arrays import Array, filled
from ..._convert.lossless.values import restore_values
from ..._lance_nd import LanceNdError, NativeChoice, NativeTable, read_outlines
from ..._types import Position
from ..reassemble import whole_sizes


class Outline(NamedTuple):
    """One variable of one row."""

    name: str
    columns: list[str]
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_coordinate: bool
    #: Whether the row was converted by the plain rules.
    is_plain: bool
    #: Whether its elements are the stored ones, so that some can be read without the rest.
    is_direct: bool
    #: What then stands for a null, unless that is NaN or NaT.
    fill: Any
    #: The fill value of integers that are not masked.
    unmasked: Any
    units: str | None
    #: Empty for dates that are all missing.
    calendar: str | None

    @property
    def is_index(self) -> bool:
        return self.is_coordinate and self.dims == (self.name,)


class Piece(NamedTuple):
    """One row of a dataset."""

    row: int
    #: Where it starts, along each dimension that was cut.
    starts: Mapping[str, int]
    variables: Mapping[str, Outline]


class Member(NamedTuple):
    """One dataset."""

    #: What a message calls it.
    label: str
    pieces: list[Piece]
    sizes: Mapping[str, int]
    #: Equal arrays are mostly the same object.
    coords: Mapping[str, Array]

    @property
    def variables(self) -> Mapping[str, Outline]:
        return self.pieces[0].variables


class _Row(NamedTuple):
    number: int
    position: Position
    variables: Mapping[str, Outline]
    sizes: Mapping[str, int]
    coords: Mapping[str, Array]


def clash(one: Member | str, other: Member | str, why: str) -> LanceNdError:
    """The error for two datasets, or their labels, that cannot be in one view."""
    labels = (it if isinstance(it, str) else it.label for it in (one, other))
    return LanceNdError(
        f"{' and '.join(labels)} do not combine: {why}. "
        "Choose among the datasets with where=, or open one with key="
    )


def read_members(
    table: NativeTable, choice: NativeChoice, wanted: list[str] | None, dropped: Collection[str]
) -> list[Member]:
    """The chosen datasets that have any of the `wanted` variables."""
    datasets = [choice[index] for index in range(len(choice))]
    rows = _read_rows(table, [row for _, own in datasets for row in own], wanted, dropped)
    members = []
    for key, numbers in datasets:
        own = [next(rows) for _ in numbers]
        if wanted is not None and not own[0].variables:
            continue
        if key is not None and (len(own) > 1 or own[0].position):
            members.append(_joined(repr(key), own))
        else:
            label = f"dataset {own[0].number}" if key is None else repr(key)
            piece = Piece(own[0].number, {}, own[0].variables)
            members.append(Member(label, [piece], own[0].sizes, own[0].coords))
    return members


def _read_rows(
    table: NativeTable, numbers: list[int], wanted: list[str] | None, dropped: Collection[str]
) -> Iterator[_Row]:
    rows, texts, stored = read_outlines(table, numbers, wanted)
    forms = []
    for text in texts:
        listed = json.loads(text)
        variables = {own["name"]: _outline(own) for own in listed if own["name"] not in dropped}
        sizes = {
            dim: size
            for own in variables.values()
            for dim, size in zip(own.dims, own.shape, strict=True)
        }
        forms.append((variables, sizes, [own["name"] for own in listed if own["is_coordinate"]]))
    arrays: dict[int, Array] = {}
    for number, (form, coordinates, position) in zip(numbers, rows, strict=True):
        variables, sizes, names = forms[form]
        coords = {}
        for name, at in zip(names, coordinates, strict=True):
            if name in variables:
                if at not in arrays:
                    arrays[at] = _coordinate(variables[name], stored[at])
                coords[name] = arrays[at]
        yield _Row(number, dict(position), variables, sizes, coords)


def _outline(listed: dict[str, Any]) -> Outline:
    if listed["dtype"] is None:
        raise LanceNdError(
            f"NumPy has no type for the values of {listed['name']!r}; leave it out with variables="
        )
    fills = np.ravel(tagged_json.decode(listed["fill"]))
    return Outline(
        listed["name"],
        listed["columns"],
        tuple(listed["dims"]),
        tuple(listed["shape"]),
        tagged_json.decode_dtype(listed["dtype"]),
        listed["is_coordinate"],
        listed["is_plain"],
        listed["is_direct"],
        fills[0] if fills.size else None,
        tagged_json.decode(listed["unmasked"]),
        listed["units"],
        listed["calendar"],
    )


def _coordinate(outline: Outline, restored: tuple[Any, ...]) -> Array:
    _, _, shape, values, is_rounded, *_ = restored
    if outline.is_plain:
        return filled(values)
    return np.asarray(restore_values(values, outline.dtype, shape, is_rounded, None))


def _joined(label: str, rows: Sequence[_Row]) -> Member:
    """The dataset of which `rows` are the chunks."""
    try:
        totals = whole_sizes([row.position for row in rows], [row.sizes for row in rows])
    except LanceNdError as error:
        raise LanceNdError(f"{label}: {error}") from None
    sizes = {dim: totals.get(dim, size) for dim, size in rows[0].sizes.items()}
    pieces = [
        Piece(row.number, {dim: at for dim, (at, _) in row.position.items()}, row.variables)
        for row in rows
    ]
    coords = dict(rows[0].coords)
    for name in coords:
        dims = rows[0].variables[name].dims
        if totals.keys().isdisjoint(dims):
            continue
        dtype = np.result_type(*{row.coords[name].dtype for row in rows})
        coords[name] = whole = np.empty([sizes[dim] for dim in dims], dtype)
        for row, piece in zip(rows, pieces, strict=True):
            starts = [piece.starts.get(dim, 0) for dim in dims]
            whole[tuple(map(slice, starts, np.add(starts, row.coords[name].shape)))] = row.coords[
                name
            ]
    return Member(label, pieces, sizes, coords)
