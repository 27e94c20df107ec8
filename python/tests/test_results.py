"""What a result keeps of its variables, and how it shows itself."""

from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import lance_nd
from casts import append, create, data_files

SHARED = {"units": "K", "valid_range": np.array([0, 400], "f4"), "ARROW:extension:name": "x"}


def run(calendar, start="2001-02-25 06:00", **attrs):
    time = xr.date_range(start, periods=9, calendar=calendar, use_cftime=calendar != "standard")
    tas = ("time", "lat"), np.arange(27.0).reshape(9, 3), SHARED | attrs
    lat = "lat", np.array([0.1, 0.2, 0.3], "f4"), {"units": "degrees_north"}
    return xr.Dataset({"tas": tas}, {"time": time, "lat": lat, "height": 2}, {"model": calendar})


def query(uri, text):
    return lance_nd.sql(text.replace("POINTS", f"nd_points('{uri}', 'tas')"))


@pytest.fixture
def runs(uri):
    datasets = [run("360_day", note="a"), run("noleap", note="b"), run("standard")]
    create(uri, datasets, casting="lossless")
    return uri


@pytest.mark.parametrize(
    ("text", "keeps"),
    [
        ("SELECT tas AS v FROM POINTS WHERE lat > 0 ORDER BY time LIMIT 4", True),
        ("WITH a AS (SELECT lat, tas t FROM POINTS) SELECT DISTINCT t v FROM a", True),
        ("SELECT tas v, count(*) FROM POINTS GROUP BY ROLLUP (tas, lat)", True),
        (
            "SELECT b.tas v, rank() OVER (ORDER BY a.lat) FROM POINTS a JOIN POINTS b USING (time)",
            True,
        ),
        ("SELECT tas v FROM POINTS UNION ALL SELECT tas FROM POINTS", True),
        ("CREATE VIEW w AS SELECT tas FROM POINTS; SELECT tas v FROM w", True),
        ("SELECT tas v FROM POINTS UNION ALL SELECT 1.0", False),
        ("SELECT tas v FROM POINTS UNION ALL SELECT lat FROM POINTS", False),
        ("SELECT tas - 273.15 v FROM POINTS", False),
        ("SELECT CAST(tas AS INT) v FROM POINTS", False),
        ("SELECT lat, var(tas) v FROM POINTS GROUP BY lat", False),
    ],
)
def test_a_plain_column_has_the_attributes_that_all_datasets_share(runs, text, keeps, tmp_path):
    result = query(runs, text)
    metadata = {b"units": b"K", b"valid_range": b"[0.0, 400.0]"} if keeps else {}
    np.testing.assert_equal(result.to_xarray()["v"].attrs, SHARED if keeps else {})
    *setup, last = text.split(";")
    query(runs, ";".join([*setup, f"COPY ({last}) TO '{tmp_path}/a.parquet'"]))
    written = pq.read_table(tmp_path / "a.parquet")
    for schema in result.schema, result.to_arrow().schema, pa.table(result).schema, written.schema:
        assert (schema.field("v").metadata or {}) == metadata
    assert written.num_rows == result.to_arrow().num_rows


def test_agreement_follows_the_table(runs):
    def units():
        return query(runs, "SELECT tas FROM POINTS").to_xarray()["tas"].attrs.get("units")

    table = append(runs, [run("julian", units="C")], casting="lossless")
    assert units() is None
    table.delete("tas.attrs.units = 'C'")
    assert units() == "K"
    table.set_attrs("tas", {"units": "kelvin"})
    assert units() == "kelvin"
    table.set_attrs("tas", {"units": "K"}, "__global_attrs__.model = 'noleap'")
    assert units() is None
    table.compact(rewrite=True)
    assert units() is None
    table.set_attrs("tas", {"units": "K"})
    other = lance.dataset(runs)
    (row,) = other.to_table(["tas"], limit=1).to_pylist()
    row["tas"]["attrs"]["units"] = "F"
    other.insert(pa.Table.from_pylist([row], pa.schema([other.schema.field("tas")])))
    assert units() is None
    lance_nd.open(runs).compact()
    assert units() is None


def test_lists_that_print_alike_do_not_agree(uri):
    create(uri, [run("standard", words=["a, b", "c"])])
    append(uri, [run("standard", words=["a", "b, c"])])
    assert "words" not in query(uri, "SELECT tas FROM POINTS").to_xarray()["tas"].attrs


