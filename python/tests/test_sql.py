"""`lance_nd.sql`: tables, parameters, limits and the result."""

import datetime
import decimal
import pathlib
import time

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from sql_samples import ANSWERS, cast, on_table, value, write_casts


@pytest.mark.parametrize("query", ANSWERS)
def test_argo_answers(argo, query):
    assert value(on_table(query, argo)) == ANSWERS[query]


def test_argo_variables(argo):
    variables = lance_nd.sql("SELECT * FROM nd_variables($1)", params=[argo]).to_pandas()
    assert len(variables) == 84
    temp = variables.set_index("name").loc["TEMP"]
    assert (temp["type"], temp["datasets"]) == ("Float32", 101)
    assert [list(dims) for dims in temp["dims"]] == [["N_PROF", "N_LEVELS"]]
    assert list(temp["units"]) == ["degree_Celsius"]


def test_tables_of_every_kind_join(casts):
    names = pd.DataFrame({"station": ["S1", "S3"], "name": ["Texel", "Utsira"]})
    result = lance_nd.sql(
        """SELECT name, nd_max(D.TEMP) AS top, sum(p.TEMP) AS total
        FROM D JOIN "n.m" ON D.__global_attrs__.station = station
               JOIN p ON p.__global_attrs__.station = station
        GROUP BY 1, 2 ORDER BY 1""",
        tables={"D": casts, "p": casts.points("TEMP"), "n.m": names},
    )
    assert result.to_arrow().to_pydict() == {
        "name": ["Texel", "Utsira"],
        "top": [1.5, 3.5],
        "total": [3.75, 9.75],
    }


def test_a_table_follows_the_latest_version_and_a_checkout_does_not(casts):
    tables = {"t": casts, "old": casts.checkout(1), "p": casts.points()}
    lance_nd.sql("DELETE FROM t WHERE TEMP.values > 2", tables=tables)
    counts = [value(f"SELECT count(*) FROM {name}", tables=tables) for name in tables]
    assert counts == [2, 4, 6]
    with pytest.raises(lance_nd.LanceNdError, match="pinned to version 1"):
        lance_nd.sql("DELETE FROM old", tables=tables)


def test_a_change_runs_at_once_and_only_once(casts):
    result = lance_nd.sql("INSERT INTO t SELECT * FROM t", tables={"t": casts})
    assert lance_nd.open(casts.uri).count_rows() == 8
    assert result.to_arrow().to_pylist() == pa.table(result).to_pylist() == [{"count": 4}]
    assert lance_nd.open(casts.uri).version == 2


def test_a_result_keeps_the_version_that_it_was_planned_on(casts):
    result = lance_nd.sql("SELECT sum(TEMP) FROM nd_points($1)", params=[casts.uri])
    casts.delete("true")
    assert result.to_arrow()[0].to_pylist() == result.to_arrow()[0].to_pylist() == [21.0]


def test_sessions_share_nothing(tmp_path):
    assert value("CREATE TABLE x AS VALUES (5); SET timezone = '+01:00'; SELECT * FROM x") == 5
    with pytest.raises(lance_nd.LanceNdError, match="not found"):
        lance_nd.sql("SELECT * FROM x")
    folder = {"folder": f"{tmp_path}/"}
    read = "CREATE EXTERNAL TABLE f STORED AS CSV LOCATION $folder; SELECT count(*) FROM f"
    for files in (1, 2):
        (tmp_path / f"{files}.csv").write_text("a\n1\n")
        assert value(read, params=folder) == files


def test_time_travel_by_timestamp(casts):
    time.sleep(0.01)
    casts.delete("true")
    (_, first), (_, second) = casts.versions()
    between = first + (second - first) / 2
    east = datetime.timezone(datetime.timedelta(hours=5))
    for moment in (between, between.astimezone(east), between.replace(tzinfo=None)):
        for given in (moment, moment.isoformat()):
            params = [casts.uri, {"as_of": given}]
            assert value("SELECT count(*) FROM nd_datasets($1, $2)", params=params) == 4
    create = "CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION $1 OPTIONS ('nd.as_of' $2)"
    assert value(f"{create}; SELECT count(*) FROM t", params=[casts.uri, str(between)]) == 4


