"""lance-nd in datafusion-python, through the FFI."""

import subprocess
import sys

import datafusion
import pytest

import lance_nd
from sql_samples import PORTABLE_ANSWERS, on_table, write_casts


@pytest.fixture
def ctx():
    ctx = datafusion.SessionContext()
    lance_nd.register(ctx)
    return ctx


def first(ctx, query):
    return ctx.sql(query).to_arrow_table()[0][0].as_py()


@pytest.mark.parametrize("query", PORTABLE_ANSWERS)
def test_argo_answers(ctx, argo, query):
    table = lance_nd.open(argo)
    ctx.register_table("argo", table)
    ctx.register_table("obs", table.points("TEMP"))
    assert first(ctx, query.format(datasets="argo", points="obs")) == PORTABLE_ANSWERS[query]
    assert first(ctx, on_table(query, argo)) == PORTABLE_ANSWERS[query]


@pytest.mark.parametrize(
    ("source", "condition"),
    [
        ("t", """nd_any("TEMP", '>', 3)"""),
        ("nd_datasets('{uri}')", """nd_any("TEMP", 'in', [3.25, 9])"""),
        ("p", '"TEMP" > 3'),
        ("nd_points('{uri}', 'TEMP')", '"TEMP" > 3'),
        ("declared", '"TEMP" > 3'),
    ],
)
def test_filters_and_pruning_cross(ctx, casts, source, condition):
    ctx.register_table("t", casts)
    ctx.register_table("p", casts.points("TEMP"))
    ctx.sql(
        f"CREATE EXTERNAL TABLE declared STORED AS LANCE_ND LOCATION '{casts.uri}' "
        "OPTIONS ('nd.anchor' 'TEMP')"
    )
    query = f'SELECT "TEMP" FROM {source.format(uri=casts.uri)} WHERE {condition}'
    plan = ctx.sql(f"EXPLAIN ANALYZE {query}").to_pydict()["plan"][0]
    assert "FilterExec" not in plan
    assert "datasets_pruned=3" in plan


def test_scalar_functions(ctx, casts):
    ctx.register_table("t", casts)
    result = ctx.sql(
        """SELECT nd_mean("TEMP") AS mean, nd_shape("TEMP") AS shape, nd_value("TEMP", -1) AS last,
            nd_sum(nd_isel("TEMP", 'depth', 1, NULL)) AS deep,
            nd_max(nd_array([nd_value("LAT"), 0.0], ['x'], [2])) AS lat
        FROM t WHERE __global_attrs__.station = 'S1'"""
    )
    assert result.to_pylist() == [
        {"mean": 1.25, "shape": [3], "last": 1.5, "deep": 2.75, "lat": 51}
    ]
    with pytest.raises(Exception, match="one index for each"):
        first(ctx, 'SELECT nd_value("TEMP") FROM t')


def test_only_writes_true_can_change_a_table(ctx, casts):
    ctx.register_table("t", casts)
    delete = f"SELECT deleted FROM nd_delete('{casts.uri}', 'TEMP.values > 3')"
    with pytest.raises(Exception, match="nd_delete"):
        first(ctx, delete)

    lance_nd.register(ctx, writes=True)
    for statement in ("DELETE FROM t WHERE false", "INSERT INTO t SELECT * FROM t"):
        with pytest.raises(Exception, match=r"not (supported|implemented)"):
            first(ctx, statement)
    ctx.sql(f"EXPLAIN {delete}").collect()
    assert lance_nd.open(casts.uri).version == 1

    assert first(ctx, delete) == 1
    assert first(ctx, "SELECT count(*) FROM t") == 3
    rows = f"SELECT * FROM nd_datasets(''{casts.uri}'')"
    assert first(ctx, f"SELECT count(*) FROM nd_write('{casts.uri}', '{rows}', 'append')") == 1
    assert first(ctx, f"SELECT max(datasets) FROM nd_versions('{casts.uri}')") == 6


def test_a_table_on_s3(ctx, s3):
    table = write_casts(s3.uri, s3.options)
    ctx.register_table("t", table)
    ctx.register_table("p", table.points("TEMP"))
    storage = ", ".join(f"'{key}': '{text}'" for key, text in s3.options.items())
    function = f"nd_points('{s3.uri}', 'TEMP', {{'storage': {{{storage}}}}})"
    assert first(ctx, """SELECT count(*) FROM t WHERE nd_any("TEMP", '>', 2)""") == 2
    assert first(ctx, 'SELECT sum("TEMP") FROM p WHERE depth = 10') == 7
    assert first(ctx, f'SELECT sum("TEMP") FROM {function} WHERE depth = 10') == 7


def test_another_major_version_is_named(ctx, casts, monkeypatch):
    monkeypatch.setattr(datafusion, "__version__", "55.0.0")
    with pytest.raises(ImportError, match=r"not 55\.0\.0: pip install 'datafusion>=54,<55'"):
        lance_nd.register(ctx)
    with pytest.raises(Exception, match="datafusion>=54,<55"):
        ctx.register_table("t", casts)


def test_datafusion_is_optional():
    script = """
import sys
sys.modules["datafusion"] = None
import lance_nd
print(lance_nd.sql("SELECT 6 * 7").to_arrow()[0][0])
lance_nd.register(None)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "42\n"
    assert "needs datafusion: pip install 'datafusion>=54,<55'" in done.stderr
