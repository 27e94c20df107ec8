"""The rules of the points view, its plans, and its answers on real files."""

import re

import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import append, create
from plans import argo_tables, metric, plan, rows  # noqa: F401


def profile(lat, temp, **variables):
    return xr.Dataset(
        {"lat": lat, "temp": ("level", np.array(temp, "float32"), {"units": "degC"}), **variables},
        attrs={"title": f"at {lat}"},
    )


@pytest.fixture
def points(uri):
    history = ("step", ["made", "checked"])
    create(uri, [profile(10.0, [1, np.nan], history=history), profile(20.0, [3, 4, 5])], stats=True)
    return f"nd_points('{uri}', 'temp')"


def test_the_columns_are_the_variables_that_fit_and_the_extras(points):
    schema = lance_nd.sql(f"SELECT * FROM {points}").to_arrow().schema
    assert schema.names == ["lat", "temp", "__global_attrs__", "_dataset", "_index_level"]
    assert [str(schema.field(name).type) for name in ("lat", "temp")] == ["double", "float"]


def test_naming_a_variable_that_fits_nowhere_says_why(points):
    with pytest.raises(lance_nd.LanceNdError, match=r"'history'.*\(step\).*'temp', \(level\)"):
        lance_nd.sql(f"SELECT history FROM {points}")


def test_a_misfit_is_an_error_unless_null_is_asked_for(uri, points):
    append(uri, [profile(30.0, [6]).assign(lat=("fix", [30.0, 31.0]))])
    message = r"dataset 2 .*'lat' has the dimensions \(fix: 2\).*\{'misfit': 'null'\}"
    with pytest.raises(lance_nd.LanceNdError, match=message):
        rows(f"SELECT lat FROM {points}")
    assert rows(f"SELECT count(temp) FROM {points}") == [(5,)]
    lenient = f"nd_points('{uri}', 'temp', {{'misfit': 'null'}})"
    assert rows(f"SELECT lat, temp FROM {lenient} WHERE temp > 4") == [(20, 5), (None, 6)]


def test_the_anchor_may_be_left_out_only_if_it_is_clear(uri, points, tmp_path):
    with pytest.raises(lance_nd.LanceNdError, match=r"'temp' \(level\), 'history' \(step\)"):
        rows(f"SELECT 1 FROM nd_points('{uri}')")
    with pytest.raises(lance_nd.LanceNdError, match="'salt' is not a variable"):
        rows(f"SELECT 1 FROM nd_points('{uri}', 'salt')")
    clear = create(str(tmp_path / "clear.lance"), [profile(10.0, [1, 2])])
    assert rows(f"SELECT lat, temp FROM nd_points('{clear.uri}')") == [(10, 1), (10, 2)]


def test_attributes_become_columns_on_request(uri, points):
    view = f"nd_points('{uri}', 'temp', {{'attrs': ['temp.units']}})"
    query = f"""SELECT "temp.units", __global_attrs__.title FROM {view}
        WHERE "temp.units" = 'degC' AND temp = 1"""
    assert rows(query) == [("degC", "at 10.0")]
    assert "lance_filter=temp.units = degC" in plan(query)
    with pytest.raises(lance_nd.LanceNdError, match=r"temp\.unit'"):
        rows(f"SELECT 1 FROM nd_points('{uri}', 'temp', {{'attrs': ['temp.unit']}})")


def test_a_variable_keeps_the_name_of_an_extra_column(uri):
    create(uri, [profile(10.0, [1], _dataset="mine")])
    assert rows(f"SELECT _dataset, _dataset_ FROM nd_points('{uri}')") == [("mine", 0)]


def test_the_plain_where_prunes(points):
    query = f"SELECT lat FROM {points} WHERE temp > 2.5 AND __global_attrs__.title <> 'x'"
    assert re.search(r"lance_filter=.*title.*stats_filter=.*temp.* > 2.5", plan(query))
    assert metric(query, "datasets_pruned") == 1


def test_the_two_zeros_are_equal_with_stats_too(uri):
    create(uri, [profile(-0.0, [1]), profile(0.0, [2])], stats=True)
    assert rows(f"SELECT temp FROM nd_points('{uri}') WHERE lat < 0.0") == []
    for test in ("lat = 0.0", "lat >= 0.0", "lat IN (0.0, 1, 2, 3)"):
        assert rows(f"SELECT temp FROM nd_points('{uri}') WHERE {test}") == [(1,), (2,)]


