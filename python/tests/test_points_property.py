"""Random ragged tables: the points view against xarray's broadcasting and pandas."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lance_nd
from casts import append, create

DIMS = ["t", "z", "y", "x"]
DAY = np.datetime64("2020-01-01", "ns")
POOLS = {
    "a": np.array([-1.5, 0.1, 0.5, 2, 7, np.nan], "float32"),
    "b": np.array([-3, 0.1, 0.5, 2, 40, np.nan]),
    "n": np.array([-2, 0, 1, 2, 9], "int16"),
    "flag": np.array(["1", "2", "4"]),
    "day": np.append(DAY + np.arange(3) * np.timedelta64(20, "D"), np.datetime64("NaT", "ns")),
}
COLUMNS = [*POOLS, *(f"_index_{dim}" for dim in DIMS), "_dataset"]


def wide(column):
    return column.astype("float64")


CONDITIONS = {
    "a > 0.1": lambda f: wide(f.a) > 0.1,
    "a BETWEEN 0.5 AND 2": lambda f: f.a.between(0.5, 2),
    "a IS NULL": lambda f: f.a.isna(),
    "b IS NOT NULL": lambda f: f.b.notna(),
    "b NOT BETWEEN 0 AND 2": lambda f: (f.b < 0) | (f.b > 2),
    "b >= 40": lambda f: f.b >= 40,
    "abs(b) > 1": lambda f: f.b.abs() > 1,
    "n IN (0, 1, 5, 9)": lambda f: f.n.isin([0, 1, 9]),
    "n < 0.5": lambda f: f.n < 0.5,
    "n <> 2": lambda f: f.n.notna() & (f.n != 2),
    "n IS NULL": lambda f: f.n.isna(),
    "flag = '1'": lambda f: f.flag == "1",
    "flag IN ('2', '4')": lambda f: f.flag.isin(["2", "4"]),
    "day >= '2020-01-21'": lambda f: f.day >= "2020-01-21",
    "day < TIMESTAMP '2020-02-01'": lambda f: f.day < "2020-02-01",
    "date_part('month', day) = 2": lambda f: f.day.dt.month == 2,
    "a < b": lambda f: wide(f.a) < f.b,
    "_index_x = 1": lambda f: f._index_x == 1,
    "_index_y % 2 = 0": lambda f: f._index_y % 2 == 0,
    "_dataset > 3": lambda f: f._dataset > 3,
    "__global_attrs__.kind = 1": lambda f: f.kind == 1,
}
KEYS = {
    "n": lambda f: f.n,
    "flag": lambda f: f.flag,
    "day": lambda f: f.day,
    "floor(b / 2)": lambda f: np.floor(f.b / 2),
    "_index_x": lambda f: f._index_x,
    "_dataset": lambda f: f._dataset,
    "__global_attrs__.kind": lambda f: f.kind,
}
MEASURES = {
    "count(*)": len,
    "count(a)": lambda f: f.a.count(),
    "count(flag)": lambda f: f.flag.count(),
    "sum(a)": lambda f: wide(f.a).sum(min_count=1),
    "avg(a)": lambda f: wide(f.a).mean(),
    "avg(n)": lambda f: f.n.mean(),
    "sum(n)": lambda f: f.n.sum(min_count=1),
    "sum(a * b)": lambda f: (wide(f.a) * f.b).sum(min_count=1),
    "min(a)": lambda f: f.a.min(),
    "max(b)": lambda f: f.b.max(),
    "min(n)": lambda f: f.n.min(),
    "max(day)": lambda f: f.day.max(),
}


def ragged(rng):
    """Small datasets of rank 0 to 4, whose variables may be transposed, empty or absent."""
    for number in range(30):
        dims = rng.permutation(DIMS)[: 4 if number == 0 else rng.integers(0, 5)].tolist()
        sizes = {dim: rng.choice([0, 1, 2, 3], p=[0.04, 0.2, 0.38, 0.38]) for dim in dims}
        variables = {}
        for name, pool in POOLS.items():
            own = dims if name == "a" else rng.permutation(dims)[: rng.integers(len(dims) + 1)]
            own = [str(dim) for dim in own]
            if name != "a" and number > 0 and rng.random() < 0.1:
                own.append("extra")
            if number == 0 or rng.random() < 0.85:
                variables[name] = (own, rng.choice(pool, [sizes.get(dim, 1) for dim in own]))
        yield variables


def gridded(rng):
    """Datasets that are large enough to be read in parts."""
    for number in range(8):
        sizes = {"t": 2, "z": 1, "y": rng.integers(90, 100), "x": 95}
        dims = {"a": DIMS, "b": DIMS, "flag": DIMS, "n": ["y"], "day": ["t"]}
        if number == 5:
            dims["b"] = DIMS[::-1]
        if number in (2, 7):
            del dims["b"], dims["n"]
        yield {
            name: (own, rng.choice(POOLS[name], [sizes[dim] for dim in own]))
            for name, own in dims.items()
        }


def flatten(number, dataset):
    """One row per cell of `a`, by xarray's broadcasting."""
    anchor = dataset["a"].variable
    variables = dict(dataset.squeeze("extra") if "extra" in dataset.dims else dataset)
    variables = {name: array.variable for name, array in variables.items()}
    variables |= {f"_index_{d}": xr.Variable(d, np.arange(n)) for d, n in anchor.sizes.items()}
    columns = {
        name: variable.set_dims(dict(anchor.sizes)).transpose(*anchor.dims).values.ravel()
        for name, variable in variables.items()
    }
    return pd.DataFrame(columns).assign(_dataset=number, kind=dataset.attrs["kind"])


