"""Zeros of both signs, computed NaN and integer overflow, against DuckDB."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import lance_nd
from plans import metric, plan, rows

INF = np.inf
COLUMNS = {
    "id": np.arange(10),
    "k": np.array([1, 1, 1, 2, 2, 3, 3, 3, 4, 4]),
    "x": np.array([-0.4, -0.0, 0.0, 0.4, 1.5, -1.5, -0.0, 2.0, -INF, -INF]),
    "f": np.array([-0.0, 0.0, -0.25, 0.25, 1, -1, 0.0, -0.0, 3, 3], "f4"),
    "a": np.array([9.0, 0, 2, 0, -3, 1, -1, 0, 5, 6]),
    "b": np.array([1.0, 0, 1, 0, 1, 0, 0, 0, -1, 2]),
}
# `r` has infinities, and NaN of both signs.
R = "(SELECT *, CASE WHEN id = 3 THEN -(a / b) ELSE a / b END AS r FROM t)"
OPERATORS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
NAN = "CAST('NaN' AS DOUBLE)"
QUERIES = [
    *(
        f"SELECT id FROM {R} WHERE {value} {operator} {constant}"
        for operator in OPERATORS
        for value, constant in [
            ("x", "0"),
            ("f", "-0.0e0"),
            ("round(x)", "0"),
            ("r", "2"),
            ("r", NAN),
            ("x", "f"),
        ]
    ),
    "SELECT id FROM t WHERE 0 <= x",
    "SELECT id FROM t WHERE floor(x) = 0",
    "SELECT id FROM t WHERE x BETWEEN 0 AND 1",
    "SELECT id FROM t WHERE f NOT BETWEEN -1 AND -0.0e0",
    "SELECT id FROM t WHERE x IN (0, 2, 7, 8, 9)",
    "SELECT id FROM t WHERE x NOT IN (-0.0e0, 2)",
    "SELECT id FROM t WHERE x IN (SELECT f FROM t WHERE id = 1)",
    "SELECT id FROM t WHERE x NOT IN (SELECT f FROM t WHERE id = 0)",
    "SELECT id FROM t WHERE x >= ALL (SELECT f FROM t WHERE id = 1)",
    "SELECT id FROM t WHERE x = (SELECT max(f) FROM t WHERE id = 1)",
    "SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t o WHERE o.x = t.x AND o.id <> t.id)",
    "SELECT id, (SELECT count(*) FROM t o WHERE o.x = t.x) AS n FROM t",
    "SELECT id, (SELECT sum(o.id) FROM t o WHERE o.f = t.x) AS n FROM t",
    "SELECT id, (SELECT max(o.id) FROM t o WHERE o.f = t.f GROUP BY o.f) AS n FROM t",
    "SELECT id FROM t WHERE id IN (SELECT k FROM t) OR x IN (SELECT f FROM t)",
    "SELECT id FROM t WHERE x IN (SELECT o.x FROM t o WHERE o.x < t.k AND o.id <> t.id)",
    "SELECT id FROM t WHERE EXISTS (SELECT DISTINCT o.f FROM t o WHERE o.f = t.x)",
    "SELECT x FROM t EXCEPT ALL SELECT x FROM t WHERE id IN (2, 8)",
    "SELECT id, CASE x WHEN 0 THEN 1 ELSE 2 END AS c, nullif(x, 0) AS n FROM t",
    "SELECT id FROM t WHERE array_has([x, 5], 0.0e0)",
    f"SELECT id, greatest(r, 1) AS g, least(r, 1) AS l FROM {R}",
    "SELECT round(x) AS bin, count(*) AS n FROM t GROUP BY 1",
    "SELECT f, count(*) AS n FROM t GROUP BY f HAVING f <= 0",
    "SELECT f, CAST(f AS DOUBLE) AS d, count(*) AS n FROM t GROUP BY 1, 2",
    "SELECT x, k, count(*) AS n, grouping(x) AS g FROM t GROUP BY ROLLUP (x, k)",
    f"SELECT r, count(*) AS n FROM {R} GROUP BY r",
    "SELECT count(*) FROM (SELECT DISTINCT {'v': x} AS s FROM t)",
    "SELECT DISTINCT x FROM t",
    "SELECT DISTINCT ON (x) x, id FROM t ORDER BY x, id",
    "SELECT DISTINCT ON (round(x)) id FROM t ORDER BY round(x), id",
    f"SELECT count(DISTINCT x), count(DISTINCT r) FROM {R}",
    "SELECT k, count(DISTINCT x), max(x) FROM t GROUP BY k",
    "SELECT x FROM t UNION SELECT -x FROM t",
    "SELECT x FROM t WHERE id = 1 INTERSECT SELECT x FROM t WHERE id = 2",
    "SELECT x FROM t EXCEPT SELECT x FROM t WHERE id = 2",
    "SELECT p.id AS p, o.id AS o FROM t p JOIN t o ON p.x = o.f",
    "SELECT p.id AS p, o.id AS o FROM t p LEFT JOIN t o USING (x)",
    f"SELECT p.id AS p, o.id AS o FROM {R} p JOIN {R} o ON p.r = o.r",
    f"SELECT id FROM (SELECT id FROM {R} ORDER BY r DESC, id LIMIT 4)",
    "SELECT id FROM (SELECT id FROM t ORDER BY x, id LIMIT 6)",
    f"SELECT array_agg(id ORDER BY r, id) FROM {R}",
    f"SELECT id, rank() OVER (ORDER BY x) AS a, count(*) OVER (PARTITION BY r) AS b FROM {R}",
    f"SELECT id, max(r) OVER (ORDER BY id ROWS 1 PRECEDING) AS m FROM {R}",
    f"SELECT min(r), max(r) FROM {R}",
    f"SELECT k, min(r), max(r), min(x), max(x) FROM {R} GROUP BY k",
    "SELECT k, min(x), max(x), min(f), max(f) FROM t GROUP BY k",
    f"SELECT median(r) FROM {R} WHERE id < 5",
]


def comparable(table):
    def plain(value):
        return repr(float(value) + 0.0) if isinstance(value, float) else str(value)

    return sorted([plain(value) for value in row.values()] for row in table.to_pylist())


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The same rows as points, as Arrow data and as Parquet."""
    folder = tmp_path_factory.mktemp("numbers")
    whole = xr.Dataset({name: ("n", values) for name, values in COLUMNS.items()})
    with lance_nd.create(f"{folder}/t.lance", stats=True) as writer:
        writer.write([whole.isel(n=slice(start, start + 2)) for start in range(0, 10, 2)])
    pq.write_table(pa.table(COLUMNS), folder / "t.parquet", row_group_size=2)
    parquet = f"CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{folder}/t.parquet';"
    return [("", {"t": writer.table.points("x")}), ("", {"t": pa.table(COLUMNS)}), (parquet, {})]


