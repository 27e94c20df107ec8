"""The work of a worker."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _lance_nd
from .._write.settings import WriterSettings
from .options import Reading

if TYPE_CHECKING:
    from .opened_file import OpenedFile

# About the most bytes of values that a task takes on.
TASK_BYTES = _lance_nd.TASK_BYTES

Answer = list[bytes] | str
"""What a task comes to: bytes for the native driver, or why its files have failed."""


@dataclass(frozen=True, repr=False)
class Job:
    """A task that can be pickled. It holds storage options, so it does not print."""

    task: bytes
    reading: Reading
    #: If given, rows are staged with these settings instead of being sent to the driver.
    staging: WriterSettings | None

    def __call__(self) -> Answer:
        return _lance_nd.read_task(self.task, self._open, self.staging)

    def _open(self, path: str, source: str) -> OpenedFile:
        from .opened_file import OpenedFile

        return OpenedFile(self.reading, path, source)
