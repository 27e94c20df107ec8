"""Runs the benchmarks, and prints a table of results against targets and a chart of the race."""

import argparse
import os
import tempfile
from pathlib import Path

import analysis
import argo
import checksums
import everyday
import first_query
import growth
import ingest
import lazy
import object_store
import race
import scaling
import sizes
import spilling
import start
import tuning
import writing
from report import markdown, text_chart, write_chart

PARTS = {
    "race": race.measure,
    "everyday": everyday.measure,
    "analysis": analysis.measure,
    "lazy": lazy.measure,
    "first_query": first_query.measure,
    "start": start.measure,
    "object_store": object_store.measure,
    "sizes": sizes.measure,
    "writing": writing.measure,
    "checksums": checksums.measure,
    "ingest": ingest.measure,
    "argo": argo.measure,
    "scaling": scaling.measure,
    "spilling": spilling.measure,
    "growth": growth.measure,
    "tuning": tuning.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    cache = Path(os.environ.get("LANCE_ND_CACHE", tempfile.gettempdir()))
    parser.add_argument(
        "workdir", type=Path, nargs="?", default=cache / "bench", help="holds up to 7 GB of data"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies all amounts of data")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    workdir = args.workdir.resolve()
    workdir.mkdir(parents=True, exist_ok=True)

    results = []
    for part in args.only:
        found = list(PARTS[part](workdir, args.scale))
        print(f"\n## {part}\n\n{markdown(found)}", flush=True)
        results += found
    if "race" in args.only:
        queries = [result for result in results if isinstance(result, race.Race)]
        write_chart(queries, workdir / "race.svg")
        print(f"\n{text_chart(queries)}\n\nThe chart is in {workdir / 'race.svg'}")


if __name__ == "__main__":
    main()
