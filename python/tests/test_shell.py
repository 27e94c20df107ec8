"""The shell as `lance-nd sql` and as `lance-nd-sql`, and the embedding example."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sql_samples import ANSWERS, on_table, write_casts

SHELL = [sys.executable, "-m", "lance_nd", "sql"]


def run(*arguments, program=SHELL, status=0, **options):
    options.setdefault("input", "")
    done = subprocess.run([*program, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def built(name):
    """A program that `cargo test` has built."""
    target = os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target")
    program = Path(target, "debug", name)
    if not program.exists():
        pytest.skip(f"needs {program}: run cargo test --all-features first")
    return [str(program)]


def table_rows(text):
    lines = [line for line in text.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


@pytest.mark.parametrize("standalone", [False, True])
def test_argo_answers(argo, standalone):
    program = built("lance-nd-sql") if standalone else SHELL
    script = ";".join(on_table(query, argo) for query in ANSWERS)
    lines = run("--format", "csv", "-c", script, program=program).splitlines()
    assert [float(line) for line in lines[1::2]] == list(ANSWERS.values())


def test_the_rust_example(argo, tmp_path):
    program = built("examples/join")
    assert table_rows(run(program=program))[1:] == [["Dogger", "13.0"], ["Texel", "15.5"]]

    parquet = tmp_path / "centres.parquet"
    pq.write_table(pa.table({"id": ["AOML", "none"]}), parquet)
    join = "SELECT count(*) FROM profiles JOIN stations ON __global_attrs__.institution = id"
    queries = [*(on_table(query, argo) for query in ANSWERS), join]
    rows = table_rows(run(argo, parquet, *queries, program=program))
    assert [float(cell) for (cell,) in rows[1::2]] == [*ANSWERS.values(), 28]


def test_a_table_summarizes_nd_values_and_other_formats_keep_them(casts):
    query = ["-c", "SELECT TEMP, LAT, nd_shape(TEMP) AS shape FROM obs LIMIT 1", f"obs={casts.uri}"]
    assert table_rows(run(*query)) == [
        ["TEMP", "LAT", "shape"],
        ["Float64 (depth: 3)", "Float64 50.0", "[3]"],
    ]
    (from_json,) = json.loads(run("--format", "json", *query))
    (from_csv,) = csv.DictReader(run("--format", "csv", *query).splitlines())
    assert from_json["TEMP"]["values"] == [0, 0.25, 0.5]
    assert json.loads(run("--format", "nd-json", *query)) == from_json
    assert {name: json.loads(cell) for name, cell in from_csv.items()} == from_json


def test_only_a_table_is_cut_short():
    query = ["--maxrows", "5", "-c", "SELECT * FROM range(20000)"]
    assert "20000 row(s) fetched. (First 5 displayed" in run(*query)
    assert run("--format", "csv", *query).split() == ["value", *map(str, range(20_000))]


def test_files_commands_and_standard_input(tmp_path):
    script = tmp_path / "a.sql"
    script.write_text("#!/usr/bin/env lance-nd-sql\nCREATE TABLE t AS -- é;\nVALUES ('a;\nb') --")
    command = "SELECT length(column1) AS n FROM t; SELECT 'é;' AS s;"
    assert run("--format", "csv", "-f", script, "-c", command).split() == ["n", "4", "s", "é;"]
    assert run("--format", "csv", input="SELECT 1 AS one").split() == ["one", "1"]


def test_an_error_stops_the_script_with_a_status(casts, tmp_path):
    script = tmp_path / "a.sql"
    script.write_text("SELECT nope FROM t;\nDELETE FROM t;")
    assert "nope" in run("-f", script, f"t={casts.uri}", status=1)
    assert len(casts.versions()) == 1
    assert "no.sql" in run("-f", "no.sql", status=1)
    assert "no.lance" in run("no.lance", status=1)
    assert "yaml" in run("--format", "yaml", status=2)


def test_a_closed_pipe_is_no_error():
    command = [*SHELL, "--format", "csv", "-c", "SELECT * FROM range(1000000000000)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == b"value\n"
        shell.stdout.close()
        assert (shell.wait(), shell.stderr.read()) == (0, b"")


def test_tables_on_s3(s3):
    write_casts(s3.uri, s3.options)
    options = ", ".join(f"'nd.storage.{key}' '{text}'" for key, text in s3.options.items())
    create = f"CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION '{s3.uri}' OPTIONS ({options})"
    count = ["--format", "csv", "-c", "SELECT count(*) AS n FROM t"]
    assert run("-c", create, *count).split() == ["n", "4"]
    flags = [f"--storage={key}={text}" for key, text in s3.options.items()]
    assert run(f"t={s3.uri}", *flags, *count).split() == ["n", "4"]


class Terminal:
    """The other end of the shell's terminal."""

    def __init__(self, descriptor):
        self.descriptor = descriptor

    def until(self, text):
        seen = b""
        while text.encode() not in seen:
            seen += os.read(self.descriptor, 4096)
        return seen.decode()

    def ask(self, line):
        os.write(self.descriptor, f"{line}\n".encode())
        return self.until("\n> ")


def test_an_interactive_session(tmp_path):
    pty = pytest.importorskip("pty")
    write_casts(str(tmp_path / "data.lance"))
    home = tmp_path / "home"
    home.mkdir()
    ours, theirs = pty.openpty()
    environment = {**os.environ, "HOME": str(home), "TERM": "dumb"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        [*SHELL, "data.lance"], cwd=tmp_path, env=environment, **streams
    ) as shell:
        os.close(theirs)
        try:
            terminal = Terminal(ours)
            assert "Tables: data" in terminal.until("\n> ")
            assert "Error" in terminal.ask("SELECT nope;")
            assert "21.0" in terminal.ask("SELECT sum(nd_sum(TEMP)) FROM data;")
            assert "nd_isel(variable, dim, start, stop)" in terminal.ask("\\h")
            assert "One row per element" in terminal.ask("\\h nd_points")
            assert "nd Float64, attrs: units" in terminal.ask("\\d data")
            terminal.ask("\\pset format csv")
            hidden = (
                "SELECT count(*), 5 FROM nd_datasets('data.lance', {'storage': {'k': 'hunter'}});"
            )
            assert "4,5" in terminal.ask(hidden)
            os.write(ours, b"\\q\n")
            assert shell.wait() == 0
        finally:
            shell.kill()
            os.close(ours)
    history = (home / ".lance_nd_history").read_text()
    assert "nd_sum" in history
    assert "hunter" not in history
    assert sorted(os.listdir(tmp_path)) == ["data.lance", "home"]


@pytest.mark.parametrize(("kind", "output"), [("csv", "a,b"), ("json", "[]"), ("nd-json", "")])
def test_a_result_without_rows_is_still_a_valid_file(kind, output):
    assert run("--format", kind, "-c", "SELECT 1 AS a, 2 AS b WHERE false").strip() == output
