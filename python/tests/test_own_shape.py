"""Expressions, groups and windows are computed at their own shape, and give what DuckDB gives."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import create
from plans import metric, plan, rows

LEVELS = 300


def profile(number):
    random = np.random.default_rng(number)
    temp = random.normal(10, 3, LEVELS).round(1).astype("f4")
    temp[random.random(LEVELS) < 0.05] = np.nan
    per_level = {
        "temp": temp,
        "pres": random.permutation(LEVELS).astype("f4"),
        "qc": random.choice(["1", "2", "4", "x"], LEVELS),
    }
    variables = {name: ("level", values) for name, values in per_level.items()}
    return xr.Dataset(
        variables | {"lat": number - 20.0, "float": f"f{number % 7}", "cycle": number % 4}
    )


def field(number):
    days = np.datetime64("2020-01-25", "ns") + np.arange(4 * number, 4 * number + 4).astype("m8[D]")
    sst = np.random.default_rng(number).normal(20, 5, (4, 60, 90)).round(1).astype("f4")
    sst[:, 10:20, 30:50] = np.nan
    coords = {"time": days, "lat": np.arange(60.0) - 30, "lon": np.arange(90.0) * 4}
    return xr.Dataset({"sst": (tuple(coords), sst)}, coords)


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    """The SQL of two points views, and a DuckDB that has their rows under the same names."""
    folder, duck, sources = tmp_path_factory.mktemp("shapes"), duckdb.connect(), {}
    for name, anchor, make, count in [("p", "temp", profile, 60), ("g", "sst", field, 4)]:
        datasets = [make(number) for number in range(count)]
        sources[name] = f"nd_points('{create(str(folder / name), datasets).uri}', '{anchor}')"
        frames = (
            it.to_dataframe().reset_index().assign(_dataset=n) for n, it in enumerate(datasets)
        )
        duck.register(name, pd.concat(frames))
    return sources, duck


def check(views, query, run=lance_nd.sql, **settings):
    """Compares the answer with DuckDB's, and returns the query on the views."""
    sources, duck = views
    ours = query.format(**sources)
    frames = [
        run(ours, settings=settings).to_pandas(),
        duck.sql(query.format(p="p", g="g")).df(),
    ]
    frames = [it.set_axis(range(it.shape[1]), axis="columns") for it in frames]
    found, expected = (it.sort_values(list(it.columns), ignore_index=True) for it in frames)
    assert len(found) > 0
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-5)
    return ours


@pytest.mark.parametrize(
    "query",
    [
        "SELECT float, count(*) FILTER (WHERE qc = '4'), stddev(temp), median(pres) "
        "FROM {p} GROUP BY 1",
        "SELECT corr(temp, pres), regr_slope(temp, pres), regr_intercept(pres, temp) FROM {p}",
        "SELECT cycle, corr(temp, pres), covar_samp(temp, lat), regr_r2(temp, pres) "
        "FROM {p} GROUP BY 1",
        "SELECT qc, count(DISTINCT float), max(float), bool_or(temp > 19), sum(cycle) "
        "FROM {p} GROUP BY 1",
        "SELECT min(qc), var_pop(lat), count(*) FROM {p} WHERE temp > 0",
        "SELECT avg(CASE WHEN cycle > 1 THEN temp WHEN qc = '1' THEN pres END) FROM {p} "
        "WHERE CASE WHEN lat > 0 THEN qc ELSE '1' END = '1'",
        "SELECT floor(lat / 8), cycle, floor(pres / 64), round(temp), avg(temp) "
        "FROM {p} GROUP BY 1, 2, 3, 4",
        "SELECT temp, pres, lat, count(*) FROM {p} GROUP BY 1, 2, 3",
        "SELECT lon, date_part('month', \"time\"), lat, avg(sst), var_samp(sst) "
        "FROM {g} GROUP BY 1, 2, 3",
        "SELECT lat, lon, count(*) FROM {g} WHERE sst > 33 GROUP BY 1, 2",
        'SELECT "time", sum(sst * cos(radians(lat))) FROM {g} GROUP BY 1',
    ],
)
@pytest.mark.parametrize("partitions", [1, 3])
def test_any_aggregate_runs_in_the_scan(views, query, partitions):
    found = plan(check(views, query, target_partitions=partitions))
    assert "partial_aggregates" in found
    assert "mode=Partial" not in found


def test_the_variance_of_a_constant_is_zero(views):
    query = f"SELECT stddev(lat / 3), corr(lat / 3, pres) FROM {views[0]['p']} WHERE lat = 1"
    assert list(lance_nd.sql(query).to_arrow().to_pylist()[0].values()) == [0.0, None]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(CAST(qc AS INT)) FROM {p} WHERE qc <> 'x'",
        "SELECT CAST(qc AS INT), count(*) FROM {p} WHERE qc <> 'x' GROUP BY 1",
        "SELECT sum(CASE WHEN qc <> 'x' THEN CAST(qc AS INT) END) FROM {p}",
        "SELECT sum(CASE WHEN temp > 9 AND cycle > 0 THEN 12 % cycle ELSE 0 END) FROM {p}",
        "SELECT pres, CAST(qc AS INT) FROM {p} WHERE qc <> 'x' AND lat = 0",
    ],
)
def test_a_value_that_no_matching_cell_has_causes_no_error(views, query):
    check(views, query)


