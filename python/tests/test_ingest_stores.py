"""Ingesting files that lie in an object store."""

import tempfile
import urllib.parse
import urllib.request

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from casts import assert_same, cast, names, save
from lance_nd import IngestReport
from lance_nd._cli import main
from lance_nd._ingest import reading


class Bucket:
    def __init__(self, remote, endpoint, scratch):
        self.root, self.options = remote.uri.rpartition("/")[0], remote.options
        self._url, self._scratch = f"{endpoint}/{self.root.partition('://')[2]}", scratch

    def request(self, method, key, content=None):
        headers = {"x-amz-acl": "public-read-write", "Content-Type": "application/octet-stream"}
        url = f"{self._url}/{urllib.parse.quote(key)}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(urllib.request.Request(url, content, headers, method=method)).close()

    def put(self, key, dataset, **options):
        self.request("PUT", key, save(dataset, self._scratch / "put.nc", **options).read_bytes())

    def ingest(self, path, uri, **options):
        options = {"source_options": self.options, "workers": 1, **options}
        return lance_nd.ingest(f"{self.root}/{path}", uri, **options)


@pytest.fixture
def bucket(s3, s3_server, tmp_path):
    bucket = Bucket(s3, s3_server, tmp_path)
    for key in ["dac/a.nc", "dac/1/b é%.nc", "dac/1/2/3/4/c.nc", "dac/.old/d.nc", "dacha/e.nc"]:
        bucket.put(key, cast(key.rpartition("/")[2][0]), format="NETCDF3_CLASSIC")
    bucket.request("PUT", "dac/readme.txt", b"not data")
    return bucket


@pytest.mark.parametrize(
    ("path", "taken"),
    [
        ("dac/**/*.nc", "cba"),
        ("dac", "cba"),
        ("dac/", "cba"),
        ("", "cbae"),
        ("dac*/?.nc", "ae"),
        ("dac/*/2", "c"),
        ("dac/1/b é%.nc", "b"),
    ],
)
def test_objects_are_found_as_files_are(bucket, uri, path, taken):
    assert bucket.ingest(path, uri) == IngestReport(added=len(taken))
    assert names(lance_nd.open(uri)) == list(taken)


def test_changes_are_noticed_by_the_tag(bucket, uri):
    bucket.ingest("dac", uri)
    assert_same(lance_nd.open(uri).get(f"{bucket.root}/dac/a.nc"), cast("a"))
    bucket.put("dac/a.nc", cast("a"), format="NETCDF3_CLASSIC")
    assert bucket.ingest("dac/a.nc", uri, delete_missing=True) == IngestReport(unchanged=1)
    bucket.put("dac/a.nc", cast("z"), format="NETCDF3_CLASSIC")
    bucket.request("DELETE", "dac/1/2/3/4/c.nc")
    report = bucket.ingest("dac", uri, delete_missing=True)
    assert report == IngestReport(replaced=1, unchanged=1, deleted=1)
    assert names(lance_nd.open(uri)) == ["b", "z"]


def test_a_run_on_a_disk_leaves_the_rows_of_objects(bucket, tmp_path, uri):
    bucket.ingest("dac", uri, key=lambda path: path.stem, exclude="2")
    bucket.request("DELETE", "dac/a.nc")
    report = lance_nd.ingest(save(cast("f"), tmp_path / "f.nc"), uri, delete_missing=True)
    assert (report, names(lance_nd.open(uri))) == (IngestReport(added=1), ["b", "a", "f"])
    assert lance_nd.open(uri).get("b é%").name == "b"


def test_a_run_on_objects_leaves_the_rows_of_a_disk(bucket, tmp_path, uri):
    lance_nd.ingest(file := save(cast("f"), tmp_path / "f.nc"), uri)
    file.unlink()
    assert bucket.ingest("dacha", uri, delete_missing=True) == IngestReport(added=1)


@pytest.mark.parametrize("path", ["year=202?/month=01/*.nc", "year=2020/month=01/a[1].nc"])
def test_names_with_odd_characters(bucket, uri, path):
    bucket.put("year=2020/month=01/a[1].nc", cast("a"))
    assert bucket.ingest(path, uri) == IngestReport(added=1)


