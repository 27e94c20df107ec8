"""The functions for analysis give the same in the shell, in datafusion-python and on a cluster."""

import subprocess
import sys
from functools import partial

import datafusion
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import append, create

CASTS = "nd_points('{folder}/casts', 'temp')"
BOX = "POLYGON((170 -10, 190 -10, 190 10, 170 10, 170 -10))"
SAMPLE = "nd_sample('{folder}/grid', 'sst', $$ SELECT lat, lon, z FROM " + CASTS + " $$"

# Cast i lies on the equator at 178 + 5 i degrees east, and has the temperature i + z at z = 0, 10.
ANSWERS = {
    f"SELECT count(*) FROM {CASTS} WHERE nd_within(lat, lon, '{BOX}')": 6,
    f"SELECT count(*) FROM {CASTS} WHERE nd_distance(lat, lon, 0, 180) < 400": 4,
    f"SELECT count(*) FILTER (WHERE nd_within(lat, lon, '{BOX}')) FROM {CASTS}": 6,
    f"""SELECT CAST(sum(p['value']) AS INT) FROM (SELECT unnest(nd_interp(temp, z, [4, 20])) AS p
        FROM {CASTS} GROUP BY lon)""": 4 * 4 + 6,
    f"SELECT CAST(nd_interp(temp, z, [5])[1]['value'] * 2 AS INT) FROM {CASTS}": 13,
    f"SELECT sum(sst) FROM {SAMPLE}) WHERE z = 0": 180 + 180 + 190 + 190,
    f"SELECT count(sst) FROM {SAMPLE}, {{'tolerance': {{'lon': 2}}}}) WHERE sst > 180": 2,
    f"""SELECT count(*) FROM {CASTS} c JOIN nd_sample('{{folder}}/grid', 'sst',
        'SELECT 0 AS lat, 12 AS lon') s ON c.z = s.sst""": 4,
    f"""SELECT count(*) FROM nd_attributes('{{folder}}/casts') a JOIN {CASTS} c USING (_dataset)
        WHERE name = 'units' AND value = 'degC'""": 8,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysis")
    for number in range(4):
        temp = "z", [number, number + 10.0], {"units": "degC"}
        lon = (178.0 + 5 * number + 180) % 360 - 180
        cast = xr.Dataset({"temp": temp, "lat": 0.0, "lon": lon}, {"z": [0, 10]})
        (append if number else partial(create, stats=True))(folder / "casts", cast)
    lon = np.arange(0, 360, 10)
    create(folder / "grid", xr.Dataset({"sst": (("lat", "lon"), [lon])}, {"lat": [0], "lon": lon}))
    return folder


@pytest.fixture(params=ANSWERS, ids=range(len(ANSWERS)))
def question(request, folder):
    return request.param.replace("{folder}", str(folder)), ANSWERS[request.param]


def test_in_python(question):
    assert lance_nd.sql(question[0]).to_arrow()[0].to_pylist() == [question[1]]


def test_on_a_cluster(question, cluster):
    assert cluster.sql(question[0]).to_arrow()[0].to_pylist() == [question[1]]


def test_in_datafusion_python(question):
    ctx = datafusion.SessionContext()
    lance_nd.register(ctx)
    assert ctx.sql(question[0]).to_arrow_table()[0].to_pylist() == [question[1]]


def test_regions_prune_in_datafusion_python(folder):
    ctx = datafusion.SessionContext()
    lance_nd.register(ctx)
    query = next(iter(ANSWERS)).replace("{folder}", str(folder))
    assert "datasets_pruned=1" in ctx.sql(f"EXPLAIN ANALYZE {query}").to_pydict()["plan"][0]
    with pytest.raises(Exception, match="the latitude 95 is beyond 90"):
        ctx.sql("SELECT nd_distance(95, 0, 0, 0)").collect()


def test_in_the_shell(folder):
    script = ";".join(ANSWERS).replace("{folder}", str(folder))
    command = [sys.executable, "-m", "lance_nd", "sql", "--format", "csv", "-c", script]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    assert [int(line) for line in lines if line.isdigit()] == list(ANSWERS.values())