@pytest.mark.filterwarnings("ignore:.*without a key")
def test_sql_copies_within_a_table_leave_keys_behind(tmp_path, uri):
    cast(1).to_netcdf(tmp_path / "a.nc")
    lance_nd.ingest([tmp_path / "a.nc"], uri, key=lambda path: path.name, workers=1)
    tables = {"t": lance_nd.open(uri)}
    lance_nd.sql("INSERT INTO t SELECT * FROM t", tables=tables)
    lance_nd.sql("SELECT * FROM nd_write($1, 'SELECT * FROM t LIMIT 1', 'append')", tables, [uri])
    keys = lance_nd.sql("SELECT _key FROM t", tables).to_arrow()[0].to_pylist()
    assert keys == ["a.nc", None, None]


@pytest.mark.parametrize(
    "given",
    [
        None,
        True,
        -5,
        -(2**63),
        0.1,
        1e300,
        28.0,
        float("-inf"),
        "",
        "it's'); DROP TABLE t; -- $x \\ \n",
        b"\x00\xff",
        datetime.date(2026, 6, 1),
        datetime.datetime(1500, 6, 1, 12, 30, 0, 5),
        datetime.datetime(2026, 6, 1, tzinfo=datetime.timezone.utc),
        pd.Timestamp("2026-06-01T00:00:00.000000001"),
        datetime.timedelta(days=2, microseconds=1),
        decimal.Decimal("1.50"),
        [1, None, 3],
        {"a": "x", "b": {"c": 1.5}},
    ],
    ids=repr,
)
def test_a_parameter_arrives_unchanged(given):
    got = value("SELECT $x", params={"x": given})
    assert got == given
    assert type(got) is type(given)


def test_empty_options(casts):
    for options in ({}, {"storage": {}}, {"version": None}):
        assert value("SELECT count(*) FROM nd_datasets($1, $2)", params=[casts.uri, options]) == 4


def test_numpy_and_path_parameters():
    assert value("SELECT $1", params=[np.float32(0.1)]) == float(np.float32(0.1))
    assert value("SELECT 3 -$1", params=[np.int8(-2)]) == 5
    assert value("SELECT $1", params=[np.datetime64("2026-06")]) == datetime.datetime(2026, 6, 1)
    assert value("SELECT $1", params=[pathlib.PurePosixPath("a/b")]) == "a/b"
    assert np.isnan(value("SELECT $1", params=[float("nan")]))


@pytest.mark.parametrize(
    ("condition", "given", "count"),
    [
        ("TEMP.values > $x", 2.25, 2),
        ("TEMP.values IN $x", [0.25, 3.5], 2),
        ("__global_attrs__.station IN ($x)", ["S1", "S2", "S9"], 2),
        ("__global_attrs__.station IN $x", [], 0),
        ("__global_attrs__.station NOT IN $x", [], 4),
        ("__global_attrs__.station IN $x", [f"S{n}" for n in range(3, 10_003)], 1),
    ],
    ids=range(6),
)
def test_parameters_in_conditions(casts, condition, given, count):
    query = f"SELECT count(*) FROM t WHERE {condition}"
    assert value(query, tables={"t": casts}, params={"x": given}) == count


def test_delete_by_ten_thousand_keys(casts):
    keys = ", ".join(f"'S{number}'" for number in range(2, 10_002))
    delete = f"DELETE FROM t WHERE __global_attrs__.station IN ({keys})"
    assert value(delete, tables={"t": casts}) == 2


