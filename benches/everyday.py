"""Races the everyday queries as `race.py` does its own, on the same tables and on real Argo files.

The summary comes first. It leaves out the queries of the race.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import queries
from race import generated, ours, peers, race
from report import Row, Summary
from sizes import argo_copies
from workloads import Grid, Profiles

# Rows that tie under a LIMIT may be any of them, so only these first columns are compared.
SORT_KEYS = {"latest": 2}

# Within this many milliseconds, a query counts as no slower than DataFusion's.
MARGIN = 2


@dataclass
class Query:
    """The milliseconds of each engine."""

    name: str
    times: dict[str, float]

    def behind(self, peer: str) -> float:
        return self.times["lance-nd"] - self.times[peer]

    def speedup(self) -> float:
        return min(self.times["DuckDB"], self.times["DataFusion"]) / self.times["lance-nd"]

    def cells(self) -> list[str]:
        own, *others = self.times.items()
        against = ", ".join(f"{peer}: {time:.1f} ms" for peer, time in others)
        return [f"`{self.name}`", f"{own[1]:.1f} ms", against, as_fast(self.speedup()), "", ""]


def as_fast(speedup: float) -> str:
    return f"{speedup:.2f}× as fast"


def mean(work: str, found: list[Query], at_least: float) -> Summary:
    value = geometric_mean(query.speedup() for query in found)
    return Summary(work, "the faster peer", as_fast(value), f"≥ {at_least}×", value >= at_least)


def slower(work: str, peer: str, found: list[Query], margin: float, at_most: int) -> Summary:
    names = [f"`{query.name}`" for query in found if query.behind(peer) > margin]
    value = f"{len(names)}: {', '.join(names)}" if names else "0"
    return Summary(work, peer, value, f"≤ {at_most}", len(names) <= at_most)


def summary(found: list[Query]) -> Iterator[Summary]:
    yield mean(f"Geometric mean of {len(found)} queries", found, 3)
    worst = min(found, key=Query.speedup)
    yield Summary(f"The worst, `{worst.name}`", "the faster peer", as_fast(worst.speedup()))
    if on_argo := [query for query in found if query.name in queries.ARGO]:
        yield mean(f"Geometric mean of the {len(on_argo)} on Argo", on_argo, 2)
    yield slower("Queries that are slower", "DuckDB", found, 0, 3)
    yield slower(f"Queries that are slower by over {MARGIN} ms", "DataFusion", found, MARGIN, 0)


def measure(workdir: Path, scale: float) -> Iterator[Row]:
    workloads = [
        (generated(workdir, Profiles, scale), Profiles.anchor, queries.PROFILES),
        (generated(workdir, Grid, scale), Grid.anchor, queries.GRID),
        (argo_copies(workdir), "TEMP", queries.ARGO),
    ]
    found = []
    for copies, anchor, named in workloads:
        if copies is None:
            continue
        engines = {"lance-nd": ours(copies.table, anchor), **peers(copies.parquet)}
        for name, query in named.items():
            found.append(Query(name, race(engines, query, SORT_KEYS.get(name))))
    yield from summary(found)
    yield from found
