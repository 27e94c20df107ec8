"""Reading whole datasets, by key or by condition."""

import os
from collections.abc import Callable, Iterator, Sequence, Sized
from pathlib import PurePath
from typing import NamedTuple, TypeVar

import xarray as xr

from .._convert.from_row import to_grouped
from .._convert.groups import Grouped
from .._lance_nd import LanceNdError, NativeChoice, NativeTable, NdRecordBatch, Scanner, get_rows
from .._types import PathLike
from .reassemble import reassemble

_Found = TypeVar("_Found", bound=Sized)


class Loaded(NamedTuple):
    """A dataset with its groups, and the JSON of the layout of its file."""

    key: str | None
    grouped: Grouped
    layout: str | None


def loaded(key: str | None, rows: Sequence[NdRecordBatch]) -> Loaded:
    """The dataset of the rows with one key, or of one row without."""
    return Loaded(key, to_grouped(rows[0]) if key is None else reassemble(rows), rows[0]._layout())


def get_dataset(table: NativeTable, key: PathLike) -> xr.Dataset:
    """`Table.get`."""
    return reassemble(_rows(table, key)).root()


def get_tree(table: NativeTable, key: PathLike) -> "xr.DataTree":
    """`Table.get_tree`."""
    if not hasattr(xr, "DataTree"):
        raise LanceNdError("get_tree needs xarray 2024.10 or later")
    datasets = reassemble(_rows(table, key)).split()
    try:
        return xr.DataTree.from_dict({f"/{path}": own for path, own in datasets.items()})
    except ValueError as error:
        cause = str(error).partition(":")[0]
        raise LanceNdError(
            f"xarray cannot hold the groups of {key!r} in one DataTree, since {cause}; "
            "read a group with scan(project=['group/name']), or export the file"
        ) from error


def choice_of_key(table: NativeTable, key: PathLike) -> NativeChoice:
    """The dataset that `Table.get` would give, not yet read."""
    return _find(key, lambda name: NativeChoice.of_key(table, name))


def _rows(table: NativeTable, key: PathLike) -> list[NdRecordBatch]:
    return _find(key, lambda name: get_rows(table, name))


def _find(key: PathLike, look_up: Callable[[str], _Found]) -> _Found:
    for name in spellings(key):
        if len(found := look_up(name)):
            return found
    raise KeyError(key)


def spellings(key: PathLike) -> Iterator[str]:
    """The key as it is given and, if it is the path of a file, that file's default key."""
    name = os.fsdecode(key)
    yield name
    if _is_on_disk(name):
        yield os.path.realpath(name)


def _is_on_disk(path: str) -> bool:
    """Whether it is a file, or a member of one."""
    return os.path.lexists(path) or any(map(os.path.isfile, PurePath(path).parents))


def by_key_or_filter(
    table: NativeTable, keys: Sequence[str], filter: str | None
) -> Iterator[Loaded]:
    """The datasets with these keys, or else those that match a `filter` in Lance SQL."""
    table = table.thorough()
    if keys:
        for wanted in dict.fromkeys(keys):
            try:
                yield loaded(wanted, _rows(table, wanted))
            except KeyError:
                raise LanceNdError(f"no dataset has the key {wanted!r}") from None
        return
    scanner = Scanner(table, filter=filter, keys=True)
    ahead = scanner._next_with_key()
    while ahead is not None:
        key, rows = ahead[0], [ahead[1]]
        while (ahead := scanner._next_with_key()) and key is not None and ahead[0] == key:
            rows.append(ahead[1])
        # A filter may match only some of a file's chunks.
        yield loaded(key, rows if key is None or filter is None else _rows(table, key))
