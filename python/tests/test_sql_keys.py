"""`INSERT` and `nd_write` keep the keys that they can, and say when they cannot."""

import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import assert_same, save
from plans import rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def source(offset):
    days = xr.date_range("2001-02-28", periods=6, calendar="360_day", use_cftime=True)
    variables = {"T": ("time", np.arange(6, dtype="int16") + offset), "junk": 0}
    return xr.Dataset(variables, {"time": days}, {"offset": offset})


class Archive:
    """The files a and b, in a table."""

    def __init__(self, folder, chunks):
        self.folder, self.uri, self.chunks = folder / "in", str(folder / "t.lance"), chunks
        self.files = {
            name: save(source(n), self.folder / f"{name}.nc") for n, name in enumerate("ab")
        }
        self.ingest()

    def ingest(self):
        options = {"key": lambda path: path.stem, "delete_missing": True, "workers": 1}
        return lance_nd.ingest(self.folder, self.uri, chunks=self.chunks, **options)

    def sql(self, script):
        return lance_nd.sql(script, {"t": lance_nd.open(self.uri)})

    def write(self, query, mode="overwrite"):
        self.sql(f"SELECT * FROM nd_write('{self.uri}', $${query}$$, '{mode}')")

    def keys(self):
        return [row.get("_key") for row in self.sql("SELECT * FROM t").to_arrow().to_pylist()]


@pytest.fixture
def whole(tmp_path):
    return Archive(tmp_path, None)


@pytest.fixture
def chunked(tmp_path):
    return Archive(tmp_path, {"time": 4})


def keyless(count):
    return pytest.warns(UserWarning, match=f"^{count} of .* next ingest may add them again")


@pytest.mark.parametrize("kind", ["whole", "chunked"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT * EXCLUDE (junk) FROM t",
        "SELECT _key, time, T, __global_attrs__ FROM t ORDER BY nd_min(time) DESC LIMIT 9",
        "WITH c AS (SELECT * FROM t WHERE T.values >= 0) SELECT * EXCLUDE (junk) FROM c AS d",
        "SELECT t.* EXCLUDE (junk) FROM (VALUES ('a'), ('b')) v(k) JOIN t ON k = _key",
        "SELECT * EXCLUDE (junk) FROM t WHERE _key IN (SELECT _key FROM t)",
        """SELECT * EXCLUDE (junk, n) FROM
            (SELECT *, row_number() OVER (PARTITION BY _key) AS n FROM t) WHERE n < 9""",
        """SELECT * EXCLUDE (junk) FROM t WHERE _key = 'a'
            UNION ALL SELECT * EXCLUDE (junk) FROM t WHERE _key = 'b'""",
    ],
)
def test_a_rewrite_keeps_keys_sources_and_original_types(kind, query, request):
    archive = request.getfixturevalue(kind)
    archive.write(query)
    assert archive.ingest() == lance_nd.IngestReport(unchanged=2)
    for key, path in archive.files.items():
        assert_same(lance_nd.open(archive.uri).get(key), xr.load_dataset(path).drop_vars("junk"))
    archive.files["a"].unlink()
    assert archive.ingest().deleted == 1


def test_insert_keeps_keys(chunked):
    chunked.sql("INSERT OVERWRITE t SELECT * FROM t")
    assert chunked.keys() == ["a", "a", "b", "b"]
    chunked.sql("INSERT INTO t SELECT * REPLACE ('old/' || _key AS _key) FROM t WHERE _key = 'b'")
    assert_same(lance_nd.open(chunked.uri).get("old/b"), xr.load_dataset(chunked.files["b"]))
    assert chunked.ingest() == lance_nd.IngestReport(unchanged=2)
    # A copy under another key outlives the file.
    chunked.files["b"].unlink()
    chunked.ingest()
    assert chunked.keys() == ["a", "a", "old/b", "old/b"]


def test_a_changed_dataset_keeps_its_key_but_not_its_record(whole):
    whole.write("SELECT _key, nd_array([0.5], ['x'], [1]) AS T FROM t")
    assert lance_nd.open(whole.uri).get("b")["T"].values.tolist() == [0.5]
    assert whole.ingest().unchanged == 2


def test_a_key_that_the_table_has_is_not_stored_again(whole):
    with keyless(1):
        whole.sql("INSERT INTO t SELECT * REPLACE (replace(_key, 'b', 'c') AS _key) FROM t")
    assert whole.keys() == ["a", "b", None, "c"]
    assert lance_nd.open(whole.uri).verify()["datasets"] == 4
    lance_nd.open(whole.uri).compact()
    assert whole.keys() == ["a", "b", None, "c"]


@pytest.mark.parametrize(
    ("kind", "query", "expected"),
    [
        ("whole", "SELECT * FROM t UNION ALL SELECT * FROM t", ["a", "b", None, None]),
        ("whole", "SELECT T, 'same' AS _key FROM t", ["same", None]),
        (
            "whole",
            "SELECT T, CASE WHEN _key = 'a' THEN '' ELSE _key END AS _key FROM t",
            [None, "b"],
        ),
        ("chunked", "SELECT * FROM t UNION ALL SELECT * FROM t", [*"aabb", *[None] * 4]),
        (
            "chunked",
            "SELECT * REPLACE ('same' || left(_key, 0) AS _key) FROM t",
            ["same"] * 2 + [None] * 2,
        ),
        ("chunked", "SELECT _key, nd_isel(T, 'time', 0, 1) AS T FROM t", [None] * 4),
        ("chunked", "SELECT _key, junk, __global_attrs__ FROM t", [None] * 4),
        ("chunked", "SELECT DISTINCT ON (_key) * FROM t", [None] * 2),
        ("chunked", "SELECT * REPLACE ('a' AS _key) FROM t WHERE _key = 'a'", [None] * 2),
    ],
)
def test_no_two_datasets_and_no_chunk_without_its_position_have_a_key(
    kind, query, expected, request
):
    archive = request.getfixturevalue(kind)
    with keyless(expected.count(None)):
        archive.write(query)
    assert archive.keys() == expected


@pytest.mark.parametrize(("where", "count"), [("true", 4), ("nd_size(T, 'time') = 4", 2)])
def test_rows_that_may_be_chunks_all_lose_their_key(chunked, where, count):
    copy = f"CREATE TABLE m AS SELECT * FROM t WHERE {where}"
    with keyless(count):
        chunked.sql(f"{copy}; INSERT OVERWRITE t SELECT * FROM m")
    assert chunked.keys() == [None] * count


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_rows_without_keys_warn_only_in_a_table_with_keys(whole, mode, tmp_path):
    plain = tmp_path / "plain.lance"
    for first in ("create", mode):
        whole.sql(f"SELECT * FROM nd_write('{plain}', 'SELECT T FROM t', '{first}')")
    assert "_key" not in [
        name for name, *_ in rows(f"DESCRIBE SELECT * FROM nd_datasets('{plain}')")
    ]
    with keyless(2):
        whole.write("SELECT T FROM t", mode)
