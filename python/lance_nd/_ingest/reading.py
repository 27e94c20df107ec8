"""The work of a worker, and xarray's part in it."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import xarray as xr

from .. import _lance_nd
from .._write.chunks import sized_chunks
from .._write.settings import WriterSettings
from .._write.to_row import to_row
from .opening import opened

# About the most bytes of values that a task takes on.
TASK_BYTES = _lance_nd.TASK_BYTES

Answer = list[bytes] | str
"""What a task comes to: bytes for the native driver, or why its files have failed."""


@dataclass(frozen=True)
class Reading:
    """How xarray is to read the files that go to it."""

    open_options: Mapping[str, Any]
    preprocess: Callable[[xr.Dataset], xr.Dataset] | None
    chunks: Mapping[str, int]
    lossless: bool


@dataclass(frozen=True, repr=False)
class Job:
    """A task that can be pickled. It holds storage options, so it does not print."""

    task: bytes
    reading: Reading
    #: If given, rows are staged with these settings instead of being sent to the driver.
    staging: WriterSettings | None

    def __call__(self) -> Answer:
        return _lance_nd.read_task(self.task, partial(OpenedFile, self.reading), self.staging)


class OpenedFile:
    """A file as xarray has opened it, for the native module to ask and then close."""

    def __init__(self, reading: Reading, path: str) -> None:
        with contextlib.ExitStack() as stack:
            dataset, self._left_out = stack.enter_context(opened(path, reading.open_options))
            if reading.preprocess is not None:
                dataset = reading.preprocess(dataset)
                if not isinstance(dataset, xr.Dataset):
                    kind = type(dataset).__name__
                    raise _lance_nd.LanceNdError(f"preprocess returned {kind}, not a Dataset")
            self._dataset, self._lossless = dataset, reading.lossless
            self._chunks = sized_chunks(dataset, reading.chunks)
            self.close = stack.pop_all().close

    def left_out(self) -> list[str]:
        return self._left_out

    def has_dimension(self, name: str) -> bool:
        return name in self._dataset.dims

    def attribute(self, name: str) -> str | None:
        return str(self._dataset.attrs[name]) if name in self._dataset.attrs else None

    def size(self) -> tuple[int, int]:
        """The number of chunks, and about what the row of the first takes."""
        first = self._chunks[0].dataset
        return len(self._chunks), min(first.nbytes + 2048 * len(first.variables), 2**63)

    def row(self, number: int) -> _lance_nd.NdRecordBatch:
        chunk = self._chunks[number]
        # Until it is loaded, the type of a time variable is a guess from its first and last value.
        for variable in chunk.dataset.variables.values():
            if variable.dtype.kind in "Mm":
                variable.load()
        return to_row(chunk, lossless=self._lossless)
