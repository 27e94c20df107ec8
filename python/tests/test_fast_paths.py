"""Shortcuts in planning and aggregating give what the plain way gives."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lance_nd
from casts import create, read

FRAME = pd.DataFrame({"a": [1, 2, 2], "b": [10, 20, 30], "c": [0.5, 1.5, 2.5]})


@pytest.fixture
def table(uri):
    return create(uri, xr.Dataset({name: ("row", FRAME[name].values) for name in FRAME}))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM {t}",
        "SELECT b FROM {t} WHERE a = 2 ORDER BY c DESC",
        "SELECT x.b, (SELECT max(y.c) FROM {t} y WHERE y.a = x.a) AS m FROM {t} x ORDER BY 1",
        "SELECT count(*) FROM {t} x NATURAL JOIN {t} y",
        "SELECT count(*) FROM {t} x JOIN {t} y USING (a)",
        "SELECT count(*) FROM (SELECT DISTINCT * FROM {t}) WHERE a > 0",
        "SELECT count(*) FROM ({t} x NATURAL JOIN {t} y)",
        "SELECT sum(b) FROM {t} AS renamed (b, a, c, d, e)",
        "SELECT sum(b) OVER w AS s FROM {t} WINDOW w AS (PARTITION BY a) ORDER BY c",
    ],
)
def test_a_query_sees_every_column_that_it_uses(table, query):
    flat = FRAME.assign(_dataset=0, _index_row=range(3))
    tables = {"flat": flat, "cells": table.points("a")}
    expected = lance_nd.sql(query.format(t="flat"), tables).to_arrow().columns
    for source in ("cells", f"nd_points('{table.uri}', 'a')"):
        assert lance_nd.sql(query.format(t=source), tables).to_arrow().columns == expected


def test_one_query_hides_no_columns_from_another(table, tmp_path):
    script = "SELECT t.a FROM t, public.t AS u; SELECT count(a) FROM t; SELECT * FROM t"
    assert lance_nd.sql(script, {"t": table}).schema.names == ["a", "b", "c"]
    for number, source in enumerate(["t", f"nd_datasets('{table.uri}')"]):
        copy = tmp_path / str(number)
        query = "SELECT written FROM nd_write($1, $2) WHERE EXISTS (SELECT a FROM t)"
        lance_nd.sql(query, {"t": table}, [copy, f"SELECT * FROM {source}"])
        xr.testing.assert_identical(read(lance_nd.open(copy))[0], read(table)[0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", [np.floor, np.ceil, np.round])
def test_bins_inside_the_scan(uri, dtype, function):
    values = np.random.default_rng(0).normal(0, 3, 1000).astype(dtype)
    values[:5] = np.nan, np.inf, -np.inf, 2.0, 1e30
    tables = {"t": create(uri, xr.Dataset({"v": ("n", values)})).points()}
    query = f"SELECT {function.__name__}(v) + 1 AS bin, count(*) AS n FROM t GROUP BY 1 ORDER BY 1"
    assert "partial_aggregates" in str(
        lance_nd.sql(f"EXPLAIN {query}", tables).to_arrow().to_pydict()
    )
    found = lance_nd.sql(query, tables).to_pandas()
    bins, counts = np.unique(function(values) + 1, return_counts=True)
    np.testing.assert_array_equal(found["bin"], bins)
    np.testing.assert_array_equal(found["n"], counts)


@pytest.mark.parametrize("is_ragged", [False, True])
def test_many_small_wide_datasets_are_joined_in_order(uri, is_ragged):
    def dataset(row):
        numbers = range(row % 3 if is_ragged else 0, 40)
        return xr.Dataset({f"v{n}": ("x", [row, n], {f"a{row % 5}": n}) for n in numbers})

    datasets = list(map(dataset, range(100)))
    with lance_nd.create(uri) as writer:
        for one in datasets:
            writer.write(one)
    for found, expected in zip(read(writer.table), datasets, strict=True):
        xr.testing.assert_identical(found, expected)