def test_a_value_of_a_matching_cell_does(views):
    with pytest.raises(lance_nd.LanceNdError, match="'x'"):
        lance_nd.sql(f"SELECT sum(CAST(qc AS INT)) FROM {views[0]['p']} WHERE qc <> '1'").to_arrow()


def test_a_condition_on_several_coordinates_spares_the_values(views):
    near = "least(abs(lat) + abs(lon - 40), 99) < 30 - date_part('day', \"time\")"
    query = check(views, f"SELECT count(sst), avg(sst) FROM {{g}} WHERE {near}")
    assert "FilterExec" not in plan(query)
    far = check(views, "SELECT avg(temp) FROM {p} WHERE greatest(lat, cycle) * cycle > 110")
    assert metric(far, "datasets_matched") == 1


def test_a_projection_of_coarse_columns_is_computed_in_the_scan(views):
    query = check(views, "SELECT upper(float) || cycle, temp * cos(lat), qc = '1' FROM {p}")
    assert "computed=[" in plan(query)
    assert "ProjectionExec" not in plan(query)


@pytest.mark.parametrize("keys", ["float, cycle", "_dataset", "_dataset, cycle", "floor(lat / 8)"])
@pytest.mark.parametrize("batch_size", [100, 8192])
def test_a_window_by_coarse_columns_needs_no_sort(views, keys, batch_size):
    over = f"OVER (PARTITION BY {keys} ORDER BY pres DESC, lat)"
    query = f"SELECT lat, pres, lag(temp) {over}, rank() {over}, sum(temp) {over} FROM {{p}}"
    query = check(views, query, batch_size=batch_size)
    found = plan(query)
    assert "SortExec" not in found
    assert ("by_dataset=true" in found) == ("_dataset" in keys) == ("Repartition" not in found)
    assert metric(query, "sort_fallbacks") == 0


def test_a_window_of_scattered_cells_is_left_to_the_sort(views):
    query = 'SELECT lat, lon, lag(sst) OVER (PARTITION BY lat, lon ORDER BY "time") FROM {g}'
    assert metric(check(views, query), "sort_fallbacks") > 0


@pytest.mark.parametrize("function", ["lead(temp)", "lag(temp, 2)", "first_value(temp)"])
def test_a_window_that_ignores_nulls(views, function):
    call, over = function.removesuffix(")"), "OVER (PARTITION BY _dataset ORDER BY pres)"
    check(views, f"SELECT lat, pres, {call} IGNORE NULLS) {over} FROM {{p}}")


def test_a_coarse_column_meets_a_dictionary(views):
    names = pa.table({"name": pa.array(["f1", "f2"]).dictionary_encode()})
    query = f"SELECT count(*) AS n FROM names JOIN {views[0]['p']} ON name = float"
    expected = views[1].sql("SELECT count(*) FROM p WHERE float IN ('f1', 'f2')").fetchall()[0][0]
    assert lance_nd.sql(query, {"names": names}).to_arrow()["n"].to_pylist() == [expected]


def test_a_time_that_no_matching_cell_has_causes_no_error(uri):
    times = np.array(["2020-03-05", "NaT", "1677-09-22"], "M8[ns]")[np.arange(9000) % 3]
    source = f"nd_points('{create(uri, xr.Dataset({'t': ('n', times)})).uri}')"
    for where, months in [("t > TIMESTAMP '2000-01-01'", 1), ("_index_n % 3 < 2", 2)]:
        query = f"SELECT date_trunc('month', t), count(*) FROM {source} WHERE {where} GROUP BY 1"
        expected = [(pd.Timestamp("2020-03-01"), 3000), (None, 3000)]
        assert rows(f"{query} ORDER BY 1") == expected[:months]


@pytest.mark.parametrize(
    ("query", "node"),
    [
        (
            "SELECT qc, stddev(temp) FILTER (WHERE lat > 0), median(pres) FROM {p} GROUP BY 1",
            "median(",
        ),
        ("SELECT temp * cos(lat) FROM {p} WHERE least(lat, cycle) > 1", "cell_filter="),
        ("SELECT lag(temp) OVER (PARTITION BY _dataset ORDER BY pres) FROM {p}", "by_dataset=true"),
        ("SELECT lag(temp) OVER (PARTITION BY float ORDER BY lat, pres) FROM {p}", "NdWindowExec"),
    ],
)
def test_the_rules_hold_on_a_cluster(views, cluster, query, node):
    query = check(views, query, run=cluster.sql)
    found = "".join(cluster.sql(f"EXPLAIN {query}").to_arrow()["plan"].to_pylist())
    assert any(node in line and "Nd" in line for line in found.splitlines())
