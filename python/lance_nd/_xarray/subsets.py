"""The datasets that match a condition, whole or trimmed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, islice

import numpy as np
import xarray as xr

from .._convert.from_row import to_grouped
from .._convert.groups import Grouped
from .._convert.links import geometry_links, links_of
from .._lance_nd import LanceNdError, NativeChoice, NativeTable, NdRecordBatch, read_rows
from .._types import Position
from .datasets import Loaded, loaded
from .reassemble import joined
from .trim import Untrimmable, trim


def subsets(
    table: NativeTable, where: str | None, anchor: str | None, failures: list[str] | None = None
) -> Iterator[Loaded]:
    """The condition is checked and run at once. The datasets are read as they are asked for.

    One that cannot be trimmed raises, unless there is a list of `failures` to add it to.
    """
    table = table.pinned().thorough()
    return _read(table, NativeChoice(table, where, anchor), anchor is not None, failures)


def _read(
    table: NativeTable, choice: NativeChoice, trims: bool, failures: list[str] | None
) -> Iterator[Loaded]:
    def is_cut(index: int) -> bool:
        return trims and len(choice[index][1]) > 1

    for are_cut, group in groupby(range(len(choice)), is_cut):
        indexes = list(group)
        numbers = [] if are_cut else [row for index in indexes for row in choice[index][1]]
        rows = read_rows(table, numbers)
        for index in indexes:
            key, own = choice[index]
            try:
                if are_cut:
                    found = _trimmed_chunks(table, key, own, *choice.cells(index))
                else:
                    found = loaded(key, list(islice(rows, len(own))))
                    found = _trimmed(found, choice.cells(index)[1]) if trims else found
            except LanceNdError as error:
                error.args = (f"{f'dataset {own[0]}' if key is None else repr(key)}: {error}",)
                if failures is None or not isinstance(error, Untrimmable):
                    raise
                failures.append(str(error))
            else:
                yield found


def _has_links(dataset: xr.Dataset) -> bool:
    """Whether the positions along one dimension may depend on those along another."""
    is_gathered = any("compress" in it.attrs for it in dataset.variables.values())
    return bool(is_gathered or links_of(dataset) or any(geometry_links(dataset)))


def _trimmed(whole: Loaded, kept: Mapping[str, Sequence[int]]) -> Loaded:
    flat, groups = whole.grouped
    return whole._replace(grouped=Grouped(trim(flat, kept), groups))


def _trimmed_chunks(
    table: NativeTable,
    key: str | None,
    numbers: list[int],
    listed: Sequence[Sequence[tuple[str, tuple[int, int]]]],
    matches: Mapping[str, Sequence[int]],
) -> Loaded:
    """Only the chunks with a part of the box are read, and each is trimmed on its own."""
    kept = {dim: np.unique(own) for dim, own in matches.items()}
    positions = list(map(dict, listed))
    cut = [dim for dim in positions[0] if dim in kept]
    starts = {dim: np.unique([own[dim][0] for own in positions if dim in own]) for dim in cut}
    wanted = {
        dim: set(starts[dim][np.searchsorted(starts[dim], kept[dim], "right") - 1]) for dim in cut
    }
    needed = [
        number
        for number, own in zip(numbers, positions, strict=True)
        if all(dim not in own or own[dim][0] in wanted[dim] for dim in cut)
    ]
    rows = read_rows(table, needed)
    first = next(rows)
    if _has_links(to_grouped(first).flat):
        return _trimmed(loaded(key, list(read_rows(table, numbers))), matches)

    def part(row: NdRecordBatch) -> tuple[Grouped, Position]:
        (flat, groups), position, own = to_grouped(row), dict(row._position()), dict(kept)
        for dim in position.keys() & kept.keys():
            start = position[dim][0]
            low, high = np.searchsorted(kept[dim], [start, start + flat.sizes[dim]]).tolist()
            own[dim], position[dim] = kept[dim][low:high] - start, (low, len(kept[dim]))
        return Grouped(trim(flat, own), groups), position

    return Loaded(key, joined(list(map(part, chain([first], rows)))), first._layout())