@pytest.mark.parametrize(
    "condition",
    [
        "true" + " OR TEMP.values = 1" * 100_000,
        "1" + " + 1" * 100_000 + " > 0",
        "(" * 100_000 + "true" + ")" * 100_000,
        "NOT " * 100_000 + "true",
        "true" + "::boolean" * 100_000,
        "true" + " IS TRUE" * 100_000,
        "CAST(NULL AS " + "ARRAY<" * 100_000 + "INT" + ">" * 100_000 + ")",
        "1 IN (SELECT 1" + " UNION SELECT 1" * 100_000 + ")",
    ],
    ids=range(8),
)
def test_a_huge_expression_is_an_error(casts, condition):
    with pytest.raises(lance_nd.LanceNdError, match=r"too (long|deep)"):
        lance_nd.sql(f"SELECT count(*) FROM t WHERE {condition}", tables={"t": casts})
    with pytest.raises(lance_nd.LanceNdError, match=r"too (long|deep)"):
        lance_nd.sql("SELECT * FROM nd_delete($1, $2)", params=[casts.uri, condition])


def test_expressions_just_within_the_limits_work(casts):
    tables = {"p": casts.points()}
    assert value("SELECT max(depth" + " + depth" * 900 + ") FROM p", tables=tables) == 20 * 901
    terms = " OR ".join(f"TEMP < {-number}" for number in range(-1, 300))
    assert value(f"SELECT count(*) FROM p WHERE {terms}", tables=tables) == 3


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"query": ""}, lance_nd.LanceNdError, "no statement"),
        ({"query": "SELEC 1"}, lance_nd.LanceNdError, "SELEC"),
        ({"query": b"SELECT 1"}, TypeError, "must be a str"),
        ({"query": "SELECT $a", "params": {"b": 1}}, lance_nd.LanceNdError, r"\$a"),
        ({"query": "SELECT $a"}, lance_nd.LanceNdError, r"\$a"),
        ({"query": "SELECT $a", "params": {"a": object()}}, TypeError, "'a'"),
        ({"query": "SELECT 1", "tables": {"t": "t.lance"}}, TypeError, "'t'"),
        ({"query": "SELECT 1", "settings": {"speed": 11}}, ValueError, "speed"),
        ({"query": "SELECT 1", "cluster": "localhost"}, ValueError, "df://host:port"),
        ({"query": "SELECT * FROM nd_points('no.lance')"}, lance_nd.TableNotFoundError, "no.lance"),
    ],
)
def test_bad_calls(arguments, error, message):
    with pytest.raises(error, match=message):
        lance_nd.sql(**arguments)


def test_settings():
    query = "SELECT value FROM information_schema.df_settings WHERE name LIKE '%target_partitions'"
    assert value(query, settings={"target_partitions": 7}) == "7"


def test_a_result_streams():
    endless = lance_nd.sql("SELECT value FROM range(1000000000000)")
    assert pa.RecordBatchReader.from_stream(endless).read_next_batch()[0][2].as_py() == 2
    assert polars.DataFrame(lance_nd.sql("SELECT 1 AS a, 'x' AS b")).rows() == [(1, "x")]
    failing = lance_nd.sql("SELECT 1 / (value - 9000) FROM range(10000)")
    with pytest.raises(lance_nd.LanceNdError, match="Divide by zero"):
        failing.to_arrow()
    with pytest.raises(pa.ArrowInvalid, match="Divide by zero"):
        pa.table(failing)


def test_to_xarray_makes_a_sorted_grid(casts):
    query = "SELECT LAT, depth, TEMP FROM p WHERE TEMP <> 1.25 ORDER BY TEMP DESC"
    result = lance_nd.sql(query, tables={"p": casts.points()})
    expected = xr.concat([cast(number).set_coords("LAT") for number in range(4)], "LAT")
    xr.testing.assert_equal(result.to_xarray(["LAT", "depth"]), expected.where(expected != 1.25))
    assert result.to_xarray().sizes == {"row": 11}
    assert list(result.to_xarray("TEMP")["TEMP"]) == sorted(result.to_pandas()["TEMP"])
    with pytest.raises(ValueError, match="several rows have the same LAT"):
        result.to_xarray(["LAT"])
    with pytest.raises(ValueError, match="'lat' is not among"):
        result.to_xarray(["lat"])
    with pytest.raises(ValueError, match="has NULLs"):
        lance_nd.sql("SELECT NULL::int AS x, 1 AS y").to_xarray(["x"])


