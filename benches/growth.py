"""Measures the costs that grow with the number of fragments and of datasets in a table."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lance_nd
from race import write_table
from report import Result, medians, megabytes
from scaling import in_fresh_process
from workloads import Profiles


def plan(table: Path) -> None:
    lance_nd.sql(f"SELECT avg(TEMP) FROM nd_points('{table}', 'TEMP') WHERE LATITUDE > 89")


def run(query: str) -> None:
    lance_nd.sql(query).to_arrow()


def open_table(table: Path) -> None:
    lance_nd.open(table)


def per_fragment(table: Path, count: int) -> dict[tuple[str, str], float]:
    """One dataset a fragment: a manifest does not grow with the size of its files."""
    write_table(table, Profiles(count), target_fragment_bytes=1)
    (batch,) = Profiles(1).nd_batches()

    def append() -> None:
        with lance_nd.append(table) as writer:
            writer.write(batch)

    append()
    # The newest sorts first. The one that created the table lists each fragment twice.
    manifest = megabytes(min(table.glob("_versions/*.manifest")))
    cold = 1e3 * in_fresh_process(partial(open_table, table))[1]
    return {
        ("Manifest", "kB"): 1e3 * manifest,
        ("First open", "ms"): cold,
        ("Planning a query", "ms"): medians({"plan": partial(plan, table)})["plan"],
        ("Appending one dataset", "ms"): medians({"append": append})["append"],
    }


def per_dataset(table: Path, count: int) -> dict[tuple[str, str], float]:
    """In CPU time, which is the time on one core."""
    write_table(table, Profiles(count))
    points = f"nd_points('{table}', 'TEMP')"
    queries = {
        "Pruning every dataset": f"SELECT count(*) FROM {points} WHERE TEMP > 99",
        "Averaging one variable": f"SELECT avg(TEMP) FROM {points}",
    }
    works = {work: partial(run, query) for work, query in queries.items()}
    times = medians(works, clock=time.process_time)
    return {(f"{work}, in CPU time", "ms"): figure for work, figure in times.items()}


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder = workdir / "growth"
    shutil.rmtree(folder, ignore_errors=True)
    for part, things, base in (per_fragment, "fragments", 1000), (per_dataset, "datasets", 20_000):
        few, many = round(base * scale), round(10 * base * scale)
        small, large = (part(folder / f"{things}-{count}", count) for count in (few, many))
        for (work, unit), figure in large.items():
            yield Result(f"{work}: {many:,} {things}", figure, f"{few:,}", small[work, unit], unit)
    shutil.rmtree(folder)
