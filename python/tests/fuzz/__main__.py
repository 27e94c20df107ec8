"""The command line."""

import argparse
import contextlib
import math
import sys
import tempfile
from pathlib import Path

from cluster_servers import Cluster

from .runner import Runner


def arguments():
    parser = argparse.ArgumentParser(
        prog="python -m fuzz",
        description="Compares random queries with flat rows and with DuckDB.",
    )
    parser.add_argument("count", type=int, help="the number of queries")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first table")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after this time")
    parser.add_argument(
        "--cluster",
        nargs="?",
        const=True,
        metavar="df://HOST:PORT",
        help="run on this cluster, which must see the temporary folder; "
        "without an address, start one on loopback",
    )
    parser.add_argument(
        "--scan-only",
        action="store_true",
        help="leave DuckDB out, and with it the faults of the engine around the scan",
    )
    return parser.parse_args()


def main():
    args = arguments()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(folder, stack).address if args.cluster is True else args.cluster
        runner = Runner(folder, cluster=cluster, with_duckdb=not args.scan_only)
        failed = False
        for disagreement in runner.run(args.count, args.seed, args.seconds):
            print(disagreement, flush=True)
            failed = True
    print("FAIL" if failed else "OK", dict(runner.tally))
    return int(failed)


sys.exit(main())
