"""Times whole processes that do next to nothing, against one that only imports xarray."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from report import Result, medians

COMMANDS = {
    "`import lance_nd`": ["-c", "import lance_nd"],
    "`lance-nd --help`": ["-m", "lance_nd", "--help"],
    "`lance-nd sql -c 'SELECT 1'`": ["-m", "lance_nd", "sql", "-c", "SELECT 1"],
}
PEER = "`import xarray`"


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    run = partial(subprocess.run, cwd=workdir, capture_output=True, check=True)
    commands = COMMANDS | {PEER: ["-c", "import xarray"]}
    works = {name: partial(run, [sys.executable, *words]) for name, words in commands.items()}
    times = medians(works, runs=15)
    for work in COMMANDS:
        yield Result(work, times[work], PEER, times[PEER], "ms", 0.3)