def test_agreement_is_known_without_reading_later_fragments(uri):
    create(uri, [run("standard")] * 2)
    before = data_files(uri)
    for _ in range(3):
        append(uri, [run("standard")])
    for name in data_files(uri).keys() - before.keys():
        Path(uri, "data", name).unlink()
    assert query(uri, "SELECT tas FROM POINTS").schema.field(0).metadata[b"units"] == b"K"


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "standard"])
def test_a_result_minus_its_source_is_zero_everywhere(runs, calendar):
    source, where = run(calendar), f"WHERE __global_attrs__.model = '{calendar}'"
    found = query(runs, f"SELECT time, lat, tas FROM POINTS {where}").to_xarray(["time", "lat"])
    assert found.time.values.tolist() == source.time.astype(found.time.dtype).values.tolist()
    difference = found["tas"] - source["tas"]
    assert difference.shape == (9, 3) and not difference.any()
    monthly = f"""SELECT date_trunc('month', time) AS time, sum(tas) AS tas, max(time) AS last
        FROM POINTS {where} GROUP BY 1"""
    found = query(runs, monthly).to_xarray("time")
    xr.testing.assert_equal(
        found["tas"], source["tas"].resample(time="MS").sum().sum("lat").drop_vars("height")
    )
    assert found["last"][-1] == source.time[-1]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT time FROM POINTS WHERE __global_attrs__.model IN (SELECT '360_day')",
        "SELECT time FROM (VALUES ('360_day')) v (m) JOIN POINTS p ON p.__global_attrs__.model = m",
        "SELECT p.time FROM POINTS p JOIN POINTS q USING (_dataset) WHERE q._dataset = 0",
        "SELECT time, unnest([1]) FROM POINTS WHERE _dataset = 0",
        "SELECT time FROM POINTS WHERE tas >= 0 GROUP BY 1, _dataset HAVING _dataset < 1",
        "WITH a AS (SELECT time, _dataset d FROM POINTS) SELECT time FROM a WHERE d = 0 ORDER BY 1",
    ],
)
def test_the_calendar_is_that_of_the_datasets_that_are_left(runs, text):
    assert set(query(runs, text).to_xarray()["time"].values) == set(run("360_day").time.values)


def test_times_of_several_calendars_stay_as_sql_has_them(runs):
    for text in "ORDER BY 1", "WHERE random() < 2", "WHERE _dataset IN (SELECT 0 UNION SELECT 2)":
        with pytest.warns(UserWarning, match="several calendars"):
            assert (
                query(runs, f"SELECT time FROM POINTS {text}").to_xarray()["time"].dtype.kind == "M"
            )
    zoned = "SELECT time AT TIME ZONE '+01:00' AS t FROM POINTS WHERE _dataset = 0"
    assert query(runs, zoned).to_xarray()["t"].dtype.kind == "M"


def test_coords_give_a_regular_grid(runs):
    source = run("360_day")
    where = "WHERE __global_attrs__.model = '360_day' AND tas % 6 = 0"
    result = query(runs, f"SELECT time, lat, tas FROM POINTS {where}")
    found = result.to_xarray(["time", "lat"], coords=source.coords)
    xr.testing.assert_equal(
        found["tas"], source["tas"].where(source.tas % 6 == 0).drop_vars("height")
    )
    labels = np.arange(3, -1, -1) * 0.1
    found = result.to_xarray(["time", "lat"], coords={"lat": labels})
    np.testing.assert_array_equal(found["lat"], labels)
    np.testing.assert_array_equal(found["tas"][1], [np.nan, np.nan, 6, np.nan])
    assert (found["lat"].attrs, found["tas"].attrs["units"]) == ({"units": "degrees_north"}, "K")
    for coords, message in [
        ({"lat": [0.2]}, "which coords.'lat'. lacks"),
        ({"lat": [0.1, 0.1]}, "twice"),
        ({"lon": [1]}, "not among the dims"),
        ({"time": run("noleap").time}, "lacks"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.to_xarray(["time", "lat"], coords)


def test_a_result_shows_its_first_rows():
    text = "'<b>' || chr(27) || repeat('x', 99)"
    result = lance_nd.sql(
        f'SELECT value AS n, {text} AS "<t>", NULL AS z FROM range(1000000000000)'
    )
    lines = repr(result).splitlines()
    assert [line.split()[0] for line in lines[1:-1]] == ["n", *map(str, range(10))]
    assert lines[2].split()[1:] == ["<b>\\x1b" + "x" * 44 + "...", "NULL"]
    assert lines[-1] == "and more rows"
    assert "&lt;b&gt;" in result._repr_html_() and "<t>" not in result._repr_html_()
    assert "the query fails" in repr(lance_nd.sql("SELECT 1 / value FROM range(2)"))
