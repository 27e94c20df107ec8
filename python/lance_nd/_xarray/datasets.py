"""Reading whole datasets, by key or by condition."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import xarray as xr

from .._convert.from_row import to_grouped
from .._convert.groups import Grouped
from .._lance_nd import LanceNdError, NativeTable, NdRecordBatch, Scanner
from .._types import PathLike
from .keys import rows_of_key
from .reassemble import reassemble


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
    return reassemble(rows_of_key(table, key)).root()


def get_tree(table: NativeTable, key: PathLike) -> xr.DataTree:
    """`Table.get_tree`."""
    datasets = reassemble(rows_of_key(table, key)).split()
    try:
        return xr.DataTree.from_dict({f"/{path}": own for path, own in datasets.items()})
    except ValueError as error:
        cause = str(error).partition(":")[0]
        raise LanceNdError(
            f"xarray cannot hold the groups of {key!r} in one DataTree, since {cause}; "
            "read a group with scan(project=['group/name']), or export the file"
        ) from error


def by_key_or_filter(
    table: NativeTable, keys: Sequence[str], filter: str | None
) -> Iterator[Loaded]:
    """The datasets with these keys, or else those that match a `filter` in Lance SQL."""
    table = table.thorough()
    if keys:
        for wanted in dict.fromkeys(keys):
            try:
                yield loaded(wanted, rows_of_key(table, wanted))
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
        yield loaded(key, rows if key is None or filter is None else rows_of_key(table, key))
