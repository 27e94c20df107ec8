"""What Python programs expect of any object: pickles, `len`, `in`, and Arrow streams."""

import pickle
import shutil

import duckdb
import polars as pl
import pytest

import lance_nd
from casts import append, cast, create, names
from processes import in_process


def count(points):
    return lance_nd.sql("SELECT count(*) FROM p", {"p": points}).to_arrow()[0][0].as_py()


def test_a_pickle_stays_at_its_version_in_any_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = create("t.lance", [cast("a")])
    points, pickled = table.points("temp"), pickle.dumps(table)
    append("t.lance", [cast("b")])
    monkeypatch.chdir("/")
    assert in_process(names, table) == names(pickle.loads(pickled)) == ["a"]
    assert (in_process(count, points), count(points)) == (4, 8)
    assert len(pl.DataFrame(points)) == 4
    with pytest.raises(lance_nd.LanceNdError, match="read-only"):
        pickle.loads(pickled).delete("true")
    shutil.rmtree(tmp_path / "t.lance")
    create(tmp_path / "t.lance", [cast("c")])
    with pytest.raises(lance_nd.TableNotFoundError, match="was made since"):
        pickle.loads(pickled)


def test_len_in_and_keys(tmp_path, uri, monkeypatch):
    cast("a").to_netcdf(tmp_path / "a.nc")
    lance_nd.ingest(tmp_path / "a.nc", uri, chunks={"level": 2})
    table = append(uri, [cast("b")], casting="lossless")
    monkeypatch.chdir(tmp_path)
    assert (len(table), table.keys()) == (3, [str(tmp_path / "a.nc")])
    assert [it in table for it in (tmp_path / "a.nc", "a.nc", "b", None)] == [
        True,
        True,
        False,
        False,
    ]
    table.delete("true")
    assert table and (len(table), table.keys(), "a.nc" in table) == (0, [], False)


def test_polars_and_duckdb_read_points(uri):
    datasets = [cast("a"), cast("b", offset=10)]
    points = create(uri, datasets).points("temp")
    expected = sum(float(it["temp"].sum()) for it in datasets)
    assert pl.DataFrame(points)["temp"].sum() == expected
    for _ in range(2):
        assert duckdb.sql("SELECT sum(temp) FROM points").fetchall() == [(expected,)]
