"""The work of a worker: from files to rows, or to staged fragments."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import xarray as xr

from .._chunks import Chunk, sized_chunks
from .._lance_nd import LanceNdError, NativeWriter, NdRecordBatch, pack_rows
from .._settings import WriterSettings
from .._to_row import to_row
from .._undo import abort_on_error
from .files import Source
from .opening import opened

# About the most bytes of files, or of one file's chunks, that a task takes on.
TASK_BYTES = 64 << 20


class Refused(Exception):
    """The data cannot go into the table, but the run can go on."""


class Part(NamedTuple):
    """A file to read."""

    path: str
    source: Source
    #: None if the key is in an attribute.
    key: str | None
    #: The chunks to read, if an earlier task has read the first ones.
    span: range | None = None


class Piece(NamedTuple):
    """What came of a part."""

    part: Part
    key: str
    left_out: list[str]
    #: The dimensions of `chunks=` that the file has.
    chunk_dims: set[str]
    #: The parts of the same file that remain to be read.
    rest: list[Part]


@dataclass
class Parcel:
    """The result of one task."""

    pieces: list[Piece] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    #: The rows, with their keys and source records.
    packed: list[bytes] = field(default_factory=list)
    #: Fragments that hold the rows, which are then not sent.
    staged: bytes | None = None

    def write_to(self, writer: NativeWriter) -> None:
        try:
            if self.staged is not None:
                writer.adopt(self.staged)
            elif self.packed:
                writer.write_packed(self.packed)
        except LanceNdError as error:
            # After a storage failure this raises too, and ends the run.
            writer.write_rows([])
            raise Refused(str(error)) from error


@dataclass(frozen=True, repr=False)
class Reader:
    """A picklable function from parts to their parcel."""

    open_options: Mapping[str, Any]
    preprocess: Callable[[xr.Dataset], xr.Dataset] | None
    key_attribute: str | None
    chunks: Mapping[str, int]
    lossless: bool
    #: If given, rows are staged with these settings instead of being sent to the driver.
    staging: WriterSettings | None

    def __call__(self, parts: Sequence[Part]) -> Parcel:
        parcel = Parcel()
        rows: list[NdRecordBatch] = []
        origins: list[tuple[str, str]] = []
        for part in parts:
            try:
                piece, own = self._read(part, alone=len(parts) == 1)
            except Exception as error:
                parcel.failed[part.path] = describe(error)
            else:
                parcel.pieces.append(piece)
                rows += own
                origins += [(piece.key, part.source.record())] * len(own)
        try:
            parcel.packed = pack_rows(rows, origins)
        except LanceNdError as error:
            raise Refused(str(error)) from error
        rows.clear()
        if self.staging is None or not parcel.packed:
            return parcel
        with abort_on_error(NativeWriter(self.staging)) as writer:
            parcel.write_to(writer)
            return Parcel(parcel.pieces, parcel.failed, staged=writer.stage())

    def _read(self, part: Part, alone: bool) -> tuple[Piece, list[NdRecordBatch]]:
        with opened(part.source.path, self.open_options) as (dataset, left_out):
            if self.preprocess is not None:
                dataset = self.preprocess(dataset)
                if not isinstance(dataset, xr.Dataset):
                    raise Refused(f"preprocess returned {type(dataset).__name__}, not a Dataset")
            key = part.key if part.key is not None else self._key(dataset)
            chunk_dims = {dim for dim in self.chunks if dim in dataset.dims}
            chunks = sized_chunks(dataset, self.chunks)
            spans = [part.span] if part.span else _spans(chunks, split=alone)
            rows = [self._row(chunks[index]) for index in spans[0]]
        if part.source.has_changed():
            raise Refused("the file changed during the run")
        rest = [part._replace(key=key, span=span) for span in spans[1:]]
        return Piece(part, key, left_out, chunk_dims, rest), rows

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
