"""The work of a worker."""

from dataclasses import dataclass
from functools import partial

from .. import _lance_nd
from .._write.settings import WriterSettings
from .opened_file import OpenedFile, Reading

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
        return _lance_nd.read_task(self.task, partial(OpenedFile, self.reading), self.staging)