@pytest.fixture(scope="module")
def duck():
    connection = duckdb.connect()
    connection.register("arrow", pa.table(COLUMNS))
    return connection.execute("CREATE TABLE t AS SELECT * FROM arrow")


@pytest.mark.parametrize("query", QUERIES)
def test_floats_compare_as_in_duckdb(sources, duck, query):
    expected = comparable(duck.sql(query).to_arrow_table())
    for preamble, tables in sources:
        assert comparable(lance_nd.sql(preamble + query, tables).to_arrow()) == expected


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_stored_nan_is_above_all_numbers_whatever_its_sign(operator):
    table = pa.table({"id": range(5), "v": [np.nan, -np.nan, 2.0, INF, -INF]})
    connection = duckdb.connect()
    connection.register("arrow", table)
    connection.execute("CREATE TABLE t AS SELECT * FROM arrow")
    query = f"SELECT id FROM t WHERE v {operator} 2 ORDER BY id"
    assert rows(query, tables={"t": table}) == connection.sql(query).fetchall()


def test_prepared_statements_and_views_compare_alike(sources):
    count = "SELECT count(*) FROM t WHERE round(x) = 0 AND x >= 0"
    expected = [(int(np.sum((np.round(COLUMNS["x"]) == 0) & (COLUMNS["x"] >= 0))),)]
    for script in f"PREPARE p AS {count}; EXECUTE p", f"CREATE VIEW v AS {count}; SELECT * FROM v":
        assert rows(script, tables=sources[0][1]) == expected


