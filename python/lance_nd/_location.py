"""Where a table is, in the form that the native module takes."""

import os
from collections.abc import Mapping

from ._types import PathLike, StorageOptions


def location(uri: PathLike, storage_options: StorageOptions | None) -> tuple[str, dict[str, str]]:
    """Check a URI and its storage options. No message shows an option's value."""
    return os.fsdecode(uri), storage("storage_options", storage_options)


def storage(argument: str, storage_options: StorageOptions | None) -> dict[str, str]:
    """Check the storage options that were given as `argument`."""
    if not isinstance(storage_options, Mapping | None):
        raise TypeError(f"{argument} must be a dict, not {type(storage_options).__name__}")
    options = {}
    for key, value in (storage_options or {}).items():
        if not isinstance(value, str | int):
            raise TypeError(f"the storage option {key!r} must be a str, not {type(value).__name__}")
        options[key] = value if isinstance(value, str) else str(value).lower()
    return options
