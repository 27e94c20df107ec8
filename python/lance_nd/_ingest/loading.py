"""The work of the driver: handing out files, and committing what comes back in order."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator

from .._lance_nd import NativeTable, NativeWriter
from .._settings import WriterSettings
from .._undo import all_or_nothing
from .plan import Plan, duplicate
from .pools import Pool, WorkerDied
from .reading import TASK_BYTES, Parcel, Part, Piece, Reader, Refused

# Rows for the driver come in small parcels. Each parcel of a Dask worker is a fragment.
FILES_PER_TASK = 32
FILES_PER_STAGED_TASK = 1000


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


@dataclasses.dataclass
class Loader:
    plan: Plan
    reader: Reader
    pool: Pool
    committer: Committer
    progress: Callable[[int], object]

    def load(self) -> None:
        self._run(self._tasks())

    def _tasks(self) -> Iterator[list[Part]]:
        limit = FILES_PER_STAGED_TASK if self.reader.staging else FILES_PER_TASK
        share = math.ceil(len(self.plan.parts) / (2 * self.pool.size))
        limit = min(limit, share, self.committer.every)
        task: list[Part] = []
        size = 0
        for part in self.plan.parts:
            if task and (len(task) == limit or size + part.source.size > TASK_BYTES):
                yield task
                task, size = [], 0
            task.append(part)
            size += part.source.size
        if task:
            yield task

    def _run(self, tasks: Iterable[list[Part]]) -> None:
        for task, result in self.pool.map(self.reader, tasks):
            try:
                self._store(result())
            except (Refused, WorkerDied) as error:
                if len(task) > 1:
                    # Halving finds the guilty file and keeps the others together.
                    self._run([task[: len(task) // 2], task[len(task) // 2 :]])
                    continue
                self.plan.report.failed[task[0].path] = str(error)
            self.progress(len(task))
            self.committer.commit_if_due()

    def _store(self, parcel: Parcel) -> None:
        writer = self.committer.writer
        with all_or_nothing(writer):
            # The write comes first so that undoing it removes the staged files too.
            parcel.write_to(writer)
            self._check_keys(parcel.pieces)
            rest = ([part] for piece in parcel.pieces for part in piece.rest)
            for _, result in self.pool.map(self.reader, rest):
                more = result()
                if more.failed:
                    raise Refused(*more.failed.values())
                more.write_to(writer)
        self.plan.report.failed |= parcel.failed
        for piece in parcel.pieces:
            self.plan.count(piece)
        self.committer.replace(piece.key for piece in parcel.pieces)

    def _check_keys(self, pieces: list[Piece]) -> None:
        """Keys in attributes are known only now."""
        here: dict[str, str] = {}
        for piece in pieces:
            path = piece.part.path
            owner = min(here.setdefault(piece.key, path), self.plan.owners.get(piece.key, path))
            if owner != path:
                raise Refused(duplicate(piece.key, owner))
