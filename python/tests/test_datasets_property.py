"""Random tables and predicates: the datasets view and `prune` against NumPy in float64."""

import operator
from dataclasses import dataclass

import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import create, names

DAY = np.datetime64("2020-01-01", "ns")
POOLS = {
    "f32": np.array([-np.inf, -1.5, -0.0, 0.0, 0.1, 0.3, 2, 17.01, np.inf, np.nan], "float32"),
    "f64": np.array([-1.5, -0.0, 0.0, 0.1, 0.3, 2, 17.01, np.nan, np.nan]),
    "i16": np.array([-32768, -2, 0, 1, 2, 17, 32767], "int16"),
    "time": np.append(DAY + np.arange(4) * np.timedelta64(36, "h"), np.datetime64("NaT", "ns")),
    "text": np.array(["", "1", "10", "2", "a", "é"]),
}
NUMBERS = [-40000, -1.5, -0.0, 0, 0.1, 0.3, 1.5, 2, 17, 17.01, 1e300]
OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass
class Predicate:
    """SQL, and its outcome for each dataset in three-valued logic: 0, 0.5 for NULL, or 1."""

    sql: str
    truth: np.ndarray


def random_datasets(rng):
    datasets = []
    for number in range(40):
        variables = {
            name: (f"n_{name}", rng.choice(pool, rng.integers(0, 4)))
            for name, pool in POOLS.items()
            if number == 0 or rng.random() < 0.8
        }
        attrs = {"name": f"d{number:02}"} | ({"kind": number % 3} if number % 5 != 4 else {})
        datasets.append(xr.Dataset(variables, attrs=attrs))
    return datasets


def literal(rng, name):
    if name == "text":
        text = str(rng.choice([*POOLS[name], "15"]))
        return f"'{text}'", text
    if name == "time":
        time = DAY + rng.integers(-1, 10) * np.timedelta64(12, "h")
        return f"{rng.choice(['', 'TIMESTAMP '])}'{time.astype('M8[s]')}'", time
    number = NUMBERS[rng.integers(len(NUMBERS))]
    return repr(number), np.float64(number)


def counted(variable):
    """The elements that can match."""
    values = variable.values[variable.notnull().values]
    return values.astype("float64") if values.dtype.kind in "if" else values


def value_test(rng, datasets):
    name = str(rng.choice(list(POOLS)))
    (a_sql, a), (b_sql, b) = literal(rng, name), literal(rng, name)
    symbol = str(rng.choice(list(OPERATORS)))
    forms = [
        (f"{name}.values {symbol} {a_sql}", lambda v: OPERATORS[symbol](v, a)),
        (f"{a_sql} {MIRRORED[symbol]} {name}.values", lambda v: OPERATORS[symbol](v, a)),
        (f"{name}.values BETWEEN {a_sql} AND {b_sql}", lambda v: (v >= a) & (v <= b)),
        (f"{name}.values NOT BETWEEN {a_sql} AND {b_sql}", lambda v: (v < a) | (v > b)),
        (f"{name}.values IN ({a_sql}, {b_sql})", lambda v: (v == a) | (v == b)),
        (f"{name}.values NOT IN ({a_sql}, {b_sql})", lambda v: (v != a) & (v != b)),
    ]
    sql, passes = forms[rng.integers(len(forms))]
    truth = [passes(counted(ds[name])).any() if name in ds else 0.5 for ds in datasets]
    return Predicate(sql, np.array(truth, float))


def predicate(rng, datasets, depth):
    form = rng.integers(0 if depth else 3, 9)
    if form == 0:
        inner = predicate(rng, datasets, depth - 1)
        return Predicate(f"NOT ({inner.sql})", 1 - inner.truth)
    if form <= 2 or (depth and form >= 7):
        a, b = (predicate(rng, datasets, depth - 1) for _ in range(2))
        word, combine = [("AND", np.minimum), ("OR", np.maximum)][form % 2]
        return Predicate(f"({a.sql}) {word} ({b.sql})", combine(a.truth, b.truth))
    if form == 3 and rng.random() < 0.5:
        truth = [ds.attrs["kind"] == 1 if "kind" in ds.attrs else 0.5 for ds in datasets]
        return Predicate("__global_attrs__.kind = 1", np.array(truth, float))
    if form == 3:
        return Predicate("f32 IS NULL", np.array(["f32" not in ds for ds in datasets], float))
    return value_test(rng, datasets)


@pytest.mark.parametrize("seed", range(3))
def test_sql_is_exact_and_prune_never_drops_a_match(tmp_path, seed):
    rng = np.random.default_rng(seed)
    datasets = random_datasets(rng)
    tables = []
    for stats in (True, False):
        table = create(str(tmp_path / f"{stats}.lance"), datasets[:25], stats=stats)
        with lance_nd.append(table.uri) as writer:
            writer.write(datasets[25:])
        writer.table.delete("__global_attrs__.name IN ('d03', 'd30')")
        tables.append(writer.table)
    datasets = [ds for ds in datasets if ds.attrs["name"] not in ("d03", "d30")]
    settings = {
        "target_partitions": 1 + seed % 3,
        "datafusion.optimizer.repartition_file_min_size": 1,
    }

    pruned = 0
    for _ in range(50):
        test = predicate(rng, datasets, 2)
        expected = [ds.attrs["name"] for ds, t in zip(datasets, test.truth, strict=True) if t == 1]
        query = f"SELECT __global_attrs__.name AS name FROM t WHERE {test.sql}"
        for table in tables:
            found = lance_nd.sql(query, tables={"t": table}, settings=settings).to_arrow()
            assert sorted(found["name"].to_pylist()) == expected, (test.sql, table.has_stats)
        with_stats, without = (set(names(table, prune=test.sql)) for table in tables)
        assert set(expected) <= with_stats <= without, test.sql
        pruned += len(without - with_stats)
    assert pruned > 0


def test_a_test_in_the_select_list_is_null_for_an_absent_variable(uri):
    rng = np.random.default_rng(9)
    datasets = random_datasets(rng)
    table = create(uri, datasets, stats=True)
    for _ in range(40):
        test = predicate(rng, datasets, 1)
        query = f"SELECT {test.sql} AS outcome FROM t ORDER BY __global_attrs__.name"
        found = lance_nd.sql(query, tables={"t": table}).to_arrow()["outcome"].to_pylist()
        assert found == [None if t == 0.5 else t == 1 for t in test.truth], test.sql
