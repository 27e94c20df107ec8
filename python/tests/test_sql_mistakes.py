"""A common mistake in SQL gets a few lines with what to write instead."""

import re
import warnings

import numpy as np
import pytest
import xarray as xr

import lance_nd
from sql_samples import value

TEMPERATURES = [np.arange(500.0), np.arange(700.0) / 2]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    def profile(temperatures):
        attrs = {"units": "K"} | {f"remark_{n}": "text" for n in range(30)}
        variables = {f"OTHER_VARIABLE_{n}": ("level", temperatures) for n in range(60)}
        variables |= {f"APART_{n}": (f"dimension_{n}", [1.0]) for n in range(40)}
        variables["TEMP"] = ("level", temperatures, attrs)
        variables["MODE"] = ((), "D")
        return xr.Dataset(variables, attrs={"Conventions": "CF", "size": len(temperatures)})

    with lance_nd.create(tmp_path_factory.mktemp("mistakes") / "t.lance") as writer:
        writer.write([profile(temperatures) for temperatures in TEMPERATURES])
    return {"casts": writer.table, "obs": writer.table.points("TEMP")}


def message(query, tables):
    with pytest.raises(lance_nd.LanceNdError) as caught:
        lance_nd.sql(query.replace("{uri}", tables["casts"].uri), tables).to_arrow()
    return str(caught.value)


def assert_helps(said, hint):
    assert hint in said
    assert len(said) < 500
    assert not re.search("Internal error|bug in DataFusion|Struct\\(", said)


@pytest.mark.parametrize("operand", ["TEMP", "TEMP.values"])
@pytest.mark.parametrize(
    "expression",
    [
        *["avg({})", "sum({})", "median({})", "stddev({})", "avg({}) OVER ()"],
        *["{} + 273.15", "2 * {}", "-{}", "CAST({} AS DOUBLE)", "{} LIKE 'a%'"],
        *["round({})", "abs({})", "sqrt({})", "date_trunc('day', {})", "coalesce({}, 0)"],
    ],
)
def test_an_array_for_a_single_value(tables, expression, operand):
    said = message(f"SELECT {expression.format(operand)} FROM casts", tables)
    assert_helps(said, "nd_points('casts', 'TEMP')")
    assert re.search(r"nd_(mean|sum)\(TEMP\)", said)


HINTS = {
    "SELECT max(TEMP) FROM casts": "nd_max(TEMP)",
    "SELECT min(TEMP) OVER () FROM nd_datasets('{uri}')": "nd_min(TEMP)",
    "SELECT approx_distinct(TEMP) FROM casts": "nd_points",
    "SELECT upper(MODE) FROM casts": "nd_value(MODE",
    "SELECT array_length(TEMP) FROM casts": "TEMP.values",
    "SELECT 1 FROM casts WHERE TEMP > 20": ".values",
    "SELECT 1 FROM casts WHERE TEMP > 20 + 1": "TEMP.values",
    "SELECT 1 FROM casts WHERE TEMP IN (1, 2)": "TEMP.values",
    "SELECT 1 FROM casts WHERE TEMP": "TEMP.values",
    "SELECT 1 FROM casts WHERE TEMP BETWEEN 1 AND 2 AND 1 IN (SELECT 1 FROM casts)": "TEMP.values",
    "SELECT 1 FROM casts ORDER BY abs(TEMP)": "nd_mean(TEMP)",
    "SELECT 1 FROM casts HAVING avg(TEMP) > 1": "nd_mean(TEMP)",
    "SELECT 1 FROM casts a JOIN casts b ON a.TEMP + 1 = b.TEMP": "nd_mean(TEMP)",
    "WITH a AS (SELECT TEMP AS t FROM casts), b AS (SELECT avg(t) FROM a) SELECT * FROM b": (
        "nd_points(uri, anchor)"
    ),
    "EXPLAIN SELECT avg(TEMP) FROM casts": "nd_mean(TEMP)",
    "CREATE TABLE t AS SELECT max(TEMP) FROM casts": "nd_max(TEMP)",
    "CREATE VIEW v AS SELECT 1 FROM casts WHERE TEMP BETWEEN 1 AND 2": "TEMP.values",
    "DELETE FROM casts WHERE TEMP BETWEEN 1 AND 2": "TEMP.values",
    "SELECT * FROM nd_delete('{uri}', 'TEMP BETWEEN 1 AND 2')": "TEMP.values",
    "SELECT * FROM nd_write('{uri}2', 'SELECT * FROM casts WHERE TEMP IN (1, 2)')": "TEMP.values",
    "SELECT 1 FROM obs WHERE __global_attrs__ = 'CF'": "__global_attrs__.Conventions",
    "SELECT avg(MODE) FROM obs": "avg cannot take (Utf8)",
    # A single value for an array.
    "SELECT nd_mean(TEMP) FROM obs": "avg(TEMP)",
    "SELECT nd_max(TEMP) FROM obs": "write max(TEMP)",
    "SELECT 1 FROM obs WHERE nd_any(TEMP, '>', 1)": "compare TEMP itself",
    "SELECT 1 FROM obs WHERE TEMP.values > 1": "write TEMP",
    "SELECT TEMP.attrs.units FROM obs": "{'attrs': ['TEMP.units']}",
    "SELECT nd_max(TEMP.values) FROM casts": "without .values",
    "SELECT nd_max('TEMP') FROM casts": "write TEMP",
    # Columns and fields.
    "SELECT temp FROM obs": "write TEMP",
    "SELECT o.temp FROM obs o": "write TEMP",
    "SELECT x.TEMP FROM obs o": "o.TEMP",
    "SELECT temp.values FROM casts": "write TEMP",
    "SELECT TEPM FROM obs": "did you mean TEMP?",
    "SELECT temperature FROM obs": "did you mean TEMP?",
    "SELECT xyzzy FROM obs": "DESCRIBE",
    "SELECT apart_3 FROM obs": "'APART_3' is not a column of the points view",
    "SELECT level FROM obs": "_index_level",
    "SELECT conventions FROM obs": "__global_attrs__.Conventions",
    "SELECT attrs.Conventions FROM casts": "__global_attrs__.Conventions",
    "SELECT __global_attrs__.conventions FROM casts": "__global_attrs__.Conventions",
    "SELECT units FROM casts": "TEMP.attrs.units",
    "SELECT TEMP.units FROM casts": "TEMP.attrs.units",
    "SELECT 1 FROM casts WHERE TEMP.attrs.unit = 'K'": "TEMP.attrs.units",
    "SELECT TEMP.attrs.xyzzy FROM casts": "it has units",
    "SELECT TEMP.Values FROM casts": "TEMP.values",
    "SELECT TEMP.shape FROM casts": "nd_shape(TEMP)",
    "SELECT nd_isel(TEMP, 'level', 0, 1)['value'] FROM casts": "['values']",
    "SELECT * FROM nd_delete('{uri}', 'temp.values > 1')": "write TEMP",
    # Quotes.
    'SELECT 1 FROM obs WHERE MODE = "D"': "write 'D'",
    'SELECT * FROM nd_datasets("{uri}")': "single quotes",
    # Tables, anchors and functions.
    "SELECT * FROM CASTS": "write casts",
    "DESCRIBE cast": "did you mean casts?",
    "SELECT * FROM xyzzy": "casts, obs",
    "SELECT * FROM data.lance": "nd_datasets('data.lance')",
    "SELECT * FROM 'file.nc'": "lance-nd ingest",
    "SELECT * FROM nd_points('Casts', 'TEMP')": "write 'casts'",
    "SELECT * FROM nd_points('{uri}', 'temp')": "write 'TEMP'",
    "SELECT * FROM nd_points('casts')": "needs an anchor",
    "SELECT * FROM nd_points('casts', 'TEMP', {'attrs': ['TEMP.unit']})": "'TEMP.units'",
    "SELECT * FROM ND_POINTS('{uri}', 'TEMP')": "write nd_points",
    "SELECT * FROM nd_dataset('{uri}')": "did you mean nd_datasets?",
    "SELECT nd_variables('{uri}')": "SELECT * FROM nd_variables(",
    "SELECT nd_avg(TEMP) FROM casts": "nd_mean",
    "SELECT nd_std(TEMP) FROM casts": "stddev on nd_points",
    "SELECT year(now())": "date_part('year'",
}