def test_a_delete_takes_both_zeros(uri):
    with lance_nd.create(uri, stats=True) as writer:
        writer.write([xr.Dataset({"v": v}, attrs={"depth": v}) for v in (-0.0, 0.0, 1.0)])
    for condition in "nd_max(v) = 0", "__global_attrs__.depth = 0":
        assert rows(f"SELECT deleted FROM nd_delete('{uri}', '{condition}')") == [(2,)]
        lance_nd.open(uri).restore(1)


def test_a_selected_zero_keeps_its_sign(sources):
    found = lance_nd.sql("SELECT x FROM t WHERE x = 0 ORDER BY x, id", sources[0][1]).to_arrow()
    assert np.signbit(found["x"]).tolist() == [True, False, True]


def test_stats_and_the_scan_still_do_their_work(uri, tmp_path):
    with lance_nd.create(uri, stats=True) as writer:
        writer.write([xr.Dataset({"v": ("z", [n, n + 0.5]), "i": n}) for n in range(10)])
    points = f"nd_points('{uri}', 'v')"
    for condition in "v = 0", "floor(v) = 0", "v IN (0, 0.1, 0.2, 0.3)":
        assert metric(f"SELECT v FROM {points} WHERE {condition}", "datasets_pruned") == 9
    assert "partial_aggregates" in plan(f"SELECT round(v), max(v), sum(i) FROM {points} GROUP BY 1")
    pq.write_table(pa.table({"v": np.arange(10.0)}), tmp_path / "t.parquet", row_group_size=1)
    read = plan(f"SELECT v FROM '{tmp_path}/t.parquet' WHERE v > 8", "EXPLAIN ANALYZE")
    assert "row_groups_pruned_statistics=10 total → 1 matched" in read


INTEGERS = {
    "n": np.array([300, 200, -(2**15)], "i2"),
    "q": np.array([2, 3, 255], "u1"),
    "big": np.array([2**62, 2**62, -(2**62)]),
    "u": np.array([2**63, 2**63 - 1, 1], "u8"),
}


@pytest.fixture(params=["points", "arrow"])
def integers(request, uri):
    with lance_nd.create(uri) as writer:
        writer.write(xr.Dataset({name: ("z", values) for name, values in INTEGERS.items()}))
    return {"t": writer.table.points("n") if request.param == "points" else pa.table(INTEGERS)}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(n * n) FROM t",
        "SELECT -n FROM t",
        "SELECT q + q FROM t",
        "SELECT q - nullif(q, q - q) - q FROM t",
        "SELECT count(*) FROM t WHERE big + big > 0",
        "SELECT big << 2 FROM t",
        "SELECT 9223372036854775807 + 1",
        "SELECT sum(big) FROM t WHERE big > 0",
        "SELECT sum(u) FROM t",
        "SELECT sum(big) FROM t GROUP BY big",
        "SELECT sum(DISTINCT big + q) FROM t WHERE big > 0",
        "SELECT sum(big) OVER (ORDER BY q) FROM t",
    ],
)
def test_integer_overflow_is_an_error(integers, query):
    with pytest.raises(lance_nd.LanceNdError, match="integer overflow"):
        lance_nd.sql(query, integers).to_arrow()


def test_integers_that_fit_keep_their_values_names_and_types(integers):
    sums = lance_nd.sql(
        "SELECT sum(big), sum(n), sum(u) FILTER (WHERE q > 2) AS u FROM t", integers
    )
    assert sums.to_arrow().to_pydict() == {
        "sum(t.big)": [2**62],
        "sum(t.n)": [500 - 2**15],
        "u": [2**63],
    }
    assert sums.schema.types == [pa.int64(), pa.int64(), pa.uint64()]
    assert rows("SELECT sum(big) FROM t", tables=integers) == [(2**62,)]
    query = "SELECT n + n, n * 1000 AS m, n << 2 AS s FROM t WHERE n > 0 AND n + n > 400"
    found = lance_nd.sql(query, integers).to_arrow()
    assert found.to_pydict() == {"t.n + t.n": [600], "m": [300_000], "s": [1200]}
    assert found.schema.types[0] == pa.int16()
