"""`nd_interp` against `np.interp`."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lance_nd
from casts import create
from cluster_servers import SPLIT
from effort import effort
from plans import rows


def interpolated(y, x, levels):
    means = pd.DataFrame({"x": x, "y": y}, dtype=float).dropna().groupby("x")["y"].mean()
    if means.empty:
        return np.full(len(levels), np.nan)
    return np.interp(levels, means.index, means, left=np.nan, right=np.nan)


@pytest.mark.parametrize("seed", range(effort(4, 100)))
def test_random_profiles(uri, seed):
    rng, profiles = np.random.default_rng(seed), []
    for size in rng.integers(1, 30, 40):
        x, y = rng.integers(-5, 40, size) / 2, rng.normal(size=size)
        x[rng.random(size) < 0.1], y[rng.random(size) < 0.2] = np.nan, np.nan
        profiles.append(xr.Dataset({"y": ("z", y.astype("float32")), "x": ("z", x)}))
    create(uri, profiles)
    levels = (rng.integers(-12, 90, 15) / 4).tolist()
    query = f"""SELECT _dataset % 25 AS g, nd_interp(y, x, $1) FROM nd_points('{uri}', 'y')
        GROUP BY g ORDER BY g"""
    found = rows(query, params=[levels], settings=SPLIT | {"batch_size": 7})
    assert len(found) == 25
    for group, pairs in found:
        own = xr.concat(profiles[group::25], "z")
        assert [pair["level"] for pair in pairs] == levels
        values = np.array([pair["value"] for pair in pairs], float)
        np.testing.assert_allclose(values, interpolated(own["y"], own["x"], levels), atol=1e-12)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("nd_interp(y, x, [0, 5, 10, 11])", [1, 2, 3, None]),
        ("nd_interp(y, x, range(0, 11, 5) ORDER BY y DESC)", [1, 2, 3]),
        ("nd_interp(y, x, [NULL, 2.5])", [None, 1.5]),
        ("nd_interp(y, x, [])", []),
        ("nd_interp(y, x, (SELECT array_agg(value ORDER BY value) FROM range(0, 6, 5)))", [1, 2]),
        ("nd_interp(y, x, [0, 5]) FILTER (WHERE x < 5)", [1, None]),
        ("nd_interp(y, x, [0, 5]) FILTER (WHERE x < 0)", [None, None]),
        ("nd_interp(y, x, [5]) OVER ()", [2]),
    ],
)
def test_forms_of_the_call(call, expected):
    (pairs,), *_ = rows(f"SELECT {call} FROM (VALUES (10, 3), (0, 1), (7, NULL)) AS v (x, y)")
    assert [pair["value"] for pair in pairs] == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("nd_interp(y, x)", "takes 3 arguments, not 2"),
        ("nd_interp(y, x, 5)", "levels must be a list of numbers"),
        ("nd_interp('a', x, [5])", "y must be a number"),
        ("nd_interp(y, now(), [5])", "date_part"),
        ("nd_interp(y, x, [x])", "different levels"),
        ("nd_interp(DISTINCT y, x, [5])", "does not take DISTINCT"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(lance_nd.LanceNdError, match=message):
        rows(f"SELECT {call} FROM (VALUES (10, 3), (0, 1)) AS v (x, y)")
