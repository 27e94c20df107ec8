"""Real child processes for the tests of races and crashes."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

# Children come from a server that has imported the package without using it, so they start fast.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["lance_nd", "pytest", "netCDF4"])


def in_processes(*calls):
    """Run each `(function, *arguments)` in a process of its own, and return the results."""
    with ProcessPoolExecutor(len(calls), mp_context=CONTEXT) as pool:
        futures = [pool.submit(*call) for call in calls]
        return [future.result() for future in futures]


def in_process(function, *arguments):
    return in_processes((function, *arguments))[0]
