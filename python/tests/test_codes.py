"""Conditions and group keys on the codes of a dictionary give what NumPy gives on the values."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lance_nd
from casts import create
from page_samples import encodings

LEVELS = np.array([-0.0, 0.0, np.nan, -np.inf, *np.arange(-150, 150) / 8 + 0.01], "float32")


@pytest.fixture(scope="module", params=[300, 30_000], ids=["small", "large"])
def stored(request, tmp_path_factory):
    """A table, and its cells. The commonest value, whose code is 0, lies amid the others."""
    chance, size = np.random.default_rng(0), request.param
    cells = pd.DataFrame({"n": np.arange(90_000)})
    cells["v"] = np.where(
        chance.random(len(cells)) < 0.1, LEVELS[150], chance.choice(LEVELS, 90_000)
    )
    cells["flag"] = chance.choice(["1", "2", "4", ""], len(cells))
    cells["index"] = cells.n % size
    datasets = []
    for start in range(0, len(cells), size):
        rows = cells[start : start + size]
        names = ["n"] if start == size else ["n", "v", "flag"]
        datasets.append(xr.Dataset({name: ("x", rows[name].to_numpy()) for name in names}))
    cells.loc[size : 2 * size - 1, ["v", "flag"]] = None
    table = create(tmp_path_factory.mktemp("codes") / "t", datasets)
    assert all("dictionary" in page for page in encodings(table.uri, "v.values"))
    return {"t": table.points("n")}, cells


@pytest.mark.parametrize(
    ("condition", "test"),
    [
        ("v > -3", lambda v: v > -3),
        ("v BETWEEN 1 AND 9", lambda v: v.between(1, 9)),
        ("v = 0", lambda v: v == 0),
        ("v <> 0", lambda v: (v != 0) & v.notna()),
        ("v IS NULL", lambda v: v.isna()),
        ("v > 1000", lambda v: v > 1000),
        (f"v IN {tuple(LEVELS[4::9].tolist())}", lambda v: v.isin(LEVELS[4::9])),
    ],
    ids=lambda case: case[:20] if isinstance(case, str) else "",
)
def test_conditions(stored, condition, test):
    tables, cells = stored
    found = lance_nd.sql(f"SELECT n, v FROM t WHERE {condition} ORDER BY n", tables).to_pandas()
    expected = cells[test(cells.v)]
    np.testing.assert_array_equal(found.n, expected.n)
    np.testing.assert_array_equal(found.v, expected.v)


@pytest.mark.parametrize(
    ("key", "compute"),
    [
        ("flag", lambda cells: cells.flag),
        ("v", lambda cells: cells.v),
        ("floor(v / 4)", lambda cells: np.floor(cells.v / 4)),
        ("coalesce(flag, '1')", lambda cells: cells.flag.fillna("1")),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_group_keys(stored, key, compute):
    tables, cells = stored
    query = f"SELECT {key}, count(*), sum(n) FROM t WHERE _index_x > 7 GROUP BY 1 ORDER BY min(n)"
    found = lance_nd.sql(query, tables).to_pandas()
    cells = cells[cells["index"] > 7]
    expected = cells.groupby(compute(cells), dropna=False, sort=False).n.agg(["size", "sum"])
    assert found.iloc[:, 1:].to_numpy().tolist() == expected.to_numpy().tolist()
    assert pd.Index(found.iloc[:, 0]).equals(expected.index)


def test_a_key_is_not_computed_for_an_entry_that_no_cell_has(uri):
    text = np.resize(np.array(["1", "2", "x"]), 3000)
    tables = {"t": create(uri, xr.Dataset({"flag": ("n", text)})).points("flag")}
    query = "SELECT CAST(flag AS INT), count(*) FROM t WHERE flag <> 'x' GROUP BY 1 ORDER BY 1"
    assert lance_nd.sql(query, tables).to_pandas().to_numpy().tolist() == [[1, 1000], [2, 1000]]
