"""Counts what a new process asks of a mock of S3 on loopback, which answers each request late."""

import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import lance_nd
from report import Result

DELAY_SECONDS = 0.03
FRAGMENTS = 20
MOST_ROUND_TRIPS = 12
BOX = """SELECT "JULD", "PRES", "TEMP" FROM nd_points($1, 'TEMP')
    WHERE "LATITUDE" BETWEEN -20 AND 45 AND "LONGITUDE" BETWEEN -60 AND 80
    AND "PRES" BETWEEN 100 AND 200 AND "TEMP_QC" = '1'"""
INGEST = "lance_nd.ingest([{}], uri, key=lambda path: path.name, force=True, workers=1, **options)"
#: The code of each work, and the requests that the first release made for it.
WORKS = {
    "A selective query": (f"lance_nd.sql({BOX!r}, params=[uri], **options).to_arrow()", 270),
    "`get`": ("lance_nd.open(uri, **options).get(old.name)", 91),
    "`ingest` of a new file": (INGEST.format("new"), 116),
    "`ingest` of a changed file": (INGEST.format("old"), 116),
}
START = """import json, pathlib, sys, lance_nd
uri, options = sys.argv[1], {"storage_options": json.loads(sys.argv[2])}
old, new = map(pathlib.Path, sys.argv[3:])
"""


class SlowStore:
    """moto, and when each request arrived and was answered."""

    def __init__(self) -> None:
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.requests: list[tuple[float, float]] = []
        self._moto = create_backend_app("s3")
        self.server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self.server.port}"
        # Without any of these, the client would ask a cloud's metadata address.
        self.options = {
            "aws_access_key_id": "bench-key-id",
            "aws_secret_access_key": "bench-secret",
            "aws_region": "us-east-1",
            "aws_endpoint": self.endpoint,
            "aws_provider_scheme": "token",
            "allow_http": "true",
        }
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def _answer(self, request: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        start = time.perf_counter()
        time.sleep(DELAY_SECONDS)
        body = list(self._moto(request, respond))
        self.requests.append((start, time.perf_counter()))
        return body

    def upload(self, table: Path, bucket: str) -> str:
        files = [file for file in table.rglob("*") if file.is_file()]
        objects = {f"/table/{file.relative_to(table)}": file.read_bytes() for file in files}
        headers = {"x-amz-acl": "public-read-write", "Content-Type": "application/octet-stream"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for key, content in {"": b"", **objects}.items():
            url = f"{self.endpoint}/{bucket}{key}"
            opener.open(urllib.request.Request(url, content, headers, method="PUT")).close()
        return f"s3://{bucket}/table"

    def run(self, code: str, uri: str, *files: Path) -> list[tuple[float, float]]:
        """The requests of a new process."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        command = [sys.executable, "-c", START + code, uri, json.dumps(self.options), *files]
        self.requests = []
        subprocess.run(command, env={**kept, "AWS_EC2_METADATA_DISABLED": "true"}, check=True)
        return self.requests


def round_trips(requests: list[tuple[float, float]]) -> int:
    """The longest chain of requests in which each arrives after the one before is answered."""
    count, answered = 0, 0.0
    for start, end in sorted(requests, key=lambda request: request[1]):
        if start >= answered:
            count, answered = count + 1, end
    return count


def count_requests(table: Path, old: Path, new: Path) -> Iterator[Result]:
    """`old` is a file that the table has, and `new` one that it lacks."""
    store = SlowStore()
    try:
        uri = store.upload(table, "bench")
        for work, (code, released) in WORKS.items():
            requests = store.run(code, uri, old, new)
            yield Result(f"{work} on S3", len(requests), "first release", released, "requests", 0.5)
            trips = round_trips(requests)
            yield Result(f"{work}, in sequence", trips, "limit", MOST_ROUND_TRIPS, "round trips", 1)
    finally:
        store.server.shutdown()


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    if "LANCE_ND_ARGO" not in os.environ:
        print("Skipping the object store: set LANCE_ND_ARGO to a folder like a data centre's dac")
        return
    *files, new = sorted(Path(os.environ["LANCE_ND_ARGO"]).glob("*/*/profiles/[RD]*.nc"))
    files = files[: max(FRAGMENTS, round(scale * len(files)))]
    table = workdir / "object_store.lance"
    shutil.rmtree(table, ignore_errors=True)
    for part in np.array_split(np.array(files), FRAGMENTS):
        lance_nd.ingest(list(part), table, key=lambda path: path.name)
    yield from count_requests(table, files[len(files) // 2], new)
    shutil.rmtree(table)
