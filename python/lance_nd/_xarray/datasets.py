"""Reading whole datasets, by key or by condition."""

import os
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import xarray as xr

from .._lance_nd import LanceNdError, NativeTable, NdRecordBatch, Scanner, get_rows
from .._types import PathLike
from .reassemble import reassemble

Keyed = tuple[str | None, list[NdRecordBatch]]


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


def _rows(table: NativeTable, key: PathLike) -> list[NdRecordBatch]:
    name = os.fsdecode(key)
    rows = get_rows(table, name)
    if not rows and _is_on_disk(name):
        rows = get_rows(table, os.path.realpath(name))
    if not rows:
        raise KeyError(key)
    return rows


def _is_on_disk(path: str) -> bool:
    """Whether it is a file, or a member of one."""
    return os.path.lexists(path) or any(map(os.path.isfile, PurePath(path).parents))


def keyed_rows(table: NativeTable, keys: Sequence[str], filter: str | None) -> Iterator[Keyed]:
    """The rows of each of the given keys, or else of each dataset that matches `filter`."""
    table = table.thorough()
    if keys:
        for wanted in dict.fromkeys(keys):
            try:
                yield wanted, _rows(table, wanted)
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
        yield key, rows if key is None or filter is None else _rows(table, key)
