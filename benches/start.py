"""Times whole processes that do next to nothing, against those of an earlier release."""

import os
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


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    """Without LANCE_ND_RELEASED, the other process only imports xarray."""
    run = partial(subprocess.run, cwd=workdir, capture_output=True, check=True)
    released = os.environ.get("LANCE_ND_RELEASED")
    for work, arguments in COMMANDS.items():
        ours = partial(run, [sys.executable, *arguments])
        if released:
            against, at_most = "the earlier release", 0.3
            theirs = partial(ours, env=os.environ | {"PYTHONPATH": released})
        else:
            against, at_most = "`import xarray`", None
            theirs = partial(run, [sys.executable, "-c", "import xarray"])
        times = medians({"ours": ours, "theirs": theirs}, runs=15)
        yield Result(work, times["ours"], against, times["theirs"], "ms", at_most)