@pytest.mark.parametrize("user", ["me:hunter2", "me:hunter2/more", "hunter2"])
@pytest.mark.parametrize("scheme", ["s3", "https"])
def test_a_uri_with_credentials_is_refused_without_them(s3, uri, scheme, user):
    with pytest.raises(ValueError, match=r"source_options|download") as error:
        lance_nd.ingest(f"{scheme}://{user}@127.0.0.1/a.nc", uri, source_options=s3.options)
    assert "hunter2" not in str(error.value)


def test_the_chunks_of_an_object_are_of_one_version(bucket, uri, monkeypatch):
    def replace_after_the_listing(path):
        bucket.put("grid.nc", grid + 1)
        return path.name

    monkeypatch.setattr(reading, "TASK_BYTES", 1)
    bucket.put("grid.nc", grid := xr.Dataset({"v": ("time", [1, 2, 3])}))
    report = bucket.ingest("grid.nc", uri, chunks={"time": 1}, key=replace_after_the_listing)
    assert list(report.failed.values()) == ["the file changed during the run"]


@pytest.mark.parametrize("format", ["NETCDF3_64BIT", "NETCDF4"])
@pytest.mark.parametrize("preprocess", [None, xr.Dataset.copy], ids=["native", "xarray"])
def test_a_large_object_is_read_in_chunks(bucket, tmp_path, uri, monkeypatch, format, preprocess):
    monkeypatch.setattr(reading, "TASK_BYTES", 6 << 20)
    monkeypatch.setenv("TMPDIR", tempfile.mkdtemp(dir=tmp_path))
    grid = xr.Dataset({"v": (("time", "x"), np.arange(2_200_000.0).reshape(11, -1))})
    bucket.put("grid.nc", grid, format=format)
    assert bucket.ingest("grid.nc", uri, chunks={"time": 3}, preprocess=preprocess).added == 1
    assert_same(lance_nd.open(uri).get(f"{bucket.root}/grid.nc"), grid)
    assert list(tmp_path.glob("tmp*/*")) == []


def test_the_command_and_sql_take_options_for_the_files(bucket, s3, uri):
    options = [f"--source-option={name}={value}" for name, value in bucket.options.items()]
    result = CliRunner().invoke(main, ["ingest", f"{bucket.root}/dac/**/*.nc", uri, *options])
    assert result.output.startswith("3 added")
    entries = ", ".join(f"'{name}': '{value}'" for name, value in bucket.options.items())
    for table, option, added in [(uri, "source_options", 1), (s3.uri, "storage", 4)]:
        call = f"nd_ingest('{table}', '{bucket.root}/dac*', {{'{option}': {{{entries}}}}})"
        assert lance_nd.sql(f"SELECT added FROM {call}").to_arrow()[0].to_pylist() == [added]
        plan = lance_nd.sql(f"EXPLAIN SELECT * FROM {call}").to_arrow()
        assert bucket.options["aws_secret_access_key"] not in str(plan.to_pylist())


def test_a_store_that_gives_nothing_fails_without_its_credentials(bucket, uri):
    bucket.ingest("dac", uri)
    bucket.request("DELETE", "dac/a.nc")
    paths = ["s3://no-such-bucket/dac", f"{bucket.root}/nothing/*.nc", f"{bucket.root}/dac"]
    report = lance_nd.ingest(paths, uri, source_options=bucket.options, delete_missing=True)
    assert (sorted(report.failed), report.deleted) == (sorted(paths[:2]), 0)
    assert bucket.options["aws_secret_access_key"] not in repr(report)
    with pytest.raises(ValueError, match="source_options") as error:
        bucket.ingest("dac/a.nc?sig=hunter2", uri)
    assert "hunter2" not in str(error.value)


def test_other_stores_are_listed_too(gcs, s3_server, tmp_path, uri):
    bucket = Bucket(gcs, s3_server, tmp_path)
    bucket.put("dac/1/a.nc", cast("a"))
    assert bucket.ingest("dac/**/*.nc", uri) == IngestReport(added=1)
    assert bucket.ingest("dac", uri) == IngestReport(unchanged=1)
