"""A scheduler and its executors, each a process of its own on loopback."""

import contextlib
import os
import subprocess
import sys
import time

import pytest

import lance_nd

COMMAND = [sys.executable, "-m", "lance_nd"]
# A small table would otherwise be one task.
SPLIT = {"target_partitions": 4, "datafusion.optimizer.repartition_file_min_size": 1}


class Cluster:
    def __init__(self, folder, stack, timeout=600):
        self.folder, self.stack = folder, stack
        self.environment = {**os.environ, "RUST_LOG": "ballista=info"}
        options = ["--port", "0", "--executor-timeout", str(timeout)]
        self.scheduler = self.start("scheduler", "scheduler", *options)
        self.wait_for(lambda: "df://" in self.log("scheduler"))
        self.address = self.log("scheduler").split("Scheduler at ")[1].split()[0]
        self.executors = {}
        self.add_executors("one", "two")

    def start(self, name, *arguments):
        with (self.folder / f"{name}.log").open("w") as log:
            streams = {"stdout": log, "stderr": log}
            process = subprocess.Popen([*COMMAND, *arguments], env=self.environment, **streams)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_executor(self, name):
        (self.folder / name).mkdir()
        options = ["--scheduler", self.address, "--tasks", "1", "--work-dir", self.folder / name]
        return self.start(name, "executor", *options)

    def add_executors(self, *names):
        self.executors |= {name: self.start_executor(name) for name in names}
        for name in names:
            self.wait_for(lambda name=name: "registration succeed" in self.log(name))

    def kill(self, name):
        process = self.executors.pop(name)
        process.kill()
        process.wait()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.log("scheduler")
            time.sleep(0.01)

    def sql(self, query, **arguments):
        return lance_nd.sql(query, cluster=self.address, **{"settings": SPLIT, **arguments})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)
