"""Times the first query of a new process on real Argo files, against DuckDB's on their export."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import queries
from report import Result
from sizes import argo_copies

RUNS = 7
# DuckDB would import `pyarrow.dataset` during its first query.
PROGRAM = """import sys, time, duckdb, lance_nd, pyarrow.dataset
{before}
start = time.perf_counter()
{query}
print(1e3 * (time.perf_counter() - start))
"""
#: What each engine does before the clock starts, and then. Ours starts with its first query.
ENGINES = {
    "lance-nd": ("", "lance_nd.sql(sys.argv[1]).to_arrow()"),
    "DuckDB": ("", "duckdb.connect().sql(sys.argv[1]).to_arrow_table()"),
    "DuckDB, connected": ("duck = duckdb.connect()", "duck.sql(sys.argv[1]).to_arrow_table()"),
}


def milliseconds(engine: str, query: str) -> float:
    before, run = ENGINES[engine]
    program = PROGRAM.format(before=before, query=run)
    return float(subprocess.check_output([sys.executable, "-c", program, query]))


def compare(table: Path, export: Path) -> Iterator[Result]:
    sources = dict.fromkeys(ENGINES, f"'{export}'") | {"lance-nd": f"nd_points('{table}', 'TEMP')"}
    for name, query in queries.ARGO.items():
        runs = [
            [milliseconds(engine, query.format(t=source)) for engine, source in sources.items()]
            for _ in range(RUNS)
        ]
        ours, started, connected = map(statistics.median, zip(*runs, strict=True))
        work = f"`{name}` as a process's first query"
        yield Result(work, ours, "DuckDB", started, "ms", 1)
        yield Result(work, ours, "DuckDB, connected", connected, "ms")


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    """The archive has one size, so `scale` changes nothing."""
    if argo := argo_copies(workdir):
        yield from compare(argo.table, argo.parquet)
