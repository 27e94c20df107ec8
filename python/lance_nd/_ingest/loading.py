"""The work of the driver: handing out files, and committing what comes back in order."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator

from .._write.undo import all_or_nothing
from .committing import Committer
from .plan import Plan, duplicate
from .pools import Pool, WorkerDied
from .reading import TASK_BYTES, Reader
from .tasks import FileResult, PendingFile, Refused, TaskResult

# Rows for the driver come from small tasks. Each task of a Dask worker makes a fragment.
FILES_PER_TASK = 32
FILES_PER_STAGED_TASK = 1000


@dataclasses.dataclass
class Loader:
    plan: Plan
    reader: Reader
    pool: Pool
    committer: Committer
    progress: Callable[[int], object]

    def load(self) -> None:
        self._run(self._tasks())

    def _tasks(self) -> Iterator[list[PendingFile]]:
        limit = FILES_PER_STAGED_TASK if self.reader.staging else FILES_PER_TASK
        share = math.ceil(len(self.plan.pending) / (2 * self.pool.size))
        limit = min(limit, share, self.committer.every)
        task: list[PendingFile] = []
        size = 0
        for file in self.plan.pending:
            if task and (len(task) == limit or size + file.source.size > TASK_BYTES):
                yield task
                task, size = [], 0
            task.append(file)
            size += file.source.size
        if task:
            yield task

    def _run(self, tasks: Iterable[list[PendingFile]]) -> None:
        for task, wait in self.pool.map(self.reader, tasks):
            try:
                self._store(wait())
            except (Refused, WorkerDied) as error:
                if len(task) > 1:
                    # Halving finds the guilty file and keeps the others together.
                    self._run([task[: len(task) // 2], task[len(task) // 2 :]])
                    continue
                self.plan.report.failed[task[0].path] = str(error)
            self.progress(len(task))
            self.committer.commit_if_due()

    def _store(self, result: TaskResult) -> None:
        writer = self.committer.writer
        with all_or_nothing(writer):
            # The write comes first so that undoing it removes the staged files too.
            result.write_to(writer)
            self._check_keys(result.read)
            rest = ([file] for done in result.read for file in done.rest)
            for _, wait in self.pool.map(self.reader, rest):
                more = wait()
                if more.failed:
                    raise Refused(*more.failed.values())
                more.write_to(writer)
        self.plan.report.failed |= result.failed
        for done in result.read:
            self.plan.count(done)
        self.committer.replace(done.key for done in result.read)

    def _check_keys(self, files: list[FileResult]) -> None:
        """Keys in attributes are known only now."""
        here: dict[str, str] = {}
        for done in files:
            path = done.file.path
            owner = min(here.setdefault(done.key, path), self.plan.owners.get(done.key, path))
            if owner != path:
                raise Refused(duplicate(done.key, owner))