def build(tmp_path, rng, make):
    """The same datasets with stats and without, some deleted, and their points."""
    datasets = [
        xr.Dataset(variables, attrs={"number": number, "kind": number % 3})
        for number, variables in enumerate(make(rng))
    ]
    tables = []
    for stats in (True, False):
        uri = str(tmp_path / f"{stats}.lance")
        create(uri, datasets[: len(datasets) // 2], stats=stats)
        append(uri, datasets[len(datasets) // 2 :]).delete("__global_attrs__.number IN (1, 20)")
        tables.append(f"nd_points('{uri}', 'a')")
    frames = [flatten(i, ds) for i, ds in enumerate(datasets) if "a" in ds and i not in (1, 20)]
    points = pd.concat([frame for frame in frames if len(frame)], ignore_index=True)
    return tables, points.reindex(columns=[*COLUMNS, "kind"])


def sample(rng, choices, most, least=0):
    return rng.permutation(list(choices))[: rng.integers(least, most + 1)].tolist()


def where(rng, points):
    """A random WHERE clause, and the points that it keeps."""
    clauses, keep = ["true"], np.ones(len(points), bool)
    for _ in range(rng.integers(0, 4)):
        either = sample(rng, CONDITIONS, 2 if rng.random() < 0.4 else 1, least=1)
        clauses.append(f"({' OR '.join(either)})")
        keep &= np.logical_or.reduce([CONDITIONS[sql](points).to_numpy(bool) for sql in either])
    return " AND ".join(clauses), points[keep]


def run(rng, query):
    settings = {
        "target_partitions": int(rng.choice([1, 2, 5])),
        "batch_size": int(rng.choice([50, 8192])),
        "datafusion.optimizer.repartition_file_min_size": 1,
    }
    return lance_nd.sql(query, settings=settings).to_pandas()


def as_numbers(frame):
    """The rows in a fixed order, with NaN for what is missing."""
    columns = []
    for _, column in frame.items():
        values = column.infer_objects()
        if values.dtype.kind == "M":
            values = (values - DAY) / np.timedelta64(1, "D")
        columns.append(pd.to_numeric(values).to_numpy("float64", na_value=np.nan))
    return np.column_stack(columns)[np.lexsort(np.round(columns[::-1], 4))]


CASES = [(ragged, 0, 30), (ragged, 1, 30), (gridded, 3, 10)]


@pytest.mark.parametrize(("make", "seed", "queries"), CASES)
def test_rows_agree_with_xarray(tmp_path, make, seed, queries):
    rng = np.random.default_rng(seed)
    tables, points = build(tmp_path, rng, make)
    for _ in range(queries):
        columns = sample(rng, COLUMNS, 4, least=1)
        clause, kept = where(rng, points)
        for table in tables:
            query = f"SELECT {', '.join(columns)} FROM {table} WHERE {clause}"
            found = as_numbers(run(rng, query))
            np.testing.assert_array_equal(found, as_numbers(kept[columns]), err_msg=query)


@pytest.mark.parametrize(("make", "seed", "queries"), CASES)
def test_aggregates_agree_with_pandas_in_the_scan_and_above_it(tmp_path, make, seed, queries):
    rng = np.random.default_rng(seed + 100)
    tables, points = build(tmp_path, rng, make)
    for _ in range(queries):
        keys, measures = sample(rng, KEYS, 2), sample(rng, MEASURES, 3, least=1)
        clause, kept = where(rng, points)
        by = [KEYS[key](kept) for key in keys]
        groups = kept.groupby(by, dropna=False) if keys else [((), kept)]
        rows = [[*key, *(MEASURES[sql](group) for sql in measures)] for key, group in groups]
        expected = as_numbers(pd.DataFrame(rows, columns=[*keys, *measures]))

        outputs = ", ".join(f"{sql} AS c{i}" for i, sql in enumerate([*keys, *measures]))
        grouping = f"GROUP BY {', '.join(keys)}" if keys else ""
        # A limit keeps both the filter and the aggregation out of the scan.
        for table in [*tables, f"(SELECT * FROM {tables[0]} LIMIT 1000000000)"]:
            query = f"SELECT {outputs} FROM {table} WHERE {clause} {grouping}"
            found = as_numbers(run(rng, query))
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=query)
