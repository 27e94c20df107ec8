"""Tables for the tests of the ways into SQL, and the known answers on the Argo corpus."""

import numpy as np
import pytest
import xarray as xr

import lance_nd

BOX = """"TEMP_QC" = '1' AND "PRES" BETWEEN 100 AND 200
    AND "LATITUDE" BETWEEN -20 AND 45 AND "LONGITUDE" BETWEEN -60 AND 80
    AND "JULD" >= TIMESTAMP '2015-01-01' AND "JULD" < TIMESTAMP '2021-01-01'"""

# From a plain xarray loop over argo_core. {datasets} and {points} stand for the two views.
PORTABLE_ANSWERS = {
    "SELECT count(*) FROM {datasets}": 101,
    "SELECT count(*) FROM {datasets} WHERE __global_attrs__.institution = 'AOML'": 28,
    """SELECT count(*) FROM {datasets} WHERE nd_any("TEMP", '>', 28)""": 21,
    """SELECT count(*) FROM {datasets} WHERE nd_any("TEMP", 'between', 17, 17.01)""": 4,
    """SELECT sum(nd_count("TEMP")) FROM {datasets}""": 21_291,
    "SELECT count(*) FROM {points}": 33_667,
    'SELECT count("TEMP") FROM {points}': 21_291,
    f"SELECT count(*) FROM {{points}} WHERE {BOX}": 298,
    f'SELECT round(avg("TEMP"), 4) FROM {{points}} WHERE {BOX}': 17.0357,
}
# These need the planner rules, which do not cross the FFI.
ANSWERS = PORTABLE_ANSWERS | {
    'SELECT count(*) FROM {datasets} WHERE "TEMP".values > 28': 21,
    'SELECT count(*) FROM {datasets} WHERE "TEMP".values BETWEEN 17 AND 17.01': 4,
}


def on_table(query, uri):
    return query.format(datasets=f"nd_datasets('{uri}')", points=f"nd_points('{uri}', 'TEMP')")


def value(query, **arguments):
    """The first cell of a query's result."""
    return lance_nd.sql(query, **arguments).to_arrow()[0][0].as_py()


def cast(number):
    """A profile whose TEMP is `number`, `number + 0.25` and `number + 0.5`."""
    return xr.Dataset(
        {"TEMP": ("depth", number + np.arange(3) / 4, {"units": "K"}), "LAT": ((), 50.0 + number)},
        coords={"depth": [0, 10, 20]},
        attrs={"station": f"S{number}"},
    )


def write_casts(uri, storage_options=None):
    with lance_nd.create(uri, stats=True, storage_options=storage_options) as writer:
        writer.write([cast(number) for number in range(4)])
    return writer.table


@pytest.fixture
def casts(uri):
    """A table of `cast(0)` to `cast(3)`."""
    return write_casts(uri)


@pytest.fixture(scope="session")
def argo(corpus, tmp_path_factory):
    """The URI of a table of argo_core."""
    uri = tmp_path_factory.getbasetemp() / "sql-argo.lance"
    if not uri.exists():
        files = sorted(corpus.glob("argo_core/*/*.nc"))
        with lance_nd.create(uri, stats=True) as writer:
            writer.write([xr.load_dataset(file) for file in files])
    return str(uri)