def test_datasets(casts):
    result = lance_nd.sql("SELECT * FROM t WHERE TEMP.values > 3", tables={"t": casts})
    (found,) = result.datasets()
    xr.testing.assert_identical(found.to_xarray(), cast(3))
    with pytest.raises(ValueError, match=r"datasets\(\)"):
        result.to_xarray()

    cut = "SELECT nd_isel(TEMP, 'depth', 1, 3) AS TEMP, nd_isel(depth, 'depth', 1, 3) AS depth"
    first = lance_nd.sql(f"{cut} FROM t", tables={"t": casts}).datasets()[0]
    xr.testing.assert_identical(first.to_xarray()["TEMP"], cast(0)["TEMP"].isel(depth=slice(1, 3)))
    with pytest.raises(lance_nd.LanceNdError, match="top"):
        lance_nd.sql("SELECT nd_max(TEMP) AS top FROM t WHERE false", {"t": casts}).datasets()


def test_storage_options_reach_the_store_and_nothing_else(s3):
    write_casts(s3.uri, s3.options)
    given = {"uri": s3.uri, "options": {"storage": s3.options}}
    inline = "SELECT sum(TEMP) FROM nd_points($uri, 'TEMP', $options)"
    assert value(inline, params=given) == 21
    delete = "SELECT * FROM nd_delete($uri, 'TEMP.values < 1')"
    assert value(delete, params=given, storage_options=s3.options) == 1
    options = ", ".join(f"'nd.storage.{key}' '{text}'" for key, text in s3.options.items())
    create = f"CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION $uri OPTIONS ({options});"
    assert value(f"{create} INSERT INTO t SELECT * FROM t", params=given) == 3

    for query in (
        f"EXPLAIN VERBOSE {inline}",
        "EXPLAIN VERBOSE SELECT * FROM nd_compact($uri, $options)",
        f"{create} EXPLAIN VERBOSE DELETE FROM t",
        f"{create} SELECT * FROM information_schema.views",
        "SHOW ALL",
    ):
        shown = lance_nd.sql(query, params=given, storage_options=s3.options).to_arrow()
        assert s3.options["aws_secret_access_key"] not in str(shown.to_pylist())


def test_negative_and_empty_parameters(casts):
    assert value("SELECT -$a - $b", params={"a": -2, "b": -0.5}) == 2.5
    delete = "DELETE FROM t WHERE __global_attrs__.station {} $none"
    counts = [
        value(delete.format(test), tables={"t": casts}, params={"none": []})
        for test in ("IN", "NOT IN")
    ]
    assert counts == [0, 4]


@pytest.mark.parametrize("rest", ["TABLESAMPLE (0 PERCENT)", "PARTITION (p0)", "('a')", "WHER"])
def test_a_delete_whose_end_would_be_ignored_is_refused(casts, rest):
    with pytest.raises(lance_nd.LanceNdError, match="only WHERE may follow"):
        lance_nd.sql(f"DELETE FROM t {rest}", {"t": casts})
    assert lance_nd.open(casts.uri).count_rows() == 4


def test_a_delete_from_a_memory_table_keeps_its_condition():
    script = "CREATE TABLE m AS VALUES (1), (2); DELETE FROM m {}; SELECT sum(column1) FROM m"
    assert value(script.format("WHERE column1 = 1")) == 2
    for rest in ("WHERE false", "WHERE column1 IN (SELECT 1)", "LIMIT 1"):
        with pytest.raises(lance_nd.LanceNdError, match="every row"):
            lance_nd.sql(script.format(rest))


@pytest.mark.parametrize(
    ("condition", "advice"), [("TEMP.values > TEMP.values", "nd_points"), ("TEMP > 1", ".values")]
)
def test_a_comparison_that_has_no_meaning_says_what_to_write(casts, condition, advice):
    with pytest.raises(lance_nd.LanceNdError, match=advice):
        lance_nd.sql(f"SELECT 1 FROM t WHERE {condition}", {"t": casts})
