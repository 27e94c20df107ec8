"""`IN` and `NOT IN` with a subquery, against DuckDB."""

import itertools
from collections import Counter

import duckdb
import numpy as np
import pytest
import xarray as xr

import lance_nd
from plans import plan, rows

OUTER = {"x": [1, 2, 2, 3, None, None, 4, 1, 5], "g": [1, 1, 2, 2, 1, 4, 3, None, 4]}
INNER = {"y": [1, 1, 2, None, 4, 4, 7], "g": [1, 1, 2, 2, 3, 3, None]}

SUBQUERIES = [
    "SELECT y FROM s",
    "SELECT y FROM s WHERE y > 0",
    "SELECT y FROM s WHERE y > 100",
    "SELECT y FROM s WHERE false",
    "SELECT y FROM s WHERE y IS NULL",
    "SELECT max(y) FROM s WHERE y > 100",
    "SELECT CAST(y AS INT) + 1 FROM s WHERE y > 0 ORDER BY 1 LIMIT 3",
    "SELECT y FROM s WHERE y NOT IN (SELECT x FROM t WHERE x > 1)",
    "SELECT y FROM s WHERE s.g = t.g",
    "SELECT DISTINCT y FROM s WHERE s.g < t.g",
    "SELECT y FROM s WHERE s.g = t.g AND y <> t.x",
    "SELECT y FROM s WHERE y = t.x",
    "SELECT y FROM s WHERE t.g > 1",
    "SELECT max(y) FROM s WHERE s.g = t.g GROUP BY s.g",
    "SELECT max(y) FROM s WHERE s.g = t.g",
    "SELECT count(y) FROM s WHERE s.g = t.g",
]
PLACES = [
    "SELECT x, g FROM t WHERE x NOT IN ({})",
    "SELECT x, g FROM t WHERE x IN ({})",
    "SELECT x, g FROM t WHERE NOT (x + 1 IN ({})) AND g < 4",
    "SELECT x, g FROM t WHERE 2 NOT IN ({})",
    "SELECT x, g FROM t WHERE x NOT IN ({}) OR g = 3",
    "SELECT x, g FROM t WHERE (x IN ({})) IS NULL",
    "SELECT x, g, x NOT IN ({0}) AS a, g IN ({0}) AS b FROM t",
    "SELECT g, count(CASE WHEN x NOT IN ({}) THEN 1 END) FROM t GROUP BY g",
]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A `WITH` clause that defines t and s, and a DuckDB that has the same."""
    folder, oracle, views = tmp_path_factory.mktemp("in"), duckdb.connect(), []
    for name, columns in {"t": OUTER, "s": INNER}.items():
        with lance_nd.create(folder / name) as writer:
            writer.write(xr.Dataset({k: ("z", np.array(v, float)) for k, v in columns.items()}))
        views.append(f"{name} AS (SELECT {', '.join(columns)} FROM nd_points('{folder / name}'))")
        oracle.execute(f"CREATE TABLE {name} ({', '.join(f'{k} DOUBLE' for k in columns)})")
        values = list(zip(*columns.values(), strict=True))
        oracle.executemany(f"INSERT INTO {name} VALUES (?, ?)", values)
    return f"WITH {', '.join(views)} ", oracle


@pytest.mark.parametrize(("place", "subquery"), list(itertools.product(PLACES, SUBQUERIES)))
def test_answers_are_those_of_duckdb(pair, place, subquery):
    (views, oracle), query = pair, place.format(subquery)
    assert Counter(rows(views + query)) == Counter(oracle.execute(query).fetchall())


@pytest.mark.parametrize(
    "query",
    [
        "SELECT t.x, s.y FROM t JOIN s ON t.g = s.g AND t.x NOT IN (SELECT y FROM s WHERE y > 1)",
        "SELECT g FROM t GROUP BY g HAVING max(x) NOT IN (SELECT y FROM s WHERE y > 1)",
        "SELECT k, count(*) FROM (SELECT 3 NOT IN (SELECT y FROM s) AS k FROM t) GROUP BY k",
        "SELECT x FROM t WHERE NULL NOT IN (SELECT y FROM s WHERE y > 100)",
        "SELECT x FROM t WHERE EXISTS "
        "(SELECT 1 FROM s WHERE s.g = t.g AND y NOT IN (SELECT g FROM t WHERE g > 1))",
    ],
)
def test_other_places(pair, query):
    views, oracle = pair
    assert Counter(rows(views + query)) == Counter(oracle.execute(query).fetchall())


@pytest.mark.parametrize("test", ["IN", "NOT IN"])
def test_a_repeated_value_is_joined_once(pair, test):
    found = plan(f"{pair[0]} SELECT x FROM t WHERE x {test} (SELECT y FROM s)")
    assert "group_by=[__comparable(y@0)]" in found
    assert "null_aware" not in found
