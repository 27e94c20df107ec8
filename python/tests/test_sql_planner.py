"""Queries that DataFusion's planner gets wrong or refuses, against DuckDB and NumPy."""

import operator

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from plans import metric, rows

COLUMNS = {
    "lat": np.array([20.0, -10, 10, 30, 10]),
    "k": np.array([1, 2, 3, 3, -200]),
    "v": np.array([5.0, np.nan, 7, 1, 2]),
}
KEYED = "(SELECT lat > 0 AS north, lat, count(*) AS n FROM t GROUP BY lat)"
COUNTS = "(SELECT k, count(*) AS n FROM t GROUP BY k)"


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    with lance_nd.create(str(tmp_path_factory.mktemp("planner") / "t.lance"), stats=True) as writer:
        writer.write(xr.Dataset({name: ("n", values) for name, values in COLUMNS.items()}))
    duck = duckdb.connect()
    duck.register("t", pa.table({k: pa.array(v, from_pandas=True) for k, v in COLUMNS.items()}))
    return {"t": writer.table.points("lat")}, duck


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT DISTINCT north FROM {KEYED} ORDER BY 1",
        f"SELECT north, count(*) FROM {KEYED} GROUP BY north ORDER BY 1",
        f"WITH g AS {KEYED} SELECT north, sum(n) FROM g GROUP BY north ORDER BY 1",
        f"SELECT count(*) FROM (SELECT north FROM {KEYED} GROUP BY north, lat)",
        f"SELECT lat, count(*) OVER (ORDER BY north) FROM {KEYED} ORDER BY 1",
        "SELECT lat > 0 AS north, lat FROM t GROUP BY lat ORDER BY north DESC, lat LIMIT 2",
        "SELECT k > 0 AS up, k FROM t GROUP BY k ORDER BY up, k DESC",
        f"SELECT DISTINCT g.k FROM {COUNTS} g JOIN t ON g.k = t.k ORDER BY 1",
        f"SELECT k, count(*) FROM (SELECT k, unnest([1, 2]) AS u FROM {COUNTS}) "
        "GROUP BY k ORDER BY 1",
        f"SELECT k, count(*) FROM (SELECT g.k, lat FROM {COUNTS} g, t GROUP BY 1, 2) "
        "GROUP BY k ORDER BY 1",
        "SELECT k, max(v) AS m FROM t GROUP BY k ORDER BY m DESC NULLS LAST LIMIT 10",
        "SELECT k, min(v) AS m FROM t GROUP BY k ORDER BY m NULLS FIRST LIMIT 1",
        "SELECT DISTINCT CAST(v AS INT) AS i FROM t ORDER BY i NULLS FIRST LIMIT 2",
        "SELECT DISTINCT (v < 5) IS TRUE FROM t ORDER BY 1",
        "SELECT count(*) FROM (SELECT CAST(k AS DOUBLE) AS x, k FROM t GROUP BY 1, 2)",
        "SELECT TRY_CAST(k AS INT) AS x, k, sum(DISTINCT k) FROM t GROUP BY 1, 2 ORDER BY 2",
        "SELECT k, k::TEXT AS x, count(DISTINCT lat), max(v) FROM t GROUP BY 1, 2 ORDER BY 1",
        "SELECT alias1, count(DISTINCT lat) FROM (SELECT k AS alias1, lat FROM t) "
        "GROUP BY 1 ORDER BY 1",
        "SELECT 'all' AS c, count(*) FROM t WHERE k > 9 GROUP BY 1",
        "SELECT 'all' AS c, count(*) FROM t GROUP BY 1",
        "SELECT max(CAST(k AS TEXT)) AS a, max(k) AS b, max(TRY_CAST(k AS TINYINT)) AS c FROM t",
        "SELECT k::TEXT AS a, TRY_CAST(k AS TINYINT) AS b FROM t GROUP BY 1, 2 ORDER BY 1",
        "SELECT k, CAST(k AS TEXT) FROM t ORDER BY 1",
        "SELECT k FROM t EXCEPT ALL SELECT k FROM t WHERE lat = 30 ORDER BY 1",
        "SELECT lat FROM t INTERSECT ALL SELECT lat FROM t WHERE k > 0 ORDER BY 1",
        "SELECT k FROM t EXCEPT ALL SELECT 3 EXCEPT ALL SELECT 1 ORDER BY 1",
        "SELECT count(*) FROM t WHERE v NOT IN (5, 6) OR v NOT IN (1, 2)",
        "SELECT count(*) FROM t WHERE k IN (1, 2) AND k NOT IN (3, NULL)",
        "SELECT count(*) FROM t WHERE lat IN (10, 20) AND lat IN (v * 4, 30)",
        "SELECT count((i = 1 OR i = 2) AND (i = 5 OR i = 7)) FROM (SELECT v::BIGINT AS i FROM t)",
        "SELECT k, (SELECT count(*) FROM t o WHERE CAST(o.v > 1 AS INT) = t.k) FROM t ORDER BY 1",
        "SELECT k, (SELECT sum(o.k) FROM t o WHERE o.k = t.k GROUP BY o.k HAVING sum(o.k) > 1) "
        "FROM t ORDER BY 1",
        "SELECT array_agg(k) OVER (ORDER BY k ROWS 1 PRECEDING), "
        "avg(k) OVER (ORDER BY k DESC ROWS 1 PRECEDING) FROM t WHERE k < 3 ORDER BY k",
        "SELECT k, (SELECT max(o.k) FROM t o WHERE abs(o.lat) = abs(t.lat)) FROM t ORDER BY 1, 2",
        "SELECT k FROM t WHERE EXISTS (SELECT 1 FROM t o WHERE o.k + 1 = t.k) ORDER BY 1",
        "SELECT k FROM t WHERE lat NOT IN (SELECT lat FROM t o WHERE o.k - 1 = t.k) ORDER BY 1",
        "SELECT k, (SELECT count(*) FROM t o WHERE o.k = t.k + 1 HAVING sum(o.k) > 0) FROM t "
        "WHERE k IN (1, 2) ORDER BY 1",
        "SELECT lat FROM t WHERE lat >= ALL (SELECT lat FROM t)",
        "SELECT k FROM t WHERE k < ANY (SELECT k FROM t WHERE k < 3) ORDER BY 1",
        "SELECT count(*) FROM (SELECT k FROM t LIMIT 9) WHERE k > 0 AND CAST(k AS TINYINT) % 2 = 1",
        "SELECT count(*) FROM t WHERE TRY_CAST(k AS TINYINT) < 3",
        "SELECT count(*) FROM (SELECT TRY_CAST(k AS TINYINT) AS s FROM t) WHERE s NOT IN (1, 7)",
        "SELECT count(*) FROM t WHERE CAST(CAST(v + 0.25 AS DECIMAL(9, 2)) AS INT) = 7",
    ],
)
def test_the_answer_is_that_of_duckdb(engines, query):
    tables, duck = engines
    expected = duck.sql(query).fetchall()
    assert rows(query, tables=tables) == expected
    assert rows(f"PREPARE p AS {query}; EXECUTE p", tables=tables) == expected


