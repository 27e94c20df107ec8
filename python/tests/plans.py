"""Ways to look at a query's rows, plan and metrics, and a table of real profiles to ask."""

import re

import pytest
import xarray as xr

import lance_nd
from casts import create


def rows(query, **options):
    return [tuple(row.values()) for row in lance_nd.sql(query, **options).to_arrow().to_pylist()]


def plan(query, explain="EXPLAIN"):
    return "\n".join(text for _, text in rows(f"{explain} {query}"))


def metric(query, name):
    number, unit = re.search(rf"{name}=([\d.]+) ?([KM]?)", plan(query, "EXPLAIN ANALYZE")).groups()
    return float(number) * {"": 1, "K": 1e3, "M": 1e6}[unit]


@pytest.fixture(scope="session")
def argo_tables(corpus, tmp_path_factory):
    """The files of `argo_core` in a table with stats, and in one without."""
    datasets = [xr.load_dataset(path) for path in sorted((corpus / "argo_core").rglob("*.nc"))]
    folder = tmp_path_factory.mktemp("argo")
    return [create(str(folder / f"{s}.lance"), datasets, stats=s) for s in (True, False)]
