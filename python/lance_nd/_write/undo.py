"""Undoing the work of a native writer when a block of code fails."""

import contextlib
from collections.abc import Iterator

from .._lance_nd import LanceNdError, NativeWriter


@contextlib.contextmanager
def all_or_nothing(writer: NativeWriter) -> Iterator[None]:
    """Undo the writes of the block if it raises."""
    writer.savepoint()
    try:
        yield
    except BaseException:
        # A writer that cannot roll back has failed, and says so on its next call.
        with contextlib.suppress(LanceNdError):
            writer.rollback()
        raise
    writer.release()


@contextlib.contextmanager
def abort_on_error(writer: NativeWriter) -> Iterator[NativeWriter]:
    """Remove the writer's files if the block raises."""
    try:
        yield writer
    except BaseException:
        with contextlib.suppress(LanceNdError):
            writer.abort()
        raise