def test_a_key_is_not_computed_for_cells_that_the_filter_drops(uri):
    create(uri, [xr.Dataset({"v": (("y", "x"), np.ones((2, 3)))}, coords={"y": [0, 2]})])
    query = f"SELECT 4 / y, sum(v) FROM nd_points('{uri}') WHERE y <> 0 GROUP BY 1"
    assert "partial_aggregates=[sum" in plan(query)
    assert rows(query) == [(2, 3)]


def test_a_large_dataset_is_read_in_parts_and_streams_in_batches(uri):
    values = np.random.default_rng(0).random((2000, 1500), "float32")
    create(uri, [xr.Dataset({"v": (("y", "x"), values)}, coords={"y": np.arange(2000)})])
    view = f"nd_points('{uri}')"
    assert rows(f"SELECT v FROM {view} LIMIT 10") == [(v,) for v in values[0, :10]]
    assert metric(f"SELECT v FROM {view} LIMIT 10", "bytes_read") < values.nbytes / 10
    band = f"SELECT v FROM {view} WHERE y BETWEEN 700 AND 719"
    assert metric(band, "bytes_read") < values.nbytes / 10
    np.testing.assert_array_equal(lance_nd.sql(band).to_arrow()["v"], values[700:720].ravel())
    whole = lance_nd.sql(f"SELECT v FROM {view}").to_arrow()["v"]
    assert max(len(chunk) for chunk in whole.chunks) <= 8192
    np.testing.assert_array_equal(whole, values.ravel())


def test_compaction_keeps_the_rows(uri, points):
    table = append(uri, [profile(30.0, [6]), profile(40.0, [7])])
    table.delete("__global_attrs__.title = 'at 30.0'")
    expected = [(10, 1), (10, None), (20, 3), (20, 4), (20, 5), (40, 7)]
    assert rows(f"SELECT lat, temp FROM {points}") == expected
    table.compact()
    assert rows(f"SELECT lat, temp FROM {points}") == expected


@pytest.mark.parametrize("index", [0, 1], ids=["stats", "no stats"])
def test_argo_core(argo_tables, index):  # noqa: F811
    argo_core = argo_tables[index]
    points = f"nd_points('{argo_core.uri}', 'TEMP')"
    assert rows(f"SELECT count(*), count(TEMP) FROM {points}") == [(33667, 21291)]
    assert lance_nd.sql(f"SELECT * FROM {points}").to_arrow().num_rows == 33667
    one_float = f"SELECT count(TEMP) FROM {points} WHERE trim(PLATFORM_NUMBER) = '3902131'"
    assert rows(one_float) == [(3032,)]
    box = f"""SELECT count(*), avg(TEMP) FROM {points}
        WHERE TEMP_QC = '1' AND PRES BETWEEN 100 AND 200 AND LATITUDE BETWEEN -20 AND 45
          AND LONGITUDE BETWEEN -60 AND 80 AND JULD >= '2015-01-01' AND JULD < '2021-01-01'"""
    assert rows(box) == [(298, pytest.approx(17.035711, abs=1e-6))]


@pytest.mark.parametrize("chunked", [False, True])
def test_regional_means_of_a_grid(corpus, uri, chunked):
    path = corpus / "iris_gridded" / "ostia_monthly.nc"
    with xr.open_dataset(path, chunks={"time": 6}) as ds, lance_nd.create(uri, stats=True) as w:
        # Only what has every chunk dimension, or no other, is kept in a chunk.
        sizes = {"time": 6, "latitude": -1, "longitude": -1}
        w.write(ds.chunk(sizes), chunks=list(sizes) if chunked else None, on_drop="ignore")
        expected = ds.surface_temperature.astype("float64").mean("longitude").compute()
    view = f"nd_points('{uri}', 'surface_temperature')"
    means = rows(f"""SELECT date_part('month', time) AS m, avg(surface_temperature) FROM {view}
        WHERE latitude BETWEEN -5 AND 5 AND longitude BETWEEN 100 AND 240
        GROUP BY m ORDER BY m LIMIT 2""")
    assert [mean for _, mean in means] == pytest.approx([300.936725, 300.825104], abs=1e-6)
    zonal = f"SELECT time, latitude, avg(surface_temperature) AS t FROM {view} GROUP BY 1, 2"
    grid = lance_nd.sql(zonal).to_xarray(dims=["time", "latitude"])
    np.testing.assert_allclose(grid["t"], expected)
