"""Results, and their form as a table and as a chart."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


class Row(Protocol):
    def cells(self) -> list[str]:
        """The work, our figure, the other's, their ratio, the target, and whether it is met."""


@dataclass
class Result:
    """Our figure against another from the same run. `at_most` bounds the ratio of the two."""

    work: str
    ours: float
    against: str
    theirs: float
    unit: str
    at_most: float | None = None

    def cells(self) -> list[str]:
        ratio = self.ours / self.theirs
        is_speedup = self.unit in ("s", "ms") and (self.at_most or ratio) <= 1
        show = (lambda r: f"{1 / r:.1f}× faster") if is_speedup else (lambda r: f"{r:.2f}×")
        target = verdict = ""
        if self.at_most is not None:
            target = ("≥ " if is_speedup else "≤ ") + show(self.at_most)
            verdict = "yes" if ratio <= self.at_most else "**no**"
        ours, theirs = (f"{value:.1f} {self.unit}" for value in (self.ours, self.theirs))
        return [self.work, ours, f"{self.against}: {theirs}", show(ratio), target, verdict]


@dataclass
class Race(Result):
    """One query, with the milliseconds of each engine."""

    times: dict[str, float] = field(default_factory=dict)


@dataclass
class Summary:
    """One figure for many results."""

    work: str
    against: str
    figure: str
    target: str = ""
    is_met: bool = True

    def cells(self) -> list[str]:
        verdict = self.target and ("yes" if self.is_met else "**no**")
        return [self.work, "", self.against, self.figure, self.target, verdict]


def medians(
    works: Mapping[str, Callable[[], object]],
    runs: int = 5,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The median milliseconds of each work. They take turns, so that all meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(runs):
        for name, work in works.items():
            start = clock()
            work()
            times[name].append(1e3 * (clock() - start))
    return {name: statistics.median(values) for name, values in times.items()}


def megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6


def markdown(results: Sequence[Row]) -> str:
    rows = [["Work", "lance-nd", "Against", "Ratio", "Target", "Met"], ["---"] * 6]
    rows += [result.cells() for result in results]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def text_chart(races: Sequence[Race], width: int = 50) -> str:
    lines = []
    for race in races:
        slowest = max(race.times.values())
        for index, (engine, value) in enumerate(race.times.items()):
            bar = "█" * max(1, round(width * value / slowest))
            lines.append(f"{'' if index else race.work:12}{engine:11}{bar} {value:.1f} ms")
    return "\n".join(lines)


def write_chart(races: Sequence[Race], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 5.5), layout="constrained")
    axes = figure.subplots()
    colours = {"lance-nd": "#0072b2", "DuckDB": "#e69f00", "DataFusion": "#999999"}
    for index, (engine, colour) in enumerate(colours.items()):
        places = [row + 0.27 * (index - 1) for row in range(len(races))]
        values = [race.times[engine] for race in races]
        bars = axes.barh(places, values, 0.27, label=engine, color=colour)
        axes.bar_label(bars, [f"{value:.1f}" for value in values], padding=2, fontsize=7)
    axes.set_yticks(range(len(races)), [race.work.strip("`") for race in races])
    axes.invert_yaxis()
    axes.set_xlabel("Milliseconds per query; shorter is better")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
