"""Text from a file cannot steer the terminal through the shell's table or its errors."""

import csv
import io
import json

import pytest
import xarray as xr

import lance_nd
from test_shell import run, table_rows

TEXT = "\x1b[31mred\a\x9b\u202e\tone\ntwo é"
SHOWN = r"\x1b[31mred\x07\x9b\u202e\tone\ntwo é"
NAME, SHOWN_NAME = "a\x1b[2Jb", r"a\x1b[2Jb"


@pytest.fixture
def table(uri):
    with lance_nd.create(uri) as writer:
        variables = {"word": TEXT, NAME: (NAME + "dim", [1.0])}
        writer.write(xr.Dataset(variables, attrs={"title": TEXT}))
    return f"t={uri}"


def assert_printable(output):
    assert all(line.isprintable() for line in output.split("\n"))


def test_values_and_names_in_a_table(table):
    columns = f'__global_attrs__.title, word, word.values, __global_attrs__, "{NAME}"'
    output = run(table, "-c", f"SELECT {columns} FROM t")
    assert_printable(output)
    header, (title, *nested, array) = table_rows(output)
    assert (header[-1], title) == (SHOWN_NAME, SHOWN)
    assert all(SHOWN in cell for cell in nested)
    assert SHOWN_NAME in array


@pytest.mark.parametrize(
    "statement",
    ["SELECT * FROM t WHERE false", "DESCRIBE t", "EXPLAIN FORMAT indent SELECT * FROM t"],
)
def test_names_elsewhere(table, statement):
    output = run(table, "-c", statement)
    assert_printable(output)
    assert SHOWN_NAME in output


def test_a_plan_keeps_its_lines(table):
    output = run(table, "-c", "EXPLAIN SELECT count(word) FROM t")
    assert r"\n" not in output
    assert len(table_rows(output)) > 5


def test_an_error_that_quotes_a_value(table):
    said = run(table, "-c", "SELECT CAST(__global_attrs__.title AS INT) FROM t", status=1)
    assert_printable(said)
    assert r"\x1b[31mred" in said


def test_formats_for_programs_keep_the_data(table):
    query = f'SELECT __global_attrs__.title AS "{NAME}" FROM t'
    as_csv, as_json = (run(table, "--format", it, "-c", query) for it in ("csv", "json"))
    assert list(csv.DictReader(io.StringIO(as_csv))) == json.loads(as_json) == [{NAME: TEXT}]
