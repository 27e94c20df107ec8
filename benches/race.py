"""Races lance-nd against DuckDB and DataFusion over the same data flattened to Parquet.

Engines take turns, with a warm page cache. A result that differs from DuckDB's stops the race.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import datafusion
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import lance_nd
from report import Race, Result, medians, megabytes
from workloads import Grid, Profiles

Engine = Callable[[str], pa.Table]

# How many times faster than the faster peer a query should be, where that is more than once.
TARGETS = {"box": 6, "month": 6, "extreme": 6, "per_float": 1.5, "global": 1.5}

# The datasets of `Profiles` and the days of `Grid`, at a scale of 1.
AMOUNTS = {Profiles: 50_000, Grid: 720}


class Copies(NamedTuple):
    """The same data, twice."""

    table: Path
    parquet: Path


def write_parquet(path: Path, workload: Profiles | Grid) -> None:
    tables = workload.flat()
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first, row_group_size=122_880)
        for table in tables:
            writer.write_table(table, row_group_size=122_880)


def write_table(path: Path, workload: Profiles | Grid, **options: object) -> None:
    with lance_nd.create(path, mode="create", stats=True, **options) as writer:
        for batch in workload.nd_batches():
            writer.write(batch)


@cache
def generated(workdir: Path, kind: type[Profiles | Grid], scale: float) -> Copies:
    """The table is written anew in each run, as the writer may have changed."""
    amount = round(AMOUNTS[kind] * scale)
    stem = workdir / f"{kind.__name__.lower()}-{amount}"
    table, parquet = stem.with_suffix(".lance"), stem.with_suffix(".parquet")
    if not parquet.exists():
        write_parquet(parquet, kind(amount))
    shutil.rmtree(table, ignore_errors=True)
    write_table(table, kind(amount))
    return Copies(table, parquet)


def peers(path: Path) -> dict[str, Engine]:
    duck = duckdb.connect(config={"autoinstall_known_extensions": False})
    duck.sql("SET parquet_metadata_cache = true")
    ctx = datafusion.SessionContext()
    ctx.register_parquet("t", path)
    return {
        "DuckDB": lambda query: duck.sql(query.format(t=f"'{path}'")).to_arrow_table(),
        "DataFusion": lambda query: ctx.sql(query.format(t="t")).to_arrow_table(),
    }


def ours(path: Path, anchor: str) -> Engine:
    return lambda query: lance_nd.sql(query.format(t=f"nd_points('{path}', '{anchor}')")).to_arrow()


def as_frame(table: pa.Table, columns: int | None) -> pd.DataFrame:
    frame = table.to_pandas().set_axis(range(table.num_columns), axis="columns")
    return frame.iloc[:, :columns]


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    return np.sort(pd.util.hash_pandas_object(frame, index=False).to_numpy())


def in_order(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sort_values(list(frame.columns), ignore_index=True)


def race(engines: dict[str, Engine], query: str, compared: int | None = None) -> dict[str, float]:
    """The milliseconds of each engine. Only the first `compared` columns are checked, if given."""
    expected = as_frame(engines["DuckDB"](query), compared)
    hashes = row_hashes(expected)
    for name, engine in engines.items():
        found, subject = as_frame(engine(query), compared), f"{name} on {' '.join(query.split())}"
        # Sorting millions of rows is slow, and only needed where sums of floats differ a little.
        if not np.array_equal(row_hashes(found), hashes):
            both = in_order(found), in_order(expected)
            pd.testing.assert_frame_equal(*both, check_dtype=False, rtol=1e-5, obj=subject)
    return medians({name: partial(engine, query) for name, engine in engines.items()})


def bytes_read(query: str) -> float:
    """The megabytes that a query reads, from its metrics."""
    plan = lance_nd.sql(f"EXPLAIN ANALYZE {query}").to_arrow()["plan"][0].as_py()
    number, *unit = plan.split("bytes_read=")[1].split(",")[0].split("]")[0].split()
    return float(number) * {"": 1e-6, "K": 1e-3, "M": 1, "B": 1e3}["".join(unit)]


def dataset_scans(table: Path) -> Iterator[Result]:
    source, size = f"nd_datasets('{table}')", megabytes(table)
    query = f"SELECT approx_percentile_cont(nd_max(LATITUDE), 0.99) FROM {source}"
    latitude = lance_nd.sql(query).to_arrow()[0][0].as_py()
    for work, query in {
        "1% of the datasets": f"SELECT * FROM {source} WHERE LATITUDE.values > {latitude}",
        "attributes": f"SELECT TEMP.attrs.units, max(__global_attrs__.id) FROM {source} GROUP BY 1",
    }.items():
        yield Result(f"Read for a query on {work}", bytes_read(query), "the table", size, "MB", 0.1)

    means = ", ".join(f"avg(nd_mean({name}))" for name in ("TEMP", "PRES", "PSAL"))
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(5):
        lance_nd.sql(f"SELECT {means} FROM {source}").to_arrow()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    yield Result("CPU time of a scan of all datasets", cpu * 200, "wall time", wall * 200, "ms")


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    for kind, size_target in ((Profiles, 1.0), (Grid, 1.1)):
        table, parquet = generated(workdir, kind, scale)
        others = peers(parquet)
        engines = {"lance-nd": ours(table, kind.anchor), **others}
        for name, query in kind.queries.items():
            times = race(engines, query)
            best = min(others, key=times.__getitem__)
            at_most = 1 / TARGETS.get(name, 1)
            yield Race(f"`{name}`", times["lance-nd"], best, times[best], "ms", at_most, times)
        sizes = megabytes(table), "Parquet", megabytes(parquet)
        yield Result(f"Size of `{kind.__name__}`", *sizes, "MB", size_target)
        if kind is Profiles:
            yield from dataset_scans(table)