@pytest.mark.parametrize("query", HINTS)
def test_a_mistake_gets_its_hint(tables, query):
    assert_helps(message(query, tables), HINTS[query])


def test_the_suggested_view_can_be_queried(tables):
    (view,) = re.findall(r"nd_points\(.*?\)", message("SELECT max(TEMP) FROM casts", tables))
    assert value(f"SELECT max(TEMP) FROM {view}", tables=tables) == max(map(max, TEMPERATURES))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT nd_max(TEMP) AS TEMP FROM casts ORDER BY TEMP + 1",
        "SELECT abs(unnest(TEMP.values)), make_map('a', 1) FROM casts",
        "SELECT 1 FROM casts WHERE NOT (TEMP.values BETWEEN 1 AND 2 OR TEMP.values IN (1, 2))",
        "WITH casts AS (SELECT 1 AS TEMP) SELECT TEMP + 1 FROM casts",
        "SELECT 1 FROM casts WHERE EXISTS (SELECT TEMP + 1 FROM obs)",
    ],
)
def test_what_is_right_does_not_get_the_blame(tables, query):
    assert "LIMIT" in message(f"{query} LIMIT 'many'", tables)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(TEMP.values) FROM casts",
        "SELECT 1 FROM casts ORDER BY TEMP",
        "SELECT 1 FROM casts WHERE TEMP.values > 0 ORDER BY TEMP.values DESC LIMIT 1",
        "SELECT OTHER_VARIABLE_1 <= OTHER_VARIABLE_2 FROM casts",
    ],
)
def test_ranking_whole_arrays_runs_with_a_warning(tables, query):
    with pytest.warns(UserWarning, match="as a whole array.*nd_max"):
        assert len(lance_nd.sql(query, tables).to_arrow()) > 0


def test_what_makes_sense_for_a_whole_variable_runs_quietly(tables):
    query = """SELECT count(TEMP), nd_count(max(TEMP)) AS n FROM casts
        GROUP BY __global_attrs__.size ORDER BY n"""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        counts = lance_nd.sql(query, tables).to_arrow()["n"]
    assert counts.to_pylist() == [len(it) for it in TEMPERATURES]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT CAST(repeat('é ', 100000) AS INT)",
        "SELECT CAST(repeat('é', 100000) AS INT)",
        "SELECT TEMP FROM casts UNION ALL SELECT 1",
    ],
)
def test_any_error_is_short(tables, query):
    assert 20 < len(message(query, tables)) < 1300


def test_a_hint_repeats_no_password(tables):
    assert "hunter2" not in message('SELECT "x://me:hunter2@nowhere/a" FROM obs', tables)
