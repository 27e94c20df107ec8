"""`nd_attributes`"""

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import append, create
from cluster_servers import SPLIT
from plans import plan, rows

ALL = [
    (0, None, "title", "first"),
    (0, "T", "range", "[1, 5]"),
    (0, "T", "standard_name", "sea_water_temperature"),
    (2, None, "cycle", "7"),
    (2, None, "title", ""),
    (2, "temp", "scale", "0.5"),
    (2, "temp", "standard_name", "sea_water_temperature"),
]


@pytest.fixture
def table(uri):
    named = {"standard_name": "sea_water_temperature"}
    first = xr.Dataset(
        {"T": ((), 1, named | {"range": np.array([1, 5])})}, attrs={"title": "first"}
    )
    create(uri, [first, first.assign_attrs(title="gone")])
    last = xr.Dataset({"temp": ((), 1, named | {"scale": 0.5}), "bare": 2})
    append(uri, last.assign_attrs(title="", cycle=7)).delete("__global_attrs__.title = 'gone'")
    return uri


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("true", range(7)),
        ("name = 'standard_name' AND value = 'sea_water_temperature'", [2, 6]),
        ("variable IS NULL", [0, 3, 4]),
        ("lower(variable) LIKE 't%' AND name <> 'standard_name'", [1, 5]),
        ("name = 'cycle' OR value = 'first'", [0, 3]),
        ("name = 'nothing'", []),
        ("_key IS NULL AND _dataset = 0", [0, 1, 2]),
    ],
)
def test_rows(table, condition, kept):
    source = f"FROM nd_attributes('{table}') WHERE {condition}"
    query = f"SELECT _dataset, variable, name, value {source} ORDER BY 1, 2 NULLS FIRST, 3"
    assert rows(query, settings=SPLIT | {"batch_size": 2}) == [ALL[at] for at in kept]
    assert rows(f"SELECT count(*) {source}") == [(len(kept),)]


def test_a_condition_on_names_chooses_what_is_read(table):
    query = f"SELECT value FROM nd_attributes('{table}') WHERE name = 'standard_name'"
    assert "attributes=2" in plan(query)


def test_datasets_are_numbered_as_in_the_points_view(table):
    query = f"""SELECT value FROM nd_attributes('{table}') JOIN nd_points('{table}', 'temp')
        USING (_dataset) WHERE name = 'cycle'"""
    assert rows(query) == [("7",)]


def test_the_standard_names_of_real_files(corpus, uri):
    files = sorted([*corpus.glob("imos_moorings/*.nc"), *corpus.glob("cf_geometries/*.nc")])
    lance_nd.ingest(files, uri, key=lambda path: path.name)
    expected = []
    for path in files:
        with netCDF4.Dataset(path) as file:
            found = file.get_variables_by_attributes(standard_name="sea_water_temperature")
            expected += [(path.name, variable.name) for variable in found]
    query = f"""SELECT _key, variable FROM nd_attributes('{uri}')
        WHERE name = 'standard_name' AND value = 'sea_water_temperature'"""
    assert len({name for _, name in expected}) > 1
    assert sorted(rows(query)) == sorted(expected)
