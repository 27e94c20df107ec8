"""The options of a run that only xarray's reading needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._deferred import xr


@dataclass(frozen=True)
class Reading:
    """How xarray is to read the files that go to it."""

    open_options: Mapping[str, Any]
    preprocess: Callable[[xr.Dataset], xr.Dataset] | None
    chunks: Mapping[str, int]
    lossless: bool
    valid_range: bool

    def decodes(self, option: str) -> bool:
        """Whether the open options leave this step of decoding on for all variables."""
        values = [self.open_options.get("decode_cf"), given := self.open_options.get(option)]
        values += given.values() if isinstance(given, Mapping) else []
        return not any(value is False for value in values)
