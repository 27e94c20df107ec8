"""`lance_nd.sql(functions=...)`"""

import subprocess
import sys

import gsw
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import create
from cluster_servers import SPLIT
from plans import rows


def test_density_is_that_of_gsw(uri):
    rng = np.random.default_rng(0)
    cast = xr.Dataset(
        {
            "TEMP": (("cast", "z"), rng.uniform(2, 25, (30, 20)).astype("float32")),
            "PSAL": (("cast", "z"), rng.uniform(33, 37, (30, 20))),
            "PRES": ("z", np.arange(0, 2000, 100)),
            "LAT": ("cast", rng.uniform(-50, 50, 30)),
        }
    )
    cast["PSAL"][3, 4] = np.nan
    create(uri, [cast.isel(cast=[at]) for at in range(30)])
    query = f"""SELECT sigma0(SA, CT_from_t(SA, TEMP, PRES)) FROM (
        SELECT *, "SA_from_SP"(PSAL, PRES, -30, LAT) AS SA FROM nd_points('{uri}', 'TEMP'))
        ORDER BY _dataset, PRES"""
    functions = {name: getattr(gsw, name) for name in ["sigma0", "CT_from_t", "SA_from_SP"]}
    found = lance_nd.sql(query, functions=functions, settings=SPLIT).to_arrow()[0]
    salt = gsw.SA_from_SP(cast["PSAL"], cast["PRES"], -30, cast["LAT"])
    expected = gsw.sigma0(salt, gsw.CT_from_t(salt, cast["TEMP"], cast["PRES"]))
    np.testing.assert_allclose(found, expected.values.ravel(), rtol=1e-12)
    assert found.null_count == 1


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (np.isnan, [0, 1, 0]),
        (lambda x: np.ma.masked_greater(x, 2), [1, None, None]),
        (lambda x: list(x * 2), [2, None, 6]),
        (lambda x: np.add(x, 1, out=x), [2, None, 4]),
        (lambda x: x + rows("SELECT 10")[0][0], [11, None, 13]),
    ],
)
def test_null_is_nan(function, expected):
    query = "SELECT f(x) FROM (VALUES (1), (NULL), (3)) AS v (x)"
    assert [it for (it,) in rows(query, functions={"f": function})] == expected


def test_an_exception_names_the_function_and_is_the_cause():
    with pytest.raises(lance_nd.LanceNdError, match="'Odd' failed: ZeroDivisionError") as raised:
        rows("SELECT Odd(value) FROM range(3)", functions={"Odd": lambda x: 1 / 0})
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_an_exception_on_elements_that_do_not_count_is_none(uri):
    def checked(lat):
        assert (lat < 50).all()
        return lat

    temp = [[1, 1, 1], [np.nan] * 3]
    create(uri, xr.Dataset({"t": (("y", "z"), temp), "lat": ("y", [5, 99])}))
    query = f"SELECT sum(f(lat)) FROM nd_points('{uri}', 't') WHERE t * t > 0"
    assert rows(query, functions={"f": checked}) == [(15,)]


@pytest.mark.parametrize(
    ("call", "function", "message"),
    [
        ("f(value)", np.mean, "'f' failed: .*one number for each row"),
        ("f(value)", np.modf, "'f' failed: .*one number for each row"),
        ("f(value)", lambda x: None, "'f' failed: .*real numbers"),
        ("f(value)", lambda x: x * 1j, "'f' failed: .*real numbers"),
        ("f(value)", lambda x: sys.exit(3), "'f' failed: SystemExit"),
        ("f(value, 2)", np.sin, "'f' failed: .*takes 1 arguments, not 2"),
        ("f(value, 'a')", np.hypot, "'f' takes numbers, but argument 2 is Utf8"),
    ],
)
def test_mistakes(call, function, message):
    with pytest.raises(lance_nd.LanceNdError, match=message):
        rows(f"SELECT {call} FROM range(3)", functions={"f": function})


@pytest.mark.parametrize(
    "arguments",
    [
        {"functions": {"round": np.round}},
        {"functions": {"Max": np.maximum}},
        {"functions": {"f": np.sin, "F": np.cos}},
        {"functions": {"f": 5}},
        {"functions": [np.sin]},
        {"functions": {"f": np.sin}, "cluster": "df://127.0.0.1:1"},
    ],
)
def test_refused_arguments(arguments):
    with pytest.raises((TypeError, ValueError), match="functions"):
        lance_nd.sql("SELECT 1", **arguments)


def test_a_reader_of_the_stream_may_hold_the_gil():
    script = """if True:
        import lance_nd, numpy, polars
        query = "SELECT f(value) AS y FROM range(50000)"
        result = lance_nd.sql(query, functions={"f": numpy.negative})
        assert polars.DataFrame(result)["y"].min() == -49999"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
