"""One variable of one grid: where its rows lie, and how some of its cells are read."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xarray.core.dtypes import maybe_promote

from ..._convert.arrays import Array
from ..._convert.from_row import to_grouped
from ..._lance_nd import NativeTable, read_boxes, read_rows
from .grid import Grid
from .members import Outline

Positions = NDArray[np.intp]

# The most cells that are held beside the result, unless one row has more.
_CELLS_AT_ONCE = 1 << 23


class _Tile(NamedTuple):
    row: int
    outline: Outline
    label: str


class _Part(NamedTuple):
    """What is wanted of one row."""

    tile: _Tile
    #: Where it goes in the result.
    target: tuple[slice, ...]
    #: Along each dimension of the stored variable; None for all.
    picks: list[Positions | None]
    shape: list[int]


class Layer:
    """The rows of a variable, each of which fills a box of the grid."""

    def __init__(self, grid: Grid, name: str, lookups: Mapping[str, Positions]) -> None:
        """`lookups` has the grid's position for each of the view, or -1, where these differ."""
        added, own = grid.added_dims(name), grid.outline(name).dims
        self.dims = (*added, *own)
        self._added = len(added)
        self._lookups = [lookups.get(dim) for dim in self.dims]
        boxes: dict[tuple[int, ...], tuple[_Tile, list[int]]] = {}
        for starts, member in grid.members:
            origin = dict(zip(grid.dims, starts, strict=True))
            for piece in member.pieces if name in member.variables else ():
                start = [origin[dim] for dim in added]
                start += [origin.get(dim, 0) + piece.starts.get(dim, 0) for dim in own]
                # Rows repeat what lacks the dimensions along which they lie.
                if tuple(start) not in boxes:
                    outline = piece.variables[name]
                    shape = [*(member.sizes[dim] for dim in added), *outline.shape]
                    boxes[tuple(start)] = _Tile(piece.row, outline, member.label), shape
        corners = sorted(boxes)
        self._tiles = [boxes[start][0] for start in corners]
        table = len(corners), len(self.dims)
        self._starts = np.array(corners, np.intp).reshape(table)
        self._sizes = np.array([boxes[start][1] for start in corners], np.intp).reshape(table)
        self._longest = int(self._sizes[:, :1].max(initial=0))
        cells = sum(math.prod(shape) for _, shape in boxes.values())
        self.has_gaps = cells < math.prod(grid.sizes[dim] for dim in self.dims) or any(
            (lookup < 0).any() for lookup in self._lookups if lookup is not None
        )
        dtype = np.result_type(*{tile.outline.dtype for tile in self._tiles})
        self.dtype: np.dtype[Any] = maybe_promote(dtype)[0] if self.has_gaps else dtype

    def edges(self, axis: int) -> Positions:
        """The positions of the view, after the first, at which another row begins."""
        starts, lookup = np.unique(self._starts[:, axis]), self._lookups[axis]
        if lookup is None:
            return starts[starts > 0]
        return np.flatnonzero(np.diff(np.searchsorted(starts, lookup, "right"))) + 1

    def holder(self, cell: Sequence[int]) -> str:
        """What a message calls the dataset with this cell of the view."""
        wanted = self._in_grid([np.array([at]) for at in cell])
        return next(self._parts(wanted)).tile.label

    def read(self, table: NativeTable, key: Sequence[Positions]) -> Array:
        """The cells at these positions of the view, along each dimension."""
        wanted, orders = self._in_grid(key), {}
        for axis, own in enumerate(wanted):
            if (own[1:] <= own[:-1]).any():
                wanted[axis], orders[axis] = np.unique(own, return_inverse=True)
        result = np.empty([len(own) for own in wanted], self.dtype)
        if self.has_gaps:
            result[...] = maybe_promote(self.dtype)[1]
        by_columns = defaultdict(list)
        for part in sorted(self._parts(wanted), key=lambda it: it.tile.row) if result.size else ():
            by_columns[part.tile.outline.is_direct, tuple(part.tile.outline.columns)].append(part)
        for (is_direct, columns), parts in by_columns.items():
            found = _direct(table, parts) if is_direct else _restored(table, parts, list(columns))
            for part, (values, mask) in zip(parts, found, strict=True):
                _place(
                    result[part.target] if part.target else result, values, mask, part.tile.outline
                )
        for axis, order in orders.items():
            result = result.take(order, axis)
        return result

    def _in_grid(self, key: Sequence[Positions]) -> list[Positions]:
        pairs = zip(key, self._lookups, strict=True)
        return [own if lookup is None else lookup[own] for own, lookup in pairs]

    def _parts(self, wanted: Sequence[Positions]) -> Iterator[_Part]:
        """`wanted` ascend, and none is empty."""
        first, last = 0, len(self._tiles)
        if wanted:
            ends = [wanted[0][0] - self._longest + 1, wanted[0][-1] + 1]
            first, last = np.searchsorted(self._starts[:, 0], ends)
        starts, sizes = self._starts[first:last], self._sizes[first:last]
        lows, highs = np.empty_like(starts), np.empty_like(starts)
        for axis, own in enumerate(wanted):
            lows[:, axis] = np.searchsorted(own, starts[:, axis])
            highs[:, axis] = np.searchsorted(own, starts[:, axis] + sizes[:, axis])
        hits = np.flatnonzero((highs > lows).all(axis=1))
        columns = (own[hits].tolist() for own in (starts, sizes, lows, highs))
        for at, start, size, low, high in zip(hits.tolist(), *columns, strict=True):
            axes = range(self._added, len(wanted))
            shape = [high[axis] - low[axis] for axis in axes]
            picks = [
                None if count == size[axis] else wanted[axis][low[axis] : high[axis]] - start[axis]
                for axis, count in zip(axes, shape, strict=True)
            ]
            yield _Part(self._tiles[first + at], tuple(map(slice, low, high)), picks, shape)


