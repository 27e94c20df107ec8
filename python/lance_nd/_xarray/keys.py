"""Finding a dataset by its key, or by any path to its file."""

import os
from collections.abc import Callable, Iterator, Sized
from pathlib import PurePath
from typing import TypeVar

from .._lance_nd import NativeChoice, NativeTable, NdRecordBatch, get_rows
from .._types import PathLike

_Found = TypeVar("_Found", bound=Sized)


def choice_of_key(table: NativeTable, key: PathLike) -> NativeChoice:
    """The dataset that `Table.get` would give, not yet read."""
    return _find(key, lambda name: NativeChoice.of_key(table, name))


def rows_of_key(table: NativeTable, key: PathLike) -> list[NdRecordBatch]:
    """The row of a dataset, or those of its chunks."""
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