def test_a_merge_join_keeps_its_condition(engines):
    tables, duck = engines
    query = "SELECT a.k AS x, b.k AS y FROM t a JOIN t b ON a.k = b.k AND a.lat < b.lat"
    settings = {"datafusion.optimizer.prefer_hash_join": "false", "target_partitions": 2}
    assert rows(query, tables=tables, settings=settings) == duck.sql(query).fetchall()


@pytest.mark.parametrize("name", ["kept.parquet", "kept.csv", "kept.json"])
@pytest.mark.parametrize("good_rows", [0, 20_000])
def test_a_copy_that_fails_leaves_the_file_as_it_was(tmp_path, name, good_rows):
    (tmp_path / name).write_text("kept")
    query = f"SELECT 1 / ({good_rows} - value) AS v FROM generate_series(0, {good_rows})"
    with pytest.raises(lance_nd.LanceNdError, match="Divide by zero"):
        lance_nd.sql(f"COPY ({query}) TO '{tmp_path / name}'", settings={"target_partitions": 1})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_column_that_the_key_determines_can_still_be_selected(engines):
    tables, duck = engines
    expected = duck.sql(f"SELECT * FROM {COUNTS} ORDER BY 1").fetchall()
    assert rows(f"SELECT k, n FROM {COUNTS} GROUP BY k ORDER BY 1", tables=tables) == expected


TIMES = ["1969-12-31T23:59:59", "2020-01-01T00:00:00", "2020-01-01T00:00:01", "2262-01-01T00:00:00"]
OPERATORS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@pytest.fixture(params=["s", "ms", "us", "ns"])
def times(request, uri):
    values = np.array(TIMES, f"M8[{request.param}]")
    with lance_nd.create(uri, stats=True) as writer:
        writer.write(
            [
                lance_nd.NdRecordBatch(
                    {"time": lance_nd.NdArray.from_numpy(values[n : n + 1], ["n"])}, {}
                )
                for n in range(4)
            ]
        )
    return {"t": writer.table.points("time"), "flat": pa.table({"time": values})}


def counts(times, conditions):
    """How many rows pass each condition: in a scan, which must agree with plain rows."""
    parts = [f"(SELECT count(*) FROM t WHERE {it}) AS c{n}" for n, it in enumerate(conditions)]
    (found,) = rows(f"SELECT {', '.join(parts)}", tables=times)
    parts = [f"count(*) FILTER (WHERE {it}) AS c{n}" for n, it in enumerate(conditions)]
    assert rows(f"SELECT {', '.join(parts)} FROM flat", tables=times) == [found]
    return list(found)