def _direct(table: NativeTable, parts: Sequence[_Part]) -> Iterator[tuple[Array, Array | None]]:
    """The stored elements of each part, and which of them are null."""
    end = 0
    while end < len(parts):
        start, cells = end, 0
        while end < len(parts) and cells < _CELLS_AT_ONCE:
            cells += math.prod(parts[end].shape)
            end += 1
        boxes = [(part.tile.row, _axes(part)) for part in parts[start:end]]
        data, mask = read_boxes(table, parts[0].tile.outline.columns[0], boxes)._data_and_mask()
        for part in parts[start:end]:
            count = math.prod(part.shape)
            yield (
                data[:count].reshape(part.shape),
                (None if mask is None else mask[:count].reshape(part.shape)),
            )
            data, mask = data[count:], None if mask is None else mask[count:]


def _axes(part: _Part) -> list[tuple[int, bytes | None]]:
    picks = (None if own is None else own.astype(np.uint32).tobytes() for own in part.picks)
    return list(zip(part.tile.outline.shape, picks, strict=True))


def _restored(
    table: NativeTable, parts: Sequence[_Part], columns: list[str]
) -> Iterator[tuple[Array, None]]:
    """The elements of each part, for which its variable is read whole."""
    rows = read_rows(table, [part.tile.row for part in parts], columns)
    for part, row in zip(parts, rows, strict=True):
        (variable,) = to_grouped(row).flat.variables.values()
        values = np.asarray(variable.values)
        for axis, picks in enumerate(part.picks):
            values = values if picks is None else values.take(picks, axis)
        yield values, None


def _place(target: Array, values: Array, mask: Array | None, outline: Outline) -> None:
    target[...] = values
    if mask is not None and mask.any():
        fill = maybe_promote(target.dtype)[1] if outline.fill is None else outline.fill
        np.copyto(target, fill, casting="unsafe", where=mask)
    if outline.unmasked is not None and outline.dtype.kind in "iu" and target.dtype.kind == "f":
        np.copyto(target, np.nan, where=np.isin(values, outline.unmasked))
