"""Reading whole datasets, by key or by condition."""

import os
from collections.abc import Iterator, Sequence

import xarray as xr

from .._lance_nd import LanceNdError, NativeTable, Scanner, get_rows
from .._types import PathLike
from .reassemble import reassemble

Keyed = tuple[str | None, xr.Dataset]


def get_dataset(table: NativeTable, key: PathLike) -> xr.Dataset:
    """`Table.get`."""
    name = os.fsdecode(key)
    rows = get_rows(table, name)
    if not rows and os.path.lexists(name):
        rows = get_rows(table, os.path.realpath(name))
    if not rows:
        raise KeyError(key)
    return reassemble(rows)


def keyed_datasets(table: NativeTable, keys: Sequence[str], filter: str | None) -> Iterator[Keyed]:
    """The datasets of the given keys, or else all that match `filter`, each with its key."""
    table = table.thorough()
    if keys:
        for wanted in dict.fromkeys(keys):
            try:
                yield wanted, get_dataset(table, wanted)
            except KeyError:
                raise LanceNdError(f"no dataset has the key {wanted!r}") from None
        return
    scanner = Scanner(table, filter=filter, keys=True)
    ahead = scanner._next_with_key()
    while ahead is not None:
        key, rows = ahead[0], [ahead[1]]
        while (ahead := scanner._next_with_key()) and key is not None and ahead[0] == key:
            rows.append(ahead[1])
        if key is None:
            yield key, rows[0].to_xarray()
        else:
            # A filter may match only some of a file's chunks.
            yield key, reassemble(rows) if filter is None else get_dataset(table, key)
