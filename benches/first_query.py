"""Times the first query of a new process on real Argo files, against DuckDB's on their export."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from report import Result
from sizes import argo

RUNS = 7
QUERIES = {
    "argo_box": """SELECT "JULD", "PRES", "TEMP" FROM {t} WHERE "LATITUDE" BETWEEN -20 AND 45
        AND "LONGITUDE" BETWEEN -60 AND 80 AND "PRES" BETWEEN 100 AND 200 AND "TEMP_QC" = '1'""",
    "argo_bins": """SELECT floor("PRES" / 128), avg("TEMP") FROM {t}
        WHERE "TEMP_QC" = '1' GROUP BY 1""",
    "argo_floats": 'SELECT "PLATFORM_NUMBER", avg("TEMP"), max("PRES") FROM {t} GROUP BY 1',
    "argo_one": """SELECT "JULD", "PRES", "TEMP", "PSAL" FROM {t}
        WHERE "PLATFORM_NUMBER" = '2901746'""",
    "argo_best": """SELECT avg(CASE
        WHEN "DATA_MODE" = 'R' THEN CASE WHEN "TEMP_QC" IN ('1', '2') THEN "TEMP" END
        WHEN "TEMP_ADJUSTED_QC" IN ('1', '2') THEN "TEMP_ADJUSTED" END)
        FROM {t} WHERE "POSITION_QC" IN ('1', '2', '5', '8')""",
}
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
    for name, query in QUERIES.items():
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
    if "LANCE_ND_ARGO" not in os.environ:
        print("Skipping the first query: set LANCE_ND_ARGO to a folder like a data centre's dac")
        return
    folder = workdir / "first_query"
    shutil.rmtree(folder, ignore_errors=True)
    argo(folder, os.environ["LANCE_ND_ARGO"])
    yield from compare(folder / "argo.lance", folder / "argo.parquet")
    shutil.rmtree(folder)
