"""`xarray.open_dataset(..., engine="lance_nd")`"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from .._lance_nd import NativeChoice, NativeTable
from .._location import location
from .._types import PathLike, StorageOptions
from .keys import choice_of_key
from .lazy import lazy_dataset


class LanceNdBackend(BackendEntrypoint):
    """Opens the datasets of a table as one, as `lance_nd.Table.to_xarray` does."""

    description = "Open the datasets of a lance-nd table, combined by their coordinates"

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        is_path = isinstance(filename_or_obj, str | os.PathLike)
        return is_path and os.fsdecode(filename_or_obj).rstrip("/\\").endswith(".lance")

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        where: str | None = None,
        variables: str | Iterable[str] | None = None,
        key: PathLike | None = None,
        version: int | None = None,
        tag: str | None = None,
        storage_options: StorageOptions | None = None,
    ) -> xr.Dataset:
        table = getattr(filename_or_obj, "_native", filename_or_obj)
        if not isinstance(table, NativeTable):
            table = NativeTable(*location(table, storage_options))
        if version is not None and tag is not None:
            raise ValueError("give version or tag, not both")
        if key is not None and where is not None:
            raise ValueError("give key or where, not both")
        if version is not None:
            table = table.checkout(version)
        elif tag is not None:
            table = table.checkout_tag(tag)
        table = table.pinned()
        choice = NativeChoice(table, where, None) if key is None else choice_of_key(table, key)
        wanted = None if variables is None else _names(variables)
        return lazy_dataset(table, choice, wanted, set(_names(drop_variables or ())))


def _names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
