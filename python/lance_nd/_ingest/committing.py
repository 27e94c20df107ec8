"""Committing the rows of a run at intervals."""

import dataclasses
import time
from collections.abc import Iterable

from .._lance_nd import NativeTable, NativeWriter
from .._write.settings import WriterSettings


class Committer:
    """The writer of a run, which is replaced by a new one after each commit."""

    def __init__(self, settings: WriterSettings, every: int, seconds: float) -> None:
        self.writer = NativeWriter(settings)
        self.every = every
        self._seconds = seconds
        self._next = dataclasses.replace(settings, mode="append")
        self._keys: list[str] = []
        self._since = time.monotonic()

    def replace(self, keys: Iterable[str]) -> None:
        """Have the next commit remove the rows that the table has under these keys."""
        self._keys += keys

    def commit_if_due(self) -> None:
        late = time.monotonic() - self._since >= self._seconds
        if self._keys and (late or len(self._keys) >= self.every):
            self.finish({})
            self.writer = NativeWriter(self._next)

    def finish(self, missing: dict[str, str]) -> NativeTable | None:
        """Commit, if there is anything to. A `missing` key goes only if it still has that source.

        Another run may have stored a file under it since this one began.
        """
        keys, table = self._keys, None
        if keys or missing:
            # New keys too: another run may have added them.
            self.writer.remove_keys(keys)
            self.writer.remove_sources(list(missing.items()))
            table = self.writer.finish()
        else:
            self.writer.abort()
        self._keys, self._since = [], time.monotonic()
        return table
