"""Writing the chunks of a dataset on the workers of a Dask cluster."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import xarray as xr
from dask.delayed import delayed

from .._lance_nd import NativeWriter
from .chunks import Chunk
from .settings import WriterSettings
from .to_row import RowRules
from .undo import abort_on_error

# A task holds its chunks in memory and stages at least one fragment.
TASK_BYTES = 128 << 20


def write_chunks(
    client: Any,
    writer: NativeWriter,
    settings: WriterSettings,
    rules: RowRules,
    chunks: Iterable[Chunk],
) -> None:
    """Have the workers stage fragments, and give them to `writer` in the order of `chunks`.

    Only descriptions of files come back. A task that runs twice stages its files twice, under
    other names, and only one of its results is adopted.
    """
    # `traverse=False` and `pure=False` keep the credentials out of task names.
    remote = delayed((settings.for_worker(), rules), pure=False, traverse=False)
    stage = delayed(_stage, pure=False)
    threads = max(1, sum(client.nthreads().values()))
    tasks = []
    for group in _groups(list(chunks), threads, settings.target_fragment_bytes or TASK_BYTES):
        bare = [chunk._replace(dataset=xr.Dataset()) for chunk in group]
        datasets = [chunk.dataset for chunk in group]
        tasks.append(stage(remote, delayed(bare, pure=False, traverse=False), *datasets))
    futures = client.compute(tasks)
    try:
        for future in futures:
            writer.adopt(future.result())
    finally:
        client.cancel(futures)


def _groups(chunks: list[Chunk], threads: int, max_bytes: int) -> Iterator[list[Chunk]]:
    """Runs of consecutive chunks: at least one for each thread, if there are enough."""
    largest = max((chunk.dataset.nbytes for chunk in chunks), default=0)
    length = max(1, min(math.ceil(len(chunks) / threads), max_bytes // max(1, largest)))
    for start in range(0, len(chunks), length):
        yield chunks[start : start + length]


def _stage(
    remote: tuple[WriterSettings, RowRules], chunks: list[Chunk], *computed: xr.Dataset
) -> bytes:
    settings, rules = remote
    with abort_on_error(NativeWriter(settings)) as writer:
        pairs = zip(chunks, computed, strict=True)
        rows = [rules.row(chunk._replace(dataset=dataset)) for chunk, dataset in pairs]
        writer.write_rows(rows, False, rules.origin)
        return writer.stage()
