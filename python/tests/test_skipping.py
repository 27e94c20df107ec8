"""Stats, counts and the filters of joins and sorts spare reads, and change no answer."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lance_nd
from casts import create
from plans import metric, plan, rows

COUNT, LEVELS = 200, 500


def cast(number):
    random = np.random.default_rng(number)
    temp = (number / 4 + random.random(LEVELS)).astype("f4")
    temp[random.random(LEVELS) < 0.1] = np.nan
    variables = {"temp": ("level", temp), "salt": ("level", random.random(LEVELS))}
    return xr.Dataset(variables | {"ship": f"ship number {number // 10}", "day": number})


@pytest.fixture(scope="module")
def casts(tmp_path_factory):
    datasets = [cast(number) for number in range(COUNT)]
    table = create(str(tmp_path_factory.mktemp("skipping") / "casts"), datasets, stats=True)
    return f"nd_points('{table.uri}', 'temp')", pd.concat(it.to_dataframe() for it in datasets)


def test_counts_and_extents_read_no_values(casts):
    source, flat = casts
    facts = "count(*), count(temp), count(salt), min(temp), max(salt), max(day), min(ship)"
    query = f"SELECT {facts} FROM {source}"
    expected = len(flat), flat.temp.count(), len(flat), flat.temp.min(), flat.salt.max()
    assert rows(query) == [(*expected, flat.day.max(), flat.ship.min())]
    assert metric(query, "datasets_matched") == 0


@pytest.mark.parametrize("partitions", [1, 4])
def test_counts_and_extents_leave_out_what_no_cell_has(uri, partitions):
    datasets = [
        xr.Dataset({"a": ("x", [1.0, np.nan, 0.0]), "b": ("x", [5.0, 6.0, np.nan])}),
        xr.Dataset({"a": ("x", [2.0, 3.0]), "b": ("x", [7.0, 4.0])}, attrs={"gone": 1}),
        xr.Dataset({"b": ("x", [100.0, -100.0])}),
        xr.Dataset({"a": ("x", np.zeros(0)), "b": 50.0}),
        xr.Dataset({"a": ("x", [np.nan, np.nan]), "b": 8.0}),
        xr.Dataset({"a": ("x", [1.0]), "b": ("y", [70.0, 80.0])}),
    ]
    table = create(uri, datasets, stats=True)
    settings = {
        "target_partitions": partitions,
        "datafusion.optimizer.repartition_file_min_size": 1,
    }

    def answer(facts):
        source = f"nd_points('{uri}', 'a', {{'misfit': 'null'}})"
        return [rows(f"SELECT {fact} FROM {source}", settings=settings)[0][0] for fact in facts]

    facts = ["count(*)", "count(a)", "count(b)", "min(b)", "max(b)", "max(a)"]
    assert answer(facts) == [8, 5, 6, 4, 8, 3]
    assert not np.signbit(answer(["min(a)"])[0])
    with pytest.raises(lance_nd.LanceNdError, match="do not fit"):
        rows(f"SELECT max(b) FROM nd_points('{uri}', 'a')")
    table.delete("__global_attrs__.gone = 1")
    assert answer(facts) == [6, 3, 4, 5, 8, 1]


@pytest.mark.parametrize(
    ("order", "where"),
    [("temp DESC", "WHERE temp IS NOT NULL"), ("temp", ""), ("day DESC, salt", "")],
)
def test_the_best_datasets_are_read_first(casts, order, where):
    source, flat = casts
    keys = [key.split()[0] for key in order.split(", ")]
    query = f"SELECT {', '.join(keys)} FROM {source} {where} ORDER BY {order} LIMIT 5"
    ascending = ["DESC" not in key for key in order.split(", ")]
    best = flat.sort_values(keys, ascending=ascending)[keys].head(5)
    assert rows(query) == list(best.itertuples(index=False, name=None))
    assert metric(query, "datasets_matched") <= 10


def test_null_comes_first_in_a_descending_sort(casts):
    assert rows(f"SELECT temp FROM {casts[0]} ORDER BY temp DESC LIMIT 3") == [(None,)] * 3


@pytest.mark.parametrize(
    ("rest", "wanted"),
    [
        (
            "JOIN (VALUES ('ship number 3'), ('ship number 17')) s(n) ON ship = n",
            "day // 10 in [3, 17]",
        ),
        (
            "JOIN (VALUES (5, 'ship number 0'), (150, 'x')) s(d, n) ON day = d AND ship = n",
            "day == 5",
        ),
        ("JOIN (VALUES (7)) s(d) ON day % 50 = d", "day % 50 == 7"),
        ("WHERE day IN (SELECT day FROM {t} WHERE temp > 50.6)", "day >= 199"),
        ("WHERE day > (SELECT max(day) - 3 FROM {t})", "day > 196"),
    ],
)
def test_joins_and_subqueries_skip_datasets(casts, rest, wanted):
    source, flat = casts
    query = f"SELECT count(*), sum(salt) FROM {source} {rest.format(t=source)}"
    salt = flat.query(wanted, engine="python").salt
    assert rows(query) == [(len(salt), pytest.approx(salt.sum()))]
    scans = [
        it
        for it in plan(query, "EXPLAIN ANALYZE").splitlines()
        if re.search(r"read=\[[^]]*salt", it)
    ]
    assert f"datasets_matched={len(salt) // LEVELS}," in scans[0]


def test_a_join_in_which_null_matches_keeps_null(casts):
    source, flat = casts
    keys = "(VALUES (CAST(NULL AS FLOAT)), (-1)) s(k)"
    query = f"SELECT count(*) FROM {keys} JOIN {source} ON temp IS NOT DISTINCT FROM k"
    assert rows(query) == [(flat.temp.isna().sum(),)]


def test_each_step_of_a_recursion_has_its_own_filter(casts):
    step = f"SELECT DISTINCT day + 10 FROM days JOIN {casts[0]} ON day = n"
    query = f"WITH RECURSIVE days AS (SELECT 0 AS n UNION ALL {step}) SELECT max(n) FROM days"
    assert rows(query) == [(COUNT,)]
