"""Runs each query three ways, and judges the answers."""

import collections
import itertools
import math
import shutil
import time
from random import Random

import duckdb
import pyarrow as pa

import lance_nd

from . import dialect
from .comparison import difference
from .dataset_queries import dataset_query
from .point_queries import point_query
from .query import TABLE
from .tables import RandomTable

QUERIES_PER_TABLE = 60


class Refusal(str):
    """The message of an error, in place of an answer."""


def attempt(run):
    try:
        return run()
    except (lance_nd.LanceNdError, ValueError, duckdb.Error, pa.ArrowException) as error:
        return Refusal(" ".join(str(error).split()))


class Runner:
    def __init__(self, folder, cluster=None, with_duckdb=True):
        self.folder, self.cluster = folder, cluster
        self.duckdb = dialect.DuckDB() if with_duckdb else None
        self.tally = collections.Counter()

    def run(self, count, seed, seconds=math.inf):
        """Yields a description of each disagreement. A table's number is its seed."""
        deadline = time.monotonic() + seconds
        for number, done in zip(itertools.count(seed), range(0, count, QUERIES_PER_TABLE)):
            if time.monotonic() >= deadline:
                return
            table = RandomTable(number, self.folder)
            yield from self.check_table(table, min(QUERIES_PER_TABLE, count - done), deadline)
            shutil.rmtree(table.uri, ignore_errors=True)

    def check_table(self, table, count, deadline):
        self.tally["tables"] += 1
        if refusal := attempt(table.build):
            yield f"ERROR in writing {table}\n  {refusal}"
            return
        if self.duckdb:
            self.duckdb.load("points", table.points)
        for number in range(count):
            if time.monotonic() >= deadline:
                return
            random = Random(f"{table.seed} {number}")
            query = (point_query if random.random() < 0.75 else dataset_query)(table, random)
            settings = random_settings(random, len(query.flat_rows))
            answer = attempt(self.on_view(table, query, settings, registered=random.random() < 0.3))
            self.tally["queries"] += 1
            self.tally["with rows"] += not isinstance(answer, Refusal) and len(answer) > 0
            if verdict := self.judge(table, query, answer):
                kind, detail = verdict
                self.tally[kind] += 1
                yield f"{kind}: query {number} of {table}, {settings}\n  {query.sql}\n  {detail}"

    def on_view(self, table, query, settings, registered):
        on_points = query.flat_rows is table.points
        source, tables = table.points_sql if on_points else table.datasets_sql, {}
        if registered:
            source, tables = "nd", {"nd": table.points_view() if on_points else table.table}
        sql = query.sql.replace(TABLE, source)
        return lambda: lance_nd.sql(sql, tables, settings=settings, cluster=self.cluster).to_arrow()

    def on_flat_rows(self, query):
        sql, tables = query.flat_sql.replace(TABLE, "flat"), {"flat": query.flat_rows}
        return lance_nd.sql(sql, tables, settings={"target_partitions": 1}).to_arrow()

    def in_duckdb(self, table, query):
        name = "points" if query.flat_rows is table.points else "datasets"
        if name == "datasets":
            self.duckdb.load(name, query.flat_rows)
        return self.duckdb.answer(query.flat_sql.replace(TABLE, name))

    def judge(self, table, query, answer):
        """The kind of disagreement and its details, or None."""
        others = {"flat rows": attempt(lambda: self.on_flat_rows(query))}
        if self.duckdb:
            others["DuckDB"] = attempt(lambda: self.in_duckdb(table, query))
        answered = {name: it for name, it in others.items() if not isinstance(it, Refusal)}
        for where, ours in [("the view", answer), ("flat rows", others["flat rows"])]:
            if not isinstance(ours, Refusal):
                continue
            if dialect.is_fair_refusal(table, query, ours):
                self.tally[f"fairly refused on {where}"] += 1
            elif answered:
                return f"ERROR on {where}", ours
            else:
                self.tally[f"refused on {where}"] += 1
        if isinstance(answer, Refusal):
            return None
        if isinstance(others.get("DuckDB"), Refusal):
            self.tally["refused by DuckDB"] += 1
        if query.differences:
            answered.pop("DuckDB", None)
        for name, expected in answered.items():
            self.tally[f"compared with {name}"] += 1
            if detail := difference(answer, expected, query.ordered):
                return f"WRONG against {name}", detail
        return None


def random_settings(random, rows):
    return {
        "target_partitions": random.choice([1, 2, 5]),
        "batch_size": random.choice([50 if rows < 9000 else 3000, 8192]),
        # A small table would otherwise be one partition.
        "datafusion.optimizer.repartition_file_min_size": 1,
    }
