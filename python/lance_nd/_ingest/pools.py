"""The places where xarray reads files: this process, worker processes or a Dask cluster."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any, TypeVar

import loky

Result = TypeVar("Result")


class WorkerDied(Exception):
    """A task ended the process that ran it, as a damaged file can do inside HDF5."""

    def __str__(self) -> str:
        return "the worker that read this file crashed or was killed"


class Pool:
    """Runs tasks in this process, one at a time. The subclasses run them elsewhere."""

    size = 1

    def submit(self, task: Callable[[], Result]) -> Callable[[], Result]:
        """Start a task, and return a function that waits for its result."""
        return task

    def close(self) -> None:
        """Give up the tasks that are still running."""


class ProcessPool(Pool):
    """loky's workers do not import the main script, and they take lambdas."""

    def __init__(self, size: int | None, most: int) -> None:
        self.size = min(size or loky.cpu_count(), most)
        self._executor = _start(self.size)

    def submit(self, task: Callable[[], Result]) -> Callable[[], Result]:
        try:
            future = self._executor.submit(task)
        except BrokenExecutor:
            self.close()
            self._executor = _start(self.size)
            future = self._executor.submit(task)
        return partial(_result, future, task)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


def run_or_die(task: Callable[[], Result], seconds: float) -> Result:
    """Ends the process after so much processor time. Python cannot interrupt a loop in C."""
    if not hasattr(signal, "setitimer"):
        return task()
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return task()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _result(future: Any, task: Callable[[], Result]) -> Result:
    result: Result
    try:
        result = future.result()
    except loky.process_executor.TerminatedWorkerError:
        # One death fails all tasks of an executor. Only a run alone shows the guilty one.
        alone = _start(1)
        try:
            result = alone.submit(task).result()
        except loky.process_executor.TerminatedWorkerError as error:
            raise WorkerDied from error
        finally:
            alone.shutdown(kill_workers=True)
    return result


def _start(size: int) -> Any:
    return loky.ProcessPoolExecutor(
        size,
        initializer=_prepare_worker,
        initargs=(os.getpid(),),
        env={"LANCE_ND_ALLOW_DEBUG": "1", "OPENBLAS_NUM_THREADS": "1"},
    )


def _prepare_worker(driver: int) -> None:
    def leave_with_driver() -> None:
        while os.getppid() == driver:
            time.sleep(1)
        os._exit(1)

    # Ctrl-C reaches the whole process group; the driver ends its workers itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=leave_with_driver, daemon=True).start()
    # Loading xarray must not count against the time of a first task.
    from . import opened_file  # noqa: F401

    # xarray makes many short-lived objects, and each collection would walk all loaded modules.
    gc.freeze()
    gc.set_threshold(50_000)


class DaskPool(Pool):
    def __init__(self, client: Any) -> None:
        self._client = client
        self.size = max(1, sum(self._client.nthreads().values()))

    def submit(self, task: Callable[[], Result]) -> Callable[[], Result]:
        from distributed import KilledWorker

        # Dask cancels the task when the last reference to its future goes.
        future = self._client.submit(task, pure=False)

        def wait() -> Result:
            try:
                result: Result = future.result()
            except KilledWorker as error:
                raise WorkerDied from error
            return result

        return wait
