"""What the driver sends to a worker, and what it gets back. A task is a list of files."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .._lance_nd import LanceNdError, NativeWriter
from .source import Source


class Refused(Exception):
    """The data cannot go into the table, but the run can go on."""


class PendingFile(NamedTuple):
    """A file to read."""

    path: str
    source: Source
    #: None if the key is in an attribute.
    key: str | None
    #: The chunks to read, if an earlier task has read the first ones.
    span: range | None = None


class FileResult(NamedTuple):
    """What came of a file that was read."""

    file: PendingFile
    key: str
    left_out: list[str]
    #: The dimensions of `chunks=` that the file has.
    chunk_dims: set[str]
    #: The spans of the same file that remain to be read.
    rest: list[PendingFile]


@dataclass
class TaskResult:
    """The result of one task."""

    read: list[FileResult] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    #: The rows, with their keys and sources.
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
