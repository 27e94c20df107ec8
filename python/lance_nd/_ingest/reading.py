"""The work of a worker: from files to rows, or to staged fragments."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import xarray as xr

from .._lance_nd import LanceNdError, NativeWriter, NdRecordBatch, pack_rows
from .._write.chunks import Chunk, sized_chunks
from .._write.settings import WriterSettings
from .._write.to_row import to_row
from .._write.undo import abort_on_error
from .opening import opened
from .tasks import FileResult, PendingFile, Refused, TaskResult

# About the most bytes of files, or of one file's chunks, that a task takes on.
TASK_BYTES = 64 << 20


@dataclass(frozen=True, repr=False)
class Reader:
    """A picklable function from a task to its result."""

    open_options: Mapping[str, Any]
    preprocess: Callable[[xr.Dataset], xr.Dataset] | None
    key_attribute: str | None
    chunks: Mapping[str, int]
    lossless: bool
    #: If given, rows are staged with these settings instead of being sent to the driver.
    staging: WriterSettings | None

    def __call__(self, files: Sequence[PendingFile]) -> TaskResult:
        result = TaskResult()
        rows: list[NdRecordBatch] = []
        origins: list[tuple[str, str]] = []
        for file in files:
            try:
                done, own = self._read(file, alone=len(files) == 1)
            except Exception as error:
                result.failed[file.path] = describe(error)
            else:
                result.read.append(done)
                rows += own
                origins += [(done.key, file.source.to_json())] * len(own)
        try:
            result.packed = pack_rows(rows, origins)
        except LanceNdError as error:
            raise Refused(str(error)) from error
        rows.clear()
        if self.staging is None or not result.packed:
            return result
        with abort_on_error(NativeWriter(self.staging)) as writer:
            result.write_to(writer)
            return TaskResult(result.read, result.failed, staged=writer.stage())

    def _read(self, file: PendingFile, alone: bool) -> tuple[FileResult, list[NdRecordBatch]]:
        with opened(file.source.path, self.open_options) as (dataset, left_out):
            if self.preprocess is not None:
                dataset = self.preprocess(dataset)
                if not isinstance(dataset, xr.Dataset):
                    raise Refused(f"preprocess returned {type(dataset).__name__}, not a Dataset")
            key = file.key if file.key is not None else self._key(dataset)
            chunk_dims = {dim for dim in self.chunks if dim in dataset.dims}
            chunks = sized_chunks(dataset, self.chunks)
            spans = [file.span] if file.span else _spans(chunks, split=alone)
            rows = [self._row(chunks[index]) for index in spans[0]]
        if file.source.has_changed():
            raise Refused("the file changed during the run")
        rest = [file._replace(key=key, span=span) for span in spans[1:]]
        return FileResult(file, key, left_out, chunk_dims, rest), rows

    def _row(self, chunk: Chunk) -> NdRecordBatch:
        # Until it is loaded, the type of a time variable is a guess from its first and last value.
        for variable in chunk.dataset.variables.values():
            if variable.dtype.kind in "Mm":
                variable.load()
        return to_row(chunk, lossless=self.lossless)

    def _key(self, dataset: xr.Dataset) -> str:
        if self.key_attribute not in dataset.attrs:
            raise Refused(f"no global attribute {self.key_attribute!r} to take the key from")
        return checked_key(str(dataset.attrs[self.key_attribute]).strip())


def _spans(chunks: Sequence[Chunk], split: bool) -> list[range]:
    count = len(chunks)
    if count == 1 or not split:
        return [range(count)]
    step = max(1, TASK_BYTES // max(1, chunks[0].dataset.nbytes))
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def checked_key(key: object) -> str:
    if isinstance(key, os.PathLike):
        key = os.fsdecode(key)
    if not isinstance(key, str) or not key:
        raise Refused(f"a key must be a non-empty str, not {key!r}")
    try:
        key.encode()
    except UnicodeEncodeError:
        raise Refused(f"the key {key!r} is not valid Unicode") from None
    return key


def describe(error: Exception) -> str:
    """The message for `IngestReport.failed`."""
    if isinstance(error, Refused | LanceNdError):
        return str(error)
    return f"{type(error).__name__}: {error}"