@pytest.mark.parametrize(
    "instant", ["2020-01-01T00:00:00.000001", "1969-12-31T23:59:59.5", "2300-01-01", "1600-01-01"]
)
def test_a_time_is_compared_exactly_whatever_its_unit(times, instant):
    values, at = np.array(TIMES, "M8[us]"), np.datetime64(instant, "us")
    for literal in (
        f"'{instant}'",
        f"TIMESTAMP '{instant}'",
        f"TIMESTAMP '{instant}' + INTERVAL '0 days'",
    ):
        conditions = [f"time {name} {literal}" for name in OPERATORS]
        conditions += [
            f"time BETWEEN '2000-01-01' AND {literal}",
            f"time NOT IN ({literal}, DATE '2020-01-01')",
        ]
        expected = [compare(values, at).sum() for compare in OPERATORS.values()]
        expected += [(values[1:] <= at).sum(), 3]
        assert counts(times, conditions) == expected, literal


def test_a_comparison_of_times_is_a_key_and_part_of_a_view(times):
    late = "time > TIMESTAMP '2020-01-01 00:00:00.5'"
    query = f"SELECT {late} AS late, count(*) FROM t GROUP BY ROLLUP ({late}) ORDER BY 1"
    for script in query, f"CREATE VIEW v AS {query}; SELECT * FROM v ORDER BY 1":
        assert rows(script, tables=times) == [(False, 2), (True, 2), (None, 4)]


def test_a_subquery_counts_the_times_of_a_day(times):
    count = "SELECT count(*) FROM flat o WHERE CAST(o.time AS DATE) = CAST(t.time AS DATE)"
    assert rows(f"SELECT ({count}) FROM t ORDER BY time", tables=times) == [(1,), (2,), (2,), (1,)]


def test_times_of_two_units_meet_exactly(times):
    later = "SELECT CAST(time AS TIMESTAMP) + INTERVAL '1 millisecond' AS time FROM flat"
    for query in f"t JOIN ({later}) o ON t.time = o.time", f"t WHERE time IN ({later})":
        assert rows(f"SELECT count(*) FROM {query}", tables=times) == [(0,)]
    assert counts(times, ["CAST(time AS TIMESTAMP) < '2020-01-01 00:00:00.5'"]) == [2]


@pytest.mark.parametrize("year", [1600, 1677, 2020, 2262, 2300])
def test_any_year_can_be_asked_for(times, year):
    years = np.array([int(time[:4]) for time in TIMES])
    expected = [compare(years, year).sum() for compare in OPERATORS.values()]
    for part in "date_part('year', time)", "EXTRACT(YEAR FROM time)":
        assert counts(times, [f"{part} {name} {year}" for name in OPERATORS]) == expected


def test_stats_decide_a_time_between_two_ticks(times, uri):
    query = f"SELECT time FROM nd_points('{uri}', 'time') WHERE time > '2020-01-01 00:00:00.5'"
    assert metric(query, "datasets_pruned") == 2


@pytest.fixture(params=[True, False], ids=["stats", "no stats"])
def flags(request, uri):
    """Numerals in `qc`, `cell` and the attribute `grade`, except where `v` is 0."""

    def dataset(text, v):
        variables = {"v": ("x", [v, v]), "qc": text, "cell": ("x", [text, text]), "n": int(v)}
        return xr.Dataset(variables, attrs={"grade": text})

    with lance_nd.create(uri, stats=request.param) as writer:
        writer.write([dataset(*it) for it in [("1", 5.0), ("2", 6.0), ("7", 7.0), ("x", 0.0)]])
    return {"p": writer.table.points("v"), "d": writer.table}


@pytest.mark.parametrize("text", ["qc", "cell", "__global_attrs__.grade"])
def test_a_condition_fails_only_on_a_point_that_the_others_leave(flags, text):
    risky = f"CAST({text} AS INT) < 3"
    for guard in f"{text} <> 'x'", "v > 1", "n > 1", "v + n > 1", "__global_attrs__.grade < 'a'":
        for condition in f"{guard} AND {risky}", f"{risky} AND {guard}":
            assert rows(f"SELECT count(*) FROM p WHERE {condition}", tables=flags) == [(4,)]
    assert rows(f"SELECT count(*) FROM p WHERE {text} = 'x' OR {risky}", tables=flags) == [(6,)]
    assert rows("SELECT count(*) FROM p WHERE n <> 0 AND 12 / n = 2", tables=flags) == [(4,)]
    with pytest.raises(lance_nd.LanceNdError, match="Cannot cast string 'x'"):
        rows(f"SELECT count(*) FROM p WHERE v < 6 AND {risky}", tables=flags)


def test_a_condition_fails_only_on_a_dataset_that_the_others_leave(flags):
    risky = "CAST(__global_attrs__.grade AS INT) < 3"
    for condition in [
        f"{risky} AND v.values > 1",
        f"({risky} OR v.values > 9) AND __global_attrs__.grade <> 'x'",
    ]:
        assert rows(f"SELECT count(*) FROM d WHERE {condition}", tables=flags) == [(2,)]
    with pytest.raises(lance_nd.LanceNdError, match="Cannot cast string 'x'"):
        rows(f"SELECT count(*) FROM d WHERE {risky} AND v.values < 6", tables=flags)
