"""What the native run asks of Python: keys, workers that have xarray, and a progress bar."""

import contextlib
import multiprocessing
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .._lance_nd import LanceNdError
from .._write.settings import WriterSettings
from .options import Reading
from .pools import DaskPool, Pool, ProcessPool, WorkerDied, run_or_die
from .reading import Answer, Job


class Host(contextlib.ExitStack):
    """It starts processes only when a file needs them, and ends them with its block."""

    def __init__(
        self,
        reading: Reading,
        settings: WriterSettings,
        workers: int | None,
        client: Any,
        progress: bool | None,
    ) -> None:
        super().__init__()
        self.cluster = None if client is None else DaskPool(client)
        staging = None if client is None else settings.for_worker()
        self._job = partial(Job, reading=reading, staging=staging)
        self._workers = workers
        self._files = 1
        self._processes: ProcessPool | None = None
        self._hide = None if progress is None else not progress
        self._bar: tqdm[Any] | None = None

    def submit(self, task: bytes, is_risky: bool, patience: float | None) -> Callable[[], Answer]:
        """Start a task, and return a function that waits for it."""
        pool = self._pool(is_risky)
        job: Callable[[], Answer] = self._job(task)
        if patience is not None and pool is self._processes:
            job = partial(run_or_die, job, patience)
        return partial(_answer, pool.submit(job))

    def _pool(self, is_risky: bool) -> Pool:
        if self.cluster is not None:
            return self.cluster
        # A daemon, such as a worker of Dask or of multiprocessing, may have no children.
        if self._workers == 1 and (not is_risky or multiprocessing.current_process().daemon):
            return Pool()
        if self._processes is None:
            pool = ProcessPool(self._workers, self._files)
            self._processes = self.enter_context(contextlib.closing(pool))
        return self._processes

    def progress(self, done: int, total: int) -> None:
        self._files = total
        if self._bar is None and total:
            self._bar = self.enter_context(tqdm(total=total, unit="file", disable=self._hide))
        if self._bar is not None:
            self._bar.update(done - self._bar.n)


def _answer(wait: Callable[[], Answer]) -> Answer:
    try:
        return wait()
    except WorkerDied as error:
        return str(error)


def key_of(function: Callable[[Path], object], path: str) -> str | None:
    """The key that a user's function gives. For a URI, it sees `/bucket/and/the/rest`."""
    key = function(Path(path if os.path.isabs(path) else path.partition(":/")[2]))
    if isinstance(key, os.PathLike):
        key = os.fsdecode(key)
    if key is not None and not isinstance(key, str):
        raise LanceNdError(f"a key must be a non-empty str, not {key!r}")
    try:
        return key and key.encode().decode()
    except UnicodeEncodeError:
        raise LanceNdError(f"the key {key!r} is not valid Unicode") from None
