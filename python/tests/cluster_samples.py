"""A small table of points, queries that a cluster splits in many ways, and DuckDB's answers."""

import duckdb
import numpy as np
import pyarrow as pa
import xarray as xr

import lance_nd

SMALL = "(SELECT * FROM {p} WHERE id % 97 = 0)"
FEW = "(SELECT * FROM {p} WHERE id % 211 < 2)"
NONE = "(SELECT * FROM {p} WHERE 1 = 0)"

# Those with a final ORDER BY have one right order.
QUERIES = {
    "rows": "SELECT id, k, v FROM {p}",
    "total": "SELECT count(*), count(v), sum(v), min(k) FROM {p}",
    "groups": "SELECT k, count(*), sum(v) FROM {p} GROUP BY k",
    "sorted groups": "SELECT k, count(*), count(DISTINCT v) FROM {p} GROUP BY k ORDER BY k",
    "key and its cast": "SELECT k::TEXT AS t, k, count(DISTINCT v) FROM {p} GROUP BY 1, 2",
    "sort": "SELECT id, v FROM {p} ORDER BY v NULLS FIRST, id DESC",
    "top": "SELECT id, v FROM {p} ORDER BY v DESC NULLS LAST, id LIMIT 7 OFFSET 3",
    "limit": "SELECT count(*) FROM (SELECT id FROM {p} LIMIT 1234)",
    "groups of a top": """SELECT k, count(*) FROM (SELECT k FROM {p} ORDER BY id DESC LIMIT 100)
        GROUP BY k""",
    "groups of a limit": """SELECT count(*) FROM (SELECT id, rank() OVER (ORDER BY id) AS r
        FROM (SELECT id FROM {p} LIMIT 100)) GROUP BY r > 0""",
    "join of a top": """SELECT a.id, b.v FROM (SELECT id FROM {p} ORDER BY id DESC LIMIT 9) a
        JOIN {p} b ON a.id = b.id""",
    "window": "SELECT id, rank() OVER (PARTITION BY k ORDER BY id) FROM {p}",
    "window of a top": """SELECT id, sum(v) OVER (PARTITION BY k ORDER BY id)
        FROM (SELECT * FROM {p} ORDER BY k, id LIMIT 500)""",
    "opposite windows": """SELECT id, last_value(k) OVER (ORDER BY id DESC) AS a,
        first_value(v) OVER (ORDER BY id) AS c, sum(v) OVER (ORDER BY id DESC) AS d
        FROM (SELECT * FROM {p} ORDER BY id LIMIT 50)""",
    "union": "SELECT k FROM {p} UNION SELECT id FROM {small}",
    "except": "SELECT id FROM {small} EXCEPT SELECT k FROM {p}",
    "join": "SELECT a.k, count(*) FROM {p} a JOIN {small} b ON a.v = b.v GROUP BY 1 ORDER BY 1",
    "sorted join": "SELECT a.id FROM {p} a JOIN {small} b ON a.id = b.id ORDER BY a.id DESC",
    "sorted join, right": "SELECT b.id FROM {p} a JOIN {small} b ON a.id = b.id ORDER BY b.id DESC",
    "two joins": """SELECT a.id, b.id AS b, c.id AS c FROM {small} a
        LEFT JOIN {few} b ON a.k = b.k FULL JOIN {few} c ON a.k = c.k""",
    "join of a limit": """SELECT count(*) FROM (SELECT id FROM {p} LIMIT 50) a
        JOIN {p} b ON a.id = b.id""",
    "cross join": "SELECT a.id, b.id AS b FROM {small} a, {few} b",
    "scalar subquery": "SELECT id FROM {p} WHERE v = (SELECT max(v) FROM {small})",
    "subquery of a row": "SELECT id, (SELECT v FROM {p} WHERE id = 5) AS w FROM {small}",
    "subquery of no row": "SELECT id, (SELECT v FROM {p} WHERE id < 0) AS w FROM {small}",
    "in": "SELECT id FROM {p} WHERE v IN (SELECT v FROM {few})",
    "not in": "SELECT id FROM {p} WHERE v NOT IN (SELECT v FROM {few} WHERE v IS NOT NULL)",
    "not in, a NULL": "SELECT id FROM {p} WHERE k NOT IN (SELECT v FROM {p} WHERE id < 30)",
    "not in, no rows": "SELECT id FROM {p} WHERE v NOT IN (SELECT v FROM {p} WHERE id < 0)",
    "not in, large": "SELECT id FROM {small} WHERE v NOT IN (SELECT k FROM {p})",
    "not in, correlated": """SELECT id FROM {small} a
        WHERE v NOT IN (SELECT v FROM {few} b WHERE b.k > a.k)""",
    "not exists": """SELECT id FROM {small} a
        WHERE NOT EXISTS (SELECT 1 FROM {few} b WHERE b.v > a.v)""",
    "exists": "SELECT id FROM {small} a WHERE EXISTS (SELECT 1 FROM {few} b WHERE b.v > a.v)",
    "exists or": """SELECT id FROM {small} a
        WHERE k = 3 OR EXISTS (SELECT 1 FROM {few} b WHERE b.v > a.v + 20)""",
    **{
        f"{side} join without keys": f"""SELECT a.id, b.id AS b FROM {{small}} a
            {side} JOIN {{few}} b ON a.v > b.v + 20"""
        for side in ("left", "right", "full")
    },
    "empty": "SELECT id, v FROM {none}",
    "empty groups": """SELECT k FROM (SELECT k, count(v) AS n FROM {p} GROUP BY k)
        WHERE n IS NULL ORDER BY k LIMIT 5""",
    "no match": "SELECT id, v FROM {p} WHERE id < 0",
    "total of nothing": "SELECT count(*), max(v) FROM {none}",
    "empty side": "SELECT a.id, b.v FROM {small} a LEFT JOIN {none} b ON a.id = b.id",
    "empty branch": "SELECT max(v) FROM {none} UNION ALL SELECT max(v) FROM {p}",
}


class Sample:
    """3,000 points in 30 datasets. `v` has NULLs."""

    def __init__(self, folder):
        random, self.uri = np.random.default_rng(0), folder / "sample.lance"
        ids = np.arange(3000)
        values = np.where(ids % 7 == 0, np.nan, random.integers(0, 50, ids.size))
        columns = {"id": ids, "k": random.integers(0, 20, ids.size), "v": values}
        whole = xr.Dataset({name: ("z", column) for name, column in columns.items()})
        with lance_nd.create(self.uri) as writer:
            writer.write([whole.isel(z=slice(start, start + 100)) for start in ids[::100]])
        flat = pa.table({name: pa.array(it, from_pandas=True) for name, it in columns.items()})
        with duckdb.connect() as oracle:
            oracle.register("flat", flat)
            self.expected = {
                name: oracle.sql(fill(query, "flat")).fetchall() for name, query in QUERIES.items()
            }

    def query(self, text):
        return fill(text, f"nd_points('{self.uri}', 'id')")

    def assert_right(self, name, result):
        found = list(zip(*(column.to_pylist() for column in result.columns), strict=True))
        expected = self.expected[name]
        if "ORDER BY" not in QUERIES[name].rsplit(")", 1)[-1]:
            found, expected = (sorted(rows, key=nulls_last) for rows in (found, expected))
        assert found == expected, name


def fill(query, points):
    parts = {"small": SMALL, "few": FEW, "none": NONE}
    return query.format(p=points, **{name: it.format(p=points) for name, it in parts.items()})


def nulls_last(row):
    return [(value is None, value or 0) for value in row]
